"""CSV and TSV files."""

import csv
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from sigmagraph.data.io.grid import ReaderOptions, Record
from sigmagraph.data.io.guess_marks import MARK
from sigmagraph.data.io.lines import LINE_LIMIT, read_lines
from sigmagraph.errors import UserError


class QuoteError(UserError):
    """A quoted cell that is not closed properly."""


@dataclass(frozen=True)
class Delimited:
    """A text file as a grid: its lines, cut at one delimiter."""

    path: Path
    encoding: str | None
    delimiter: str
    quotes: bool | None  # whether " encloses cells; it does unless this is False
    comments: Sequence[str] | None = None  # the marks that begin one

    @property
    def has_comments(self) -> bool:
        """Whether an empty line may be a comment."""
        return bool(self.comments)

    @property
    def comment(self) -> re.Pattern[str]:
        """A mark that begins a text or follows a space, with all that comes after it."""
        marks = "|".join(map(re.escape, self.comments or ())) or "(?!)"
        return re.compile(rf"(?<!\S)(?:{marks}).*", re.DOTALL)

    @property
    def option(self) -> str:
        """The words in a graph file that ask for this delimiter."""
        return "delimiter: tab" if self.delimiter == "\t" else f'delimiter: "{self.delimiter}"'

    def records(self, strict: bool = True) -> Iterator[Record]:
        """Every row. If `strict`, a quote that is out of place is an error."""
        lines, comment = read_lines(self.path, self.encoding), self.comment
        if not self.comments:
            return self._records(lines, strict)
        # Whole lines go first, since a quote in a comment opens no cell.
        lines = ("" if comment.match(line.lstrip()) else line for line in lines)
        return (_uncommented(row, comment) for row in self._records(lines, strict))

    def _records(self, lines: Iterator[str], strict: bool) -> Iterator[Record]:
        if self.quotes is False:
            yield from (Record(n, line.split(self.delimiter)) for n, line in enumerate(lines, 1))
            return
        csv.field_size_limit(max(csv.field_size_limit(), LINE_LIMIT))
        # The csv module would end a row at a lone CR, and refuse spaces after a closing quote.
        raw = ""
        tidy = (_unpadded((raw := line).replace("\r", " ")) + "\n" for line in lines)
        reader = csv.reader(
            tidy, delimiter=self.delimiter, skipinitialspace=self.delimiter != " ", strict=strict
        )
        start = 1
        try:
            for cells in reader:
                yield Record(start, cells, raw)
                start = reader.line_num + 1
        except csv.Error as error:
            raise QuoteError(
                f"{self.path}, line {start}: a quote opens a cell and does not close it properly "
                f'({error}). Inside a quoted cell write "" for a quote. '
                "If quotes are plain text here, say `quotes: false`."
            ) from None


def _unpadded(line: str) -> str:
    """The line without spaces after a quote at its end. Others may be inside a cell."""
    return bare if (bare := line.rstrip(" ")).endswith('"') else line


def _uncommented(row: Record, comment: re.Pattern[str]) -> Record:
    """The row up to its comment, and the mark of its guesses, which `fill` puts after that."""
    for place, cell in enumerate(map(str, row.cells)):
        if begun := comment.search(cell):
            marks = [mark for mark in row.cells[place + 1 :] if MARK.match(str(mark))]
            return row._replace(cells=[*row.cells[:place], cell[: begun.start()].rstrip(), *marks])
    return row


def read(path: Path, options: ReaderOptions, delimiters: str) -> list[Delimited]:
    """A grid for the stated delimiter, or else for each of `delimiters`."""
    stated = "\t" if options.delimiter == "tab" else options.delimiter
    return [
        Delimited(path, options.encoding, d, options.quotes, options.comment)
        for d in stated or delimiters
    ]
