"""Renaming the tokens that pairs only copy, such as names, variables and stems.

A model can tell a few thousand pairs apart by such tokens and learn each by heart. Under new names
at every step, all that is left to learn is where they go.
"""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace
from difflib import SequenceMatcher
from typing import TypeVar

import numpy as np
from rapidfuzz.distance import Levenshtein

from sigmagraph.data.batches import Batch
from sigmagraph.data.text.vocabulary import UNK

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


def copied_symbols(pairs: Sequence[tuple[Sequence[int], Sequence[int]]]) -> np.ndarray:
    """Symbols to make up stems of: those that pairs copy in runs, and the unknown one.

    A symbol that they have only in affixes counts once, since a new stem may have it.
    """
    runs = [pair[0][start : start + size] for pair in pairs for start, _, size in _runs(*pair)]
    runs.append(list({symbol for _, target in pairs for symbol in target}))
    symbols, counts = np.unique([symbol for run in runs for symbol in run], return_counts=True)
    drawn = symbols.repeat(np.ceil(np.sqrt(counts)).astype(int))  # a rare one has most to learn
    return np.r_[drawn, [UNK] * (1 + len(drawn) // 20)].astype(int)


def restemmed(batch: Batch, symbols: np.ndarray, share: float, rng: np.random.Generator) -> Batch:
    """The batch, with made-up symbols in the runs that this share of its pairs copy.

    Some of each run's ends stay, since they may decide an affix (Anastasopoulos and Neubig 2019).
    """
    sources, targets = list(batch.sources), list(batch.targets)
    for row in np.flatnonzero(rng.random(len(sources)) < share):
        source, target = sources[row].tolist(), targets[row].tolist()
        for read, written, size in _runs(source, target)[::-1]:
            head, tail, share_of = rng.random(3).tolist()
            if (first := int(2 * head)) < (last := size - int(5 * tail)):
                new = symbols[rng.integers(len(symbols), size=1 + int(share_of * (last + 2)))]
                source[read + first : read + last] = target[written + first : written + last] = new
        sources[row], targets[row] = np.array(source), np.array(target)
    return replace(batch, sources=sources, targets=targets)


def _runs(source: Sequence[int], target: Sequence[int]) -> list[tuple[int, int, int]]:
    """The stretches that a pair copies: where each begins on both sides, and its length."""
    blocks = Levenshtein.editops(source, target).as_matching_blocks()
    return [(block.a, block.b, block.size) for block in blocks if block.size >= SHORTEST_STEM]


def renamed(batch: Batch, ids: Sequence[int], symbols: int, rng: np.random.Generator) -> Batch:
    """The batch with these ids shuffled among themselves."""
    names = np.arange(symbols)
    names[ids] = rng.permutation(ids)
    sources, targets = ([names[row] for row in end] for end in (batch.sources, batch.targets))
    return replace(batch, sources=sources, targets=targets)
