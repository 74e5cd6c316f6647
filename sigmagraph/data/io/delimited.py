"""CSV and TSV files as grids."""

import csv
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

from sigmagraph.data.io.grid import Grid, Record
from sigmagraph.data.io.lines import LINE_LIMIT, read_lines
from sigmagraph.errors import UserError

_DELIMITERS = {"csv": ",;\t|", "tsv": "\t,;|"}
_QUOTED = re.compile(r'"([^"]|"")*"')


def readings(
    path: Path, kind: str, encoding: str | None, delimiter: str | None, quotes: bool | None
) -> list[Grid]:
    """A grid for each delimiter that the file may have, the format's own first."""
    return [
        Grid(
            "delimiter: tab" if each == "\t" else f'delimiter: "{each}"',
            partial(_preview, path, encoding, each, quotes),
            partial(_records, path, encoding, each, quotes),
            fragile=True,
        )
        for each in delimiter or _DELIMITERS[kind]
    ]


def _parse(
    path: Path, encoding: str | None, delimiter: str, quotes: bool, strict: bool = True
) -> Iterator[Record]:
    lines = read_lines(path, encoding)
    if not quotes:
        yield from (Record(number, line.split(delimiter)) for number, line in enumerate(lines, 1))
        return
    csv.field_size_limit(max(csv.field_size_limit(), LINE_LIMIT))
    # The csv module would end a row at a lone CR, and refuse spaces after a closing quote.
    tidy = (line.replace("\r", " ").rstrip(" ") + "\n" for line in lines)
    reader = csv.reader(tidy, delimiter=delimiter, skipinitialspace=delimiter != " ", strict=strict)
    start = 1
    try:
        for cells in reader:
            yield Record(start, cells)
            start = reader.line_num + 1
    except csv.Error as error:
        raise _QuoteError(
            f"{path}, line {start}: a quote opens a cell and does not close it properly ({error}). "
            'Inside a quoted cell write "" for a quote. '
            "If quotes are plain text here, say `quotes: false`."
        ) from None


class _QuoteError(UserError):
    pass


def _preview(
    path: Path, encoding: str | None, delimiter: str, quotes: bool | None
) -> Iterator[Record]:
    if delimiter == "\t" and quotes is None:
        for line, cells in _parse(path, encoding, delimiter, False):
            texts = map(str, cells)
            yield Record(line, [text[1:-1] if _QUOTED.fullmatch(text) else text for text in texts])
    else:
        with suppress(_QuoteError):
            yield from _parse(path, encoding, delimiter, quotes is not False, strict=False)


def _records(
    path: Path, encoding: str | None, delimiter: str, quotes: bool | None
) -> Iterator[Record]:
    if quotes is not None:
        yield from _parse(path, encoding, delimiter, quotes)
    elif delimiter == "\t":
        yield from _parse(path, encoding, delimiter, _tabs_are_quoted(path, encoding))
    else:
        for record in _parse(path, encoding, delimiter, True):
            if _swallowed_rows(record, delimiter):
                raise UserError(
                    f"{path}, line {record.line}: a quoted cell runs over several lines that look "
                    "like rows. Say `quotes: true` if it is one cell, or `quotes: false` if not."
                )
            yield record


def _swallowed_rows(record: Record, delimiter: str) -> bool:
    """Whether two bare quotes, on different rows, may have been taken for a pair."""
    if not any("\n" in str(cell) for cell in record.cells):
        return False
    lines = delimiter.join(map(str, record.cells)).split("\n")
    return len(record.cells) > 1 and all(n.count(delimiter) == len(record.cells) - 1 for n in lines)


def _tabs_are_quoted(path: Path, encoding: str | None) -> bool:
    """In a TSV a quote is text, unless the whole file shows that a spreadsheet did the quoting."""
    widths: set[int] = set()
    cells = quoted = 0
    bare = doubled = comma_outside = needless = False
    for record in _parse(path, encoding, "\t", False):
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
        return len(widths) > 1 and _quoting_mends_rows(path, encoding)
    if quoted == cells or (doubled and not needless):
        return True
    if quoted and (doubled or not (needless or comma_outside)):
        raise UserError(
            f"{path}: some cells are in quotes, which may be text or a spreadsheet's doing. "
            "Say `quotes: false` to keep them, or `quotes: true` to remove them."
        )
    return False


def _quoting_mends_rows(path: Path, encoding: str | None) -> bool:
    widths = set()
    try:
        for record in _parse(path, encoding, "\t", True):
            if _swallowed_rows(record, "\t"):
                return False
            if any(re.search("[\t\n]", str(cell)) for cell in record.cells):
                widths.add(len(record.cells))
    except _QuoteError:
        return False
    if widths:
        raise UserError(
            f"{path}: quotes seem to enclose cells that hold tabs or line breaks. "
            "Say `quotes: true` if so, or `quotes: false` if every quote is text."
        )
    return False
