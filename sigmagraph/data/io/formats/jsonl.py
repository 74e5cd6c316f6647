"""JSON: a row on each line, or one array of rows. Numbers keep their spelling."""

import json
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from sigmagraph.data.io.grid import ReaderOptions
from sigmagraph.data.io.lines import read_lines, read_text
from sigmagraph.data.io.objects import Object, Objects
from sigmagraph.data.text.normalisation import trimmed
from sigmagraph.errors import UserError

_DECODER = json.JSONDecoder(
    parse_int=str, parse_float=str, parse_constant=lambda _: None, strict=False
)


def read(path: Path, options: ReaderOptions) -> Objects:
    """The file's lines as objects."""
    return Objects(str(path), "line", partial(_objects, path, options.encoding))


def read_json(path: Path, options: ReaderOptions) -> Objects:
    """The rows of one JSON value. JSON Lines often has the same suffix, and is read too."""
    head = list(islice(filter(str.strip, read_lines(path, options.encoding, cut=True)), 2))
    with suppress(ValueError, RecursionError):
        if not head or (len(head) == 2 and _DECODER.decode(head[0]) is not None):
            return read(path, options)
    try:
        rows = _rows(_DECODER.decode(read_text(path, options.encoding)))
    except (ValueError, RecursionError) as error:
        raise UserError(f"{path}: not JSON ({error})") from None
    if not all(isinstance(row, dict | list) for row in rows):
        raise UserError(f"{path}: expected an array with an object or a list for each row")
    return Objects(str(path), "row", lambda: rows)


def _rows(value: Any) -> list[Any]:
    """An array of rows, bare or under one key; or a list for each column; or else one row."""
    if not isinstance(value, dict):
        return value if _holds_rows(value) else [value]
    if len(arrays := list(filter(_holds_rows, value.values()))) == 1:
        return list(arrays[0])
    sizes = {len(column) if isinstance(column, list) else 0 for column in value.values()}
    if len(sizes) == 1 and sizes != {0}:
        return [dict(zip(value, row, strict=True)) for row in zip(*value.values(), strict=True)]
    return [value]


def _holds_rows(value: Any) -> bool:
    return isinstance(value, list) and {type(item) for item in value} in ({dict}, {list})


def _objects(path: Path, encoding: str | None) -> Iterator[Object]:
    for number, line in enumerate(read_lines(path, encoding), 1):
        try:
            value = _DECODER.decode(trimmed(line) or "{}")
        except (ValueError, RecursionError) as error:
            raise UserError(
                f"{path}, line {number}: not JSON ({error}). Each line must be a whole object; "
                "for one array of rows, say `format: json`."
            ) from None
        if not isinstance(value, dict | list):
            raise UserError(f"{path}, line {number}: expected an object or a list")
        yield value
