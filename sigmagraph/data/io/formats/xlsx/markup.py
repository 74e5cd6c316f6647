"""Reading a workbook's XML. The work grows with the cells that exist, however far apart."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from openpyxl.styles.numbers import is_date_format, is_timedelta_format
from openpyxl.utils.datetime import MAC_EPOCH, WINDOWS_EPOCH, from_excel
from openpyxl.worksheet.cell_range import CellRange

from sigmagraph.data.io.formats.xlsx.notes import address_of, as_noted, read_notes, reference
from sigmagraph.data.io.formats.xlsx.package import Element, Package, tag
from sigmagraph.data.io.formats.xlsx.styles import Style, read_styles
from sigmagraph.data.io.formats.xlsx.text import (
    NotText,
    Runs,
    formatted,
    number_text,
    runs_of,
    unescaped,
)
from sigmagraph.data.io.grid import Address, Guessed

MOST_ROWS, MOST_COLUMNS = 1 << 20, 1 << 14  # that a sheet can have

FORMULA = "holds a formula"


class Span(NamedTuple):
    """A range of cells: the slice of each row that it covers, from its first to its last."""

    left: int
    right: int
    first_row: int
    last_row: int

    @classmethod
    def of(cls, ref: str) -> "Span":
        """The range that is written like `B2:C4`."""
        cells = CellRange(ref)
        return cls(cells.min_col - 1, cells.max_col, cells.min_row, cells.max_row)

    def covers(self, address: Address) -> bool:
        """Whether a cell is in it."""
        line, place = address
        return self.first_row <= line <= self.last_row and self.left <= place < self.right


class Markup(NamedTuple):
    """What a sheet's XML says."""

    rows: dict[int, list[str | NotText]]  # those that are not blank, by their number
    merged: dict[int, list[Span]]  # by their first row
    formulas: set[Address]
    reserved: dict[Span, str]  # other cells whose text the spreadsheet owns, and why

    def unfillable(self, address: Address) -> str | None:
        """Why no guess can be written in a cell, if none can."""
        if address in self.formulas:
            return FORMULA
        for span in (span for spans in self.merged.values() for span in spans):
            if span.covers(address) and address != (span.first_row, span.left):
                return "is merged into another cell"
        return next((why for span, why in self.reserved.items() if span.covers(address)), None)


class Tab(NamedTuple):
    """A sheet of cells, as its workbook lists it."""

    title: str
    part: str
    visible: bool


