"""Recognising a table of inflected forms, with a row for each form or a column for each cell."""

import re
from collections import Counter
from collections.abc import Sequence

from sigmagraph.data.text.bundles import Tags, are_bundles, are_unimorph, lemma_first
from sigmagraph.data.text.spelling import RELATED, kinship

LEMMA, FORM, FEATURES = "lemma", "form", "features"
SAME_STEM = 0.25  # the least `kinship` with the lemmas of a cell whose header is no bundle
_USUAL = re.compile(
    r"(?i)[123]?(sg|pl|du)[123]?|[123][sp]|sing(ular)?|plur(al)?|nom|acc|gen|dat|erg|abs|loc|masc|fem"
    r"|prs|pres(ent)?|pst|past|fut(ure)?|i?pfv|i?m?perf|ind|sbjv|subj|imp|neg|(in)?def|poss|pass"
)

Rows = Sequence[Sequence[str]]
"""Some rows of a table, of equal width."""


def is_data(first: Sequence[str], rows: Rows) -> bool:
    """Whether a first row is like the others: a column of bundles has most of its tags below."""
    for cell, texts in zip(first, _columns(rows), strict=False):
        known, tags = set(Tags().split(";".join(texts).upper())), Tags().split(cell.upper())
        alike = 2 * sum(tag in known for tag in tags) > len(tags) or are_unimorph([cell])
        if alike and are_bundles(texts, 2):
            return True
    return False


def roles(rows: Rows, kept: Sequence[int]) -> dict[int, str]:
    """The columns of the lemmas, the forms and their bundles, if just two others are `kept`.

    The bundles may be in a column that was taken for notes, unless each lemma has but one text
    there, as it has one gloss.
    """
    columns = _columns(rows)
    for place in reversed(range(len(columns))) if len(kept) <= 3 else ():
        words, texts = [other for other in kept if other != place], columns[place]
        if len(words) == 2 and are_bundles(texts, 2):
            lemma, form = words if lemma_first(*(columns[n] for n in words)) else words[::-1]
            cells = {(row[lemma], row[place]) for row in rows}
            varies = place in kept or len(cells) > 1.5 * len(set(columns[lemma]))
            if are_unimorph(texts) or (varies and likeness(rows, lemma, [form]) > RELATED):
                return {lemma: LEMMA, form: FORM, place: FEATURES}
    return {}


def cells_beside(lemma: int, headers: Sequence[str], rows: Rows) -> list[int]:
    """The columns of a paradigm's cells, if most headers are bundles and this one has lemmas."""
    bundles = list(map(Tags().split, headers))
    counts = Counter(tag for tags in bundles for tag in tags)
    tagged = [n for n, tags in enumerate(bundles) if any(counts[tag] > 1 for tag in tags)]
    # Dialects share words too, as in North-East and South-East.
    grammar = [n for n in tagged if ";" in headers[n] or any(map(_USUAL.fullmatch, bundles[n]))]
    if lemma in tagged or 2 * len(grammar) <= len(tagged) or len(tagged) < 3:
        return []
    if not are_unimorph(headers) and likeness(rows, lemma, tagged) < RELATED:
        return []
    others = (n for n in range(len(headers)) if n != lemma and headers[n])
    return [n for n in others if n in tagged or likeness(rows, lemma, [n]) > SAME_STEM]


def _columns(rows: Rows) -> list[list[str]]:
    return [list(filter(None, column)) for column in zip(*rows, strict=True)]


def likeness(rows: Rows, lemma: int, others: Sequence[int]) -> float:
    """The `kinship` of one column with some others."""
    pairs = [(row[lemma], row[n]) for row in rows for n in others if row[lemma] and row[n]]
    return kinship(pairs) if pairs else 0
