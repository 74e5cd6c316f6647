"""Scoring weights on the validation rows."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import NamedTuple, TypeVar

import networkx as nx
import numpy as np
from scipy.stats import binom

from sigmagraph.data.corpus import EvaluationSet
from sigmagraph.edges.spec import SMALL_GRAPH
from sigmagraph.evaluation import metrics
from sigmagraph.evaluation.report import rows_for
from sigmagraph.graph.paths import Hop, Walk, is_multi_source, name_of, paths_between, some_of
from sigmagraph.inference.translator import Input, Translator

T = TypeVar("T")

SAMPLES = 5  # of each route
MOST_CELLS = 10_000  # that all the multi-source routes read in one validation


class Sample(NamedTuple):
    """A validation row with its translation, for people to read."""

    source: str
    intermediate: tuple[str, ...]
    output: str
    reference: str


@dataclass
class Validation:
    """Scores and samples, by route."""

    routes: dict[str, dict[str, float]] = field(default_factory=dict)
    samples: dict[str, list[Sample]] = field(default_factory=dict)
    by_row: dict[Walk, np.ndarray] = field(default_factory=dict)  # each row's own score
    log_likelihood: float = 0.0  # of the direct edges' references, if it was asked for

    @property
    def score(self) -> float:
        """The mean over the routes."""
        return sum(each["score"] for each in self.routes.values()) / len(self.routes)

    def test_pivots(self) -> None:
        """Give each route that has a shorter rival a `p_value` for being better than it.

        It is a sign test on the rows, times the number of rivals (Bonferroni), since the best of
        many routes on a few rows wins by luck.
        """
        rivals: dict[Hop, list[Walk]] = {}
        for walk in self.by_row:
            rivals.setdefault((walk[0], walk[-1]), []).append(walk)
        for walks in rivals.values():
            shortest = min(walks, key=lambda w: (len(w), -self.routes[name_of(w)]["score"]))
            longer = [walk for walk in walks if len(walk) > len(shortest)]
            for walk in longer:
                gains = self.by_row[walk] - self.by_row[shortest]
                p_value = binom.sf((gains > 0).sum() - 1, (gains != 0).sum(), 0.5) * len(longer)
                self.routes[name_of(walk)]["p_value"] = min(1.0, float(p_value))


def validation_walks(hops: Collection[Hop], rows: EvaluationSet) -> list[Walk]:
    """Each edge itself where there are pairs for it, and otherwise its shortest round trip.

    Of a large graph's edges a sample is enough to choose weights by.
    """
    graph, languages = nx.DiGraph(list(hops)), {frozenset(row) for row in rows.rows}
    paired = {hop for hop in hops if any(each.issuperset(hop) for each in languages)}
    chosen = set(some_of([hop for hop in hops if hop in paired], SMALL_GRAPH))
    chosen |= set(some_of([hop for hop in hops if hop not in paired], SMALL_GRAPH - len(chosen)))
    walks: list[Walk] = []
    for source, target in filter(chosen.__contains__, hops):
        if (source, target) in paired:
            walks.append((source, target))
        elif back := next(paths_between(graph, target, source, 1), None):
            walks.append((source, *back))
    return walks


def validate(
    translator: Translator,
    rows: EvaluationSet,
    walks: Iterable[Walk],
    most: int,
    multi_source: Mapping[str, Sequence[str]] = {},
    likelihood: bool = False,
) -> Validation:
    """Score the walks that the rows cover, each on at most `most` evenly spaced rows."""
    result = Validation()
    for walk in walks:
        texts, answers = rows_for(walk, rows, multi_source)
        if not texts:
            continue
        limit = most
        if is_multi_source(walk):  # or the work would grow with the square of the languages
            cells = len(multi_source) * fmean(map(len, texts))
            limit = min(most, max(3, int(MOST_CELLS / cells)))
        sources, references = spaced(texts, limit), spaced(answers, limit)
        if likelihood and len(walk) == 2:
            scores = translator.score(sources, [right[0] for right in references], walk)
            result.log_likelihood += fmean(max(score, -1000) for score in scores)
        best = [each[0] for each in translator.translate(sources, walk)]
        language = translator.network.languages[walk[-1]]
        outputs = metrics.Outputs([each.text for each in best], references, language)
        exact, chrf = metrics.sentence_accuracy(outputs), metrics.chrf(outputs)
        result.routes[name_of(walk)] = {
            "sentence_accuracy": exact.value(),
            "chrf": chrf.value(),
            "score": metrics.overall(exact.value(), chrf.value()),
        }
        result.by_row[walk] = by_row(exact, chrf)
        result.samples[name_of(walk)] = [
            Sample(_shown(source), each.intermediate, each.text, right[0])
            for source, each, right in zip(sources[:SAMPLES], best, references, strict=False)
        ]
    return result


def spaced(rows: Sequence[T], most: int) -> Sequence[T]:
    """At most so many rows, evenly spaced."""
    return rows[:: max(1, -(-len(rows) // most))]


def by_row(exact: metrics.Statistics, chrf: metrics.Statistics) -> np.ndarray:
    """Each row's own score."""
    return np.array(list(map(metrics.overall, exact.by_row(), chrf.by_row())))


def _shown(source: Input) -> str:
    return source if isinstance(source, str) else " | ".join(text for _, text in source)
