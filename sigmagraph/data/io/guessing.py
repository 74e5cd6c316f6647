"""All that is guessed about a table: its format, delimiter or sheet, header row and quoting.

A guess is made only if the file settles it. Otherwise the error names the option to set.
"""

import logging
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path
from statistics import median_low
from typing import NamedTuple

from sigmagraph.data.io.formats import FORMATS, OTHER_FORMATS
from sigmagraph.data.io.formats.delimited import Delimited, QuoteError
from sigmagraph.data.io.grid import Column, Columns, Continued, Grid, Record, header_key
from sigmagraph.data.io.lines import unpacked_name
from sigmagraph.errors import UserError

log = logging.getLogger(__name__)

HEADER_WITHIN = 50  # rows; titles and notes may stand above it

_QUOTED = re.compile(r'"([^"]|"")*"')

Places = dict[str, list[int]]
"""The columns of each language, counted from 0."""


class Layout(NamedTuple):
    """Where a table is in its file."""

    grid: Grid
    first: Record  # the header, or without one the first row
    places: Places
    header: bool = True


def guess_format(path: Path) -> str:
    """The format that a file's suffix stands for, and TSV if it stands for none."""
    suffix = unpacked_name(path).suffix.lower()
    if ".parquet" in path.suffixes[-2:] and suffix in (".gzip", ".snappy"):  # packed inside
        return "parquet"
    if suffix in OTHER_FORMATS:
        raise UserError(f"{path}: {suffix} files cannot be read; {OTHER_FORMATS[suffix]}")
    return next((name for name, each in FORMATS.items() if suffix in each.suffixes), "tsv")


def find_columns(
    path: Path, grids: Sequence[Grid], wanted: Columns, *, optional: bool, header: bool | None
) -> Layout:
    """The grid and the row that have the wanted columns, or if they are `optional`, the most."""
    by_position = all(isinstance(column, int) for each in wanted.values() for column in each)
    fits = []
    for grid in grids:
        head = _head(grid)
        if found := _by_position(head, wanted) if by_position else _by_name(head, wanted, optional):
            fits.append(Layout(grid, *found))
    if not fits:
        raise _not_found(path, grids[0], wanted, by_position)
    most = max(len(fit.places) for fit in fits)
    best, *others = fits = [fit for fit in fits if len(fit.places) == most]
    # A lone header is found under any delimiter, and then the format's own is right. Nor is a tab
    # in doubt, as a comma is, which may be a decimal sign.
    in_doubt = by_position and best.first.width > 1 and not _tabbed(grids[0])
    if others and (in_doubt or not isinstance(best.grid, Delimited)):
        choices = " or ".join(f"`{fit.grid.option}`" for fit in fits)
        raise UserError(f"{path} has these columns in more than one way; say {choices}")
    _refuse_twins(path, best, wanted)
    if by_position:
        return best._replace(header=_has_header(path, best) if header is None else header)
    return best


def find_header(path: Path, grids: Sequence[Grid], header: bool) -> Layout:
    """The grid and the row at which a table begins, when nothing is known of its columns."""
    fits = []
    for grid in grids:
        head = _head(grid)
        # A title fills few cells. The first column is not counted, since an index has no header.
        counts = [Record(row.line, row.cells[1:]).filled for row in head]
        if any(counts):
            least = max(1, median_low(counts), max(counts) / 2) if header else 1
            first, *below = head[next(n for n, count in enumerate(counts) if count >= least) :]
            if isinstance(grid, Delimited):  # the right delimiter cuts the most rows alike
                size = len(first.cells)
                score = sum((1 < len(r.cells) <= size) + (len(r.cells) == size) for r in below)
            else:
                score = sum(row.filled for row in below)
            fits.append((score, Layout(grid, first, {}, header)))
    if not fits:
        raise UserError(
            f"{path} is empty, or has only one column. It needs a column for each language; "
            "if it has them, check `format`, `delimiter` and `sheet`."
        )
    return max(fits, key=lambda fit: fit[0])[1]


def _head(grid: Grid) -> list[Record]:
    return list(islice((row for row in _preview(grid) if row.filled), HEADER_WITHIN))


