"""Writing Excel workbooks, with each guess tinted by its confidence and explained in a comment."""

import io
import logging
import re
from collections.abc import Mapping, Sequence
from itertools import zip_longest
from typing import Any

from openpyxl import Workbook
from openpyxl.cell import MergedCell
from openpyxl.comments import Comment
from openpyxl.styles import Font, PatternFill
from openpyxl.utils import get_column_letter
from rich.cells import cell_len

from sigmagraph.data.io.formats.xlsx import Worksheet, load_workbook
from sigmagraph.data.io.grid import Address, Entry
from sigmagraph.errors import UserError

log = logging.getLogger(__name__)

TINTS = {0.8: "DDEBF7", 0.5: "FFF2B3", 0.0: "F9BE8C"}
"""The colour from each confidence up: blue, yellow and orange, which need no red-green vision."""

CELL_LIMIT = 32_767  # characters; Excel's

_NOT_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")


def write(rows: Sequence[Sequence[str]], header: int, entries: Mapping[Address, Entry]) -> bytes:
    """A new workbook of these rows and entries. `header` is that row's number, or 0 if none."""
    book = Workbook()
    sheet = book.worksheets[0]
    for line, row in enumerate(rows, 1):
        for place, text in enumerate(row, 1):
            _set_text(sheet.cell(line, place), text)
    for place, texts in enumerate(zip_longest(*rows[max(header - 1, 0) :], fillvalue=""), 1):
        width = min(max(8, *map(cell_len, texts)), 50) + 3
        sheet.column_dimensions[get_column_letter(place)].width = width
    if header:
        sheet.freeze_panes = f"A{header + 1}"
        for cell in sheet[header]:
            cell.font = Font(name="Calibri", size=11, bold=True)
    return _saved(sheet, entries)


def replaced(grid: Worksheet, entries: Mapping[Address, Entry]) -> bytes:
    """A copy of a sheet's whole workbook, with these entries."""
    book = load_workbook(grid.path, grid.content, rich_text=True)
    if any(cell.data_type == "f" for row in book[grid.sheet.title] for cell in row):
        log.warning(
            f"the copy of {grid.path} keeps its formulas, but not their results. "
            "Open it in a spreadsheet and save it before a program reads it."
        )
    return _saved(book[grid.sheet.title], entries)


def _saved(sheet: Any, entries: Mapping[Address, Entry]) -> bytes:
    merged = []
    for (line, place), entry in entries.items():
        cell = sheet.cell(line, place + 1)
        if isinstance(cell, MergedCell):
            merged.append(cell.coordinate)
            continue
        _set_text(cell, entry.text)
        tint = next((tint for least, tint in TINTS.items() if entry.confidence >= least), TINTS[0])
        cell.fill = PatternFill("solid", fgColor=f"FF{tint}")
        if entry.note:
            earlier = f"{cell.comment.text}\n\n" if cell.comment else ""
            cell.comment = Comment(earlier + _NOT_XML.sub("\ufffd", entry.note), "sigmagraph")
    if merged:
        log.warning(
            f"{len(merged):,} cells, such as {merged[0]}, are merged with others: not filled"
        )
    for row in (row for each in sheet.parent.worksheets for row in each):
        for comment in (cell.comment for cell in row if cell.comment):
            _fit(comment)  # the user's too, whose sizes openpyxl forgets
    content = io.BytesIO()
    sheet.parent.save(content)
    return content.getvalue()


def _set_text(cell: Any, text: str) -> None:
    text = _NOT_XML.sub(lambda found: f"_x{ord(found[0]):04X}_", text)  # as Excel escapes them
    if len(text) > CELL_LIMIT:
        raise UserError(
            f"cell {cell.coordinate} would have {len(text):,} characters, and a workbook's cell "
            f"holds {CELL_LIMIT:,}. Write a .csv or .tsv file."
        )
    cell.number_format = "@"  # so that what is typed there later stays text too
    cell.value = text or None
    if text:
        cell.data_type = "s"  # openpyxl takes `=A1` for a formula and `#N/A` for an error


def _fit(comment: Comment) -> None:
    """Size a comment's box, in pixels, to its text."""
    lengths = [cell_len(line) for line in comment.text.split("\n")]
    across = min(max(20, *lengths), 60)
    comment.width = 8 * across + 30
    comment.height = 20 * sum(max(1, -(-length // across)) for length in lengths) + 30
