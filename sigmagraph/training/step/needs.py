"""Which languages the steps go to."""

from collections import Counter
from collections.abc import Iterable
from statistics import fmean
from typing import Any

import numpy as np

from sigmagraph.data.batches import by_weight
from sigmagraph.graph.paths import OTHERS, Walk
from sigmagraph.graph.routes import DrawnRoute, Route, RowCycle
from sigmagraph.planning.config import FOCUS
from sigmagraph.planning.plan import Plan

FEW = 50  # cells. A language with far fewer would be learned by heart, and its guesses be noise.
FADING = 0.7  # what the losses so far still count at each new measurement
LIKE_THE_REST = 5  # made-up cells with the mean loss, beside a language's measured ones
SPREAD = 2.0  # the most that a language's loss counts as, in times the mean, or the inverse


class Needs:
    """A cell is drawn more often the more gaps its language has, the more is left to learn of it,
    and if the user cares about it. So is a gap.

    What is left to learn is the loss on training rows, so that learning by heart ends its own turn.
    """

    def __init__(self, plan: Plan) -> None:
        self._care, self._focus = plan.experiment.care, plan.experiment.focus
        cells, rows = Counter[str](), 0
        for _, ids in plan.data.tables():
            cells.update({name: int((texts.lengths > 0).sum()) for name, texts in ids.items()})
            rows += len(next(iter(ids.values())).lengths)
        self._gaps = {name: rows - cells[name] for name in plan.data.languages}
        self._scarcity = {
            name: 1
            + (((rows + FEW) / (cells[name] + FEW)) ** 1.5 - 1) * min(1, cells[name] / FEW) ** 2
            for name in plan.data.languages
        }
        self._losses: dict[str, list[float]] = {}  # fading sums of losses, and of their cells
        self.odds = self._odds()

    def observe(self, losses: Iterable[tuple[str, float]]) -> None:
        """Hear of the losses of some cells, each with its language."""
        self._losses = {name: [FADING * x for x in sums] for name, sums in self._losses.items()}
        for name, loss in losses:
            total, count = self._losses.get(name, (0, 0))
            self._losses[name] = [total + loss, count + 1] if np.isfinite(loss) else [total, count]
        self.odds = self._odds()

    def walk(self, route: Route, rng: np.random.Generator) -> Walk:
        """The walk of one step. That of a row's cycle is `*`, the hidden language, and `*`."""
        if isinstance(route, RowCycle):
            names = list(route.sources)
            # Squared, since a language gains only from many rounds over its gaps.
            odds = [(self.odds[name] * self._gaps[name]) ** 2 for name in names]
            return OTHERS, by_weight(names, odds, rng), OTHERS
        walk = route.drawn(rng)
        while self._focus and isinstance(route, DrawnRoute):
            if rng.random() * FOCUS < self._care(walk[-1]):
                break
            walk = route.drawn(rng)
        return walk

    def _odds(self) -> dict[str, float]:
        means = [total / count for total, count in self._losses.values() if count]
        mean, odds = fmean(means or [0]) or 1, {}
        for name, scarcity in self._scarcity.items():
            total, count = self._losses.get(name, (0, 0))
            left = (total / mean + LIKE_THE_REST) / (count + LIKE_THE_REST)
            odds[name] = self._care(name) * scarcity * min(max(left, 1 / SPREAD), SPREAD) ** 2
        return odds

    def state_dict(self) -> dict[str, Any]:
        return dict(self._losses)

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._losses = dict(state)
        self.odds = self._odds()
