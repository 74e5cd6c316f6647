"""Excel workbooks as grids. A cell reads as the text that the sheet shows, or not at all."""

import io
import re
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sigmagraph.data.io.grid import ReaderOptions, Record, header_key
from sigmagraph.data.io.lines import opened
from sigmagraph.errors import UserError, unknown


@dataclass(frozen=True)
class Worksheet:
    """A sheet of a workbook as a grid."""

    path: Path
    sheet: Any

    @property
    def option(self) -> str:
        """The words in a graph file that ask for this sheet."""
        return f"sheet: {self.sheet.title}"

    def records(self) -> Iterator[Record]:
        """Every row."""
        self.sheet.reset_dimensions()  # some writers state them wrongly
        try:
            for number, cells in enumerate(self.sheet.iter_rows(), 1):
                yield Record(number, [_shown(self.path, cell) for cell in cells])
        except Exception as error:
            title = self.sheet.title
            raise UserError(f"{self.path}: sheet '{title}' is damaged: {error}") from None


def load_workbook(path: Path, **options: bool) -> Any:
    """A workbook as openpyxl loads it with these options."""
    import openpyxl  # slow to import, and seldom needed

    with opened(path, unzip=False) as file:
        content = io.BytesIO(file.read())
    try:
        with warnings.catch_warnings(action="ignore"):  # about styles and other things not read
            return openpyxl.load_workbook(content, **options)
    except Exception as error:  # a damaged workbook fails in many ways
        raise UserError(f"{path} is not a readable .xlsx workbook: {error}") from None


def read(path: Path, options: ReaderOptions) -> list[Worksheet]:
    """The stated sheet, or else every visible one."""
    chosen, found = options.sheet, load_workbook(path, read_only=True, data_only=True).worksheets
    titles = [sheet.title for sheet in found]
    if chosen is None:
        found = [sheet for sheet in found if sheet.sheet_state == "visible"] or found
    else:
        named = [sheet for sheet in found if header_key(sheet.title) == header_key(str(chosen))]
        if not (found := named or (found[chosen - 1 : chosen] if isinstance(chosen, int) else [])):
            raise UserError(f"{path}: {unknown('sheet', str(chosen), titles)}")
    return [Worksheet(path, sheet) for sheet in found]


def _shown(path: Path, cell: Any) -> str | UserError:
    value = cell.value
    if value is None:
        return ""
    if isinstance(value, str) and cell.data_type != "e":
        return re.sub("_x(00[01][0-9A-F])_", lambda code: chr(int(code[1], 16)), value)
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, int | float) and abs(value) < 1e15:  # Excel keeps only 15 digits
        if cell.number_format in ("General", "@"):
            return f"{value:.15g}"
        if form := re.fullmatch(r"(0+)(?:\.(0+))?", cell.number_format):  # as 000 shows 007
            return f"{value:0{len(form[0]) + (value < 0)}.{len(form[2] or '')}f}"
    return UserError(
        f"{path}, cell {cell.coordinate}: the sheet stores {value} (format {cell.number_format}), "
        "not the text that it shows. Format the column as Text and retype the cell, or save as CSV."
    )
