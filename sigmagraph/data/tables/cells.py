"""Marks in cells that shape the rows: for a gap, between right answers, and for a range."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

from sigmagraph.data.io.rows import Cell, Row, texts_of
from sigmagraph.data.text.normalisation import clean

EVERY = "*"  # in place of a language


def without_marks(rows: Iterable[Row], marks: Collection[str]) -> Iterator[Row]:
    """The rows, with a gap wherever a whole text is one of the marks."""
    marks = set(map(clean, marks))
    for row in rows:
        yield {
            language: [text for text in texts_of(cell) if clean(text) not in marks]
            for language, cell in row.items()
        }


def with_answers(rows: Iterable[Row], separators: Mapping[str, Sequence[str]]) -> Iterator[Row]:
    """The rows, with each text cut into right answers at its language's separators."""
    patterns = {
        language: re.compile("|".join(map(re.escape, sorted(marks, key=len, reverse=True))))
        for language, marks in separators.items()
    }

    def answers(language: str, cell: Cell) -> Cell:
        if not (pattern := patterns.get(language, patterns.get(EVERY))):
            return cell
        return [answer.strip() for text in texts_of(cell) for answer in pattern.split(text)]

    return ({name: answers(name, cell) for name, cell in row.items()} for row in rows)


def with_ranges_joined(rows: Iterable[Row], marker: str, gaps: Collection[str]) -> Iterator[Row]:
    """The rows, with each one that has the marker joined to the row above, in every language."""
    verses: list[Row] = []
    marked = False
    for row in rows:
        continues = any(text.strip() == marker for cell in row.values() for text in texts_of(cell))
        if verses and not continues:
            yield _joined(verses, marker, gaps) if marked else verses[0]
            verses = []
        verses.append(row)
        marked = continues
    if verses:
        yield _joined(verses, marker, gaps) if marked else verses[0]


def _joined(verses: Sequence[Row], marker: str, gaps: Collection[str]) -> Row:
    """One row. A version that lacks one of the verses says less than the others, so it is a gap."""
    row: dict[str, list[str]] = {}
    for language in verses[0]:
        row[language] = []
        for version in zip(*(texts_of(verse.get(language, "")) for verse in verses), strict=False):
            texts = [text.strip() for text in version]
            said = [text for text in texts if text != marker]
            if texts[0] != marker and all(text and text not in gaps for text in said):
                row[language].append(" ".join(said))
    return row
