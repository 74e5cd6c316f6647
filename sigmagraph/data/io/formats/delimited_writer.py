"""Writing CSV and TSV files: a new one, or a copy of one with some cells replaced."""

import csv
import io
import re
from collections.abc import Collection, Mapping, Sequence
from itertools import pairwise

from sigmagraph.data.io.formats.delimited import Delimited
from sigmagraph.data.io.grid import Address
from sigmagraph.data.io.lines import codec_of, line_end, opened
from sigmagraph.errors import UserError

_FORMULA = re.compile(r"(?!-[\d.]+$|-+$)[=+\-@].")


def inert(text: str) -> str:
    """A text that a spreadsheet will not run as a formula, and that reads back as it was.

    The usual guard, an apostrophe, is a letter in many languages. A space is trimmed in reading.

    >>> inert("=ku"), inert("-an"), inert("a-"), inert("-5")
    (' =ku', ' -an', 'a-', '-5')
    """
    return f" {text}" if _FORMULA.match(text) else text


def write(rows: Sequence[Sequence[str]], kind: str) -> bytes:
    """A new file in UTF-8, of the format `csv` or `tsv`."""
    if kind == "tsv" and not any(re.search('^ *"|[\t\r\n]', cell) for row in rows for cell in row):
        return "".join("\t".join(row) + "\n" for row in rows).encode()
    text = io.StringIO()
    csv.writer(text, "excel" if kind == "csv" else "excel-tab").writerows(rows)
    codec = "utf-8-sig" if kind == "csv" else "utf-8"  # the mark is for Excel
    return text.getvalue().encode(codec)


class DelimitedCopy:
    """A CSV or TSV file in memory, with each cell as it is spelled there, quotes and all."""

    def __init__(self, grid: Delimited, header_line: int) -> None:
        self._grid = grid
        starts = [record.line for record in grid.records()]
        with opened(grid.path) as file:
            content = file.read()
        self._codec = codec_of(content, grid.encoding)
        end = line_end(text := content.decode(self._codec))
        lines = re.findall(f"[^{end}]*{end}|[^{end}]+", text)
        self._cells: dict[int, list[str]] = {}
        self._ends: dict[int, str] = {}
        for start, stop in pairwise([*starts, len(lines) + 1]):
            row = "".join(lines[start - 1 : stop - 1])
            body = row.rstrip("\r\n")
            self._cells[start], self._ends[start] = self._split(body), row[len(body) :]
        header = filter(None, self._cells[header_line])
        self._all_quoted = all(self._unquoted(cell) != cell for cell in header)

    def texts(self) -> dict[int, list[str]]:
        """The cells of each row, by the line on which it begins."""
        return {line: list(map(self._unquoted, cells)) for line, cells in self._cells.items()}

    def replaced(
        self,
        texts: Mapping[Address, str],
        added: Sequence[Sequence[str]] = (),
        dropped: Collection[int] = (),
    ) -> bytes:
        """The file with these cells replaced, with rows added, and without those of some lines."""
        rows = with_texts(self._cells, {at: self._spelled(text, at) for at, text in texts.items()})
        ends, usual = dict(self._ends), next(filter(None, self._ends.values()), "\n")
        for line, row in enumerate(added, last := max(rows) + 1):
            rows[line] = [self._spelled(text, Address(line, 0)) for text in row]
            ends[last - 1], ends[line] = ends[last - 1] or usual, usual
        lines = (self._grid.delimiter.join(rows[n]) + ends[n] for n in rows if n not in dropped)
        return "".join(lines).encode(self._codec)

    def _split(self, row: str) -> list[str]:
        delimiter = self._grid.delimiter
        if self._grid.quotes is False:
            return row.split(delimiter) if row else []
        padding, mark = "" if delimiter == " " else "[ \r]*", re.escape(delimiter)
        return re.findall(
            f'((?:{padding}"(?:[^"]|"")*")?[^{mark}]*){mark}', row and row + delimiter
        )

    def _unquoted(self, cell: str) -> str:
        quoted = self._grid.quotes is not False and cell.lstrip(" \r").startswith('"')
        return cell.strip(" \r")[1:-1].replace('""', '"') if quoted else cell

    def _spelled(self, text: str, at: Address) -> str:
        grid, problem = self._grid, None
        needs_quotes = bool({grid.delimiter, "\r", "\n"} & set(text))
        if text.encode(self._codec, "ignore").decode(self._codec) != text:
            problem = f"its encoding, {self._codec}, lacks a letter of it"
        elif grid.quotes is False and needs_quotes:
            problem = "it holds the delimiter or a line break, and the file has no quoting"
        if problem:
            raise UserError(
                f"{text!r} cannot be written in line {at.line} of a copy of {grid.path}: "
                f"{problem}. Write an .xlsx file, or save the table as CSV in UTF-8."
            )
        if grid.quotes is not False and (self._all_quoted or needs_quotes or '"' in text):
            return '"' + text.replace('"', '""') + '"'
        return text


def with_texts(rows: Mapping[int, list[str]], texts: Mapping[Address, str]) -> dict[int, list[str]]:
    """A copy of numbered rows with some cells replaced. A short row grows to reach its cell."""
    copy = {line: list(cells) for line, cells in rows.items()}
    for (line, place), text in texts.items():
        copy[line] += [""] * (place + 1 - len(copy[line]))
        copy[line][place] = text
    return copy
