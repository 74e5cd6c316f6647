"""Writing Excel workbooks, with each guess tinted by its confidence and explained in a note."""

import logging
import re
from collections.abc import Mapping, Sequence
from functools import cache
from itertools import groupby, zip_longest

from openpyxl.worksheet.cell_range import CellRange
from rich.cells import cell_len

from sigmagraph.data.io.formats.xlsx.markup import MOST_COLUMNS, MOST_ROWS, cells_of, line_of
from sigmagraph.data.io.formats.xlsx.notes import OURS, read_notes, reference, write_notes
from sigmagraph.data.io.formats.xlsx.package import (
    MAIN,
    RELATIONSHIPS,
    WORKBOOK,
    WORKSHEET,
    XML_SPACE,
    Element,
    Package,
    child,
    parse,
    tag,
)
from sigmagraph.data.io.formats.xlsx.reader import Worksheet
from sigmagraph.data.io.formats.xlsx.styles import Stylesheet
from sigmagraph.data.io.formats.xlsx.text import escaped
from sigmagraph.data.io.grid import Address, Entry
from sigmagraph.errors import UserError

log = logging.getLogger(__name__)

TINTS = {0.8: "DDEBF7", 0.5: "FFF2B3", 0.0: "F9BE8C"}
"""The colour from each confidence up: blue, yellow and orange, which need no red-green vision."""

CELL_LIMIT = 32_767  # characters; Excel's

_FORMULA = re.compile(rb"<(\w+:)?f[\s>/]")
_UP_TO_CALCULATION = ("sheets", "functionGroups", "externalReferences", "definedNames")


def write(rows: Sequence[Sequence[str]], header: int, entries: Mapping[Address, Entry]) -> bytes:
    """A new workbook of these rows and entries. `header` is that row's number, or 0 if none."""
    if len(rows) > MOST_ROWS or max(map(len, rows), default=0) > MOST_COLUMNS:
        raise UserError(
            f"a sheet holds {MOST_ROWS:,} rows of {MOST_COLUMNS:,} cells, and this table is "
            "larger. Write a .csv or .tsv file."
        )
    package = Package()
    book, sheet = (parse(f'<{root} xmlns="{MAIN}"/>') for root in ("workbook", "worksheet"))
    package.add("", WORKBOOK, book)
    id_, part = package.add(package.workbook, WORKSHEET, sheet)
    child(child(book, "bookViews"), "workbookView")
    tab = child(child(book, "sheets"), "sheet", name="Sheet", sheetId="1")
    tab.set(f"{{{RELATIONSHIPS}}}id", id_)
    view = child(child(sheet, "sheetViews"), "sheetView", workbookViewId="0")
    if header:
        below = {"ySplit": str(header), "topLeftCell": f"A{header + 1}", "activePane": "bottomLeft"}
        child(view, "pane", (), state="frozen", **below)
    if columns := list(zip_longest(*rows[max(header - 1, 0) :], fillvalue="")):
        widths = child(sheet, "cols")
        for number, texts in enumerate(columns, 1):
            width = str(min(max(8, *map(cell_len, texts)), 50) + 3)
            child(widths, "col", min=str(number), max=str(number), width=width, customWidth="1")
    styles, data = Stylesheet(package), child(sheet, "sheetData")
    plain, bold = styles.for_text(0), styles.for_text(0, bold=True)
    for line, cells in enumerate(rows, 1):
        row = child(data, "row", r=str(line))
        for place, text in enumerate(cells):
            _set(child(row, "c"), Address(line, place), text, bold if line == header else plain)
    _fill(package, part, entries)
    return package.saved()


def replaced(
    grid: Worksheet, entries: Mapping[Address, Entry], texts: Mapping[Address, str] = {}
) -> bytes:
    """A copy of a sheet's whole workbook, with these entries and these plain texts."""
    path, package, fillable = grid.book.path, Package(grid.book.content), {}
    for address, entry in entries.items():
        if reason := grid.unfillable(address):
            log.warning(f"{path}, cell {reference(address)} {reason}, so it is not filled")
        else:
            fillable[address] = entry
    try:
        _fill(package, grid.tab.part, fillable)
        if texts:
            for address, cell in _cells(package.edit(grid.tab.part), sorted(texts)).items():
                _set(cell, address, texts[address], int(cell.get("s") or 0))
        if fillable and any(_FORMULA.search(package.open(t.part).read()) for t in grid.book.tabs):
            _ask_for_calculation(package)
        if package.remove(package.workbook, "/vbaProject"):
            log.warning(f"the copy of {path} lacks its macros, which an .xlsx file cannot hold")
        if package.remove("", "/digital-signature/origin"):
            log.warning(f"the copy of {path} lacks its digital signature, which is for that file")
        package.set_type(package.workbook, WORKBOOK)
        return package.saved()
    except UserError:
        raise
    except Exception as error:  # in a part that reading did not need
        raise UserError(f"{path} is damaged, and cannot be copied: {error}") from None


