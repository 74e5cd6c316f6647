"""The scores on a run's page, each beside its rows and what copying the source would score."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import NamedTuple

from rapidfuzz.distance import Levenshtein
from rapidfuzz.process import cdist

from sigmagraph.data.text.language import Language
from sigmagraph.evaluation.metrics import METRICS
from sigmagraph.graph.paths import Hop, Walk, is_multi_source, name_of
from sigmagraph.inference.translator import Input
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
        worst = max(run.score(walk, "edit_distance") for walk in run.scores)
        return Scale("edit_distance", "edit distance", 2, max(worst, 1), 0)
    if max((run.score(walk, "sentence_accuracy") for walk in run.written), default=1) > FREE_TEXT:
        return Scale("sentence_accuracy", "sentence accuracy", 3, 0, 1)
    return Scale("chrf", "chrF", METRICS["chrf"].digits, 0, 100)


def most_typical(cells: Sequence[str], language: Language) -> str:
    """The cell with the fewest edits to the others, in the tokens of the target language."""
    tokens = list(map(language.split, cells))
    return cells[int(cdist(tokens, tokens, scorer=Levenshtein.distance).sum(1).argmin())]


@dataclass(frozen=True)
class ScoreTables:
    """A run's translation routes, arranged as the page shows them."""

    edges: dict[Hop, Score]
    pivots: dict[Hop, tuple[float, Walk]]  # the best score through pivots, and those pivots
    multi_source: dict[str, Score]  # by target
    one_source: dict[str, Score]  # by target: the mean of the edges into it

    @classmethod
    def of(cls, run: ScoredRun, scale: Scale) -> "ScoreTables":
        """Gather the stored scores, and score copying on the same rows."""
        tables, into = cls({}, {}, {}, {}), dict[str, list[Score]]()
        # A grown run keeps the validation scores of rows that it no longer has.
        walks = [walk for walk in run.written if walk[0] != walk[-1] and run.places(walk)]
        for walk in sorted(walks, key=lambda w: scale.share(run.score(w, scale.metric))):
            ends = walk[0], walk[-1]
            if len(walk) > 2:
                tables.pivots[ends] = run.score(walk, scale.metric), walk[1:-1]  # the best is last
            elif is_multi_source(walk):
                tables.multi_source[walk[1]] = _score(run, walk, scale.metric)
            else:
                tables.edges[ends] = _score(run, walk, scale.metric)
                into.setdefault(walk[1], []).append(tables.edges[ends])
        tables.one_source.update({target: mean_of(each) for target, each in into.items()})
        return tables


def latent_scores(run: ScoredRun) -> dict[str, dict[str, float]]:
    """For each edge into trees or classes, its metric and its baselines, by their headings."""
    own = {name: each.heading for name, each in METRICS.items() if "text" not in each.scores}
    return {
        name_of(walk): found
        for walk, scores in run.scores.items()
        if len(walk) == 2 and (found := {own[name]: scores[name] for name in own if name in scores})
    }


def mean_of(scores: Iterable[Score]) -> Score:
    """The mean of each figure."""
    return Score(*map(fmean, zip(*scores, strict=True)))


def training_pairs(run: ScoredRun, hop: Hop) -> int | None:
    """How many training rows have both languages, if the run counted them."""
    return run.info.rows.get(name_of(hop), 0) if run.info.rows else None


def _score(run: ScoredRun, walk: Walk, metric: str) -> Score:
    copies = [_copy(source, run.languages[walk[-1]]) for source in run.rows(walk)[0]]
    copy = run.statistics(walk, metric, copies).value()
    return Score(run.score(walk, metric), copy, run.score(walk, "sentence_accuracy"), len(copies))


def _copy(source: Input, language: Language) -> str:
    return source if isinstance(source, str) else most_typical([t for _, t in source], language)
