"""Excel workbooks as grids. A cell reads as the text that the sheet shows, or not at all."""

import io
import re
import warnings
import zipfile
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from decimal import ROUND_HALF_UP, Decimal, localcontext
from functools import cached_property
from pathlib import Path
from typing import Any

from sigmagraph.data.io.formats.xlsx_markup import Markup, Span
from sigmagraph.data.io.grid import Address, Continued, ReaderOptions, Record, header_key
from sigmagraph.data.io.lines import opened
from sigmagraph.errors import UserError, unknown

_ESCAPE = re.compile("_x(00[01][0-9A-F]|005F|FFF[EF])_")


GUESS = "A guess,"  # how the note on a filled cell begins


def has_guesses(path: Path) -> bool:
    """Whether a file is a workbook with cells that `fill` has guessed."""
    if not zipfile.is_zipfile(path):
        return False
    with zipfile.ZipFile(path) as book:
        notes = (name for name in book.namelist() if "comments" in name)
        return any(GUESS.encode() in book.read(name) for name in notes)


class NotText(UserError):
    """A cell, such as a date, whose text depends on the program that shows it."""

    def __init__(self, message: str, stored: str = "") -> None:
        super().__init__(message)
        self.stored = stored


@dataclass(frozen=True)
class Worksheet:
    """A sheet of a workbook as a grid."""

    path: Path
    content: bytes = field(repr=False)  # of the whole workbook
    sheet: Any
    merged: bool = True  # whether a merged cell's text is in each cell that it covers

    @property
    def option(self) -> str:
        """The words in a graph file that ask for this sheet."""
        return f"sheet: {self.sheet.title}"

    def records(self) -> Iterator[Record]:
        """Every row."""
        self.sheet.reset_dimensions()  # some writers state them wrongly
        try:
            markup = self._markup
            spans: dict[Span, str | UserError] = {}
            for number, row in enumerate(self.sheet.iter_rows(), 1):
                cells = [_shown(self.path, cell, markup.uncomputed) for cell in row]
                spans = {span: text for span, text in spans.items() if span.last_row >= number}
                for span in markup.spans.get(number, ()) if self.merged else ():
                    if span.left < len(cells) and not _is_title(span, cells):
                        spans[span] = cells[span.left]
                for (left, right, _), text in spans.items():
                    rest = Continued(text) if isinstance(text, str) else text
                    cells += [""] * (right - len(cells))
                    cells[left:right] = [text] + [rest] * (right - left - 1)
                yield Record(number, cells)
        except Exception as error:
            title = self.sheet.title
            raise UserError(f"{self.path}: sheet '{title}' is damaged: {error}") from None

    @cached_property
    def _markup(self) -> Markup:
        return Markup.of(self.content, self.sheet)

    def last_line(self, line: int, places: Collection[int]) -> int:
        """The row down to which these cells of a row are merged."""
        spans = self._markup.spans.get(line, ()) if self.merged else ()
        return max((span.last_row for span in spans if span.left in places), default=line)

    def unfillable(self, address: Address) -> str | None:
        """Why no guess can be written in a cell, if none can."""
        from openpyxl.utils.cell import range_boundaries

        line, place = address
        formulas: list[Any] = [range_boundaries(ref) for ref in self._markup.formulas]
        for left, top, right, bottom in formulas:
            if top <= line <= bottom and left <= place + 1 <= right:
                return "holds a formula"
        for top, spans in self._markup.spans.items():
            for left, right, bottom in spans:
                if top <= line <= bottom and left <= place < right and address != (top, left):
                    return "is merged into another cell"
        return None

    def texts(self) -> dict[int, list[str]]:
        """The cells of each row, by its number. What is not text is given as it is stored."""
        return {
            line: [cell.stored if isinstance(cell, NotText) else str(cell) for cell in cells]
            for line, cells, _ in self.records()
        }


def load_workbook(path: Path, content: bytes, **options: bool) -> Any:
    """A workbook as openpyxl loads it with these options."""
    import openpyxl  # slow to import, and seldom needed

    try:
        with warnings.catch_warnings(action="ignore"):  # about styles and other things not read
            return openpyxl.load_workbook(io.BytesIO(content), **options)
    except Exception as error:  # a damaged workbook fails in many ways
        raise UserError(f"{path} is not a readable .xlsx workbook: {error}") from None


def read(path: Path, options: ReaderOptions) -> list[Worksheet]:
    """The stated sheet, or else every visible one."""
    with opened(path, unzip=False) as file:
        content = file.read()
    chosen = options.sheet
    found = load_workbook(path, content, read_only=True, data_only=True).worksheets
    if not (titles := [sheet.title for sheet in found]):
        raise UserError(f"{path} has no sheet of cells, or is damaged")
    if chosen is None:
        found = [sheet for sheet in found if sheet.sheet_state == "visible"] or found
    else:
        named = [sheet for sheet in found if header_key(sheet.title) == header_key(str(chosen))]
        if not (found := named or (found[chosen - 1 : chosen] if isinstance(chosen, int) else [])):
            raise UserError(f"{path}: {unknown('sheet', str(chosen), titles)}")
    return [Worksheet(path, content, sheet, options.merged is not False) for sheet in found]


def _is_title(span: Span, cells: list[str | UserError]) -> bool:
    """Whether a cell is merged across its row, and alone in it."""
    return span.right > span.left + 1 and not any(cells[: span.left] + cells[span.right :])


def _shown(path: Path, cell: Any, uncomputed: Collection[str]) -> str | UserError:
    value = cell.value
    if uncomputed and getattr(cell, "coordinate", None) in uncomputed:
        return NotText(
            f"{path}, cell {cell.coordinate}: the file holds a formula, but not its result. "
            "Open it in a spreadsheet and save it."
        )
    if value is None:
        return ""
    if isinstance(value, str) and cell.data_type != "e":
        return _ESCAPE.sub(lambda code: chr(int(code[1], 16)), value)
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, int | float) and abs(value) < 1e15:  # Excel keeps only 15 digits
        number = Decimal(f"{value:.15g}")
        if cell.number_format in ("General", "@"):
            return f"{number:zf}"
        if form := re.fullmatch(r"(0+)(?:\.(0+))?", cell.number_format):  # as 000 shows 007
            with localcontext(rounding=ROUND_HALF_UP):  # Python would round 2.5 to 2
                digits = f"{abs(number):0{len(form[0])}.{len(form[2] or '')}f}"
            return "-" * (value < 0 and float(digits) > 0) + digits
    return NotText(
        f"{path}, cell {cell.coordinate}: the sheet stores {value} (format {cell.number_format}), "
        "not the text that it shows. "
        "Format the column as Text and retype the cell, or save as CSV.",
        str(value).removesuffix(" 00:00:00"),
    )
