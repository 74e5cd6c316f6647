"""Training rows as token ids, and batches drawn from them."""

from array import array
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import TypeVar

import numpy as np

T = TypeVar("T")
Pair = tuple[np.ndarray, np.ndarray]


class Sequences:
    """Rows of ids in one flat array. An empty row stands for a missing text."""

    def __init__(self, rows: Iterable[Sequence[int]], vocabulary_size: int) -> None:
        ids, ends = array("H" if vocabulary_size <= 1 << 16 else "I"), array("q", [0])
        for row in rows:
            ids.extend(row)
            ends.append(len(ids))
        self.ids = np.asarray(ids)
        self._ends = np.asarray(ends)
        self.lengths = np.diff(self._ends).astype(np.int16)

    def __getitem__(self, row: int) -> np.ndarray:
        return self.ids[self._ends[row] : self._ends[row + 1]]


@dataclass(frozen=True)
class Examples:
    """The rows of one corpus that have both ends of a route."""

    corpus: str
    source: Sequences
    target: Sequences
    rows: np.ndarray
    weight: float = 1.0

    def lengths(self, rows: np.ndarray) -> np.ndarray:
        """The longer end of each of these rows, with EOS."""
        return np.maximum(self.source.lengths[rows], self.target.lengths[rows]).astype(int) + 1

    def up_to(self, longest: float, rng: np.random.Generator) -> "Examples":
        """The rows whose sources are within a limit, which is drawn evenly up to `longest`.

        So short rows stay common, which teaches better than to leave them (Zaremba and Sutskever
        2014).
        """
        lengths = self.source.lengths[self.rows]
        limit = rng.integers(lengths.min(), max(int(longest), lengths.min()), endpoint=True)
        return replace(self, rows=self.rows[lengths <= limit])


@dataclass(frozen=True)
class Batch:
    """The ids of some rows' two ends."""

    sources: list[np.ndarray]
    targets: list[np.ndarray]
    corpus: str = ""  # where they come from
    rows: Iterable[int] = ()


def draw_batch(
    choices: Sequence[Examples],
    rng: np.random.Generator,
    size: int,
    tokens: int | None = None,
    buckets: int = 1,
) -> Batch:
    """Rows of about equal length: `size` of them, or as many as `tokens` holds, with padding.

    A corpus is chosen by weight times rows. A random pool of its rows is sorted and cut into
    `buckets` batches, and one of those is taken, so every row is as likely as any other. Nothing
    is remembered between calls: a batch follows from `rng` alone.
    """
    examples = by_weight(choices, [choice.weight * len(choice.rows) for choice in choices], rng)
    available = len(examples.rows)
    if tokens is None:
        wanted = min(buckets, max(1, available // size)) * size
    else:
        typical = examples.lengths(examples.rows[:: max(1, available // 256)]).mean()
        wanted = max(1, int(buckets * tokens / typical))
    pool = rng.choice(examples.rows, min(wanted, available), replace=False)
    pool = pool[np.argsort(examples.lengths(pool), kind="stable")]
    cuts = range(size, len(pool), size) if tokens is None else _cuts(examples.lengths(pool), tokens)
    batches = np.split(pool, list(cuts))
    rows = batches[rng.integers(len(batches))]
    sources, targets = ([end[row] for row in rows] for end in (examples.source, examples.target))
    return Batch(sources, targets, examples.corpus, rows)


def even_sample(choices: Sequence[Examples], tokens: int, piece: int | None) -> list[Pair]:
    """About so many tokens of the sources, from all over, in pieces of up to `piece` tokens.

    Rows with a target come first. A target is kept only where it is as long as its source.
    """
    pairs = list[Pair]()
    for examples in choices:
        for row in examples.rows:
            source, target = examples.source[row], examples.target[row]
            count = -(-len(source) // (piece or len(source)))
            target = target if len(target) == len(source) else target[:0]
            pairs += zip(np.array_split(source, count), np.array_split(target, count), strict=True)
    pairs = [pairs[place] for place in np.random.default_rng(0).permutation(len(pairs))]
    pairs.sort(key=lambda pair: not len(pair[1]))
    return pairs[: 1 + np.cumsum([len(source) for source, _ in pairs]).searchsorted(tokens)]


def by_length(pairs: Sequence[Pair], tokens: int) -> Iterator[tuple[list[np.ndarray], ...]]:
    """The sources and the targets of all the pairs, in batches that `tokens` holds."""
    pairs = sorted(pairs, key=lambda pair: len(pair[0]))
    cuts = _cuts(np.array([len(source) + 1 for source, _ in pairs]), tokens)
    for start, end in pairwise([0, *cuts, len(pairs)]):
        yield tuple(map(list, zip(*pairs[start:end], strict=True)))


def by_weight(choices: Sequence[T], weights: Sequence[float], rng: np.random.Generator) -> T:
    """One of the choices, drawn in proportion to its weight."""
    odds = np.array(weights)
    return choices[rng.choice(len(choices), p=odds / odds.sum())]


def _cuts(lengths: np.ndarray, tokens: int) -> list[int]:
    """Where to cut rows of rising length so that no batch of several rows exceeds `tokens`."""
    cuts, start = [], 0
    for row, length in enumerate(lengths.tolist()):
        if row > start and (row - start + 1) * length > tokens:
            cuts.append(start := row)
    return cuts