def _preview(grid: Grid) -> Iterator[Record]:
    """A grid's rows, read leniently, since it may be the wrong way to read the file."""
    if not isinstance(grid, Delimited):
        yield from grid.records()
    elif _tabbed(grid) and grid.quotes is None:
        for line, cells, _ in replace(grid, quotes=False).records():
            texts = map(str, cells)
            yield Record(line, [text[1:-1] if _QUOTED.fullmatch(text) else text for text in texts])
    else:
        with suppress(QuoteError):
            yield from grid.records(strict=False)


def _tabbed(grid: Grid) -> bool:
    return isinstance(grid, Delimited) and grid.delimiter == "\t"


def _by_name(
    head: Sequence[Record], wanted: Columns, optional: bool
) -> tuple[Record, Places] | None:
    """The first row that names every column, or if they are optional, the most."""
    best: tuple[Record, Places] | None = None
    for row in head:
        headed, size = _headed(row), len(row.cells)
        places = {
            language: [place for column in columns for place in _under(row, headed, column)]
            for language, columns in wanted.items()
            if all(c <= size if isinstance(c, int) else header_key(c) in headed for c in columns)
        }
        if len(places) == len(wanted):
            return row, places
        if optional and len(places) > (len(best[1]) if best else 0):
            best = row, places
    return best


def _headed(header: Record) -> dict[str, list[int]]:
    """The indices of the columns that each header names."""
    places: dict[str, list[int]] = {}
    for place, cell in enumerate(header.cells):
        places.setdefault(header_key(str(cell)), []).append(place)
    return places


def _under(header: Record, headed: dict[str, list[int]], column: Column) -> list[int]:
    """The index of a column, or of all that a merged header covers."""
    if isinstance(column, int):
        return [column - 1]
    places = headed[header_key(column)][:1]
    while isinstance(header.cell(places[-1] + 1), Continued):
        places.append(places[-1] + 1)
    return places


def _by_position(head: Sequence[Record], wanted: Columns) -> tuple[Record, Places] | None:
    """The first row that is no title, if most rows reach as far as the columns do."""
    places = {language: [int(c) - 1 for c in columns] for language, columns in wanted.items()}
    reach = max(max(each) for each in places.values())
    wide = [row for row in head if len(row.cells) > reach]
    first = next((row for row in wide if row.filled >= min(2, reach + 1)), None)
    return (first, places) if first and 2 * len(wide) >= len(head) else None


def _refuse_twins(path: Path, layout: Layout, wanted: Columns) -> None:
    """Refuse a header that names several columns, unless all of them are in use."""
    headed = _headed(layout.first)
    used = {place for places in layout.places.values() for place in places}
    for name in (c for language in layout.places for c in wanted[language] if isinstance(c, str)):
        twins = headed.get(key, []) if (key := header_key(name)) else []
        if not used.issuperset(twins):
            raise UserError(
                f"{path}, line {layout.first.line}: columns {[place + 1 for place in twins]} are "
                f"all headed '{layout.first.cells[twins[0]]}'. Rename one."
            )


def _has_header(path: Path, layout: Layout) -> bool:
    first = layout.first
    cells = {language: str(first.cells[each[0]]) for language, each in layout.places.items()}
    if any(header_key(cell) == header_key(language) for language, cell in cells.items()):
        return True
    log.warning(
        f"{path}, line {first.line}: {list(cells.values())} is read as data. "
        "If it is a header, say `header: true`; `header: false` silences this."
    )
    return False


def _not_found(path: Path, grid: Grid, wanted: Columns, by_position: bool) -> UserError:
    head = _head(grid)
    if not head:
        return UserError(f"{path} is empty")
    names = ", ".join(repr(column) for columns in wanted.values() for column in columns)
    widest = max(head, key=lambda row: row.filled > 1)
    return UserError(
        f"{path}: {'most rows lack' if by_position else 'no header row has'} the columns {names}; "
        f"line {widest.line} has {[str(cell)[:40] for cell in widest.cells[:12]]}. "
        "Set `columns` to names or positions from 1, and check `format`, `delimiter` and `sheet`."
        + " A word and its phones, parted by spaces, are `format: lexicon`."
        * (widest.filled == 1)
    )


def guess_quotes(grid: Grid) -> Grid:
    """The grid with its quoting decided, if it is a TSV. In a CSV, quotes enclose cells."""
    if isinstance(grid, Delimited) and _tabbed(grid) and grid.quotes is None:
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
