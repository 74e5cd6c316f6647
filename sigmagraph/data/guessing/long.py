"""Recognising a word list that has a row for each form."""

from collections.abc import Sequence
from itertools import islice, pairwise, permutations

from sigmagraph.data.guessing.layout import Layout
from sigmagraph.data.guessing.quoting import preview
from sigmagraph.data.guessing.relatives import are_words, surely_akin
from sigmagraph.data.io.grid import Grid, header_key
from sigmagraph.data.io.long import Long
from sigmagraph.data.text.bundles import are_unimorph
from sigmagraph.data.text.spelling import RELATED

HEADER_WITHIN = 300  # rows, since LingPy keeps its settings above it
MOST_COLUMNS = 12  # among which unknown headers are tried


def is_comment(cells: Sequence[object], ids_first: bool) -> bool:
    """Whether a line is one of LingPy's comments, settings or blocks, and holds no form."""
    marked = bool(cells) and str(cells[0]).lstrip()[:1] in ("#", "@")
    return len(cells) < 2 or (marked and (ids_first or not any(map(str, cells[2:]))))


def find_long(grids: Sequence[Grid], given: Long | None) -> tuple[Layout, Long] | None:
    """The header row that has the given headers, or else the usual ones."""
    for grid in grids:
        for row in islice(preview(grid), HEADER_WITHIN):
            if is_comment(row.cells, False):
                continue
            headers = list(map(str, row.cells))
            places = {header_key(header): place for place, header in enumerate(headers)}
            if (long := given or Long.among(headers)) and header_key(long.language) in places:
                return Layout(grid, row, {key: [place] for key, place in places.items()}), long
            if (
                not given and row.filled > 2 and not is_comment(row.cells, True)
            ):  # the table has begun
                break
    return None


def by_cells(headers: Sequence[str], rows: Sequence[Sequence[str]]) -> Long | None:
    """The columns, under any headers, of languages that have a form each for the same concepts.

    The forms of one concept are alike, but unlike a lemma's they are like neither key.
    """
    columns = {h: texts for h, *texts in zip(headers[:MOST_COLUMNS], *rows, strict=False) if h}
    sizes = {header: len(set(texts)) for header, texts in columns.items()}
    keys = [h for h in columns if 2 <= sizes[h] <= 0.6 * len(rows) and all(columns[h])]
    if any(are_unimorph(columns[header]) for header in keys):  # the cells of paradigms
        return None
    forms = [h for h in columns if 4 * sizes[h] > len(rows) and are_words(columns[h])]
    best, found = RELATED, None
    for language, concept in permutations(keys, 2):
        if len(set(zip(columns[language], columns[concept], strict=True))) < 0.75 * len(rows):
            continue
        for form in (header for header in forms if header not in (language, concept)):
            entries = sorted(zip(columns[concept], columns[form], strict=True), key=lambda e: e[0])
            pairs = [(a[1], b[1]) for a, b in pairwise(entries) if a[0] == b[0]]
            lemmas = ([*zip(columns[h], columns[form], strict=True)] for h in (concept, language))
            alike = surely_akin(pairs) * (max(map(surely_akin, lemmas)) < RELATED)
            if alike > best:
                best, found = alike, Long(language=language, concept=concept, form=[form])
    return found
