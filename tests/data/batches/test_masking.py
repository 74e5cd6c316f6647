"""Batches from rows with gaps."""

from collections import Counter
from itertools import permutations

import numpy as np
import pytest

from sigmagraph.data.batches import Sequences
from sigmagraph.data.batches.gaps import GapRows
from sigmagraph.data.batches.masking import MOST_CELLS, MaskedRows


def table(names, filled):
    """Each cell holds its row's number, and then its column's."""
    return {
        name: Sequences([[row, column] * bool(has[column]) for row, has in enumerate(filled)], 999)
        for column, name in enumerate(names)
    }


def test_a_cell_is_predicted_from_every_subset_of_its_rows_other_cells():
    ids = table("abcd", [[1, 1, 1, 1], [1, 0, 0, 1], [0, 0, 1, 0]])
    rows, rng = (
        MaskedRows(ids, 1, set(permutations("abcd", 2)), "abcd", hide=0),
        np.random.default_rng(0),
    )
    seen = set()
    for example in (each for _ in range(600) for each in rows.draw(rng, 6)):
        row, column = example.answer
        assert example.target == "abcd"[column]
        assert all(cell == (row, "abcd".index(name)) for name, cell in example.sources)
        seen.add((row, "".join(sorted(name for name, _ in example.sources)), example.target))
    assert {each for each in seen if each[0]} == {(1, "a", "d"), (1, "d", "a")}
    assert len(seen) == 2 + 4 * 7 and not any(target in given for _, given, target in seen)


def test_only_the_routes_own_edges_are_taught_however_wide_the_row():
    names = [f"l{number}" for number in range(60)]
    hops = {("l7", "l3"), ("l50", "l3")}
    rows, rng = MaskedRows(table(names, [[1] * 60] * 9), 1, hops, ["l3"]), np.random.default_rng(0)
    found = rows.draw(rng, 9)
    assert len(found) == 9
    assert {(name, each.target) for each in found for name, _ in each.sources} == hops
    every = MaskedRows(table(names, [[1] * 60]), 1, set(permutations(names, 2)), names)
    assert len(every.draw(rng, 99)) == MOST_CELLS


def test_each_cell_is_hidden_by_the_odds_of_its_language():
    ids, rng = table("abc", [[1, 1, 1]] * 10 + [[0, 1, 1]] * 90), np.random.default_rng(0)
    rows, needs = MaskedRows(ids, 1, set(permutations("abc", 2)), "abc"), {"a": 20, "b": 2, "c": 1}
    drawn = Counter(each.target for _ in range(150) for each in rows.draw(rng, 32, 2, needs))
    assert [drawn[n] / drawn.total() for n in "abc"] == pytest.approx([0.4, 0.4, 0.2], abs=0.04)
    assert rows.weight(needs) == 10 * 20 + 100 * 2 + 100


def test_the_way_back_reads_one_cell_and_only_where_the_route_has_both_directions():
    ids, rng = table("abc", [[1, 1, 1]] * 4), np.random.default_rng(0)
    every = MaskedRows(ids, 1, set(permutations("abc", 2)), "abc", hide=0)
    found = every.draw(rng, 4, 1, {"a": 1e9}, way_back=True)
    assert {(*dict(each.sources), each.target) for each in found} == {("a", "b"), ("a", "c")}
    one_way = MaskedRows(ids, 1, {("a", "c"), ("b", "c")}, "c")
    assert max(len(each.sources) for each in one_way.draw(rng, 4, way_back=True)) == 2
    own_decoder = MaskedRows(ids, 1, set(permutations("abc", 2)), "c")
    assert {len(each.sources) for each in own_decoder.draw(rng, 4, way_back=True)} == {1}


def test_a_cycle_draws_the_rows_that_lack_its_language_and_have_a_source():
    ids = table("abcd", [[1, 1, 1, 1], [0, 1, 1, 1], [0, 0, 0, 1], [0, 0, 1, 0]])
    found = GapRows(ids, "a", "bc").draw(np.random.default_rng(0), 9)
    assert sorted(map(sorted, found)) == [[("b", (1, 1)), ("c", (1, 2))], [("c", (3, 2))]]
    assert GapRows(ids, "elsewhere", "a").rows.tolist() == [0]
