"""Routes that are drawn rather than listed, and export to real DGL."""

import sys
from collections import Counter
from itertools import pairwise

import numpy as np
import pytest
from toys import write_graph

import sigmagraph
from sigmagraph import UserError
from sigmagraph.edges.spec import GraphSpec
from sigmagraph.graph.families import RouteEntry, plan_routes

needs_dgl = pytest.mark.skipif(sys.version_info >= (3, 12), reason="DGL needs Python 3.11")


def walks(names, pairs, count, max_hops, seed=0, **spec):
    spec = GraphSpec(languages={name: {} for name in names}, **spec)
    covered = {(a, a) for a in names} | {
        p for pair in pairs for p in (tuple(pair), tuple(pair[::-1]))
    }
    asked = {"supervised": RouteEntry(), "random_walks": RouteEntry(max_hops=max_hops)}
    route, rng = plan_routes(asked, spec.topology(covered))[-1], np.random.default_rng(seed)
    return [route.drawn(rng) for _ in range(count)]


def test_walks_follow_the_weights_and_the_seed():
    edges = ["x <-> y", "x <-> z", {"x -> z": {"weight": 3}}]
    drawn = walks("xyz", ["xy", "xz"], 3000, 2, edges=edges)
    shares = {"".join(walk): count / 3000 for walk, count in Counter(drawn).items()}
    assert shares == pytest.approx(
        {"xyx": 1 / 12, "xzx": 3 / 12, "yxy": 1 / 3, "zxz": 1 / 3}, abs=0.03
    )
    assert walks("xyz", ["xy", "xz"], 50, 2, edges=edges) == drawn[:50]


def test_long_cycles_where_listing_would_explode():
    names = [f"l{number}" for number in range(31)]
    drawn = walks(names, list(pairwise(names[:30])), 500, 12)
    assert {len(walk) - 1 for walk in drawn} == set(range(2, 13))
    assert all(walk[0] == walk[-1] and all(a != b for a, b in pairwise(walk)) for walk in drawn)
    assert {name for walk in drawn for name in walk} == set(names[:30])  # nothing grounds the last


def test_a_dead_end_is_left_behind():
    drawn = walks("xyz", ["xy", "yz"], 200, 4, edges=["x <-> y", "y -> z"])
    assert {"".join(walk) for walk in drawn} == {"xyx", "yxy", "xyxyx", "yxyxy"}


@needs_dgl
def test_walks_train_and_the_graph_is_exported(config, tmp_path):
    overrides = ["routes=[supervised,random_walks]", "train.steps=60", "train.keep=last"]
    run = sigmagraph.train(write_graph(tmp_path, config), overrides, progress=False)
    assert "loss/random_walks" in (run.path / "metrics.jsonl").read_text()
    graph, scores = run.to_dgl(), run.evaluate()["routes"]
    assert (graph.ndata["vocabulary"].tolist(), graph.num_edges()) == ([6, 6, 6], 6)
    for edge, ends in enumerate(zip(*graph.edges(), strict=True)):
        expected = scores["-".join(run.languages[node] for node in ends)]
        for name in "chrf", "token_accuracy", "grounded":
            assert graph.edata[name][edge].item() == pytest.approx(float(expected[name]))


def test_without_dgl_the_message_names_the_extra(unsure, monkeypatch):
    monkeypatch.setitem(sys.modules, "dgl", None)
    with pytest.raises(UserError, match=r"\[dgl\]"):
        unsure.to_dgl()
