"""The stages of training. Each warms its learning rate up and lets it decay, as a run does."""

from typing import Any, NamedTuple

from sigmagraph.config.options import count_of
from sigmagraph.training.options import TrainOptions

PAIRS, MAIN, REFIT = "pairs", "main", "refit"
WINDING_DOWN = 0.1  # of a stage's steps


class Stage(NamedTuple):
    """`pairs` trains on pairs alone, `main` on every route, and `refit` on held-out rows too."""

    name: str
    start: int
    steps: int

    @property
    def end(self) -> int:
        return self.start + self.steps


class Stages:
    """How long each stage is. Most runs have only `main`."""

    def __init__(self, options: TrainOptions, has_others: bool, has_held_out: bool) -> None:
        """`has_others` is whether there are both supervised routes and others."""
        self._planned = left = options.steps
        pairs = max(0, min(count_of(options.pairs_first, left), left - 1)) * has_others
        refit = max(0, min(count_of(options.refit, left), left - pairs - 1)) * has_held_out
        lengths = {PAIRS: pairs, MAIN: left - pairs - refit, REFIT: refit}
        self.lengths = {name: steps for name, steps in lengths.items() if steps or name == MAIN}

    @property
    def end(self) -> int:
        """The step at which training ends."""
        return sum(self.lengths.values())

    def __getitem__(self, name: str) -> Stage:
        earlier = list(self.lengths.values())[: list(self.lengths).index(name)]
        return Stage(name, sum(earlier), self.lengths[name])

    def at(self, step: int) -> Stage:
        """The stage of a step, counted from 0."""
        stages = [self[name] for name in self.lengths]
        return next((stage for stage in stages if step < stage.end), stages[-1])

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
        reopens = done < self[MAIN].end + more and self.at(done).name == REFIT  # which is unguarded
        self.lengths[MAIN if reopens else self.at(done).name] += more
        for name in reversed(list(self.lengths)):
            self.lengths[name] -= min(self.lengths[name], self.end - self._planned)
            if not self.lengths[name] and name != MAIN:
                del self.lengths[name]
