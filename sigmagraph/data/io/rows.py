"""Rows of text, as every file format and generator gives them."""

from collections.abc import Mapping, Sequence

Cell = str | Sequence[str]
"""A text, or several that are all right."""

Row = Mapping[str, Cell]
"""Language to cell. A language that is left out has an empty cell."""


def texts_of(cell: Cell) -> Sequence[str]:
    """A cell's texts, whether it has one or several."""
    return [cell] if isinstance(cell, str) else cell
