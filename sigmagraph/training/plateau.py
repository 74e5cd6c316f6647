"""Noticing that training gains nothing more."""

import math
from dataclasses import dataclass


@dataclass
class Plateau:
    """Counts the validations since the score or the likelihood was at its best.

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
