"""Confidence intervals and paired tests, by resampling the scored rows."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from scipy.stats import bootstrap

from sigmagraph.evaluation.metrics import Statistics

RESAMPLES = 1000


def intervals(statistics: Mapping[str, Statistics]) -> dict[str, list[float]]:
    """95% percentile bootstrap intervals over the rows."""
    ends = np.percentile(_resampled(list(statistics.values())), [2.5, 97.5], axis=1)
    return dict(zip(statistics, ends.T.tolist(), strict=True))


def paired_difference(own: Sequence[Statistics], base: Sequence[Statistics]) -> dict[str, Any]:
    """Between two groups' means, with every run scored on the same resampled rows (Koehn 2004)."""
    resampled = _resampled([*own, *base])
    gaps = resampled[: len(own)].mean(0) - resampled[len(own) :].mean(0)
    own_mean, base_mean = (np.mean([each.value() for each in group]) for group in (own, base))
    low, high = np.percentile(gaps, [2.5, 97.5]).tolist()
    against = min((gaps <= 1e-12).sum(), (gaps >= -1e-12).sum())
    p_value = min(1.0, 2 * (int(against) + 1) / (len(gaps) + 1))
    return {"difference": float(own_mean - base_mean), "low": low, "high": high, "p_value": p_value}


def _resampled(statistics: Sequence[Statistics]) -> np.ndarray:
    """[tallies, resamples]: their values on rows drawn with replacement."""
    rows = np.arange(len(statistics[0].counts))
    if len(rows) < 2:
        return np.array([[counts.value()] for counts in statistics])

    def values(samples: np.ndarray, axis: int) -> np.ndarray:
        times = np.stack(
            [np.bincount(each, minlength=len(rows)) for each in np.atleast_2d(samples)]
        )
        sums = (np.rint(times.astype(float) @ each.counts).astype(int) for each in statistics)
        return np.array([list(map(t.formula, s)) for t, s in zip(statistics, sums, strict=True)])

    rng = np.random.default_rng(0)
    found = bootstrap(
        (rows,), values, n_resamples=RESAMPLES, batch=100, method="percentile", rng=rng
    )
    return np.asarray(found.bootstrap_distribution)
