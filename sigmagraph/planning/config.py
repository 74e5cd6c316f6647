"""The schema of a whole graph file."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, TypeAdapter, WrapValidator, model_validator

from sigmagraph.config.options import Positive, Registry, entries, mistake
from sigmagraph.data.loading import CorpusOptions
from sigmagraph.edges.spec import GraphSpec, inheriting
from sigmagraph.errors import UserError, unknown
from sigmagraph.estimators.back_translation import BackTranslation
from sigmagraph.estimators.base import ESTIMATORS, AnyEstimator
from sigmagraph.graph import paths
from sigmagraph.graph.budget import ONCE
from sigmagraph.graph.families import RouteEntry
from sigmagraph.nn.bottlenecks import BOTTLENECKS
from sigmagraph.nn.models.base import MODELS
from sigmagraph.planning.options import TrainOptions
from sigmagraph.planning.schedules import SCHEDULES, AnySchedule, SupervisedFirst

GROUPS: dict[str, Registry[Any]] = {
    registry.job: registry for registry in (MODELS, BOTTLENECKS, ESTIMATORS, SCHEDULES)
}

FOCUS = 8  # times as often is a language of `focus` learned

Names = Annotated[list[str], BeforeValidator(lambda names: list(entries(names)))]


def _count_or_names(value: Any, _: object) -> Any:
    """Checked by hand, since a union would word one error for each of its members."""
    return TypeAdapter(Names if isinstance(value, str | list) else Positive).validate_python(value)


class RouteOptions(RouteEntry):
    """An entry under `routes`."""

    estimator: AnyEstimator | None = None  # by default the graph's


class Experiment(GraphSpec):
    """A whole graph file, checked."""

    corpora: dict[str, CorpusOptions] = Field(min_length=1)
    data_dir: Path | None = None
    preset: Names | None = None  # by default those that suit the data
    focus: Names = []  # the languages whose outputs matter most
    routes: dict[str, RouteOptions] = {"auto": RouteOptions()}
    schedule: AnySchedule = SupervisedFirst()
    estimator: AnyEstimator = BackTranslation()
    train: TrainOptions = TrainOptions()
    scored_routes: Annotated[Positive | Names, WrapValidator(_count_or_names)] = (
        ONCE.routes
    )  # at the end
    out: Path | None = None
    start_from: Path | None = None  # a trained run
    freeze: bool = False  # whatever that run's edges use
    plugins: list[Path] | None = None  # modules that add parts

    @model_validator(mode="before")
    @classmethod
    def _routes_inherit(cls, spec: Any) -> Any:
        return inheriting(spec, "routes", ESTIMATORS)

    @model_validator(mode="after")
    def _corpora_fit(self) -> Self:
        for name, corpus in self.corpora.items():
            for key in "files", "columns":
                for language in getattr(corpus, key):
                    if language not in self.languages:
                        message = unknown("language", language, self.languages)
                        raise mistake(message, "corpora", name, key, language)
        for language in self.focus:
            if language not in self.languages:
                raise mistake(unknown("language", language, self.languages), "focus")
        if self.freeze and not self.start_from:
            raise mistake("only what `start_from` brings can be frozen", "freeze")
        if self.data_dir and not self.data_dir.is_dir():
            raise mistake(f"{self.data_dir} is not a folder", "data_dir")
        return self

    @model_validator(mode="after")
    def _scored_routes_exist(self) -> Self:
        for text in self.scored_routes if isinstance(self.scored_routes, list) else ():
            try:
                path = paths.Path.parse(text, self.languages)
            except UserError as error:
                raise mistake(str(error), "scored_routes") from None
            if path.is_multi_source and path.is_round_trip:
                raise mistake(f"{text} is only for training", "scored_routes")
            for hop in () if path.is_vote else path.hops - self.graph().edges:
                raise mistake(f"the graph has no edge {' -> '.join(hop)}", "scored_routes")
        return self

    @property
    def missing(self) -> dict[str, list[str]]:
        """By corpus, the marks that it names for a gap."""
        return {name: corpus.missing or [] for name, corpus in self.corpora.items()}

    @property
    def named_paths(self) -> list[paths.Path]:
        """Those of the routes that are written as `a-b`. Planning checks them."""
        return [paths.Path.named(name.replace(" ", "")) for name in self.routes if "-" in name]

    def care(self, language: str | None) -> float:
        """How much the outputs in a language matter."""
        return FOCUS if language in self.focus else 1

    def with_missing(self, marks: Mapping[str, Sequence[str]]) -> Self:
        """The experiment as if it named these marks for a gap, in each corpus that names none."""
        marked = {
            name: corpus.model_copy(update={"missing": list(marks[name])})
            for name, corpus in self.corpora.items()
            if corpus.missing is None and marks.get(name)
        }
        return self.model_copy(update={"corpora": self.corpora | marked})
