"""Route lists for graphs that were worked by hand, and the schedules that draw from them."""

import numpy as np
import pytest

from sigmagraph import UserError
from sigmagraph.edges.spec import GraphSpec
from sigmagraph.graph.families import RouteEntry, plan_routes
from sigmagraph.graph.grounding import grounded_by
from sigmagraph.graph.routes import Route
from sigmagraph.planning.schedules import Joint, SupervisedFirst, UnsupervisedFirst


def routes(languages, pairs, asked="auto", sharing="edge", **spec):
    spec = GraphSpec(languages={name: {} for name in languages}, sharing=sharing, **spec)
    covered = {(a, a) for a in languages} | {tuple(p) for pair in pairs for p in (pair, pair[::-1])}
    asked = dict.fromkeys(asked.split(), RouteEntry()) if isinstance(asked, str) else asked
    return {"".join(route.walk) for route in plan_routes(asked, spec.topology(covered))}


def test_two_languages_give_the_papers_four_losses():
    assert routes("xz", ["xz"]) == {"xz", "zx", "xzx", "zxz"}
    assert routes("xz", ["xz"], "supervised") == {"xz", "zx"}
    assert routes("xz", ["xz"], "denoising", sharing="language") == {"xx", "zz"}


def test_triangle_with_one_unpaired_side():
    supervised = {"xy", "yx", "yz", "zy"}
    pivots = {"xzy", "yzx", "yxz", "zxy"}
    cycles = {"xyx", "xzx", "yxy", "yzy", "zxz", "zyz"}
    triangles = {"xyzx", "xzyx", "yxzy", "yzxy", "zxyz", "zyxz"}
    assert routes("xyz", ["xy", "yz"]) == supervised | pivots | cycles | triangles
    assert routes("xyz", ["xy", "yz"], max_hops=2) == supervised | pivots | cycles


def test_a_detour_through_an_edge_without_pairs_has_a_tenth_of_the_weight():
    def weights(languages, pairs, asked):
        spec = GraphSpec(languages={name: {} for name in languages})
        covered = {(a, a) for a in languages} | {tuple(p) for a in pairs for p in (a, a[::-1])}
        return {
            "".join(each.walk): each.weight for each in plan_routes(asked, spec.topology(covered))
        }

    found = weights("xyz", ["xy", "yz"], {"auto": RouteEntry(weight=2), "xzx": RouteEntry()})
    assert {name for name, weight in found.items() if weight == 2} == {
        *("xy", "yx", "yz", "zy", "xyx", "yxy", "yzy", "zyz"),
        *("xyzx", "zyxz"),
    }
    assert (found["zxz"], found["yxz"], found["xzx"]) == (0.2, 0.2, 1)
    # Nothing teaches a-d more directly than this.
    assert weights("abcd", ["ab", "bc", "cd"], {"auto": RouteEntry()})["dcad"] == 1


def test_a_route_into_a_function_is_no_detour():
    edges = ["q <-> p", {"p -> a": {"function": "some.executor"}}]
    spec = GraphSpec(languages={name: {} for name in "qpa"}, edges=edges)
    covered = set(map(tuple, ["qq", "pp", "aa", "qp", "pq", "qa", "aq"]))
    found = {
        each.name: each.weight
        for each in plan_routes({"auto": RouteEntry()}, spec.topology(covered))
    }
    assert found["q-p-a"] == found["p-q-p"] == 1


def test_nothing_is_generated_through_an_ungrounded_edge():
    # z has no pairs, so nothing can teach an edge into it, nor then one out of it.
    assert routes("xyz", ["xy"]) == {"xy", "yx", "xyx", "yxy"}


def test_a_one_way_ring():
    ring = ["x -> y", "y -> z", "z -> x"]
    assert routes("xyz", ["xy", "yz"], edges=ring) == {
        *("xy", "yz", "yzx", "zxy"),
        *("xyzx", "yzxy", "zxyz"),
    }


def test_grounding_spreads_along_a_chain():
    found = routes("abcde", ["ab", "bc", "cd", "de"], max_hops=2)
    assert len(grounded_by(map(tuple, found))) == 20


def test_without_any_pairs_cycles_are_allowed_and_ground_nothing():
    assert routes("xz", []) == {"xzx", "zxz"}
    assert grounded_by([tuple("xzx"), tuple("zxz")]) == set()


def test_listed_routes_of_any_length_and_weight_zero():
    assert routes("xz", ["xz"], "x-z xzxzx") == {"xz", "xzxzx"}
    without = {"auto": RouteEntry(), "zxz": RouteEntry(weight=0)}
    assert routes("xz", ["xz"], without) == {"xz", "zx", "xzx"}


ROUTES = [Route(tuple("xz"), 3), Route(tuple("zx")), Route(tuple("xzx"), 4)]
SHIFT = {"shift_at": 100, "shift_over": 0.2}


@pytest.mark.parametrize(
    ("schedule", "step", "expected"),
    [
        (Joint(), 0, [3 / 8, 1 / 8, 1 / 2]),
        (Joint(), 999, [3 / 8, 1 / 8, 1 / 2]),
        (SupervisedFirst(**SHIFT), 100, [3 / 4, 1 / 4, 0]),
        (SupervisedFirst(**SHIFT), 200, [9 / 16, 3 / 16, 1 / 4]),
        (SupervisedFirst(**SHIFT), 300, [3 / 8, 1 / 8, 1 / 2]),
        (SupervisedFirst(**SHIFT, keep=0.0), 300, [0, 0, 1]),
        (UnsupervisedFirst(**SHIFT), 50, [0, 0, 1]),
        (UnsupervisedFirst(**SHIFT, keep=0.2), 200, [0.3, 0.1, 0.6]),
    ],
)
def test_draws_follow_the_schedule(schedule, step, expected):
    scheduler, rng = schedule.start(ROUTES, 1000), np.random.default_rng(0)
    assert scheduler.shares(step) == pytest.approx(expected)
    drawn = np.bincount([scheduler.draw(step, rng) for _ in range(4000)], minlength=3)
    assert drawn / 4000 == pytest.approx(expected, abs=0.025)


@pytest.mark.parametrize(("floor", "shift"), [(1.0, 39), (-99, 500)])
def test_convergence_sets_off_the_shift_or_else_half_time_does(floor, shift):
    """Windows of ten have means 2.55, 1.55, 1, 1: the fourth is the first with no fall."""
    scheduler = SupervisedFirst(shift_at="converged", window=10).start(ROUTES, 1000)
    for step in range(600):
        scheduler.observe(step, 0, max(floor, 3 - step / 10))
    assert scheduler.shares(shift)[2] == 0
    assert scheduler.shares(shift + 50)[2] == pytest.approx(0.25)


def test_a_route_may_begin_at_several_languages():
    spec = GraphSpec(languages={name: {} for name in "xyz"})
    topology = spec.topology(map(tuple, ["xz", "yz", "zx"]))
    [named] = plan_routes({"x + y - z": RouteEntry()}, topology)
    assert (named.name, named.walks) == ("x+y-z", [("x", "z"), ("y", "z")])
    [family] = plan_routes({"multi_source": RouteEntry()}, topology)
    assert (set(map("".join, family.walks)), family.weight) == ({"xz", "yz", "zx"}, 2)
    for text, words in ("x+z-y", "both x and y"), ("x+z-z", "twice"), ("x+y-z-x", "one hop"):
        with pytest.raises(UserError, match=words):
            plan_routes({text: RouteEntry()}, topology)
