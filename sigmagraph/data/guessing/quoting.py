"""Whether quotes enclose a text table's cells, or are part of its text."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from sigmagraph.data.io.formats.delimited import Delimited, QuoteError
from sigmagraph.data.io.grid import Grid, Record
from sigmagraph.errors import UserError

_QUOTED = re.compile(r'"([^"]|"")*"')


def preview(grid: Grid) -> Iterator[Record]:
    """A grid's rows, read leniently, since it may be the wrong way to read the file."""
    if not isinstance(grid, Delimited):
        yield from grid.records()
    elif is_tabbed(grid) and grid.quotes is None:
        for line, cells, _ in replace(grid, quotes=False).records():
            texts = map(str, cells)
            yield Record(line, [text[1:-1] if _QUOTED.fullmatch(text) else text for text in texts])
    else:
        with suppress(QuoteError):
            yield from grid.records(strict=False)


def is_tabbed(grid: Grid) -> bool:
    """Whether it is a text file that is cut at tabs."""
    return isinstance(grid, Delimited) and grid.delimiter == "\t"


def guess_quotes(grid: Grid) -> Grid:
    """The grid with its quoting decided, if it is a TSV. In a CSV, quotes enclose cells."""
    if isinstance(grid, Delimited) and is_tabbed(grid) and grid.quotes is None:
        return replace(grid, quotes=_tabs_are_quoted(grid))
    return grid


def checked_records(grid: Grid) -> Iterator[Record]:
    """A grid's rows, up to one that casts doubt on taking quotes to enclose cells."""
    for record in grid.records():
        if isinstance(grid, Delimited) and grid.quotes is None and _swallowed_rows(record, grid):
            raise UserError(
                f"{grid.path}, line {record.line}: a quoted cell runs over several lines that look "
                "like rows. Say `quotes: true` if it is one cell, or `quotes: false` if not."
            )
        yield record


def _swallowed_rows(record: Record, grid: Delimited) -> bool:
    """Whether two bare quotes, on different rows, may have been taken for a pair."""
    if not any("\n" in str(cell) for cell in record.cells):
        return False
    delimiter = grid.delimiter
    lines = delimiter.join(map(str, record.cells)).split("\n")
    return len(record.cells) > 1 and all(n.count(delimiter) == len(record.cells) - 1 for n in lines)


def _tabs_are_quoted(grid: Delimited) -> bool:
    """In a TSV a quote is text, unless the whole file shows that a spreadsheet did the quoting."""
    widths: set[int] = set()
    cells = quoted = 0
    bare = doubled = comma_outside = needless = False
    for record in replace(grid, quotes=False).records():
        widths |= {len(record.cells)} if record.filled else set()
        for cell in filter(None, map(str.strip, map(str, record.cells))):
            cells += 1
            if _QUOTED.fullmatch(cell):
                quoted += 1
                doubled |= '"' in cell[1:-1]
                needless |= not re.search('[",]', cell[1:-1])
            else:
                bare |= '"' in cell
                comma_outside |= "," in cell
    if bare:  # perhaps halves of a cell with a tab or a line break in it
        return len(widths) > 1 and _quoting_evens_rows(grid)
    if quoted == cells or (doubled and not needless):
        return True
    if quoted and (doubled or not (needless or comma_outside)):
        raise UserError(
            f"{grid.path}: some cells are in quotes, which may be text or a spreadsheet's doing. "
            "Say `quotes: false` to keep them, or `quotes: true` to remove them."
        )
    return False


def _quoting_evens_rows(grid: Delimited) -> bool:
    widths = set()
    try:
        for record in grid.records():
            if _swallowed_rows(record, grid):
                return False
            if any(re.search("[\t\n]", str(cell)) for cell in record.cells):
                widths.add(len(record.cells))
    except QuoteError:
        return False
    if widths:
        raise UserError(
            f"{grid.path}: quotes seem to enclose cells that hold tabs or line breaks. "
            "Say `quotes: true` if so, or `quotes: false` if every quote is text."
        )
    return False
