"""From a model's probability to the chance of being exactly right (Platt 1999)."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import scipy

from sigmagraph.graph.paths import Path
from sigmagraph.inference.hypothesis import Beam, Hypothesis

ONE_SOURCE, VOTES = "one source", "votes"  # the curves of all the paths of a kind
# The pulls, which tell with few rows, of those towards the model's own probability, and of a
# path's curve towards that of its kind.
STIFFNESS, PATH_STIFFNESS = 2.0, 10.0

Trials = Sequence[tuple[float, bool]]
"""The probabilities of held-out translations, and whether each was right."""


class Curve(NamedTuple):
    """A logistic regression on a probability's log-odds. The default changes nothing.

    >>> round(Curve()(0.3), 6), round(Curve(slope=2)(0.75), 6)
    (0.3, 0.9)
    """

    slope: float = 1.0
    shift: float = 0.0
    rows: int = 0  # that it was fitted on

    def fitted(self, trials: Trials, stiffness: float = STIFFNESS) -> "Curve":
        """The curve near this one that explains the trials best."""
        inputs = np.array([(_log_odds(stated), 1) for stated, _ in trials]).reshape(-1, 2)
        signed = inputs * np.array([1 if right else -1 for _, right in trials])[:, None]

        def loss(line: np.ndarray) -> tuple[float, np.ndarray]:
            away, margins = line - self[:2], signed @ line
            value = stiffness * away @ away / 2 + np.logaddexp(0, -margins).sum()
            return value, stiffness * away - scipy.special.expit(-margins) @ signed

        bounds = [(0.05, None), (None, None)]
        slope, shift = scipy.optimize.minimize(loss, self[:2], jac=True, bounds=bounds).x.tolist()
        return Curve(round(slope, 3), round(shift, 3), len(trials))

    def __call__(self, probability: float) -> float:
        return (1 + math.tanh((self.slope * _log_odds(probability) + self.shift) / 2)) / 2


def fitted_curves(trials: Mapping[Path, Trials]) -> dict[str, Curve]:
    """A curve for each kind of path, and near that one for each path."""
    curves = {}
    for kind in ONE_SOURCE, VOTES:
        alike = [path for path in trials if trials[path] and _keys(path)[1] == kind]
        if alike:
            pooled = curves[kind] = Curve().fitted([t for path in alike for t in trials[path]])
            curves |= {_keys(p)[0]: pooled.fitted(trials[p], PATH_STIFFNESS) for p in alike}
    return curves


def is_attested(hypothesis: Hypothesis) -> bool:
    """Whether training rows gave it. Its probability is then counted, and needs no curve."""
    return hypothesis.looked_up and not hypothesis.intermediate


@dataclass(frozen=True)
class Calibration:
    """A run's curves. Without any, the probabilities stay the models' own."""

    curves: Mapping[str, Curve] = field(default_factory=dict)  # by path, and by kind of path
    words: Mapping[str, int] = field(default_factory=dict)  # by language: its paired texts

    def applied(self, beam: Beam, path: Path) -> Beam:
        """The beam with calibrated probabilities."""
        if not beam or is_attested(best := beam[0]):
            return beam
        curve = next(filter(None, map(self.curves.get, _keys(path))), Curve())
        # A curve borrows from other languages, so it says little of one with only a few words.
        # Its sure guesses still keep their order, by which the doubtful ones are listed.
        doubt, chance = 3 / (self.words.get(path.target, math.inf) + 3.5), curve(best.probability)
        chance = min(chance, (1 - doubt) * (1 - doubt * (1 - chance)))
        # The others share what calibration leaves, as they shared what the model left.
        left = max(1 - best.probability, sum(other.probability for other in beam[1:]), 1e-9)
        others = (replace(h, probability=h.probability * (1 - chance) / left) for h in beam[1:])
        return [replace(best, probability=chance), *others]


def _keys(path: Path) -> list[str]:
    """Where a path's curve may be stored, the best first. Any several sources have the same."""
    if path.is_multi_source:
        return [replace(path, sources=()).name, VOTES, ONE_SOURCE]
    return [path.name, ONE_SOURCE]


def _log_odds(probability: float) -> float:
    probability = min(max(probability, 1e-6), 1 - 1e-6)
    return math.log(probability / (1 - probability))
