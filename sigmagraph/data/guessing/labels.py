"""The columns that tell a person which row is meant: its concept, and its id."""

import re
from collections.abc import Collection, Sequence

from sigmagraph.data.guessing.columns import names_glosses
from sigmagraph.data.io.grid import Record
from sigmagraph.data.io.rows import Label
from sigmagraph.data.text.normalisation import clean


def labels_of(header: Record, records: Sequence[Record], used: Collection[int]) -> list[Label]:
    """From the first unused column of words, and the first of numbers, that tell rows apart."""
    found: dict[bool, list[str]] = {}
    for place in range(max((len(row.cells) for row in records), default=0)):
        cells = [] if place in used else [row.cell(place) for row in records]
        texts = [clean(cell) if isinstance(cell, str) else "" for cell in cells]
        filled = list(filter(None, texts))
        # Beside rows of codes, only every other row has a concept.
        if filled and 3 * len(filled) > len(texts) and 5 * len(set(filled)) > len(filled):
            numbered = 2 * sum(bool(re.fullmatch(r"\S*\d\S*", t)) for t in filled) > len(filled)
            found.setdefault(numbered and not names_glosses(str(header.cell(place))), texts)
    concepts, ids = (found.get(numbered, [""] * len(records)) for numbered in (False, True))
    return list(map(Label, concepts, ids))
