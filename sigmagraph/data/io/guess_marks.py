"""The cell in which a row of a text table lists its guesses, so that they never pass for facts.

It reads `guessed [Hill: m i z u] [Coast: k a]`. Since it stands in the row, it survives copying,
sorting and a spreadsheet's saving, and since it repeats the texts, it shows which were edited.
"""

import re
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

from sigmagraph.data.io.grid import Guessed, header_key
from sigmagraph.data.text.normalisation import clean
from sigmagraph.errors import UserError

HEADER = "guessed by sigmagraph"

_ENTRY = re.compile(r"\[([^][:]+): ((?:\\.|[^]\\])*)\]")
MARK = re.compile(rf"\s*guessed\s*{_ENTRY.pattern}")


class GuessMarks:
    r"""Writes and reads the marks of a table that has these headers.

    >>> marks = GuessMarks(["id", "Hill"])
    >>> print(mark := marks.of({1: "m i", 2: "[a]"}))
    guessed [Hill: m i] [column 3: \[a\]]
    >>> marks.as_gaps(["7", "m e", "[a]", mark], "line 2")
    ['7', 'm e', '', '']
    """

    def __init__(self, headers: Sequence[object]) -> None:
        self._headers = headers
        self._column = headers.index(HEADER) if HEADER in headers else None

    def of(self, guesses: Mapping[int, str], old: str = "") -> str:
        """The mark for a row's guesses, by their index, and what a user has added to the `old`."""
        entries = (f" [{self._label(p)}: {_escaped(guesses[p])}]" for p in sorted(guesses))
        remark = _ENTRY.sub("", MARK.sub("", old)).strip()
        return f"{'guessed' * bool(guesses)}{''.join(entries)} {remark}".strip()

    def column(self, cells: Sequence[object]) -> int | None:
        """The index of a row's mark. A table without headers shows it only by its text."""
        for place, cell in enumerate(cells):
            if isinstance(cell, str) and (place == self._column or MARK.match(cell)):
                return place
        return None

    def as_gaps(self, cells: Sequence[Any], where: str) -> Sequence[Any]:
        """A row with its mark emptied, and a gap in each cell that still holds its guess."""
        if (column := self.column(cells)) is None:
            return cells
        row = [*cells[:column], "", *cells[column + 1 :]]
        for label, guess in _ENTRY.findall(cells[column]):
            numbered = re.fullmatch("column ([1-9][0-9]{0,5})", label)
            place = self._places.get(header_key(label), int(numbered[1]) - 1 if numbered else None)
            if place is None:
                raise UserError(
                    f"{where}: a guess is listed under '{label}', but no column has that header, "
                    "so guesses cannot be told from facts. Give the column its header back, or "
                    f"change the name under '{HEADER}' too."
                )
            cell = row[place] if place < len(row) else None
            if _holds(cell, guess):
                row[place] = Guessed(str(cell).strip())
            elif numbered and any(_holds(other, guess) for other in cells):
                raise UserError(
                    f"{where}: the guess that is listed under '{label}' stands in another column, "
                    "so guesses cannot be told from facts. Move the columns back."
                )
        return row

    @cached_property
    def _names(self) -> list[str]:
        return [clean(re.sub("[][:]", " ", str(header))) for header in self._headers]

    @cached_property
    def _places(self) -> dict[str, int]:
        """The first column of each name."""
        return {header_key(name): place for place, name in reversed([*enumerate(self._names)])}

    def _label(self, place: int) -> str:
        name = "".join(self._names[place : place + 1])
        return name if name and self._places[header_key(name)] == place else f"column {place + 1}"


def _holds(cell: object, guess: str) -> bool:
    """A spreadsheet turns `07` into 7 and `true` into TRUE, and that is nobody's edit."""
    text, guess = _escaped(str(cell)), clean(guess)
    if guess.lower() in ("true", "false"):
        return text.lower() == guess.lower()
    try:
        return text == guess or float(text) == float(guess)
    except ValueError:
        return False


def _escaped(text: str) -> str:
    return re.sub(r"[][\\]", r"\\\g<0>", clean(text))
