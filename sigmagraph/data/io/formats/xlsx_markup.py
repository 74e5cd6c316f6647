"""What openpyxl does not tell of a sheet that it streams: merged cells, and formulas' results."""

import io
import zipfile
from typing import Any, NamedTuple
from xml.etree.ElementTree import iterparse

MOST_ROWS = 1 << 20  # that a sheet can have


class Span(NamedTuple):
    """A merged cell: the slice of each row that it covers, down to its last."""

    left: int
    right: int
    last_row: int


class Markup(NamedTuple):
    """What a sheet's XML says beside its values."""

    spans: dict[int, list[Span]]  # by their first row
    uncomputed: set[str]  # cells such as B2, whose formulas no spreadsheet has worked out
    formulas: list[str]  # the cells or ranges that they fill

    @classmethod
    def of(cls, workbook: bytes, sheet: Any) -> "Markup":
        """Read it from a workbook's read-only sheet."""
        from openpyxl.worksheet.cell_range import CellRange

        with zipfile.ZipFile(io.BytesIO(workbook)) as book:
            settings = b"".join(book.read(n) for n in book.namelist() if n.endswith("workbook.xml"))
        # XlsxWriter stores 0 for every result, and asks the spreadsheet to compute them.
        no_results = ("", "0") if b'fullCalcOnLoad="1"' in settings else ("",)
        markup = cls({}, set(), [])
        with sheet._get_source() as source:
            for _, element in iterparse(source):
                if element.tag.endswith("}mergeCell"):
                    cells = CellRange(element.attrib["ref"])
                    span = Span(cells.min_col - 1, cells.max_col, cells.max_row)
                    markup.spans.setdefault(cells.min_row, []).append(span)
                elif element.tag.endswith("}row"):
                    if float(element.get("r", 0)) > MOST_ROWS:  # openpyxl would count up to it
                        raise ValueError(f"it has a row beyond {MOST_ROWS:,}")
                    for cell in element.findall("*/{*}f/.."):
                        spilled = cell.find("{*}f[@t='array']")
                        ref = cell.get("r") if spilled is None else spilled.get("ref")
                        markup.formulas.extend(filter(None, [ref]))
                        if cell.findtext("{*}v", "") in no_results and cell.get("t") != "str":
                            markup.uncomputed.add(cell.get("r", ""))
                    element.clear()
        return markup
