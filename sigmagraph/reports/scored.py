"""A run's scores, with the rows and the outputs behind them."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

from sigmagraph.evaluation.metrics import METRICS, Outputs, Statistics
from sigmagraph.evaluation.report import rows_for
from sigmagraph.graph.paths import Hop, Walk, is_multi_source, name_of, sources_of, walk_of
from sigmagraph.inference.translator import Input
from sigmagraph.runs.folder import RunFolder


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
        self.scores: dict[Walk, dict[str, Any]] = {walk_of(n): each for n, each in stored.items()}

    @cached_property
    def seconds(self) -> float:
        """How long it trained."""
        return self.folder.seconds()

    @cached_property
    def written(self) -> list[Walk]:
        """The scored routes that end in text. A latent language has metrics of its own."""
        return [walk for walk in self.scores if not self.languages[walk[-1]].options.latent]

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
        """The edges that were trained and are no functions."""
        fixed = self.folder.spec().fixed
        return [hop for hop in self.info.trained if hop not in fixed]

    def rows(self, walk: Walk) -> tuple[Sequence[Input], list[list[str]]]:
        """A route's scored sources, and for each its references."""
        return rows_for(walk, self.evaluation_set, self.info.multi_source)

    def places(self, walk: Walk) -> list[int]:
        """Where those rows stand in the evaluation set."""
        sources = sources_of(walk, self.info.multi_source.get(walk[1], ()))
        return list(self.evaluation_set.references(sources, walk[-1]))

    def outputs(self, walk: Walk) -> list[str]:
        """What the route wrote for those rows."""
        return self._translations[name_of(walk)]

    def statistics(self, walk: Walk, metric: str, texts: Sequence[str] = ()) -> Statistics:
        """A metric's counts for the route's outputs, or for other texts in their place."""
        texts, references = texts or self.outputs(walk), self.rows(walk)[1]
        return METRICS[metric].measure(Outputs(texts, references, self.languages[walk[-1]]))

    def score(self, walk: Walk, metric: str) -> float:
        """The stored score. One that the run's release did not know is measured now."""
        stored = self.scores[walk].get(metric)
        return self.statistics(walk, metric).value() if stored is None else float(stored)

    @cached_property
    def _translations(self) -> dict[str, list[str]]:
        return dict(self.folder.read("translations.json"))


def title_of(folder: RunFolder) -> str:
    """A run's graph and overrides, as MLflow names it, or else its folder's name."""
    if not folder.has("mlflow.json"):
        return folder.path.name
    label = folder.read("mlflow.json")
    return f"{label['experiment']} {label['name']}" if label["sweep"] else str(label["name"])


def group_of(walk: Walk) -> str:
    """The heading under which a scored route is listed."""
    if is_multi_source(walk):
        return "multi-source routes"
    return "edges" if len(walk) == 2 else "round trips" if walk[0] == walk[-1] else "pivot routes"


def duration(seconds: float) -> str:
    """A time for people.

    >>> duration(64.3), duration(750)
    ('64 s', '12.5 min')
    """
    return f"{seconds:.{int(seconds < 10)}f} s" if seconds < 120 else f"{seconds / 60:,.1f} min"
