"""From a model's probability to the chance of being exactly right (Platt 1999)."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy

STIFFNESS = 2.0  # of the pull towards the model's own probability, which tells with few rows


class Calibration(NamedTuple):
    """A logistic regression on the probability's log-odds. The default changes nothing.

    >>> round(Calibration()(0.3), 6), round(Calibration(slope=2)(0.75), 6)
    (0.3, 0.9)
    """

    slope: float = 1.0
    shift: float = 0.0

    @classmethod
    def fit(cls, probabilities: Sequence[float], right: Sequence[bool]) -> "Calibration":
        """From held-out guesses, and whether each was right."""
        odds, signs = _log_odds(np.array(probabilities)), np.where(right, 1, -1)

        def loss(line: np.ndarray) -> float:
            fit = scipy.special.log_expit(signs * (line[0] * odds + line[1])).sum()
            return float(STIFFNESS * np.square(line - cls()).sum() / 2 - fit)

        best = scipy.optimize.minimize(loss, cls(), bounds=[(0.05, None), (None, None)])
        return cls(*best.x.tolist())

    def __call__(self, probability: float) -> float:
        odds = self.slope * _log_odds(np.array(probability)) + self.shift
        return float(scipy.special.expit(odds))


def _log_odds(probabilities: np.ndarray) -> np.ndarray:
    return scipy.special.logit(probabilities.clip(1e-6, 1 - 1e-6))
