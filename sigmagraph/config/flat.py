"""A config as full keys and their values, for logging and comparing."""

from collections.abc import Iterator, Mapping
from fnmatch import fnmatchcase
from typing import Any

PLACES = (
    "out",
    "data_dir",
    "start_from",
    "plugins",
    "corpora.*.table",
    "corpora.*.files.*",
    "languages.*.tokenizer.file",
)
"""The keys whose values are paths."""


def is_place(key: str) -> bool:
    """Whether a full key's value is a path."""
    return any(fnmatchcase(key, pattern) for pattern in PLACES)


def flat(block: Mapping[str, Any], joint: str = ".") -> Iterator[tuple[str, Any]]:
    """Every value that is set, under its full key.

    >>> dict(flat({"out": None, "routes": {"a-b": {"weight": 2}, "b-a": {}}}))
    {'routes': 'a-b, b-a', 'routes.a-b.weight': 2}
    """
    for key, value in block.items():
        if isinstance(value, Mapping):
            if key in ("routes", "edges", "languages", "corpora"):  # their order matters too
                yield key, ", ".join(value)
            yield from ((f"{key}{joint}{inner}", leaf) for inner, leaf in flat(value, joint))
        elif value is not None:
            yield key, value
