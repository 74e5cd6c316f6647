"""Multi-source batches: a row's cells, each to be predicted from some of the others."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from sigmagraph.data.batches import Sequences, by_weight
from sigmagraph.graph.paths import Hop

MOST_CELLS = 8  # of a row in one step, so that a step costs no more with a hundred languages


class Masked(NamedTuple):
    """One example: a hidden cell, and the cells that it is to be predicted from."""

    sources: list[tuple[str, tuple[int, ...]]]  # each a language and its ids
    target: str
    answer: np.ndarray


class MaskedRows:
    """The rows of one corpus that can teach some of these edges into some of these targets."""

    def __init__(
        self,
        ids: Mapping[str, Sequences],
        weight: float,
        hops: Collection[Hop],
        targets: Collection[str],
    ) -> None:
        self._ids, self._names = ids, list(ids)
        self._filled = np.stack([each.lengths > 0 for each in ids.values()], 1)
        self._reads = np.array([[b in targets and (a, b) in hops for a in ids] for b in ids])
        self._predictable = self._filled & (self._filled @ self._reads.T)
        self._rows = np.flatnonzero(self._predictable.any(1))
        self.weight = weight * int(self._predictable.sum())

    def draw(self, rng: np.random.Generator, size: int) -> list[Masked]:
        """`size` examples. Those of one row come together, so that they share its encoding."""
        found: list[Masked] = []
        for row in rng.choice(self._rows, min(size, len(self._rows)), replace=False):
            found += self._of_row(row, rng)
            if len(found) >= size:
                break
        return found[:size]

    def _of_row(self, row: int, rng: np.random.Generator) -> list[Masked]:
        first = rng.choice(np.flatnonzero(self._predictable[row]))
        places = rng.permutation(np.flatnonzero(self._filled[row])).tolist()
        # One target and its sources go first, so that the cut leaves something to learn.
        places.sort(key=lambda place: (place != first, not self._reads[first, place]))
        del places[MOST_CELLS:]
        names = [self._names[place] for place in places]
        cells = [(name, tuple(self._ids[name][row].tolist())) for name in names]
        found = []
        for name, readable in zip(names, self._reads[np.ix_(places, places)], strict=True):
            if len(sources := np.flatnonzero(readable)):
                kept = rng.permutation(sources)[: _how_many(len(sources), rng)]
                found.append(Masked([cells[each] for each in kept], name, self._ids[name][row]))
        return found


def draw_masked(tables: Sequence[MaskedRows], rng: np.random.Generator, size: int) -> list[Masked]:
    """A batch from one of the tables, which is chosen by its weight times its cells."""
    return by_weight(tables, [each.weight for each in tables], rng).draw(rng, size)


def _how_many(sources: int, rng: np.random.Generator) -> int:
    """Most of the sources, as in a table with few gaps, and at times few: any subset must do."""
    return 1 + int(
        rng.binomial(sources - 1, 0.75) if rng.random() > 0.15 else rng.integers(sources)
    )
