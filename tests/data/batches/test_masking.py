"""Batches from rows with gaps."""

from itertools import permutations

import numpy as np

from sigmagraph.data.batches import Sequences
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
