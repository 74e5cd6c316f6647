"""Batches of the rows that lack a language."""

from collections.abc import Collection, Mapping

import numpy as np

from sigmagraph.data.batches import Sequences
from sigmagraph.data.batches.masking import MOST_CELLS

Row = list[tuple[str, tuple[int, ...]]]  # languages, each with its ids


class GapRows:
    """The rows of one corpus that lack the `hidden` language, and have some of its sources."""

    def __init__(self, ids: Mapping[str, Sequences], hidden: str, sources: Collection[str]) -> None:
        self._ids = {name: ids[name] for name in ids if name in sources}
        self._sizes = np.sum([ids[name].lengths * (name in sources) for name in ids], 0)
        lacking = ids[hidden].lengths == 0 if hidden in ids else True
        self.rows = np.flatnonzero(lacking & (self._sizes > 0))

    def draw(self, rng: np.random.Generator, size: int, buckets: int = 1) -> list[Row]:
        """Up to `size` rows of like size, each with as many cells as are ever read together."""
        buckets = min(buckets, max(1, len(self.rows) // size))
        pool = rng.choice(self.rows, min(buckets * size, len(self.rows)), replace=False)
        pool = pool[np.argsort(self._sizes[pool], kind="stable")]
        return [self._row(row, rng) for row in np.array_split(pool, buckets)[rng.integers(buckets)]]

    def _row(self, row: int, rng: np.random.Generator) -> Row:
        names = [name for name, texts in self._ids.items() if texts.lengths[row]]
        some = (names[place] for place in rng.permutation(len(names))[: MOST_CELLS - 1])
        return [(name, tuple(self._ids[name][row].tolist())) for name in some]
