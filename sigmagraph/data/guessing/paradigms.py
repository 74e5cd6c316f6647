"""Recognising a table of inflected forms, with a row for each form or a column for each cell."""

from collections import Counter
from collections.abc import Sequence

from sigmagraph.data.text.bundles import Tags, are_bundles, lemma_first
from sigmagraph.data.text.spelling import RELATED, kinship

LEMMA, FORM, FEATURES = "lemma", "form", "features"

Rows = Sequence[Sequence[str]]
"""Some rows of a table, of equal width."""


def is_data(first: Sequence[str], rows: Rows) -> bool:
    """Whether a first row is like the others: two of its cells recur below, or one's tags do."""
    recurring = 0
    for cell, texts in zip(first, _columns(rows), strict=False):
        known, tags = {tag for text in texts for tag in Tags().split(text)}, Tags().split(cell)
        tagged = are_bundles(texts, 2) and sum(tag in known for tag in tags) > max(1, len(tags) / 2)
        recurring += 2 if tagged else cell in texts
    return recurring >= 2


def roles(rows: Rows) -> list[str] | None:
    """Names for three columns, if they are lemmas, forms and bundles of tags in some order."""
    columns = _columns(rows)
    for place in reversed(range(3)) if len(columns) == 3 else ():
        first, second = (other for other in range(3) if other != place)
        if are_bundles(columns[place], 2) and _related(rows, first, second):
            names = [LEMMA, FORM] if lemma_first(columns[first], columns[second]) else [FORM, LEMMA]
            return [*names[:place], FEATURES, *names[place:]]
    return None


def cells_beside(lemma: int, headers: Sequence[str], rows: Rows) -> list[int]:
    """The columns of a paradigm's cells, if most headers are bundles and this one has lemmas."""
    bundles = list(map(Tags().split, headers))
    counts = Counter(tag for tags in bundles for tag in set(tags))
    tagged = [n for n, tags in enumerate(bundles) if any(counts[tag] > 1 for tag in tags)]
    if lemma in tagged or 2 * len(tagged) <= len(headers):
        return []
    pairs = [(row[lemma], row[n]) for row in rows for n in tagged if row[lemma] and row[n]]
    if not (are_bundles([headers[n] for n in tagged], 2) and pairs and kinship(pairs) > RELATED):
        return []
    others = (n for n in range(len(headers)) if n != lemma and headers[n])
    return [n for n in others if n in tagged or _related(rows, lemma, n)]  # such as an infinitive


def _columns(rows: Rows) -> list[list[str]]:
    return [list(filter(None, column)) for column in zip(*rows, strict=True)]


def _related(rows: Rows, first: int, second: int) -> bool:
    pairs = [(row[first], row[second]) for row in rows if row[first] and row[second]]
    return bool(pairs) and kinship(pairs) > RELATED
