"""The schema of a whole graph file."""

from pathlib import Path
from typing import Any, Self

from pydantic import Field, model_validator

from sigmagraph.config.options import mistake
from sigmagraph.data.loading import CorpusOptions
from sigmagraph.edges.spec import PARTS, GraphSpec, inheriting
from sigmagraph.errors import unknown
from sigmagraph.estimators.back_translation import BackTranslation
from sigmagraph.estimators.base import AnyEstimator
from sigmagraph.graph.routes import RouteOptions
from sigmagraph.training.options import TrainOptions
from sigmagraph.training.schedules import SCHEDULES, AnySchedule, SupervisedFirst

GROUPS = PARTS | {SCHEDULES.job: SCHEDULES}


class Experiment(GraphSpec):
    corpora: dict[str, CorpusOptions] = Field(min_length=1)
    data_dir: Path | None = None
    routes: dict[str, RouteOptions] = {"auto": RouteOptions()}
    schedule: AnySchedule = SupervisedFirst()
    estimator: AnyEstimator = BackTranslation()
    train: TrainOptions = TrainOptions()
    out: Path | None = None
    start_from: Path | None = None  # a trained run
    freeze: bool = False  # whatever that run's edges use

    @model_validator(mode="before")
    @classmethod
    def _routes_inherit(cls, spec: Any) -> Any:
        return inheriting(spec, "routes")

    @model_validator(mode="after")
    def _corpora_fit(self) -> Self:
        for name, corpus in self.corpora.items():
            for key in "files", "columns":
                for language in getattr(corpus, key):
                    if language not in self.languages:
                        message = unknown("language", language, self.languages)
                        raise mistake(message, "corpora", name, key, language)
        if self.freeze and not self.start_from:
            raise mistake("only what `start_from` brings can be frozen", "freeze")
        if self.data_dir and not self.data_dir.is_dir():
            raise mistake(f"{self.data_dir} is not a folder", "data_dir")
        return self
