"""Reading a table: from a file in any format to each language's cells."""

import logging
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from pydantic import field_validator

from sigmagraph.data.io.formats import FORMATS
from sigmagraph.data.io.formats.delimited import Delimited
from sigmagraph.data.io.grid import Columns, Grid, ReaderOptions, Record, header_key
from sigmagraph.data.io.guessing import (
    Layout,
    checked_records,
    find_columns,
    guess_format,
    guess_quotes,
)
from sigmagraph.data.io.objects import Objects
from sigmagraph.data.io.rows import Row
from sigmagraph.errors import UserError, unknown

log = logging.getLogger(__name__)


class TableOptions(ReaderOptions):
    """How to read a table. What is None is guessed, or asked for if the file leaves it open."""

    format: str | None = None
    header: bool | None = None  # for columns given by position

    @field_validator("format")
    @classmethod
    def _known_format(cls, name: str | None) -> str | None:
        if name is not None and name not in FORMATS:
            raise ValueError(unknown("format", name, FORMATS))
        return name


def open_table(path: Path, options: TableOptions) -> Sequence[Grid] | Objects:
    """What the reader of a file's format makes of it."""
    return FORMATS[options.format or guess_format(path)].read(path, options)


def read_table(
    path: Path, options: TableOptions, columns: Columns, languages: Collection[str]
) -> tuple[list[str], Iterator[Row]]:
    """The table's languages and rows. Without `columns`, headers are the languages' names."""
    table = open_table(path, options)
    if isinstance(table, Objects):
        return table.select(columns, languages)
    wanted = columns or {name: [name] for name in languages}
    layout = find_columns(path, table, wanted, optional=not columns, header=options.header)
    first, places = layout.first, layout.places
    if len(places) < len(wanted) and first.filled > len(places):
        log.warning(  # a misspelt header would otherwise lose its language without a word
            f"{path}: of the headers {list(map(str, first.cells))[:12]}, only those of "
            f"{', '.join(places)} name a language. Set `columns` to say which are meant."
        )
    return list(places), (
        {language: [row.text(place) for place in each] for language, each in places.items()}
        for row in data_records(path, layout, report=True)
    )


def data_records(path: Path, layout: Layout, *, report: bool = False) -> Iterator[Record]:
    """The rows below the header, but for those that repeat it, which `report` warns of."""
    grid, first, places, header = layout
    keys = [header_key(str(cell)) for cell in first.cells]
    used = [place for each in places.values() for place in each]
    repeats = 0
    for row in checked_records(guess_quotes(grid)):
        if header and row.line <= first.line:
            continue
        if isinstance(grid, Delimited) and row.width > len(first.cells):
            raise UserError(
                f"{path}, line {row.line}: {row.width} cells, but line {first.line} has "
                f"{len(first.cells)}, so they may have shifted. Quote or remove the stray "
                f"separator (read with `{grid.option}`), or set `delimiter`."
            )
        if header and len(used) > 1 and all(header_key(str(row.cell(p))) == keys[p] for p in used):
            repeats += 1
            continue
        yield row
    if repeats and report:
        log.warning(f"{path}: dropped {repeats:,} rows that repeat the header")
