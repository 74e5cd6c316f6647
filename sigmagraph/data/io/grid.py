"""What delimited files and spreadsheets have in common: numbered rows of cells."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from sigmagraph.data.text.normalisation import clean
from sigmagraph.errors import UserError

Column = str | int
"""A header's text, or a position counted from 1."""


def header_key(text: str) -> str:
    """
    >>> header_key(" Source_Text ") == header_key("source  text")
    True
    """
    return " ".join(clean(text).casefold().replace("_", " ").split())


class Record(NamedTuple):
    line: int
    cells: Sequence[str | UserError]  # an error is raised only if its cell is used

    @property
    def filled(self) -> int:
        return sum(bool(str(cell).strip()) for cell in self.cells)

    @property
    def width(self) -> int:
        """Cells up to the last one that is filled."""
        return max((n for n, cell in enumerate(self.cells, 1) if str(cell).strip()), default=0)

    def cell(self, place: int) -> str | UserError:
        return self.cells[place] if place < len(self.cells) else ""

    def text(self, place: int) -> str:
        if isinstance(cell := self.cell(place), UserError):
            raise cell
        return cell


@dataclass(frozen=True)
class Grid:
    """One way to read a file as rows: a sheet of it, or its lines cut at one delimiter."""

    option: str  # the words in a graph file that ask for this way
    preview: Callable[[], Iterator[Record]]  # lenient, as this may be the wrong way
    records: Callable[[], Iterator[Record]]
    fragile: bool  # whether a stray character can shift cells
