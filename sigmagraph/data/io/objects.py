"""Tables whose rows name their fields, as JSON Lines and data frames do."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from sigmagraph.data.io.grid import Column, Columns, header_key
from sigmagraph.data.io.guess_marks import HEADER, GuessMarks
from sigmagraph.data.io.rows import Row
from sigmagraph.errors import UserError

Object = dict[str, Any] | list[Any]
"""A row as JSON would hold it, with its numbers already turned into text."""


@dataclass(frozen=True)
class Objects:
    """Rows of named fields. A nested key is written with dots, as `translation.en`."""

    name: str
    unit: str  # what a message calls one row
    read: Callable[[], Iterable[Object]]
    order: Sequence[str] = ()  # the keys by position, if they have an order to count on
    aliases: Mapping[str, str] = field(default_factory=dict)  # other names for keys

    def select(
        self, columns: Columns, languages: Collection[str]
    ) -> tuple[list[str], Iterator[Row]]:
        """The languages that have a field, and their rows. A list is several right answers."""
        wanted = {
            language: list(map(self._key, names))
            for language, names in (columns or {name: [name] for name in languages}).items()
        }
        seen: dict[Column, None] = {}
        for fields in map(_fields, self.read()):
            seen |= dict.fromkeys(fields)
            if all(key in seen for keys in wanted.values() for key in keys):
                break
        if not seen:
            raise UserError(f"{self.name} is empty")
        present = {name: keys for name, keys in wanted.items() if all(key in seen for key in keys)}
        if not present or (columns and present != wanted):
            missing = [key for keys in wanted.values() for key in keys if key not in seen]
            raise UserError(
                f"{self.name}: no {self.unit} has {missing}; its keys are {list(seen)[:12]}. "
                "Set `columns`."
            )
        return list(present), (
            {
                name: [text for key in keys for text in self._texts(fields.get(key), key, number)]
                for name, keys in present.items()
            }
            for number, fields in enumerate(map(self._facts, self.read()), 1)
        )

    def _facts(self, row: Object) -> dict[Column, Any]:
        """A row's fields without its guesses, since a filled table may be read by pandas."""
        if HEADER not in (fields := _fields(row)):
            return fields
        cells = GuessMarks(list(fields)).as_gaps(list(fields.values()), self.name)
        return dict(zip(fields, cells, strict=True))

    def _key(self, column: Column) -> Column:
        if isinstance(column, int) and column <= len(self.order):
            column = self.order[column - 1]
        if isinstance(column, int):
            return column
        return header_key(self.aliases.get(header_key(column), column))

    def _texts(self, value: Any, key: Column, number: int) -> Iterator[str]:
        for item in value if isinstance(value, list) else [value]:
            if isinstance(item, bool):
                yield str(item).lower()
            elif isinstance(item, str) and not re.search("[\ud800-\udfff]", item):
                yield item
            elif item is not None:
                raise UserError(
                    f"{self.name}, {self.unit} {number}: {key!r} holds {ascii(item)[:60]}, not text"
                )


def leaves(row: Object) -> dict[Column, Any]:
    """A row's values by position, or by their keys as `columns` would spell them.

    >>> leaves({"ID": "7", "translation": {"en": "seven"}})
    {'ID': '7', 'translation.en': 'seven'}
    """
    return {key: value for key, value in _fields(row, str).items() if not isinstance(value, dict)}


def _fields(row: Object, spell: Callable[[str], str] = header_key) -> dict[Column, Any]:
    if isinstance(row, list):
        return dict(enumerate(row, 1))
    fields: dict[Column, Any] = {}
    for key, value in row.items():
        fields[spell(key)] = value
        if isinstance(value, dict):
            fields |= {f"{spell(key)}.{inner}": v for inner, v in _fields(value, spell).items()}
    return fields
