"""Where a table is in its file: its format, delimiter or sheet, header row and columns.

A guess is made only if the file settles it. Otherwise the error names the option to set.
"""

import logging
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from statistics import median_low
from typing import NamedTuple

from sigmagraph.data.guessing.quoting import checked_records, guess_quotes, is_tabbed, preview
from sigmagraph.data.io.formats import FORMATS, OTHER_FORMATS, cldf
from sigmagraph.data.io.formats.delimited import Delimited
from sigmagraph.data.io.grid import Address, Column, Columns, Continued, Grid, Record, header_key
from sigmagraph.data.io.guess_marks import HEADER, GuessMarks
from sigmagraph.data.io.lines import unpacked_name
from sigmagraph.errors import UserError

log = logging.getLogger(__name__)

HEADER_WITHIN = 50  # rows; titles and notes may stand above it
MOST_TURNED = 1000  # rows, each of a language

Places = dict[str, list[int]]
"""The columns of each language, counted from 0."""


class Layout(NamedTuple):
    """Where a table is in its file."""

    grid: Grid
    first: Record  # the header, or without one the first row
    places: Places
    header: bool = True


class Turned(NamedTuple):
    """A grid whose rows are the columns of another, as when each language has a row."""

    upright: Layout
    rows: Sequence[Record]  # of that, from its header on

    @classmethod
    def of(cls, path: Path, upright: Layout) -> "Turned":
        """Marked guesses are gaps in it."""
        marks, records = (
            GuessMarks(upright.first.cells),
            checked_records(guess_quotes(upright.grid)),
        )
        rows = (row for row in records if row.filled and row.line >= upright.first.line)
        if len(some := list(islice(rows, MOST_TURNED + 1))) > MOST_TURNED:
            raise UserError(f"{path} has over {MOST_TURNED:,} rows, which cannot all be languages")
        facts = (marks.as_gaps(row.cells, f"{path}, line {row.line}") for row in some)
        return cls(upright, [row._replace(cells=c) for row, c in zip(some, facts, strict=True)])

    @property
    def option(self) -> str:
        return self.upright.grid.option

    def address(self, line: int, place: int) -> Address:
        """Where one of its cells stands in the file."""
        return Address(self.rows[place].line, line - 1)

    def records(self) -> Iterator[Record]:
        for place in range(max(len(row.cells) for row in self.rows)):
            if self.upright.first.cell(place) != HEADER:
                yield Record(place + 1, [row.cell(place) for row in self.rows])


def guess_format(path: Path) -> str:
    """The format that a file's suffix stands for, and TSV if it stands for none."""
    if cldf.is_cldf(path):
        return "cldf"
    suffix = unpacked_name(path).suffix.lower()
    if ".parquet" in path.suffixes[-2:] and suffix in (".gzip", ".snappy"):  # packed inside
        return "parquet"
    if suffix in OTHER_FORMATS:
        raise UserError(f"{path}: {suffix} files cannot be read; {OTHER_FORMATS[suffix]}")
    return next((name for name, kind in FORMATS.items() if suffix in kind.suffixes), "tsv")


def find_columns(
    path: Path, grids: Sequence[Grid], wanted: Columns, *, optional: bool, header: bool | None
) -> Layout:
    """The grid and the row that have the wanted columns, or if they are `optional`, the most."""
    by_position = all(isinstance(column, int) for columns in wanted.values() for column in columns)
    fits = []
    for grid in grids:
        head = _head(grid)
        if start := _by_position(head, wanted) if by_position else _by_name(head, wanted, optional):
            fits.append(Layout(grid, *start))
    if not by_position and len(wanted) > 1 and all(len(fit.places) < 2 for fit in fits):
        with suppress(UserError):  # the languages may stand in rows
            turned = Turned.of(path, find_header(path, grids, True))
            if (start := _by_name(_head(turned), wanted, optional)) and len(start[1]) > 1:
                fits = [Layout(turned, *start)]
    if not fits:
        raise _not_found(path, grids[0], wanted, by_position)
    most = max(len(fit.places) for fit in fits)
    best, *others = fits = [fit for fit in fits if len(fit.places) == most]
    # A lone header is found under any delimiter, and then the format's own is right. Nor is a tab
    # in doubt, as a comma is, which may be a decimal sign.
    in_doubt = by_position and best.first.width > 1 and not is_tabbed(grids[0])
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
    return list(islice((row for row in preview(grid) if row.filled), HEADER_WITHIN))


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
    reach = max(max(indices) for indices in places.values())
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
    cells = {language: str(first.cells[indices[0]]) for language, indices in layout.places.items()}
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
