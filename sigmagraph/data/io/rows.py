"""Rows of text, as every file format and generator gives them."""

from collections.abc import Mapping, Sequence

Cell = str | Sequence[str]
"""A text, or several that are all right."""

Row = Mapping[str, Cell]
"""Language to cell. A language that is left out has an empty cell."""
