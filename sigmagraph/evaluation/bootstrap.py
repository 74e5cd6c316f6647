"""Confidence intervals, by resampling the scored rows."""

from collections.abc import Mapping, Sequence

import numpy as np
import scipy

from sigmagraph.evaluation.metrics import Statistics

RESAMPLES = 1000


def intervals(statistics: Mapping[str, Statistics]) -> dict[str, list[float]]:
    """95% percentile bootstrap intervals over the rows."""
    ends = np.percentile(_resampled(list(statistics.values())), [2.5, 97.5], axis=1)
    return dict(zip(statistics, ends.T.tolist(), strict=True))


def _resampled(statistics: Sequence[Statistics]) -> np.ndarray:
    """[tallies, resamples]: their values on rows drawn with replacement."""
    rows = np.arange(len(statistics[0].counts))
    if len(rows) < 2:
        return np.array([[counts.value()] for counts in statistics])

    def values(samples: np.ndarray, axis: int) -> np.ndarray:
        times = np.stack(
            [np.bincount(sample, minlength=len(rows)) for sample in np.atleast_2d(samples)]
        )
        sums = (np.rint(times.astype(float) @ metric.counts).astype(int) for metric in statistics)
        return np.array([list(map(t.formula, s)) for t, s in zip(statistics, sums, strict=True)])

    rng = np.random.default_rng(0)
    result = scipy.stats.bootstrap(
        (rows,), values, n_resamples=RESAMPLES, batch=100, method="percentile", rng=rng
    )
    return np.asarray(result.bootstrap_distribution)
