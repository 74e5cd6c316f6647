"""Whether two groups of runs differ by more than the luck of their rows and their seeds."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq
from scipy.special import chdtri, ndtr

from sigmagraph.evaluation.bootstrap import RESAMPLES
from sigmagraph.evaluation.metrics import Statistics

QUANTILES = (np.arange(2000) + 0.5) / 2000  # over which the unknown variance of seeds is averaged
TIE = 1e-12


class Difference(NamedTuple):
    """A difference between two means, its 95% interval and its two-sided p-value."""

    difference: float
    low: float
    high: float
    p_value: float


def row_effects(statistics: Statistics) -> np.ndarray:
    """[rows]: how far each row lies from the metric's value, by the jackknife. They add up to 0.

    For a mean over rows it is the row's score minus the mean. The jackknife gives the same to
    BLEU and the other corpus metrics, so that one test serves them all, and their means too.
    """
    without = statistics.counts.sum(0) - statistics.counts
    values = np.array(list(map(statistics.formula, without)))
    return np.asarray((len(values) - 1) * (values.mean() - values))


def paired_difference(other: np.ndarray, base: np.ndarray) -> Difference:
    """The difference between two groups' scores, each [runs, rows] on the same rows.

    With one run on each side it is the paired bootstrap over the rows (Koehn 2004).
    """
    gaps = other.mean(0) - base.mean(0)
    if len(other) + len(base) > 2:
        return _over_rows_and_seeds(other, base, gaps)
    resampled = _resampling_weights(len(gaps)) @ gaps
    low, high = np.percentile(resampled, [2.5, 97.5]).tolist()
    against = int(min((resampled <= TIE).sum(), (resampled >= -TIE).sum()))
    return Difference(float(gaps.mean()), low, high, min(1.0, 2 * (against + 1) / (RESAMPLES + 1)))


def _over_rows_and_seeds(other: np.ndarray, base: np.ndarray, gaps: np.ndarray) -> Difference:
    """A test in which rows and seeds are both random effects.

    A few runs say little about the variance of seeds, so the normal tail is averaged over what
    that variance may be. Where only seeds vary this is Student's t-test, and where only rows do
    it is the paired z-test.
    """
    rows, freedom = len(gaps), len(other) + len(base) - 2
    scale = (1 / len(other) + 1 / len(base)) / freedom
    deviations = np.concatenate([other - other.mean(0), base - base.mean(0)])
    of_seeds = scale * (deviations.mean(1) ** 2).sum()
    of_rows, shared = 0.0, 0.0
    if rows > 1:
        of_rows = gaps.var(ddof=1) / rows
        # A run's luck on single rows shows in both variances, and must count once.
        shared = scale * deviations.var(1, ddof=1).sum() / rows
    possible = of_seeds * freedom / _chi_squared(freedom)
    errors = np.sqrt(of_rows + np.maximum(possible - shared, 0)) + TIE

    def tail(size: float) -> float:
        return float(2 * ndtr(-size / errors).mean())

    difference = float(gaps.mean())
    margin = brentq(lambda size: tail(size) - 0.05, 0, 2 * errors.max())
    p_value = tail(abs(difference)) if abs(difference) > TIE else 1.0
    return Difference(difference, difference - margin, difference + margin, p_value)


@lru_cache
def _chi_squared(freedom: int) -> np.ndarray:
    return np.asarray(chdtri(freedom, QUANTILES))


@lru_cache(maxsize=16)
def _resampling_weights(rows: int) -> np.ndarray:
    """[resamples, rows]: each row's share of a sample that is drawn with replacement."""
    return np.random.default_rng(0).multinomial(rows, np.full(rows, 1 / rows), RESAMPLES) / rows
