"""Overrides from the command line, `key=value`, with Hydra's grammar for values and sweeps."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import product
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Glob
from hydra.core.override_parser.types import Override as HydraOverride
from hydra.errors import HydraException

from sigmagraph.config.options import Key, Options, entries
from sigmagraph.config.scalars import is_text
from sigmagraph.config.yaml import parse_yaml
from sigmagraph.errors import UserError

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Override:
    """One `key=value` or `~key`, parsed."""

    text: str
    key: tuple[str, ...]
    value: Any
    delete: bool = False

    @classmethod
    def parse(cls, text: str, schema: type[Options] = Options) -> "Override":
        """From its text on the command line, for a key of the schema, or else of any block."""
        key, value = _parts(text)
        if text.startswith("~"):
            return cls(text, key, None, delete=True)
        if "=" not in text or not all(key):
            raise UserError(f"'{text}' is no override; write key=value, as in train.steps=1000")
        if (parsed := _hydra(value)) and parsed.is_discrete_sweep():
            raise UserError(
                f"'{text}' gives several values. Add --multirun to train once with each, "
                "or put the value in quotes."
            )
        return cls(text, key, _value(value, f"'{text}'", schema, key))

    def apply(self, config: dict[str, Any]) -> None:
        """Set or remove the key, in place."""
        *parents, last = self.key
        block: Any = config
        for parent, child in zip(parents, self.key[1:], strict=True):
            place = self._place(block, parent)
            inner = block[place] if isinstance(block, list) else block.get(place)
            if not (isinstance(inner, list) and child.isdecimal()):
                block[place] = _as_block(inner, parent)
            block = block[place]
        place = self._place(block, last)
        if not self.delete:
            self._note_losses(block[place] if isinstance(block, list) else block.get(place))
            block[place] = self.value
        elif isinstance(block, list) or place in block:
            del block[place]
        else:
            raise UserError(f"'{self.text}': the graph file has no such key to remove")

    def _place(self, block: Any, name: str) -> Any:
        if not isinstance(block, list):
            return name
        if int(name) >= len(block):
            raise UserError(f"'{self.text}': that list has {len(block)} items, counted from 0")
        return int(name)

    def _note_losses(self, old: Any) -> None:
        """Hydra would merge two dictionaries, so its users must hear that this one replaces."""
        both = isinstance(old, dict) and isinstance(self.value, dict)
        if lost := both and [name for name in old if name not in self.value]:
            log.warning(
                f"'{self.text}' replaces the whole block, and so drops {', '.join(lost)}. "
                f"To change one key and keep the rest, write {'.'.join(self.key)}.KEY=VALUE."
            )


def expand_sweep(
    overrides: Sequence[str], schema: type[Options], groups: Mapping[str, list[str]]
) -> Iterator[list[str]]:
    """The overrides of each job. A glob chooses among the names of its group.

    >>> list(expand_sweep(["train.seed=range(2)", "model=glob(t*)"], Options, {"model": ["tiny"]}))
    [['train.seed=0', 'model=tiny'], ['train.seed=1', 'model=tiny']]
    """
    choices = []
    for text in overrides:
        values = _sweep(text, schema, groups)
        choices.append([f"{text.partition('=')[0]}={value}" for value in values] or [text])
    return map(list, product(*choices))


def _parts(text: str) -> tuple[tuple[str, ...], str]:
    key, _, value = text.partition("=")
    return tuple(key.lstrip("+~").split(".")), value


def _hydra(value: str) -> HydraOverride | None:
    try:
        return OverridesParser.create().parse_override(f"key={value}")
    except HydraException:
        return None


def _sweep(text: str, schema: type[Options], groups: Mapping[str, list[str]]) -> list[str]:
    key, value = _parts(text)
    if not ((parsed := _hydra(value)) and parsed.is_discrete_sweep()):
        return []
    if isinstance(glob := parsed.value(), Glob):
        if not (names := glob.filter(groups.get(".".join(key), []))):
            raise UserError(
                f"'{text}' matches nothing. A glob chooses among the names of one of the groups "
                f"{', '.join(groups)}."
            )
        return names
    values, written = (
        list(parsed.sweep_string_iterator()),
        [piece.strip() for piece in value.split(",")],
    )
    if "(" in value or len(values) != len(written):
        return values
    return [  # Hydra would write the folder `1.10` back as `1.1`
        spelled if isinstance(typed, int | float) and is_text(schema, key, spelled) else swept
        for typed, swept, spelled in zip(parsed.sweep_iterator(), values, written, strict=True)
    ]


def _value(value: str, name: str, schema: type[Options], key: Key) -> Any:
    parsed = _hydra(value)
    plain = parsed is not None and not parsed.is_sweep_override()
    typed_value = parsed.value() if parsed and plain else None
    if isinstance(typed_value, str):
        return typed_value
    if is_text(schema, key, value.strip()):
        return value.strip()
    if not plain:  # Hydra's grammar has no arrows and only ASCII, so what it refuses is YAML
        return parse_yaml(value, name, schema, key).value
    if isinstance(typed_value, list | dict):
        with suppress(UserError):  # Hydra forgets how a number was spelled, and YAML does not
            if parse_yaml(spaced := value.replace(":", ": "), name).value == typed_value:
                return parse_yaml(spaced, name, schema, key).value
    return typed_value


def _as_block(value: Any, key: str) -> dict[str, Any]:
    """Spell out a short form, so that an override can reach into it."""
    if key in _WHOLE:
        return entries(_WHOLE[key] if value is None else value)
    return {"kind": value} if isinstance(value, str) else value if isinstance(value, dict) else {}


_WHOLE = {"routes": "auto", "edges": "all"}