def _fill(package: Package, part: str, entries: Mapping[Address, Entry]) -> None:
    """Write guesses in a sheet, with their tints and notes."""
    if not entries:
        return
    styles, notes = Stylesheet(package), read_notes(package, part)
    colour_of, for_text = cache(styles.colour), cache(styles.for_text)
    for address, cell in _cells(package.edit(part), sorted(entries)).items():
        text, confidence, _ = entries[address]
        style = int(cell.get("s") or 0)
        tint = next((tint for least, tint in TINTS.items() if confidence >= least), TINTS[0])
        colour = colour_of(style)
        ours = colour in TINTS.values() and OURS.search(notes.get(address, ""))
        _set(cell, address, text, for_text(style, tint if colour is None or ours else None))
    write_notes(package, part, entries)


def _cells(sheet: Element, addresses: Sequence[Address]) -> dict[Address, Element]:
    """These cells of a sheet. One that its XML lacks is added, in its row's or column's style."""
    data, line = sheet.find("{*}sheetData"), 0
    rows = {(line := line_of(row, line)): row for row in data}
    column_styles = {
        place: column.get("style", "0")
        for column in sheet.iterfind("{*}cols/*")
        for place in range(int(column.get("min")) - 1, min(int(column.get("max")), MOST_COLUMNS))
    }
    cells = {}
    for line, wanted in groupby(addresses, key=lambda address: address.line):
        row = rows[line] = rows[line] if line in rows else child(data, "row")
        row_style = row.get("s") if row.get("customFormat") in ("1", "true") else None
        in_row = dict(cells_of(row))
        for address in wanted:
            if address.place not in in_row:
                style = row_style or column_styles.get(address.place, "0")
                in_row[address.place] = child(row, "c", s=style)
            cells[address] = in_row[address.place]
        for place, cell in in_row.items():  # those that state no place would shift
            cell.set("r", reference(Address(line, place)))
        row[:] = [in_row[place] for place in sorted(in_row)] + [e for e in row if tag(e) != "c"]
        row.attrib.pop("spans", None)
    for line, row in sorted(rows.items()):
        row.set("r", str(line))
        data.append(row)
    for dimension in sheet.iterfind("{*}dimension"):  # some readers stop at it
        if re.fullmatch(r"[A-Z]+[1-9]\d*(:[A-Z]+[1-9]\d*)?", dimension.get("ref", "")):
            lines, places = zip(*addresses, strict=True)
            filled = CellRange(None, min(places) + 1, min(lines), max(places) + 1, max(lines))
            dimension.set("ref", filled.union(CellRange(dimension.get("ref"))).coord)
    return cells


def _set(cell: Element, address: Address, text: str, style: int) -> None:
    if len(text) > CELL_LIMIT:
        raise UserError(
            f"cell {reference(address)} would have {len(text):,} characters, and a workbook's "
            f"cell holds {CELL_LIMIT:,}. Write a .csv or .tsv file."
        )
    cell.clear()
    cell.attrib.update({"r": reference(address), "s": str(style)})
    if text:
        cell.set("t", "inlineStr")
        string = child(child(cell, "is"), "t")
        string.text = escaped(text)
        string.set(XML_SPACE, "preserve")


def _ask_for_calculation(package: Package) -> None:
    """Have a spreadsheet work out the formulas anew when it opens the workbook."""
    if package.read(package.workbook).find("{*}calcPr[@fullCalcOnLoad='1']") is not None:
        return
    book = package.edit(package.workbook)
    if (calculation := book.find("{*}calcPr")) is None:
        previous = [element for element in book if tag(element) in _UP_TO_CALCULATION][-1]
        previous.addnext(calculation := child(book, "calcPr"))
    calculation.set("fullCalcOnLoad", "1")
    calculation.attrib.pop("calcId", None)  # with XlsxWriter's, a result of 0 would be read as none