class Workbook:
    """A workbook's sheets, and what they share."""

    def __init__(self, path: Path, content: bytes) -> None:
        self.path, self.content = path, content
        self._package = package = Package(content)
        book, parts = package.read(package.workbook), package.related(package.workbook, "worksheet")
        self.tabs = [
            Tab(unescaped(tab.get("name")), parts[id_], tab.get("state", "visible") == "visible")
            for tab in book.iterfind("{*}sheets/*")
            for id_ in tab.xpath("@*[local-name()='id']")
            if id_ in parts
        ]
        shared = package.find(package.workbook, "sharedStrings")
        self._strings = list(map(runs_of, package.stream(shared, "{*}si"))) if shared else []
        self._styles = read_styles(package)
        settings = {key: value for element in book for key, value in element.items()}
        self._epoch = MAC_EPOCH if settings.get("date1904") in ("1", "true") else WINDOWS_EPOCH
        # XlsxWriter, which this tells from a spreadsheet, stores 0 for every result.
        unworked = (settings.get("calcId"), settings.get("fullCalcOnLoad")) == ("124519", "1")
        self._no_results = ("", "0") if unworked else ("",)

    def markup(self, part: str) -> Markup:
        """Read a sheet."""
        markup, notes = Markup({}, {}, set(), self._tables(part)), read_notes(self._package, part)
        line, width, places = 0, 0, dict[int, list[int]]()
        for element in self._package.stream(part, "{*}row", "{*}mergeCell"):
            if tag(element) == "mergeCell":
                span = Span.of(element.get("ref"))
                markup.merged.setdefault(span.first_row, []).append(span)
            elif tag(element.getparent()) == "sheetData":
                line = line_of(element, line)
                for place, cell in cells_of(element):
                    address = Address(line, place)
                    text = self._text(cell, address, notes.get(address), markup)
                    places.setdefault(line, []).append(place)
                    if text or isinstance(text, Guessed):
                        row = markup.rows.setdefault(line, [])
                        row += [""] * (place + 1 - len(row))
                        row[place], width = text, max(width, place + 1)
        for line, row in markup.rows.items():  # an empty cell counts if its column has any text
            row += [""] * (max(place for place in places[line] if place < width) + 1 - len(row))
        return markup

    def _tables(self, sheet: str) -> dict[Span, str]:
        """The rows that a table's definition repeats. Excel finds a file damaged if they differ."""
        reserved = {}
        for table in map(self._package.read, self._package.related(sheet, "/table").values()):
            span = Span.of(table.get("ref"))
            if table.get("headerRowCount") != "0":
                reserved[span._replace(last_row=span.first_row)] = "is a table's header"
            if table.get("totalsRowCount", "0") != "0":
                reserved[span._replace(first_row=span.last_row)] = "is among a table's totals"
        return reserved

    def _text(
        self, cell: Element, address: Address, note: str | None, markup: Markup
    ) -> str | NotText:
        """A cell's text, or why it has none. Its formula is entered in `markup`."""
        contents = {tag(element): element for element in reversed(cell)}
        if (formula := contents.get("f")) is not None:
            markup.formulas.add(address)
            if formula.get("t") in ("array", "dataTable") and ":" in formula.get("ref", ""):
                markup.reserved[Span.of(formula.get("ref"))] = FORMULA
        style = self._styles.get(int(cell.get("s") or 0), Style())
        try:
            text = formatted(self._runs(cell.get("t"), contents, style.number_format), style.font)
            return as_noted(text, note) if note else text
        except NotText as error:
            return NotText(f"{self.path}, cell {reference(address)}: {error}", error.stored)

    def _runs(self, kind: str | None, contents: dict[str, Element], number_format: str) -> Runs:
        value = contents["v"].text or "" if "v" in contents else ""
        if "is" in contents:
            return runs_of(contents["is"])
        if kind == "s" and value:
            return self._strings[int(value)]
        if "f" in contents and kind not in ("str", "b") and value in self._no_results:
            raise NotText(
                "the file holds a formula, but not its result. "
                "Open it in a spreadsheet and save it."
            )
        if kind in ("str", "inlineStr") or not value:
            return [(unescaped(value), None)]
        if kind == "b":
            return [("FALSE" if value in ("0", "false") else "TRUE", None)]
        if kind not in ("e", "d"):
            if text := number_text(float(value), number_format):
                return [(text, None)]
            value = self._stored(value, number_format)
        raise NotText(
            f"the sheet stores {value} (format {number_format}), not the text that it shows. "
            "Format the column as Text and retype the cell, or save as CSV.",
            value,
        )

    def _stored(self, value: str, number_format: str) -> str:
        """A number, or the date that it stands for."""
        with suppress(OverflowError, ValueError):
            if is_date_format(number_format):
                date = from_excel(float(value), self._epoch, is_timedelta_format(number_format))
                return str(date).removesuffix(" 00:00:00")
        return value if value.isdigit() else str(float(value)).removesuffix(".0")


def line_of(row: Element, previous: int) -> int:
    """A row's number. One that states none follows the previous."""
    if (line := int(float(row.get("r", previous + 1)))) > MOST_ROWS:
        raise ValueError(f"it has a row beyond {MOST_ROWS:,}")
    return line


def cells_of(row: Element) -> Iterator[tuple[int, Element]]:
    """A row's cells, each with its index from 0. One that states none follows the previous."""
    place = -1
    for cell in row.iterchildren("{*}c"):
        place = address_of(cell.get("r")).place if cell.get("r") else place + 1
        yield place, cell
