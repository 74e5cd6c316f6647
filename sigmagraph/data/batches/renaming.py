"""Renaming the tokens that pairs only copy, such as names and variables.

A model can tell a few thousand pairs apart by such tokens and learn each by heart. Under new names
at every step, all that is left to learn is where they go.
"""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from typing import TypeVar

import numpy as np

from sigmagraph.data.batches import Batch

T = TypeVar("T", bound=Hashable)

RARE = 0.1  # of the pairs. A token in more of them may be part of the grammar.
FEWEST = 20
NEARLY_ALL = 0.95


def interchangeable(pairs: Iterable[tuple[Iterable[T], Iterable[T]]]) -> list[T]:
    """The rare tokens that are on both sides of every pair that has them, if they are many.

    Where one side has hardly any rare token but copies, the other may also have some to spare.
    """
    both, left, right, rows = Counter[T](), Counter[T](), Counter[T](), 0
    for source, target in ((dict.fromkeys(a), dict.fromkeys(b)) for a, b in pairs):
        left.update(source.keys())
        right.update(target.keys())
        both.update(token for token in source if token in target)
        rows += 1
    tokens = [token for token in both if left[token] == right[token] == both[token] < RARE * rows]
    for side in left, right:
        rare = [token for token in side if side[token] < RARE * rows]
        if len(copied := [t for t in rare if side[t] == both[t]]) > NEARLY_ALL * len(rare):
            tokens = max(tokens, copied, key=len)
    return tokens if len(tokens) >= FEWEST else []


def renamed(batch: Batch, ids: Sequence[int], symbols: int, rng: np.random.Generator) -> Batch:
    """The batch with these ids shuffled among themselves."""
    names = np.arange(symbols)
    names[ids] = rng.permutation(ids)
    return Batch([names[row] for row in batch.sources], [names[row] for row in batch.targets])
