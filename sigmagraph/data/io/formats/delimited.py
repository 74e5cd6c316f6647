"""CSV and TSV files."""

import csv
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from sigmagraph.data.io.grid import ReaderOptions, Record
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

    @property
    def option(self) -> str:
        """The words in a graph file that ask for this delimiter."""
        return "delimiter: tab" if self.delimiter == "\t" else f'delimiter: "{self.delimiter}"'

    def records(self, strict: bool = True) -> Iterator[Record]:
        """Every row. If `strict`, a quote that is out of place is an error."""
        lines = read_lines(self.path, self.encoding)
        if self.quotes is False:
            yield from (Record(n, line.split(self.delimiter)) for n, line in enumerate(lines, 1))
            return
        csv.field_size_limit(max(csv.field_size_limit(), LINE_LIMIT))
        # The csv module would end a row at a lone CR, and refuse spaces after a closing quote.
        tidy = (line.replace("\r", " ").rstrip(" ") + "\n" for line in lines)
        reader = csv.reader(
            tidy, delimiter=self.delimiter, skipinitialspace=self.delimiter != " ", strict=strict
        )
        start = 1
        try:
            for cells in reader:
                yield Record(start, cells)
                start = reader.line_num + 1
        except csv.Error as error:
            raise QuoteError(
                f"{self.path}, line {start}: a quote opens a cell and does not close it properly "
                f'({error}). Inside a quoted cell write "" for a quote. '
                "If quotes are plain text here, say `quotes: false`."
            ) from None


def read(path: Path, options: ReaderOptions, delimiters: str) -> list[Delimited]:
    """A grid for the stated delimiter, or else for each of `delimiters`."""
    stated = "\t" if options.delimiter == "tab" else options.delimiter
    return [Delimited(path, options.encoding, d, options.quotes) for d in stated or delimiters]
