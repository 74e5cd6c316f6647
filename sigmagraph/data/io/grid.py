"""Grids: numbered rows of cells, as text files and spreadsheets have them."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Annotated, Any, NamedTuple, Protocol, Self, TypeVar

from pydantic import BeforeValidator, Field, PlainValidator

from sigmagraph.config.options import Options
from sigmagraph.data.text.normalisation import clean
from sigmagraph.errors import UserError

Column = str | int
"""A header's text, or a position counted from 1."""

Columns = Mapping[str, Sequence[Column]]
"""The columns of each language."""


def _column(value: Any) -> Column:
    if isinstance(value, str) or (type(value) is int and value > 0):
        return value
    raise ValueError(f"expected a header's text or a position, counted from 1, not {value!r}")


AnyColumn = Annotated[Column, PlainValidator(_column)]


def as_list(value: Any) -> Any:
    """A list as it is, and anything else as a list of one."""
    return value if isinstance(value, list) else [value]


T = TypeVar("T")
OneOrMore = Annotated[list[T], BeforeValidator(as_list), Field(min_length=1)]
Mark = Annotated[str, Field(min_length=1)]


class ReaderOptions(Options):
    """The keys of a corpus that a file format's reader may need."""

    encoding: str | None = None
    delimiter: Annotated[str, Field(pattern='^([^"\r\n]|tab)$')] | None = None
    quotes: bool | None = None  # whether " encloses cells, or is text
    sheet: AnyColumn | None = None
    comment: Annotated[list[Mark], BeforeValidator(as_list)] | None = None  # what begins one
    merged: bool | None = None  # unless False, a merged cell's text is in each cell that it covers


def header_key(text: str) -> str:
    """The form in which headers are compared: without case, underscores or spare spaces.

    >>> header_key(" Source_Text ") == header_key("source  text")
    True
    """
    return " ".join(clean(text).casefold().replace("_", " ").split())


class Continued(str):
    """The text of a merged cell, in a column to the right of its first."""


class Guessed(str):
    """A cell that holds a guess which nobody has edited. It is empty, like the gap that it was."""

    guess: str

    def __new__(cls, guess: str) -> Self:
        cell = super().__new__(cls)
        cell.guess = guess
        return cell


class Record(NamedTuple):
    """A row of a grid, with the number of the line on which it begins."""

    line: int
    cells: Sequence[str | UserError]  # an error is raised only if its cell is used
    raw: str = ""  # in a CSV file, its last line as that is written

    @property
    def filled(self) -> int:
        """How many cells are not blank."""
        return sum(bool(str(cell).strip()) for cell in self.cells)

    @property
    def width(self) -> int:
        """How many cells there are up to the last one that is not blank."""
        return max((n for n, cell in enumerate(self.cells, 1) if str(cell).strip()), default=0)

    def cell(self, place: int) -> str | UserError:
        """The cell at an index from 0, which is empty beyond the row's end."""
        return self.cells[place] if place < len(self.cells) else ""

    def text(self, place: int) -> str:
        """The text of a cell, or its error, raised."""
        if isinstance(cell := self.cell(place), UserError):
            raise cell
        return cell


class Address(NamedTuple):
    """Where a cell is: the `line` of its record, and its index from 0."""

    line: int
    place: int


class Entry(NamedTuple):
    """A guess to be written in a cell."""

    text: str
    confidence: float  # from 0 to 1
    note: str


class Grid(Protocol):
    """One way to read a file as rows: a sheet of it, or its lines cut at one delimiter."""

    @property
    def option(self) -> str:
        """The words in a graph file that ask for this way."""

    def records(self) -> Iterator[Record]:
        """Every row, blank ones too."""
