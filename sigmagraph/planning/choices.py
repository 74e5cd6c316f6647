"""Settings that the product chooses, for the keys that a graph file leaves out."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import reduce
from itertools import groupby
from typing import Any, NamedTuple

from pydantic import BaseModel

from sigmagraph.config.options import Part, checked
from sigmagraph.planning.config import Experiment


class Choice(NamedTuple):
    """One value for some full keys, such as `train.steps`, and the reason for it."""

    keys: Sequence[str]
    value: Any  # as a graph file would have it
    reason: str

    @property
    def setting(self) -> str:
        """As an override would be written."""
        first, more = self.keys[0], len(self.keys) - 1
        others = f" (and for {more} more language{'s' * (more > 1)})" * (more > 0)
        return f"{first}={_flow(self.value)}{others}"


def described(choices: Iterable[Choice]) -> Iterator[str]:
    """A line for each reason."""
    for reason, alike in groupby(choices, lambda choice: choice.reason):
        settings = [choice.setting for choice in alike]
        more = f" (and {len(settings) - 16} more)" * (len(settings) > 16)
        yield f"chose {' '.join(settings[:16])}{more}: {reason}"


def open_choices(experiment: Experiment, choices: Iterable[Choice]) -> list[Choice]:
    """The choices without the keys that the user has given a value, be it `null`."""
    given = _given(experiment)

    def is_open(key: str) -> bool:
        *blocks, leaf = key.split(".")
        return leaf not in reduce(lambda block, name: _given(block.get(name)), blocks, given)

    narrowed = (choice._replace(keys=list(filter(is_open, choice.keys))) for choice in choices)
    return [choice for choice in narrowed if choice.keys]


def with_choices(experiment: Experiment, choices: Iterable[Choice]) -> Experiment:
    """The experiment as if its graph file had made these choices."""
    given = _reopened(experiment)
    for key in given.keys() & {"edges", "routes"}:  # whose parts start from the graph's again
        given[key] = {name: _reopened(entry) for name, entry in given[key].items()}
    for choice in choices:
        for key in choice.keys:
            first, *rest = key.split(".")
            given[first] = _with(given.get(first, getattr(experiment, first)), rest, choice.value)
    return checked(Experiment, given)


def _reopened(block: BaseModel) -> dict[str, Any]:
    """What is given in it, with its parts as plain keys, so that an open kind stays open."""
    return {k: _given(v) if isinstance(v, Part) else v for k, v in _given(block).items()}


def _given(block: Any) -> dict[str, Any]:
    if isinstance(block, BaseModel):
        return {name: value for name, value in block if name in block.model_fields_set}
    return {"kind": block} if isinstance(block, str) else dict(block or {})


def _with(block: Any, key: Sequence[str], value: Any) -> Any:
    if not key:
        return value
    given = _given(block)
    return given | {key[0]: _with(given.get(key[0]), key[1:], value)}


def _flow(value: Any) -> str:
    """A value as it is written on the command line.

    >>> _flow({"a": {}, "b": {"weight": 2}})
    '{a:{},b:{weight:2}}'
    """
    if isinstance(value, dict):
        return "{" + ",".join(f"{key}:{_flow(inner)}" for key, inner in value.items()) + "}"
    if isinstance(value, list):
        return f"[{','.join(map(_flow, value))}]"
    if isinstance(value, str) and not re.fullmatch(r"[\w./+-]+", value):
        return f"'{value}'"
    if value is None:
        return "null"
    return str(value).lower() if isinstance(value, bool) else str(value)
