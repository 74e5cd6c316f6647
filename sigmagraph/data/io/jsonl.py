"""JSON Lines: an object or a list on each line. Numbers keep their spelling."""

import json
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from sigmagraph.data.io.grid import Column, header_key
from sigmagraph.data.io.lines import read_lines
from sigmagraph.data.io.rows import Row
from sigmagraph.errors import UserError


def read(
    path: Path,
    encoding: str | None,
    columns: Mapping[str, Sequence[Column]],
    languages: Collection[str],
) -> tuple[list[str], Iterator[Row]]:
    """A nested key is written with dots, as `translation.en`. A list is several right answers."""
    wanted = {
        language: [c if isinstance(c, int) else header_key(c) for c in each]
        for language, each in (columns or {name: [name] for name in languages}).items()
    }
    seen: dict[Column, None] = {}
    for _, fields in _objects(path, encoding):
        seen |= dict.fromkeys(fields)
        if all(key in seen for keys in wanted.values() for key in keys):
            break
    if not seen:
        raise UserError(f"{path} is empty")
    found = {name: keys for name, keys in wanted.items() if all(key in seen for key in keys)}
    if not found or (columns and found != wanted):
        missing = [key for keys in wanted.values() for key in keys if key not in seen]
        names = [key for key in seen if isinstance(key, str)]
        raise UserError(f"{path}: no line has {missing}; its keys are {names[:12]}. Set `columns`.")
    return list(found), (
        {
            name: [text for key in keys for text in _texts(fields.get(key), key, path, number)]
            for name, keys in found.items()
        }
        for number, fields in _objects(path, encoding)
    )


def _objects(path: Path, encoding: str | None) -> Iterator[tuple[int, dict[Column, Any]]]:
    decoder = json.JSONDecoder(
        parse_int=str, parse_float=str, parse_constant=lambda _: None, strict=False
    )
    for number, line in enumerate(read_lines(path, encoding), 1):
        try:
            value = decoder.decode(line.lstrip("\ufeff").strip() or "{}")
        except (ValueError, RecursionError) as error:
            raise UserError(
                f"{path}, line {number}: not JSON ({error}). Each line must be a whole object."
            ) from None
        if isinstance(value, list):  # an object's keys have no order to count on
            yield number, dict(enumerate(value, 1))
        elif isinstance(value, dict):
            yield number, dict(_fields(value, ""))
        else:
            raise UserError(f"{path}, line {number}: expected an object or a list")


def _fields(value: dict[str, Any], prefix: str) -> Iterator[tuple[Column, Any]]:
    for key, inner in value.items():
        yield prefix + header_key(key), inner
        if isinstance(inner, dict):
            yield from _fields(inner, f"{prefix}{header_key(key)}.")


def _texts(value: Any, key: Column, path: Path, number: int) -> Iterator[str]:
    for each in value if isinstance(value, list) else [value]:
        if isinstance(each, bool):
            yield str(each).lower()
        elif isinstance(each, str) and not re.search("[\ud800-\udfff]", each):
            yield each
        elif each is not None:
            raise UserError(f"{path}, line {number}: {key!r} holds {ascii(each)[:60]}, not text")
