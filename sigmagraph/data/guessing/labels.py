"""The cells beside a row's words that name its concept, its id, and its words' cognate sets."""

import re
from collections.abc import Collection, Mapping, Sequence

from sigmagraph.data.guessing.columns import names_glosses
from sigmagraph.data.guessing.relatives import are_codes
from sigmagraph.data.io.grid import Address, Record, header_key
from sigmagraph.data.io.rows import Label
from sigmagraph.data.text.normalisation import clean

CODES = "{} set"  # the header of a language's codes


def labels_of(
    header: Record, records: Sequence[Record], used: Collection[int], places: Mapping[str, int]
) -> list[Label]:
    """From the first unused column of words, and the first of numbers, that tell rows apart."""
    found: dict[bool, list[str]] = {}
    codes, by_line = code_cells(header, records, used, places), {row.line: row for row in records}
    taken = {*used, *(address.place for row in codes for address in row.values())}
    for place in range(max((len(row.cells) for row in records), default=0)):
        texts = [] if place in taken else [_text(row, place) for row in records]
        filled = list(filter(None, texts))
        # Beside rows of codes, only every other row has a concept.
        if filled and 3 * len(filled) > len(texts) and 5 * len(set(filled)) > len(filled):
            numbered = 2 * sum(bool(re.fullmatch(r"\S*\d\S*", t)) for t in filled) > len(filled)
            found.setdefault(numbered and not names_glosses(str(header.cell(place))), texts)
    concepts, ids = (found.get(numbered, [""] * len(records)) for numbered in (False, True))
    marks = ({n: _text(by_line[at.line], at.place) for n, at in row.items()} for row in codes)
    return list(map(Label, concepts, ids, marks))


def code_cells(
    header: Record, records: Sequence[Record], used: Collection[int], places: Mapping[str, int]
) -> list[dict[str, Address]]:
    """For each row, where its languages' codes stand: in columns of their own, or below it."""
    keys = {header_key(str(cell)): place for place, cell in enumerate(header.cells)}
    columns = {}
    for name, place in places.items():
        beside = list(filter(None, (_text(row, place + 1) for row in records)))
        if (key := header_key(CODES.format(header.cell(place)))) in keys:
            columns[name] = keys[key]
        elif place + 1 not in used and are_codes(beside) and 0 < 5 * len(set(beside)) < len(beside):
            columns[name] = place + 1
    cells = [
        list(filter(None, (_text(row, place) for place in places.values()))) for row in records
    ]
    coded = [len(texts) > 1 and are_codes(texts) for texts in cells]
    if columns or 4 * sum(coded) < len(records):
        return [{name: Address(row.line, columns[name]) for name in columns} for row in records]
    below = zip(records[1:], coded[1:], strict=True)
    return [
        *({n: Address(row.line, places[n]) for n in places if is_coded} for row, is_coded in below),
        {},
    ]


def _text(row: Record, place: int) -> str:
    return clean(cell) if isinstance(cell := row.cell(place), str) else ""
