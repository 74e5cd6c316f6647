"""The keys that say how a table is read."""

from pathlib import Path
from typing import Literal

from pydantic import field_validator

from sigmagraph.config.options import Options
from sigmagraph.data.guessing.layout import (
    Layout,
    guess_format,
)
from sigmagraph.data.io.formats import FORMATS, Opened
from sigmagraph.data.io.grid import AnyColumn, ReaderOptions, header_key
from sigmagraph.data.io.guess_marks import HEADER
from sigmagraph.data.io.long import Long
from sigmagraph.errors import unknown


class Stack(Options):
    """Reads a sheet of paradigms, whose headers are bundles of tags, as a row for each cell."""

    header: str  # the language of the headers
    cell: str  # and that of the texts under them
    skip: list[AnyColumn] = []  # the columns that are neither cells nor in `columns`

    def cells(self, layout: Layout) -> dict[int, str]:
        """Each cell's column, with its header."""
        taken = {place for places in layout.places.values() for place in places}
        skipped = {header_key(str(column)) for column in (*self.skip, HEADER, "")}
        headers = dict(enumerate(str(cell).strip() for cell in layout.first.cells))
        return {
            place: header
            for place, header in headers.items()
            if place not in taken and skipped.isdisjoint([header_key(header), str(place + 1)])
        }


class TableOptions(ReaderOptions):
    """How to read a table. What is None is guessed, or asked for if the file leaves it open."""

    format: str | None = None
    header: bool | None = None  # for columns given by position
    stack: Stack | None = None
    long: Long | Literal[False] | None = None  # a list with a row for each form: its headers

    @field_validator("format")
    @classmethod
    def _known_format(cls, name: str | None) -> str | None:
        if name is not None and name not in FORMATS:
            raise ValueError(unknown("format", name, FORMATS))
        return name


def open_table(path: Path, options: TableOptions) -> Opened:
    """What the reader of a file's format makes of it."""
    return FORMATS[options.format or guess_format(path)].read(path, options)
