"""The scores on a run's page, each beside its rows and what copying the source would score."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import NamedTuple

from sigmagraph.evaluation.baselines import copied
from sigmagraph.evaluation.metrics import METRICS
from sigmagraph.graph.paths import Hop, Path, name_of
from sigmagraph.reports.scored import ScoredRun

FREE_TEXT = 0.1  # a best sentence accuracy below this would show nothing


class Scale(NamedTuple):
    """The metric that a page shows, and the ends of its colours."""

    metric: str
    title: str
    digits: int
    worst: float
    best: float

    def share(self, value: float) -> float:
        """Where a score lies, from 0 for the worst to 1 for the best."""
        return min(1.0, max(0.0, (value - self.worst) / (self.best - self.worst)))

    def text(self, value: float, brief: bool = False) -> str:
        """A score as it is shown. A brief one has two significant digits or so."""
        return f"{value:.{self.digits - brief}f}"


class Score(NamedTuple):
    """A route's score, or the mean of several routes'."""

    value: float
    copy: float  # what the source itself would score as the output
    exact: float  # the sentence accuracy
    rows: float  # that were scored


def scale_of(run: ScoredRun, word_list: bool) -> Scale:
    """Edit distance for a word list; otherwise sentence accuracy, or chrF for free text."""
    if word_list and run.has_outputs:
        worst = max(run.score(path, "edit_distance") for path in run.scores)
        return Scale("edit_distance", "edit distance", 2, max(worst, 1), 0)
    if max((run.score(path, "sentence_accuracy") for path in run.written), default=1) > FREE_TEXT:
        return Scale("sentence_accuracy", "sentence accuracy", 3, 0, 1)
    return Scale("chrf", "chrF", METRICS["chrf"].digits, 0, 100)


@dataclass(frozen=True)
class ScoreTables:
    """A run's translation routes, arranged as the page shows them."""

    edges: dict[Hop, Score]
    pivots: dict[
        Hop, tuple[float, Sequence[str]]
    ]  # the best score through pivots, and those pivots
    multi_source: dict[str, Score]  # by target
    one_source: dict[str, Score]  # by target: the mean of the edges into it

    @classmethod
    def of(cls, run: ScoredRun, scale: Scale) -> "ScoreTables":
        """Gather the stored scores, and score copying on the same rows."""
        tables, into = cls({}, {}, {}, {}), dict[str, list[Score]]()
        # A grown run keeps the validation scores of rows that it no longer has.
        paths = [path for path in run.written if not path.is_round_trip and run.places(path)]
        for path in sorted(paths, key=lambda w: scale.share(run.score(w, scale.metric))):
            if path.is_edge:
                tables.edges[path.ends] = _score(run, path, scale.metric)
                into.setdefault(path.target, []).append(tables.edges[path.ends])
            elif path.is_multi_source:
                tables.multi_source[path.target] = _score(run, path, scale.metric)
            elif not path.is_vote:  # the best is last
                tables.pivots[path.ends] = run.score(path, scale.metric), path.pivots
        tables.one_source.update({target: mean_of(scores) for target, scores in into.items()})
        return tables


def latent_scores(run: ScoredRun) -> dict[str, dict[str, float]]:
    """For each edge into trees or classes, its metric and its baselines, by their headings."""
    headings = {n: metric.heading for n, metric in METRICS.items() if "text" not in metric.scores}
    return {
        path.name: figures
        for path, scores in run.scores.items()
        if path.is_edge
        and (figures := {headings[name]: scores[name] for name in headings if name in scores})
    }


def mean_of(scores: Iterable[Score]) -> Score:
    """The mean of each figure."""
    return Score(*map(fmean, zip(*scores, strict=True)))


def training_pairs(run: ScoredRun, hop: Hop) -> int | None:
    """How many training rows have both languages, if the run counted them."""
    return run.info.rows.get(name_of(hop), 0) if run.info.rows else None


def _score(run: ScoredRun, path: Path, metric: str) -> Score:
    copies = [copied(source, path, run.languages) for source in run.rows(path)[0]]
    copy = run.statistics(path, metric, copies).value()
    return Score(run.score(path, metric), copy, run.score(path, "sentence_accuracy"), len(copies))
