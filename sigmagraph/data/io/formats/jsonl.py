"""JSON Lines: an object or a list on each line. Numbers keep their spelling."""

import json
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from sigmagraph.data.io.grid import ReaderOptions
from sigmagraph.data.io.lines import read_lines
from sigmagraph.data.io.objects import Object, Objects
from sigmagraph.errors import UserError


def read(path: Path, options: ReaderOptions) -> Objects:
    """The file's lines as objects."""
    return Objects(str(path), "line", partial(_objects, path, options.encoding))


def _objects(path: Path, encoding: str | None) -> Iterator[Object]:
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
        if not isinstance(value, dict | list):
            raise UserError(f"{path}, line {number}: expected an object or a list")
        yield value
