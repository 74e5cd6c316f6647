"""Reading an unquoted value as its key's type: `1.10` is a rate, but also a folder's name."""

import re
from collections.abc import Iterator
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Union, get_args, get_origin

from sigmagraph.config.options import Key, Options

# Where a key takes text or one of these types, a value has that type only if it is spelled so.
_SPELLINGS: dict[type, str] = {
    NoneType: r"~|null",
    bool: r"true|false",
    int: r"0|-?[1-9]\d*",
    float: r"[-+.\d][-+.\d_e]*",
    list: r"\[.*",
    dict: r"\{.*",
}


def is_text(schema: type[Options] | None, key: Key, spelling: str) -> bool:
    """Whether an unquoted value is the very text that was written, whatever it looks like.

    >>> class Job(Options):
    ...     out: Path | None = None
    ...     column: str | int = 1
    >>> [is_text(Job, ("out",), each) for each in ("1.10", "7", "null")]
    [True, True, False]
    >>> [is_text(Job, ("column",), each) for each in ("2025_01", "7")]
    [True, False]
    """
    types = set(_types(schema, key))
    others = (pattern for kind, pattern in _SPELLINGS.items() if kind in types)
    takes_text = bool(spelling and types & {str, Path})
    return takes_text and not any(
        re.fullmatch(pattern, spelling, re.I | re.S) for pattern in others
    )


def _types(annotation: Any, key: Key) -> Iterator[Any]:
    """The types that a key below an annotation may have, in any kind of part."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin in (Annotated, Union, UnionType):
        for member in arguments[:1] if origin is Annotated else arguments:
            yield from _types(member, key)
    elif origin is list:  # one item may stand for its list
        yield from () if key else [list]
        yield from _types(arguments[0], key[1:] if key and str(key[0]).isdecimal() else key)
    elif not key:
        yield origin or annotation
    elif key[0] == "<<" or (origin is dict and isinstance(key[0], int)):  # merged, or in a list
        yield from _types(annotation, key[1:])
    elif origin is dict:
        yield from _types(arguments[1], key[1:])
    elif isinstance(annotation, type) and issubclass(annotation, Options):
        if field := annotation.model_fields.get(str(key[0])):
            yield from _types(field.annotation | None, key[1:])  # type: ignore[operator]
        for kind in annotation.__subclasses__():
            yield from _types(kind, key)
