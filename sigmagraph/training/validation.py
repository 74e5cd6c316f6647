"""Scoring weights on the validation rows."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import NamedTuple

import networkx as nx
import numpy as np
import scipy

from sigmagraph.data.corpus import EvaluationSet
from sigmagraph.evaluation import metrics
from sigmagraph.evaluation.report import covered_by, rows_for
from sigmagraph.graph.budget import OFTEN, Budget, some_of, spaced
from sigmagraph.graph.paths import Hop, Path, paths_between
from sigmagraph.inference.calibration import Curve, Trials, fitted_curves, is_attested
from sigmagraph.inference.hypothesis import BLANK, Input
from sigmagraph.inference.translator import Translator
from sigmagraph.inference.voting import CANDIDATES
from sigmagraph.progress import announced

SAMPLES = 5  # of each route
CALIBRATED_ROWS = 600  # that are translated for calibration alone, of each kind of path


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
    by_row: dict[Path, np.ndarray] = field(default_factory=dict)  # each row's own score
    trials: dict[Path, Trials] = field(default_factory=dict)
    log_likelihood: float = 0.0  # of the direct edges' references, if it was asked for

    @property
    def score(self) -> float:
        """The mean over the routes."""
        return sum(scores["score"] for scores in self.routes.values()) / len(self.routes)

    def test_pivots(self) -> None:
        """Give each route that has a shorter rival a `p_value` for being better than it.

        It is a sign test on the rows, times the number of rivals (Bonferroni), since the best of
        many routes on a few rows wins by luck.
        """
        rivals: dict[tuple[tuple[str, ...], str], list[Path]] = {}
        for path in self.by_row:
            rivals.setdefault((path.sources, path.target), []).append(path)
        for paths in rivals.values():
            shortest = min(paths, key=lambda p: (len(p.pivots), -self.routes[p.name]["score"]))
            longer = [path for path in paths if len(path.pivots) > len(shortest.pivots)]
            for path in longer:
                gains = self.by_row[path] - self.by_row[shortest]
                luck = scipy.stats.binom.sf((gains > 0).sum() - 1, (gains != 0).sum(), 0.5)
                self.routes[path.name]["p_value"] = min(1.0, float(luck * len(longer)))


def validation_paths(hops: Collection[Hop], rows: EvaluationSet) -> list[Path]:
    """Each edge itself where there are pairs for it, and otherwise its shortest round trip.

    Of many edges a sample is enough to choose weights by.
    """
    graph, paired = nx.DiGraph(list(hops)), covered_by(rows)
    chosen = set(some_of([hop for hop in hops if hop in paired], OFTEN.routes))
    chosen |= set(some_of([hop for hop in hops if hop not in paired], OFTEN.routes - len(chosen)))
    paths = []
    for source, target in filter(chosen.__contains__, hops):
        if (source, target) in paired:
            paths.append(Path.of(source, target))
        elif back := next(paths_between(graph, target, source, 1), None):
            paths.append(Path.of(source, *back.walk))
    return paths


def some_rows(
    path: Path,
    rows: EvaluationSet,
    together: Mapping[str, Sequence[str]],
    most: int,
    budget: Budget,
) -> tuple[Sequence[Input], Sequence[list[str]]]:
    """At most `most` of a path's inputs, evenly spaced, and their references."""
    texts, answers = rows_for(path, rows, together)
    if texts and path.is_multi_source:  # or the work would grow with the square of the languages
        cost = max(1, len(together)) * fmean(map(len, texts)) * CANDIDATES
        most = min(most, max(3, int(budget.rows / cost)))
    return spaced(texts, most), spaced(answers, most)


def validate(
    translator: Translator,
    rows: EvaluationSet,
    paths: Iterable[Path],
    most: int,
    likelihood: bool = False,
    budget: Budget = OFTEN,
) -> Validation:
    """Score the paths that the rows cover, each on at most `most` evenly spaced rows."""
    result, together = Validation(), translator.router.multi_source
    for path in paths:
        sources, references = some_rows(path, rows, together, most, budget)
        if not sources:
            continue
        if likelihood and not path.pivots:
            scores = translator.score(sources, [right[0] for right in references], path)
            result.log_likelihood += fmean(max(score, -1000) for score in scores)
        best = [beam[0] if beam else BLANK for beam in translator.translate(sources, path)]
        language = translator.languages[path.target]
        outputs = metrics.Outputs([output.text for output in best], references, language)
        exact, chrf = metrics.sentence_accuracy(outputs), metrics.chrf(outputs)
        result.routes[path.name] = {
            "sentence_accuracy": exact.value(),
            "chrf": chrf.value(),
            "score": metrics.overall(exact.value(), chrf.value()),
        }
        result.by_row[path] = by_row(exact, chrf)
        result.trials[path] = [
            (output.probability, bool(right))
            for output, right in zip(best, exact.by_row(), strict=True)
            if not (output is BLANK or is_attested(output) or language.options.latent)
        ]
        result.samples[path.name] = [
            Sample(_shown(source), output.intermediate, output.text, right[0])
            for source, output, right in zip(sources[:SAMPLES], best, references, strict=False)
        ]
    return result


def calibrate(
    translator: Translator, rows: EvaluationSet, known: Mapping[Path, Trials] = {}
) -> dict[str, Curve]:
    """Curves for a translator that has none. A kind of path with no `known` trials gets some."""
    router, covered, trials = translator.router, covered_by(rows), dict(known)
    spec, wanted = router.spec, []
    if not any(path.is_edge for path in known):
        hops = covered.intersection(router.grounded) - spec.fixed
        edges = [Path.of(*hop) for hop in sorted(hops) if set(hop) <= set(spec.written)]
        edges = [router.whole(path) for path in edges if router.stands_alone(path.ends)]
        wanted.append(some_of(edges, OFTEN.routes))
    # A vote could pass a function, which an opened run may not call, or a slow pretrained beam.
    if not (
        spec.fixed or spec.given or spec.pretrained or any(path.is_multi_source for path in known)
    ):
        targets = {name for row in rows.rows if len(row) > 2 for name in row}
        wanted.append([Path((), (), name) for name in spec.written if name in targets])
    for paths in filter(None, wanted):
        most = -(-CALIBRATED_ROWS // len(paths))
        trials |= validate(translator, rows, announced(paths, "routes calibrated"), most).trials
    return fitted_curves(trials)


def by_row(exact: metrics.Statistics, chrf: metrics.Statistics) -> np.ndarray:
    """Each row's own score."""
    return np.array(list(map(metrics.overall, exact.by_row(), chrf.by_row())))


def _shown(source: Input) -> str:
    return source if isinstance(source, str) else " | ".join(text for _, text in source)
