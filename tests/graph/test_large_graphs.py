"""Routes that are drawn rather than listed, and export to real DGL."""

import json
import sys
from collections import Counter
from itertools import pairwise, permutations, product

import numpy as np
import pytest
from toys import write_graph

import sigmagraph
from sigmagraph import UserError
from sigmagraph.edges.spec import GraphSpec
from sigmagraph.graph.families import RouteEntry, plan_routes
from sigmagraph.graph.grounding import grounded_by
from sigmagraph.inference.routing import Router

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


def automatic(names, pairs, most_listed, named=(), **spec):
    spec = GraphSpec(languages={name: {} for name in names}, **spec)
    covered = {(a, a) for a in spec.written} | {tuple(p) for a in pairs for p in (a, a[::-1])}
    return plan_routes({"auto": RouteEntry(), **dict(named)}, spec.topology(covered), most_listed)


@pytest.mark.parametrize("max_hops", [2, 3])
@pytest.mark.parametrize(
    ("pairs", "edges"),
    [
        (["ab", "bc", "cd", "de"], "all"),
        (["ab", "ac", "ad"], "all"),  # e has text, but nothing can ground it
        (["ab", "bc", "cd", "de"], ["a -> b", "b -> c", "c -> a", "c <-> d", "d <-> e", "e -> c"]),
    ],
)
def test_drawn_routes_teach_the_edges_that_listed_ones_do(pairs, edges, max_hops):
    listed, drawn = (automatic("abcde", pairs, n, edges=edges, max_hops=max_hops) for n in (999, 1))
    assert [route.name for route in drawn] == ["supervised", "cycles"]
    rng = np.random.default_rng(0)
    found = {route.drawn(rng) for route in drawn for _ in range(500)}
    assert grounded_by(found) == grounded_by(route.walk for route in listed)
    graph = GraphSpec(languages={name: {} for name in "abcde"}, edges=edges).graph()
    for walk in found:
        assert len(walk) - 1 <= max_hops and all(hop in graph.edges for hop in pairwise(walk))
        assert walk[0] == walk[-1] or "".join(sorted(walk[0] + walk[-1])) in pairs


def test_a_drawn_cycle_generates_through_pairs_where_it_can_and_spares_removed_routes():
    _, cycles = automatic("abc", ["ab", "bc"], 1, {"aba": RouteEntry(weight=0)})
    rng = np.random.default_rng(0)
    found = {"".join(cycles.drawn(rng)) for _ in range(300)}
    assert {walk for walk in found if walk.endswith("ac")} == {"cbac"}
    assert "aba" not in found and "cac" not in found and "bab" in found


def test_a_latent_language_keeps_its_own_routes_in_a_large_graph():
    spec = GraphSpec(languages={"a": {}, "b": {}, "z": {"latent": {"symbols": 2, "max_length": 2}}})
    topology = spec.topology(map(tuple, ["aa", "bb", "ab", "ba"]))
    names = [route.name for route in plan_routes({"auto": RouteEntry()}, topology, 1)]
    assert names == ["supervised", "cycles", "a-z-a", "b-z-b"]


@pytest.mark.parametrize(("count", "max_hops"), [(14, 4), (40, 30), (100, 3)])
def test_any_number_of_languages_has_two_automatic_routes(count, max_hops):
    names = [f"l{number}" for number in range(count)]
    pairs, cycles = automatic(names, list(pairwise(names)), 1000, max_hops=max_hops)
    assert (len(pairs.walks), len(cycles.walks)) == (2 * (count - 1), count * (count - 1))


@pytest.mark.parametrize("count", [8, 9, 10, 13, 40])
def test_what_is_scored_grows_with_the_languages_until_the_budget_is_spent(count):
    names = [f"l{number}" for number in range(count)]
    edges, covered = list(permutations(names, 2)), set(product(names, names))
    router = Router(GraphSpec(languages={name: {} for name in names}, max_hops=2), edges)
    paths, routes = router.scored_paths(covered), len(edges) * (2 + count - 2)
    assert len(set(paths)) == len(paths) == pytest.approx(min(routes, 1000), abs=8)
    assert sum(path.is_edge for path in paths) == min(len(edges), 1000)
    assert sum(path.is_edge for path in router.scored_paths(covered, every_edge=True)) == len(edges)
    pivots = Counter(path.ends for path in paths if path.pivots and not path.is_round_trip)
    assert set(pivots.values()) <= {min(count - 2, 9)}


def test_a_large_graph_trains_and_logs_by_language_and_not_by_route():
    names, rng = [f"l{number}" for number in range(13)], np.random.default_rng(0)
    rows = [
        {name: f"{name}:{number}" for name in pair}
        for pair in pairwise(names)
        for number in rng.integers(9, size=10)
    ]
    graph = {
        "languages": dict.fromkeys(names),
        "corpora": {"main": {"rows": rows}},
        "model": {"kind": "transformer", "width": 8, "heads": 1, "layers": 1},
        "train": {"steps": 240, "validate_every": 1.0, "checkpoint_every": 1.0, "batch_size": 2},
    }
    run = sigmagraph.train(graph, progress=False)
    last = json.loads((run.path / "metrics.jsonl").read_text().splitlines()[-1])
    assert {key for key in last if key.startswith("loss/")} == {"loss/supervised", "loss/cycles"}
    assert len(last) < 2 * 60 + 8 * len(names)
    assert len(run.translate(["l0:1"], "l0", "l12")) == 1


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
