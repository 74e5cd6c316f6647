"""Rows of text, as every file format and generator gives them."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

Cell = str | Sequence[str]
"""A text, or several that are all right."""

Row = Mapping[str, Cell]
"""Language to cell. A language that is left out has an empty cell."""


class Label(NamedTuple):
    """What a person calls a row of a word list."""

    concept: str = ""
    cognate_set: str = ""
    codes: Mapping[
        str, str
    ] = {}  # by language, the set that its cell is marked as being in; "" for all

    def code(self, language: str, answer: int) -> str:
        """That of one of a cell's answers. `L` is a loan, which is in a set of its own."""
        codes = self.codes.get(language, self.codes.get("", "")).split(",")
        code = codes[min(answer, len(codes) - 1)].strip()
        return f"L {language}" if code == "L" else code

    def __str__(self) -> str:
        named = f"set {self.cognate_set}" * bool(self.cognate_set)
        return f"{self.concept} ({named})" if self.concept and named else self.concept or named


def texts_of(cell: Cell) -> Sequence[str]:
    """A cell's texts, whether it has one or several."""
    return [cell] if isinstance(cell, str) else cell


def first_texts(rows: Iterable[Row]) -> list[dict[str, str]]:
    """The rows with one text in each cell, and without the empty cells."""
    firsts = ({name: "".join(texts_of(row[name])[:1]).strip() for name in row} for row in rows)
    return [{name: text for name, text in row.items() if text} for row in firsts]
