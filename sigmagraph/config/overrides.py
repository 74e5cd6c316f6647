"""Overrides from the command line, `key=value`, in Hydra's grammar."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override as HydraOverride
from hydra.errors import HydraException

from sigmagraph.config.options import entries
from sigmagraph.config.yaml import parse_yaml
from sigmagraph.errors import UserError


@dataclass(frozen=True)
class Override:
    """One `key=value` or `~key`, parsed."""

    text: str
    key: tuple[str, ...]
    value: Any
    delete: bool = False

    @classmethod
    def parse(cls, text: str) -> "Override":
        """From its text on the command line."""
        key, equals, value = text.partition("=")
        path = tuple(key.lstrip("+~").split("."))
        if text.startswith("~"):
            return cls(text, path, None, delete=True)
        if not equals or not all(path):
            raise UserError(f"'{text}' is no override; write key=value, as in train.steps=1000")
        if _sweep(value):
            raise UserError(
                f"'{text}' gives several values. Add --multirun to train once with each, "
                "or put the value in quotes."
            )
        return cls(text, path, _value(value, text))

    def apply(self, config: dict[str, Any]) -> None:
        """Set or remove the key, in place."""
        *parents, last = self.key
        block = config
        for parent in parents:
            block[parent] = _as_block(block.get(parent), parent)
            block = block[parent]
        if not self.delete:
            block[last] = self.value
        elif block.pop(last, self) is self:
            raise UserError(f"'{self.text}': the graph file has no such key to remove")


def expand_sweep(overrides: Sequence[str]) -> Iterator[list[str]]:
    """The overrides of each job.

    >>> list(expand_sweep(["train.seed=range(2)", "routes=auto"]))
    [['train.seed=0', 'routes=auto'], ['train.seed=1', 'routes=auto']]
    """
    choices = []
    for text in overrides:
        key, _, value = text.partition("=")
        choices.append([f"{key}={each}" for each in _sweep(value)] or [text])
    return map(list, product(*choices))


def _hydra(value: str) -> HydraOverride | None:
    try:
        return OverridesParser.create().parse_override(f"key={value}")
    except HydraException:
        return None


def _sweep(value: str) -> list[str]:
    parsed = _hydra(value)
    return list(parsed.sweep_string_iterator()) if parsed and parsed.is_discrete_sweep() else []


def _value(value: str, name: str) -> Any:
    """Hydra's grammar has no arrows and only ASCII, so what it refuses is read as YAML."""
    parsed = _hydra(value)
    if parsed and not parsed.is_sweep_override() and not value.startswith("0"):  # `007` is text
        return parsed.value()
    return parse_yaml(value, f"'{name}'").value


def _as_block(value: Any, key: str) -> dict[str, Any]:
    """Spell out a short form, so that an override can reach into it."""
    if key in _WHOLE:
        return entries(_WHOLE[key] if value is None else value)
    return {"kind": value} if isinstance(value, str) else value if isinstance(value, dict) else {}


_WHOLE = {"routes": "auto", "edges": "all"}
