"""A run's scores, with the rows and the outputs behind them."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

from sigmagraph.evaluation.metrics import METRICS, Outputs, Statistics
from sigmagraph.evaluation.report import references_for, rows_for
from sigmagraph.graph.paths import Hop, Path
from sigmagraph.inference.hypothesis import Input
from sigmagraph.runs.folder import RunFolder

VOTES = "a-*-b is a vote of the edge and its pivots, which is what `translate` does for a and b."


class ScoredRun:
    """What a run's folder says of its routes. It needs no model.

    A run that was stopped has no results, so it has its validation scores and no outputs.
    """

    def __init__(self, folder: RunFolder) -> None:
        results = folder.results()
        self.folder, self.info, self.languages = folder, folder.info(), folder.languages()
        self.has_outputs, self.split = bool(results["split"]), results["split"] or "valid"
        self.evaluation_set = folder.evaluation_set(self.split)
        stored = results["routes"] | results["round_trips"] or self.info.validation
        self.scores: dict[Path, dict[str, Any]] = {
            Path.named(n): scores for n, scores in stored.items()
        }

    @cached_property
    def seconds(self) -> float:
        """How long it trained."""
        return self.folder.seconds()

    @cached_property
    def written(self) -> list[Path]:
        """The scored routes that end in text. A latent language has metrics of its own."""
        return [path for path in self.scores if not self.languages[path.target].options.latent]

    @cached_property
    def held_out(self) -> list[dict[str, list[str]]]:
        """The test and the validation rows."""
        return [
            row for split in ("test", "valid") for row in self.folder.evaluation_set(split).rows
        ]

    @cached_property
    def texts(self) -> dict[str, list[str]]:
        """Each language's distinct texts in those rows."""
        return {
            name: list(dict.fromkeys(row[name][0] for row in self.held_out if name in row))
            for name in self.languages
        }

    @cached_property
    def learned(self) -> list[Hop]:
        """The edges that were trained and are no functions, and that need no tags beside them."""
        router = self.folder.router()
        return [
            h for h in self.info.trained if h not in router.spec.fixed and router.stands_alone(h)
        ]

    def rows(self, path: Path) -> tuple[Sequence[Input], list[list[str]]]:
        """A route's scored sources, and for each its references."""
        return rows_for(path, self.evaluation_set, self.info.multi_source)

    def places(self, path: Path) -> list[int]:
        """Where those rows stand in the evaluation set."""
        return list(references_for(path, self.evaluation_set, self.info.multi_source)[1])

    def outputs(self, path: Path) -> list[str]:
        """What the route wrote for those rows."""
        return self._translations[path.name]

    def statistics(self, path: Path, metric: str, texts: Sequence[str] = ()) -> Statistics:
        """A metric's counts for the route's outputs, or for other texts in their place."""
        texts, references = texts or self.outputs(path), self.rows(path)[1]
        return METRICS[metric].measure(Outputs(texts, references, self.languages[path.target]))

    def score(self, path: Path, metric: str) -> float:
        """The stored score. One that the run's release did not know is measured now."""
        stored = self.scores[path].get(metric)
        return self.statistics(path, metric).value() if stored is None else float(stored)

    @cached_property
    def _translations(self) -> dict[str, list[str]]:
        return dict(self.folder.read("translations.json"))


def title_of(folder: RunFolder) -> str:
    """A run's graph and overrides, as MLflow names it, or else its folder's name."""
    if not folder.has("mlflow.json"):
        return folder.path.name
    label = folder.read("mlflow.json")
    return f"{label['experiment']} {label['name']}" if label["sweep"] else str(label["name"])


def group_of(path: Path) -> str:
    """The heading under which a scored route is listed."""
    if path.is_multi_source:
        return "multi-source routes"
    if path.is_vote:
        return "votes"
    return "edges" if path.is_edge else "round trips" if path.is_round_trip else "pivot routes"


def duration(seconds: float) -> str:
    """A time for people.

    >>> duration(64.3), duration(750)
    ('64 s', '12.5 min')
    """
    return f"{seconds:.{int(seconds < 10)}f} s" if seconds < 120 else f"{seconds / 60:,.1f} min"
