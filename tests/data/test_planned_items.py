"""A graph file's edges, routes and letter case decide which rows are one item."""

from sigmagraph.planning.config import Experiment
from sigmagraph.planning.plan import Plan


def divided(rows, **keys):
    graph = {
        "languages": {name: {"lowercase": True} for name in rows[0]},
        "corpora": {"main": {"rows": rows, "divide": {"test": 10}}},
        "train": {"hold_out": 0},
    }
    return Plan.of(Experiment.model_validate(graph | keys)).data.evaluation_set("test")


def test_the_source_is_the_language_that_an_edge_leaves():
    rows = [{"x": f"{n}", "y": f"{'wW'[n % 2]}{n // 2}", "z": f"{n}"} for n in range(50)]
    test = divided(rows, edges=["y -> x", "y -> z"])
    assert [len(right) for right in test.between("y", "x")[1]] == [2] * 5
