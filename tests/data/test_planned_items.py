"""A graph file's edges, routes and letter case decide which rows are one item."""

import numpy as np

from sigmagraph.training.config import Experiment
from sigmagraph.training.plan import Plan, Settled


def divided(rows, settled=None, **keys):
    graph = {
        "languages": {name: {"lowercase": True} for name in rows[0]},
        "corpora": {"main": {"rows": rows, "divide": {"test": 10}}},
        "train": {"hold_out": 0},
    }
    return Plan.of(Experiment.model_validate(graph | keys), settled).data.evaluation_set("test")


def test_the_source_is_the_language_that_an_edge_leaves():
    rows = [{"x": f"{n}", "y": f"{'wW'[n % 2]}{n // 2}", "z": f"{n}"} for n in range(50)]
    test = divided(rows, edges=["y -> x", "y -> z"])
    assert [len(right) for right in test.between("y", "x")[1]] == [2] * 5


def test_a_run_begun_in_format_1_keeps_its_division():
    rows = [{"x": str(n // 2), "y": str(n)} for n in range(50)]
    test = divided(rows, Settled([], {}, format_1=True))
    first = sorted(np.random.default_rng(0).permutation(50)[:10])
    assert [int(row["y"][0]) for row in test.rows] == first
