"""The paired test, against textbook answers and by simulation."""

import numpy as np
import pytest
from scipy.stats import binom, ttest_ind

from sigmagraph.evaluation.metrics import Statistics
from sigmagraph.reports.significance import paired_difference, row_effects


def test_one_run_on_each_side_follows_the_binomial():
    """One system is right wherever the other is, and on 10 of the 200 rows besides."""
    worse, better = (1.0 * (np.arange(200) < right)[None] for right in (100, 110))
    found = paired_difference(better, worse)
    assert found.difference == pytest.approx(0.05)
    expected = binom(200, 0.05).ppf([0.025, 0.975]) / 200
    assert [found.low, found.high] == pytest.approx(expected, abs=0.006)
    assert paired_difference(worse, worse) == (0, 0, 0, 1)
    assert paired_difference(*[worse.repeat(2, 0)] * 2) == pytest.approx((0, 0, 0, 1), abs=1e-9)


def test_where_only_seeds_vary_it_is_students_test():
    own, base = np.array([0.61, 0.7, 0.66]), np.array([0.55, 0.6])
    found, expected = paired_difference(np.c_[own, own], np.c_[base, base]), ttest_ind(own, base)
    assert found[1:] == pytest.approx((*expected.confidence_interval(), expected.pvalue), abs=1e-3)


def test_a_rows_effect_on_a_mean_is_its_distance_from_it():
    statistics = Statistics(np.array([(0, 1), (1, 1), (5, 1)]))
    assert row_effects(statistics) == pytest.approx([-2, -1, 3])


def share_significant(seeds, seed_spread, gain=0.0):
    """Of many experiments on 200 rows that are right or wrong, those with p under .05.

    Rows differ in difficulty, each setting has rows that suit it, and each seed has its luck.
    """
    rng, found = np.random.default_rng(0), []
    for _ in range(1000):
        difficulty = rng.normal(size=200)
        own, base = (
            skill + seed_spread * rng.normal(size=(seeds, 1)) + rng.normal(0, 0.5, size=200)
            > difficulty + rng.normal(0, 0.5, size=(seeds, 200))
            for skill in (gain, 0)
        )
        found.append(paired_difference(1.0 * own, 1.0 * base).p_value < 0.05)
    return np.mean(found)


@pytest.mark.parametrize("seeds", [2, 3, 5])
def test_without_a_true_difference_one_p_value_in_twenty_is_significant(seeds):
    assert share_significant(seeds, seed_spread=0.4) == pytest.approx(0.05, abs=0.02)
    assert share_significant(seeds, seed_spread=0.0) < 0.065  # here it errs on the safe side


def test_a_true_difference_is_found():
    assert share_significant(3, seed_spread=0.1, gain=0.6) > 0.8
