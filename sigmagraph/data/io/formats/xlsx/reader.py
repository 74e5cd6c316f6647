"""Excel workbooks as grids. A cell reads as the text that the sheet shows, or not at all."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from sigmagraph.data.io.formats.xlsx.text import NotText
from sigmagraph.data.io.grid import Address, Continued, Guessed, ReaderOptions, Record, header_key
from sigmagraph.data.io.lines import opened
from sigmagraph.errors import UserError, unknown

if TYPE_CHECKING:
    from sigmagraph.data.io.formats.xlsx.markup import Markup, Span, Tab, Workbook

MOST_BLANK = 100  # rows that are given of a blank stretch, which costs the file nothing


@dataclass(frozen=True)
class Worksheet:
    """A sheet of a workbook as a grid."""

    book: "Workbook"
    tab: "Tab"
    merged: bool = True  # whether a merged cell's text is in each cell that it covers

    @property
    def option(self) -> str:
        """The words in a graph file that ask for this sheet."""
        return f"sheet: {self.tab.title}"

    def records(self) -> Iterator[Record]:
        """The rows, down to the last that is not blank. A guess that nobody has edited is a gap."""
        previous = 0
        for line, cells in sorted(self._rows.items()):
            yield from (Record(n, []) for n in range(max(previous + 1, line - MOST_BLANK), line))
            yield Record(line, cells)
            previous = line

    def last_line(self, line: int, places: Collection[int]) -> int:
        """The row down to which these cells of a row are merged."""
        spans = self._markup.merged.get(line, ()) if self.merged else ()
        return max((span.last_row for span in spans if span.left in places), default=line)

    def unfillable(self, address: Address) -> str | None:
        """Why no guess can be written in a cell, if none can."""
        return self._markup.unfillable(address)

    def texts(self) -> dict[int, list[str]]:
        """The cells of each row, by its number. What is not text is given as it is stored."""
        return {line: list(map(_stored, cells)) for line, cells, _ in self.records()}

    def unshown(self) -> list[str]:
        """The cells whose stored text is not what they show."""
        from sigmagraph.data.io.formats.xlsx.notes import reference

        return [
            reference(Address(line, place))
            for line, cells, _ in self.records()
            for place, cell in enumerate(cells)
            if isinstance(cell, NotText)
        ]

    @cached_property
    def _markup(self) -> "Markup":
        try:
            return self.book.markup(self.tab.part)
        except Exception as error:  # a damaged workbook fails in many ways
            problem = f"sheet '{self.tab.title}' is damaged: {error}"
            raise UserError(f"{self.book.path}: {problem}") from None

    @cached_property
    def _rows(self) -> dict[int, list[str | NotText]]:
        """The rows that are not blank, with each merged cell's text in all that it covers."""
        rows, merged = dict(self._markup.rows), self._markup.merged if self.merged else {}
        end = max(rows, default=0)
        for span in (span for line in sorted(merged) for span in merged[line]):
            left, right, first_row, last_row = span
            first = rows.get(first_row, [])
            if any(first[left : left + 1]) and not _is_title(span, first):
                text = first[left]
                rest = Continued(text) if isinstance(text, str) else text
                for line in range(first_row, min(last_row, end) + 1):
                    cells = rows.get(line, [])
                    before = cells[:left] + [""] * (left - len(cells))
                    rows[line] = [*before, text, *[rest] * (right - left - 1), *cells[right:]]
        return rows


def read(path: Path, options: ReaderOptions) -> list[Worksheet]:
    """The stated sheet, or else every visible one."""
    from sigmagraph.data.io.formats.xlsx.markup import Workbook  # openpyxl is slow to import

    with opened(path, unzip=False) as file:
        content = file.read()
    try:
        book = Workbook(path, content)
    except Exception as error:  # a damaged workbook fails in many ways
        raise UserError(f"{path} is not a readable .xlsx workbook: {error}") from None
    chosen, tabs = options.sheet, book.tabs
    if not (titles := [tab.title for tab in tabs]):
        raise UserError(f"{path} has no sheet of cells, or is damaged")
    if chosen is None:
        tabs = [tab for tab in tabs if tab.visible] or tabs
    else:
        named = [tab for tab in tabs if header_key(tab.title) == header_key(str(chosen))]
        if not (tabs := named or (tabs[chosen - 1 : chosen] if isinstance(chosen, int) else [])):
            raise UserError(f"{path}: {unknown('sheet', str(chosen), titles)}")
    return [Worksheet(book, tab, options.merged is not False) for tab in tabs]


def _is_title(span: "Span", cells: Sequence[str | UserError]) -> bool:
    """Whether a cell is merged across its row, and alone in it."""
    return span.right > span.left + 1 and not any([*cells[: span.left], *cells[span.right :]])


def _stored(cell: str | UserError) -> str:
    if isinstance(cell, Guessed):
        return cell.guess
    return cell.stored if isinstance(cell, NotText) else str(cell)
