"""Reading a long word list from a grid, or from rows that name their fields."""

from collections.abc import Collection, Sequence
from pathlib import Path

from sigmagraph.data.guessing.layout import (
    Layout,
)
from sigmagraph.data.guessing.long import find_long, is_comment
from sigmagraph.data.io.grid import Column, Columns, Grid, as_list, header_key
from sigmagraph.data.io.long import Long, LongTable
from sigmagraph.data.io.objects import Objects, leaves
from sigmagraph.data.tables.options import TableOptions
from sigmagraph.data.tables.records import data_records
from sigmagraph.errors import UserError, unknown


def long_layout(
    path: Path, grids: Sequence[Grid], options: TableOptions, wanted: Collection[Column]
) -> tuple[Layout, Long] | None:
    """Where a grid has a row for each form, unless the `wanted` languages are its columns."""
    found = None if options.stack or options.long is False else find_long(grids, options.long)
    if options.long and not found:
        raise UserError(f"{path}: no header row has the column {options.long.language!r} of `long`")
    return found if found and (options.long or not _are_headers(wanted, found[0].places)) else None


def read_long(path: Path, layout: Layout, long: Long) -> LongTable:
    """The forms of a grid."""
    used, places = _headers_of(long, layout.places, str(path)), layout.places
    rows = {
        f"line {row.line}": {
            key: row.text(place) if key in used else str(row.cell(place))
            for key, [place] in places.items()
        }
        for row in data_records(path, layout)
        if row.filled and not is_comment(row.cells, places.get("id") == [0])
    }
    return LongTable.of(str(path), long, rows)


def long_objects(
    table: Objects, options: TableOptions, wanted: Collection[Column]
) -> LongTable | None:
    """The same for a data frame, or a file of objects. A list in a field is its segments."""
    keys = [key for key in leaves(next(iter(table.read()), [])) if isinstance(key, str)]
    guess = options.long is None and not _are_headers(wanted, keys)
    if not (long := options.long or (guess and Long.among(keys))):
        return None
    _, rows = table.select({key: [key] for key in _headers_of(long, keys, table.name)}, ())
    cells = ({key: " ".join(texts) for key, texts in row.items()} for row in rows)
    return LongTable.of(table.name, long, {f"{table.unit} {n}": r for n, r in enumerate(cells, 1)})


def _headers_of(long: Long, present: Collection[str], name: str) -> list[str]:
    headers = [h for value in long.model_dump(exclude_none=True).values() for h in as_list(value)]
    for header in headers:
        if header_key(header) not in map(header_key, present):
            raise UserError(f"{name}: long: {unknown('column', header, present)}")
    return list(map(header_key, headers))


def wanted_of(columns: Columns, languages: Collection[str]) -> list[Column]:
    """What a table may call these languages."""
    return [headers[0] for headers in columns.values()] or list(languages)


def _are_headers(wanted: Collection[Column], headers: Collection[str]) -> bool:
    keys = set(map(header_key, headers))
    return any(isinstance(column, int) or header_key(column) in keys for column in wanted)
