"""Rows that a program holds in memory: dictionaries, a data frame or a Hugging Face dataset."""

import reprlib
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from numbers import Number
from os import PathLike
from typing import Annotated, Any

import numpy as np
from pydantic import PlainSerializer, PlainValidator

from sigmagraph.data.io.grid import header_key
from sigmagraph.data.io.objects import Object, Objects
from sigmagraph.errors import UserError

PLACEHOLDER = "<in memory>"
_EXPECTED = "expected a list of dictionaries, a pandas DataFrame or a Hugging Face dataset"


@dataclass(frozen=True)
class MemoryRows:
    """A copy of a program's rows as plain values, so that it can be pickled and read again."""

    rows: list[Object] | None = field(repr=False)  # None in saved settings, which hold no rows

    @classmethod
    def of(cls, value: Any) -> "MemoryRows":
        """Copy any iterable of rows. Anything else is a ValueError, for pydantic to report."""
        if isinstance(value, cls):
            return value
        if isinstance(value, str) and value == PLACEHOLDER:
            return cls(None)
        return cls([_row(row, number) for number, row in enumerate(_iterate(value), 1)])

    def objects(self) -> Objects:
        """The rows as a table whose columns are in the order in which their keys first appear."""
        if (rows := self.rows) is None:
            raise UserError(
                "its `rows` were not saved with the run's settings. "
                "Give the rows again, or save them in a file and name it as `table`."
            )
        order = dict.fromkeys(key for row in rows if isinstance(row, dict) for key in row)
        return Objects("`rows`", "row", lambda: rows, list(order))


AnyRows = Annotated[
    MemoryRows, PlainValidator(MemoryRows.of), PlainSerializer(lambda _: PLACEHOLDER)
]


@dataclass(frozen=True, repr=False)
class _NotText:
    """A value that is an error only if its column is used."""

    description: str

    def __repr__(self) -> str:
        return self.description


def _iterate(value: Any) -> Iterator[Any]:
    if hasattr(value, "itertuples"):  # a DataFrame iterates over its headers
        columns = _mapping((header, column.array) for header, column in value.items())
        cells = ([c] * len(value) if isinstance(c, _NotText) else c for c in columns.values())
        return (dict(zip(columns, row, strict=True)) for row in zip(*cells, strict=True))
    if isinstance(value, str | bytes | PathLike):
        raise ValueError(f"{_EXPECTED}, not {reprlib.repr(value)}. Name a file as `table`.")
    if isinstance(value, Mapping):
        raise ValueError(
            f"{_EXPECTED}, not one mapping with the keys {reprlib.repr(list(value))}. "
            "If they are splits, choose one; if they are columns, wrap it in pandas.DataFrame."
        )
    try:
        return iter(value)
    except TypeError:
        raise ValueError(f"{_EXPECTED}, not {reprlib.repr(value)}") from None


def _row(value: Any, number: int) -> Object:
    if not isinstance(row := plain(value), dict | list):
        raise ValueError(f"{_EXPECTED}, but row {number} is of type {type(value).__name__}")
    return row


def _mapping(items: Iterable[tuple[Any, Any]]) -> dict[str, Any]:
    """A dictionary in which keys that `columns` could not tell apart have no value to use."""
    pairs = [(str(key), value) for key, value in items]
    counts = Counter(header_key(key) for key, _ in pairs)
    twice = _NotText("the values of several columns of that name")
    return {key: value if counts[header_key(key)] == 1 else twice for key, value in pairs}


def plain(value: Any) -> Any:
    """A value as a line of JSON would give it: text, None, or lists and dictionaries of them."""
    if value is None or isinstance(value, bool | _NotText):
        return value
    if isinstance(value, str):
        return "".join(value) if type(value) is not str else value  # numpy's, or an enumeration's
    if isinstance(value, Mapping):
        return _mapping((key, plain(inner)) for key, inner in value.items())
    if hasattr(value, "_asdict"):  # a named tuple
        return plain(value._asdict())
    if isinstance(value, list | tuple):
        return list(map(plain, value))
    if isinstance(value, float | np.floating) and value.is_integer() and -1e16 < value < 1e16:
        return str(int(value))  # pandas makes floats of whole numbers if their column has a gap
    if isinstance(value, Number):
        return str(value) if value == value else None
    if type(value).__name__ in ("NAType", "NaTType"):
        return None
    if hasattr(value, "tolist"):  # an array or a tensor
        return plain(value.tolist())
    return _NotText(reprlib.repr(value))
