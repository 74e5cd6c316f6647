"""Texts for a run's page: the worst errors, and round trips."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from rapidfuzz.distance import Levenshtein

from sigmagraph.graph.budget import some_of
from sigmagraph.graph.paths import Hop, Path
from sigmagraph.inference.hypothesis import cells_of
from sigmagraph.reports.scored import ScoredRun
from sigmagraph.runs.run import Run

MOST_ERRORS = 12  # in a table
SAMPLES = 4  # of each round trip
MOST_TRIPS = 12


class Error(NamedTuple):
    """A scored row whose output is not one of its references."""

    edits: int
    target: str
    cells: list[
        tuple[str, str]
    ]  # the sources with their languages, the closest to the output first
    references: Sequence[str]
    output: str


class RoundTrip(NamedTuple):
    """A text, its translation, and the translation of that."""

    source: str
    hidden: str
    back: str
    same: bool


def worst_errors(run: ScoredRun, paths: Sequence[Path]) -> list[Error]:
    """The outputs of these routes that are the most edits from their references.

    A reference is listed once, since an odd word would be the worst error of every edge into it.
    """
    errors = [error for path in paths for error in _errors(run, path)]
    errors.sort(key=lambda error: -error.edits)
    return list(islice(_varied(errors), MOST_ERRORS))


def _errors(run: ScoredRun, path: Path) -> Iterator[Error]:
    edits = run.statistics(path, "edit_distance").by_row()
    for count, source, right, output in zip(edits, *run.rows(path), run.outputs(path), strict=True):
        if count:
            cells = list(cells_of(source, path))
            distances = {text: Levenshtein.distance(text, output) for _, text in cells}
            cells.sort(key=lambda cell: distances[cell[1]])
            yield Error(int(count), path.target, cells, right, output)


def _varied(errors: Sequence[Error]) -> Iterator[Error]:
    """Each reference once, and no more of one target language than leaves room for others."""
    targets = len({error.target for error in errors})
    seen, counts = set(), Counter[str]()
    for error in errors:
        reference = error.references[0]
        if reference not in seen and counts[error.target] < max(2, MOST_ERRORS / targets):
            seen.add(reference)
            counts[error.target] += 1
            yield error


def round_trips(run: Run, scored: ScoredRun) -> Iterator[tuple[Hop, list[RoundTrip]]]:
    """A few held-out texts there and back, along some of the edges that have a way back."""
    learned = set(scored.learned)
    hops = [(a, b) for a, b in scored.learned if (b, a) in learned and scored.texts[a]]
    hops = [hop for hop in hops if not scored.languages[hop[0]].options.latent]
    for source, hidden in some_of(hops, MOST_TRIPS):
        texts = scored.texts[source][:: -(-len(scored.texts[source]) // SAMPLES)]
        [searched] = run.stream([texts], source, source, hidden, calibrated=False)
        same = scored.languages[source].options.comparable
        yield (
            (source, hidden),
            [
                RoundTrip(text, best.intermediate[0], best.text, same(text) == same(best.text))
                for text, (best, *_) in zip(texts, searched, strict=True)
            ],
        )
