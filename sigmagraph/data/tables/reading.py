"""Reading a table: from a file in any format to each language's cells."""

import logging
import re
from collections.abc import Collection, Iterator, Sequence
from itertools import islice
from pathlib import Path

from pydantic import field_validator

from sigmagraph.config.options import Options
from sigmagraph.data.guessing.layout import (
    Layout,
    find_columns,
    guess_format,
)
from sigmagraph.data.guessing.quoting import checked_records, guess_quotes
from sigmagraph.data.io.formats import FORMATS
from sigmagraph.data.io.formats.delimited import Delimited
from sigmagraph.data.io.formats.lexicon import PROBABILITY, VARIANT, Lexicon
from sigmagraph.data.io.formats.xlsx.reader import Worksheet
from sigmagraph.data.io.grid import AnyColumn, Columns, Grid, ReaderOptions, Record, header_key
from sigmagraph.data.io.guess_marks import HEADER, GuessMarks
from sigmagraph.data.io.objects import Objects
from sigmagraph.data.io.rows import Row
from sigmagraph.errors import UserError, unknown

log = logging.getLogger(__name__)


class Stack(Options):
    """Reads a sheet of paradigms, whose headers are bundles of tags, as a row for each cell."""

    header: str  # the language of the headers
    cell: str  # and that of the texts under them
    skip: list[AnyColumn] = []  # the columns that are neither cells nor in `columns`

    def cells(self, layout: Layout) -> dict[int, str]:
        """Each cell's column, with its header."""
        taken = {place for places in layout.places.values() for place in places}
        skipped = {header_key(str(column)) for column in (*self.skip, HEADER, "")}
        headers = dict(enumerate(str(cell).strip() for cell in layout.first.cells))
        return {
            place: header
            for place, header in headers.items()
            if place not in taken and skipped.isdisjoint([header_key(header), str(place + 1)])
        }


class TableOptions(ReaderOptions):
    """How to read a table. What is None is guessed, or asked for if the file leaves it open."""

    format: str | None = None
    header: bool | None = None  # for columns given by position
    stack: Stack | None = None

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
    stacked = [options.stack.cell, options.stack.header] if options.stack else []
    for name in (name for name in stacked if languages and name not in languages):
        raise UserError(f"stack: {unknown('language', name, languages)}")
    wanted = columns or {name: [name] for name in languages if name not in stacked}
    layout = find_columns(path, table, wanted, optional=not columns, header=options.header)
    first, places = layout.first, layout.places
    if len(places) < len(wanted) and first.filled > len(places) and not stacked:
        log.warning(  # a misspelt header would otherwise lose its language without a word
            f"{path}: of the headers {list(map(str, first.cells))[:12]}, only those of "
            f"{', '.join(places)} name a language. Set `columns` to say which are meant."
        )
    if options.format is None:
        _report_other_conventions(path, layout)
    records = data_records(path, layout, report=True)

    def cells(row: Record) -> dict[str, list[str]]:
        return {name: list(map(row.text, indices)) for name, indices in places.items()}

    if not options.stack:
        return list(places), map(cells, records)
    headers = options.stack.cells(layout)
    return [*places, *stacked], (
        cells(row) | dict(zip(stacked, ([row.text(place)], [header]), strict=True))
        for row in records
        for place, header in headers.items()
        if row.text(place).strip()
    )


def _report_other_conventions(path: Path, layout: Layout) -> None:
    """Warn of the first line that a lexicon's reader would not take for plain text."""
    if not isinstance(grid := layout.grid, Delimited) or isinstance(grid, Lexicon):
        return
    used = {place for indices in layout.places.values() for place in indices}
    lexicon = "If this is a pronouncing dictionary, say `format: lexicon`"
    for row in islice(data_records(path, layout), 2000):
        first, second = row.text(0).strip(), row.text(1).strip()
        if grid.comments is None and (mark := re.match(r";;;|(#|//)(?=#* \w)", first)):
            sign, advice = first, f'If it is a comment, say `comment: "{mark[0]}"`'
        elif 0 in used and " " not in first and " " in second and VARIANT.search(first):
            sign, advice = first, lexicon
        elif 1 in used and not layout.header and row.width > 2 and PROBABILITY.fullmatch(second):
            sign, advice = second, lexicon
        else:
            continue
        log.warning(
            f"{path}, line {row.line}: {sign[:40]!r} is read as text. {advice}; "
            f"otherwise `format: {guess_format(path)}` silences this."
        )
        return


def data_records(path: Path, layout: Layout, *, report: bool = False) -> Iterator[Record]:
    """The rows below the header, but for those that repeat it, which `report` warns of.

    A marked guess that nobody has edited is a gap in them.
    """
    grid, first, places, header = layout
    marks = GuessMarks(first.cells)
    keys = [header_key(str(cell)) for cell in first.cells]
    used = [place for indices in places.values() for place in indices]
    header_end = grid.last_line(first.line, used) if isinstance(grid, Worksheet) else first.line
    repeats, rows, overlong = 0, 0, list[int]()
    for row in checked_records(guess_quotes(grid)):
        if header and row.line <= header_end:
            continue
        if isinstance(grid, Delimited) and grid.has_comments and not row.filled:
            continue
        rows += len(row.cells) > 1
        if isinstance(grid, Delimited) and len(row.cells) > len(first.cells) and row.filled:
            _refuse_shifted(path, grid, first, row)
            overlong += [row.line] * (grid.delimiter != "\t")  # no text holds a tab by mistake
        if header and len(used) > 1 and all(header_key(str(row.cell(p))) == keys[p] for p in used):
            repeats += 1
            continue
        cells = marks.as_gaps(row.cells, f"{path}, line {row.line}")
        yield row if cells is row.cells else row._replace(cells=cells)
    if repeats and report:
        log.warning(f"{path}: dropped {repeats:,} rows that repeat the header")
    if report and 0 < len(overlong) < rows:
        log.warning(
            f"{path}: {len(overlong):,} rows, the first on line {overlong[0]}, have more cells "
            f"than line {first.line}. The extra ones are empty, but check that no text has shifted."
        )


def _refuse_shifted(path: Path, grid: Delimited, first: Record, row: Record) -> None:
    """Refuse a row with too many cells, unless they are empty and it was not cut inside a text."""

    def cut_in_prose(record: Record) -> bool:  # as `Smith, John` is
        spaced = grid.delimiter + " "
        return record.raw.rstrip().count(spaced) > sum(str(c).count(spaced) for c in record.cells)

    if row.width > len(first.cells) or (cut_in_prose(row) and not cut_in_prose(first)):
        raise UserError(
            f"{path}, line {row.line}: {len(row.cells)} cells, but line {first.line} has "
            f"{len(first.cells)}, so they may have shifted. Quote or remove the stray "
            f"separator (read with `{grid.option}`), or set `delimiter`."
            + " A pronouncing dictionary is `format: lexicon`."
            * (grid.delimiter in " \t")
        )
