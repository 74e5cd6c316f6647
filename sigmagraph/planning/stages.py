"""A run is a list of stages. In each, the learning rate warms up and decays anew."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from sigmagraph.config.options import count_of
from sigmagraph.graph.routes import SUPERVISED, Route
from sigmagraph.planning.options import TrainOptions
from sigmagraph.planning.schedules import Schedule, Scheduler

PAIRS, MAIN, REFIT = "pairs", "main", "refit"
WINDING_DOWN = 0.1  # of a stage's steps


@dataclass(frozen=True)
class Stage:
    """Some steps, whose routes one scheduler draws."""

    name: str
    scheduler: Scheduler
    rate: float = 1.0  # of the run's learning rate
    decay: float = 1.0  # of its weight decay
    held_out: bool = False  # whether it learns the validation rows, and so cannot be validated
    patience: float = math.inf  # validations without a gain, after which the run ends
    start: int = 0
    steps: int = 0

    @property
    def end(self) -> int:
        return self.start + self.steps


class Stages:
    """Pairs alone, then every route, then the held-out rows too. Those without steps drop out."""

    def __init__(
        self, options: TrainOptions, schedule: Schedule, routes: Sequence[Route], held_out: bool
    ) -> None:
        self._planned = left = options.steps
        has_others = len({route.kind == SUPERVISED for route in routes}) == 2
        pairs = max(0, min(count_of(options.pairs_first, left), left - 1)) * has_others
        refit = max(0, min(count_of(options.refit, left), left - pairs - 1)) * held_out
        lengths = {PAIRS: pairs, MAIN: left - pairs - refit, REFIT: refit}
        self.lengths = {name: steps for name, steps in lengths.items() if steps or name == MAIN}
        self.scheduler = schedule.start(routes, options.steps)
        scale, patience = options.after_pairs if pairs else 1, options.patience or math.inf
        self._stages = {
            PAIRS: Stage(PAIRS, Scheduler(routes, [SUPERVISED])),
            MAIN: Stage(MAIN, self.scheduler, scale, scale, patience=patience),
            REFIT: Stage(REFIT, self.scheduler, scale / 2, scale, held_out=True),  # so gently
        }

    @property
    def end(self) -> int:
        """The step at which training ends."""
        return sum(self.lengths.values())

    def __getitem__(self, name: str) -> Stage:
        earlier = list(self.lengths.values())[: list(self.lengths).index(name)]
        return replace(self._stages[name], start=sum(earlier), steps=self.lengths[name])

    def at(self, step: int) -> Stage:
        """The stage of a step, counted from 0."""
        end = 0
        for name, steps in self.lengths.items():
            if step < (end := end + steps):
                return self[name]
        return self[name]

    def wind_down(self, done: int) -> bool:
        """Leave the current stage only the steps to decay in. Says whether that shortened it."""
        stage = self.at(done - 1)
        self.lengths[stage.name] = min(stage.steps, int((done - stage.start) * (1 + WINDING_DOWN)))
        return self.lengths[stage.name] < stage.steps

    def state_dict(self) -> dict[str, Any]:
        return {"planned": self._planned, "lengths": dict(self.lengths)}

    def load_state_dict(self, state: dict[str, Any], done: int) -> None:
        """Go on. If `train.steps` has changed, the stages that are not over make up for it."""
        self.lengths = dict(state["lengths"])
        if state["planned"] == self._planned:
            return
        more = max(0, self._planned - self.end)
        reopens = done < self[MAIN].end + more and self.at(done).held_out  # which is unguarded
        self.lengths[MAIN if reopens else self.at(done).name] += more
        for name in reversed(list(self.lengths)):
            self.lengths[name] -= min(self.lengths[name], self.end - self._planned)
            if not self.lengths[name] and name != MAIN:
                del self.lengths[name]


@dataclass
class Plateau:
    """Counts a stage's validations since the score or the likelihood was at its best.

    On a few rows the score alone stands still by chance, long before learning has ended.
    """

    score: float = -math.inf
    log_likelihood: float = -math.inf
    length: int = 0

    def observe(self, score: float, log_likelihood: float) -> None:
        """Hear of a validation."""
        gained = score > self.score or log_likelihood > self.log_likelihood
        self.length = 0 if gained else self.length + 1
        self.score = max(self.score, score)
        self.log_likelihood = max(self.log_likelihood, log_likelihood)
