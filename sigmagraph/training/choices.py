"""Settings that the product chooses, for the keys that a graph file leaves out."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import Any, NamedTuple

from pydantic import BaseModel

from sigmagraph.config.options import checked
from sigmagraph.training.config import Experiment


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
    for reason, own in groupby(choices, lambda choice: choice.reason):
        settings = [choice.setting for choice in own]
        more = f" (and {len(settings) - 6} more)" * (len(settings) > 6)
        yield f"chose {' '.join(settings[:6])}{more}: {reason}"


def open_choices(experiment: Experiment, choices: Iterable[Choice]) -> list[Choice]:
    """The choices without the keys that the user has set."""
    found = (
        each._replace(keys=[key for key in each.keys if not _is_named(experiment, key)])
        for each in choices
    )
    return [each for each in found if each.keys]


def with_choices(experiment: Experiment, choices: Iterable[Choice]) -> Experiment:
    """The experiment as if its graph file had made these choices."""
    given = _given(experiment)
    for choice in choices:
        for key in choice.keys:
            first, *rest = key.split(".")
            given[first] = _with(given.get(first, getattr(experiment, first)), rest, choice.value)
    return checked(Experiment, given)


def is_set(experiment: Experiment, key: str) -> bool:
    """Whether the graph file or an override gives a full key a value."""
    return _block_of(experiment, key).get(key.rpartition(".")[2]) is not None


def _is_named(experiment: Experiment, key: str) -> bool:
    """Whether they give it a value or `null`, which switches some settings off."""
    return key.rpartition(".")[2] in _block_of(experiment, key)


def _block_of(experiment: Experiment, key: str) -> dict[str, Any]:
    """What is given in the block that a full key belongs to."""
    block = _given(experiment)
    for name in key.split(".")[:-1]:
        block = _given(block.get(name))
    return block


def _given(block: Any) -> dict[str, Any]:
    if isinstance(block, BaseModel):
        return {name: value for name, value in block if name in block.model_fields_set}
    return dict(block or {})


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
        return "{" + ",".join(f"{key}:{_flow(each)}" for key, each in value.items()) + "}"
    return str(value).lower() if isinstance(value, bool) else str(value)
