"""The rows of data below a header."""

import logging
from collections.abc import Iterator
from pathlib import Path

from sigmagraph.data.guessing.layout import (
    Layout,
)
from sigmagraph.data.guessing.quoting import checked_records, guess_quotes
from sigmagraph.data.io.formats.delimited import Delimited
from sigmagraph.data.io.formats.xlsx.reader import Worksheet
from sigmagraph.data.io.grid import (
    Record,
    header_key,
)
from sigmagraph.data.io.guess_marks import GuessMarks
from sigmagraph.errors import UserError

log = logging.getLogger(__name__)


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
