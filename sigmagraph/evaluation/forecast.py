"""What some more rows between two languages would gain, by a learning curve for each edge."""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from statistics import fmean, median

import numpy as np
import scipy

from sigmagraph.graph.paths import Hop

EXPONENT = 0.4  # an edge's loss falls as this power of its rows
UNMEASURED = 0.5  # the score that is assumed where no edge was validated
SMOOTHING = 0.005  # no validation shows that an edge is perfect, or of no use


@dataclass(frozen=True)
class Advice:
    """Two languages, and what more rows of them are expected to gain."""

    languages: tuple[str, str]
    gain: float  # in the mean score of the wanted directions, which lies between 0 and 1
    rows: int  # that they have
    score: float | None  # the mean of their own directions, as validated or as estimated


class Forecast:
    """An edge's loss is minus the logarithm of its score, so the losses of a route add up.

    Each direction takes its route of least loss. An edge without pairs has learned from that
    route, so it starts with the route's loss, and with as many rows as the route's weakest link.
    """

    def __init__(
        self,
        languages: Sequence[str],
        rows: Mapping[Hop, int],
        scores: Mapping[Hop, float],
        fixed: Collection[Hop] = (),
        grounded: Collection[Hop] = (),
    ) -> None:
        """`rows` has each edge that can learn, and `fixed` those that are always right."""
        self._place, self._rows = {name: n for n, name in enumerate(languages)}, rows
        losses = {hop: _loss(scores[hop]) for hop in rows if hop in scores}
        at_one_row = [losses[hop] * rows[hop] ** EXPONENT for hop in losses if rows[hop]]
        counts = [count for count in rows.values() if count] or [1]
        self._first = median(at_one_row or [_loss(UNMEASURED) * median(counts) ** EXPONENT])
        guessed = {hop: self._first * rows[hop] ** -EXPONENT for hop in rows if rows[hop]}
        self._losses = guessed | losses
        edges = np.full((len(languages),) * 2, np.inf)
        for hop, loss in (self._losses | dict.fromkeys(fixed, 1e-6)).items():
            edges[self._at(hop)] = loss
        linked = np.isfinite(scipy.sparse.csgraph.shortest_path(edges))
        # These have learned in another way, as from a function, and nothing says how well.
        self._unknown = {hop for hop in grounded if hop in rows and not linked[self._at(hop)]}
        for hop in self._unknown:
            edges[self._at(hop)] = _loss(UNMEASURED)
        self._routes, self._before = scipy.sparse.csgraph.shortest_path(
            edges, return_predecessors=True
        )

    def ranked(self, more: int, wanted: Iterable[Hop] = ()) -> list[Advice]:
        """The pairs of languages that have an edge, by what `more` rows would gain."""
        names = list(self._place)
        directions = np.array([*map(self._at, wanted or self._rows)]).T
        now, advice = np.exp(-self._routes[*directions]).mean(), []
        for pair in combinations(names, 2):
            if hops := [hop for hop in (pair, pair[::-1]) if hop in self._rows]:
                routes = self._routes[*directions]
                for hop in hops:
                    into, onward = (
                        self._routes[directions[0], self._place[hop[0]]],
                        self._routes[self._place[hop[1]], directions[1]],
                    )
                    routes = np.minimum(routes, into + self._after(hop, more) + onward)
                score = fmean(math.exp(-self._now(hop)) for hop in hops)
                known = score if self._unknown.isdisjoint(hops) else None
                gain = np.exp(-routes).mean() - now
                advice.append(Advice(pair, float(gain), self._rows[hops[0]], known))
        return sorted(advice, key=lambda item: -item.gain)

    def _at(self, hop: Hop) -> tuple[int, int]:
        return self._place[hop[0]], self._place[hop[1]]

    def _now(self, hop: Hop) -> float:
        return self._losses.get(hop, self._routes[self._at(hop)])

    def _after(self, hop: Hop, more: int) -> float:
        """An edge's loss once it has more rows."""
        if not (rows := self._rows[hop] or self._weakest_link(hop)):
            return float(min(self._now(hop), self._first * more**-EXPONENT))
        return float(self._now(hop) * (1 + more / rows) ** -EXPONENT)

    def _weakest_link(self, hop: Hop) -> int:
        (source, place), names, counts = self._at(hop), list(self._place), []
        while (before := self._before[source, place]) >= 0:
            counts.append(self._rows.get((names[before], names[place]), 0))
            place = before
        return min(filter(None, counts), default=0)


def _loss(score: float) -> float:
    return -math.log(SMOOTHING + (1 - 2 * SMOOTHING) * score)
