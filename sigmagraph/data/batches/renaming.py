"""Renaming the tokens that pairs only copy, such as names, variables and stems.

A model can tell a few thousand pairs apart by such tokens and learn each by heart. Under new names
at every step, all that is left to learn is where they go.
"""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from difflib import SequenceMatcher
from typing import TypeVar

import numpy as np

from sigmagraph.data.batches import Batch

T = TypeVar("T", bound=Hashable)

RARE = 0.1  # of the pairs. A token in more of them may be part of the grammar.
FEWEST = 20
NEARLY_ALL = 0.95
SHORTEST_STEM = 3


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


def stem_of(texts: Sequence[Sequence[T]]) -> list[T]:
    """A long stretch that all the texts have, if it is long enough to be no accident.

    >>> "".join(stem_of(["lachen", "gelacht", "lachte"])), stem_of(["sein", "war"])
    ('lach', [])
    """
    stem = list(texts[0])
    for text in texts[1:]:
        match = SequenceMatcher(None, stem, list(text), autojunk=False).find_longest_match()
        stem = stem[match.a : match.a + match.size]
    return stem if len(stem) >= SHORTEST_STEM else []


def renamed_row(
    texts: Sequence[np.ndarray], symbols: np.ndarray, rng: np.random.Generator
) -> list[np.ndarray]:
    """Related words with a stem that is made up of these symbols (Silfverberg et al. 2017).

    Some of the old one's end stays, since that may decide the ending. Words without a common stem
    get other symbols throughout, which leaves only where they agree.
    """
    if not (stem := stem_of(rows := [text.tolist() for text in texts])):
        old = np.unique(np.concatenate(texts))
        names = rng.choice(symbols, len(old))
        return [names[old.searchsorted(text)] for text in texts]
    dropped = len(stem) - rng.integers(SHORTEST_STEM)
    new = rng.choice(symbols, rng.integers(1, 2 * dropped + 2))
    starts = (next(i for i in range(len(row)) if row[i : i + len(stem)] == stem) for row in rows)
    return [
        np.concatenate([text[:start], new, text[start + dropped :]])
        for text, start in zip(texts, starts, strict=True)
    ]


def renamed(batch: Batch, ids: Sequence[int], symbols: int, rng: np.random.Generator) -> Batch:
    """The batch with these ids shuffled among themselves."""
    names = np.arange(symbols)
    names[ids] = rng.permutation(ids)
    return Batch([names[row] for row in batch.sources], [names[row] for row in batch.targets])
