"""Multi-source batches: a row's cells, each to be predicted from some of the others."""

import math
from collections import Counter
from collections.abc import Collection, Mapping
from functools import lru_cache
from itertools import compress
from typing import NamedTuple

import numpy as np

from sigmagraph.data.batches import Sequences
from sigmagraph.data.batches.renaming import renamed_row
from sigmagraph.data.text.vocabulary import UNK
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
        hide: float = 0.05,  # of the source symbols, so that an unknown one is no surprise later
        rename: float = 0,  # the share of the rows that are given other symbols,
        alike: Collection[str] = (),  # in these languages, which have the targets' vocabulary
        strays: float = 0,  # the share of the sources that are another row's word, as a loan is
    ) -> None:
        self._ids, self._names, self._hide = ids, list(ids), hide
        self._filled = np.stack([sequences.lengths > 0 for sequences in ids.values()], 1)
        self._reads = np.array([[b in targets and (a, b) in hops for a in ids] for b in ids])
        self._two_way = any((b, a) in hops for a, b in hops if b in targets)
        self._predictable = self._filled & (self._filled @ self._reads.T)
        self._rows = np.flatnonzero(self._predictable.any(1))
        self._lengths = np.max([sequences.lengths for sequences in ids.values()], 0)
        self._widths = self._filled.sum(1).clip(max=MOST_CELLS)
        some = self._rows[:: 1 + len(self._rows) // 300] if rename else ()
        seen = {name: [symbol for row in some for symbol in ids[name][row]] for name in alike}
        columns = Counter(symbol for name in seen for symbol in set(seen[name]))
        # A column of tags has symbols of its own, and says the same of any word.
        self._kin = [n for n in seen if 2 * sum(columns[s] > 1 for s in seen[n]) > len(seen[n])]
        symbols = [symbol for name in self._kin for symbol in seen[name]]
        # With the unknown one among the new names, the model learns to copy that too.
        self._symbols, self._rename = np.array(symbols + [UNK] * (len(symbols) // 12)), rename
        self._strays = strays
        self._weight, self._cells = weight, self._predictable.sum(0)
        self._odds_of_rows = lru_cache(1)(self._odds_of_rows_for)

    def weight(self, needs: Mapping[str, float] = {}) -> float:
        """The odds of all its cells together."""
        return self._weight * float(self._cells @ self._odds(needs))

    def draw(
        self,
        rng: np.random.Generator,
        size: int,
        buckets: int = 1,
        needs: Mapping[str, float] = {},
        way_back: bool = False,
    ) -> list[Masked]:
        """About `size` examples, from few rows of like size, so that they share encodings.

        Each cell is hidden by the odds that `needs` has for its language. With `way_back`, it is
        instead the only source of the other cells of its row.
        """
        odds = self._odds(needs)
        ends, targets = self._odds_of_rows(odds)
        if way_back := way_back and self._two_way:  # whose examples cost less than half
            targets = np.minimum(self._widths[self._rows] - 1.0, np.count_nonzero(self._cells))
            size *= 2
        typical = np.diff(ends, prepend=0) @ targets / ends[-1]
        count = min(math.ceil(buckets * size / typical), buckets * len(self._rows))
        pool = ends.searchsorted(rng.random(count) * ends[-1])
        pool = pool[np.argsort((self._lengths * self._widths)[self._rows[pool]], kind="stable")]
        filling = targets[pool].cumsum() - targets[pool]
        bucket = (filling * buckets / targets[pool].sum()).astype(int)
        rows = rng.permutation(self._rows[pool[bucket == rng.choice(np.unique(bucket))]])
        return [one for row in rows for one in self._of_row(row, rng, np.array(odds), way_back)]

    def _odds(self, needs: Mapping[str, float]) -> tuple[float, ...]:
        return tuple(needs.get(name, 1.0) for name in self._names)

    def _odds_of_rows_for(self, odds: tuple[float, ...]) -> tuple[np.ndarray, np.ndarray]:
        """The running sum of each row's greatest odds, and how many cells it hides on average."""
        cells = self._predictable[self._rows] * odds
        shares = self._widths[self._rows] / self._filled[self._rows].sum(1)
        return cells.max(1).cumsum(), (cells.sum(1) / cells.max(1) * shares).clip(min=1)

    def _of_row(
        self, row: int, rng: np.random.Generator, odds: np.ndarray, way_back: bool
    ) -> list[Masked]:
        odds = odds * self._predictable[row]
        wanted = rng.random(len(odds)) * odds.max() < odds
        first = rng.choice(np.flatnonzero(wanted))
        places = rng.permutation(np.flatnonzero(self._filled[row])).tolist()
        # One target and its sources go first, so that the cut leaves something to learn.
        places.sort(key=lambda place: (place != first, not self._reads[first, place]))
        del places[MOST_CELLS:]
        names = [self._names[place] for place in places]
        texts = [self._ids[name][row] for name in names]
        kin = {name: text for name, text in zip(names, texts, strict=True) if name in self._kin}
        if len(kin) > 1 and rng.random() < self._rename:
            kin = dict(zip(kin, renamed_row([*kin.values()], self._symbols, rng), strict=True))
            texts = [kin.get(name, text) for name, text in zip(names, texts, strict=True)]
        shown = list(texts)
        odd = self._strays and len(texts) > 2 and not way_back
        for n in np.flatnonzero(rng.random(len(texts)) < self._strays) if odd else ():
            shown[n] = self._ids[names[n]][rng.choice(np.flatnonzero(self._filled[:, places[n]]))]
        hidden = (np.where(rng.random(len(ids)) < self._hide, UNK, ids) for ids in shown)
        cells = [(name, tuple(ids.tolist())) for name, ids in zip(names, hidden, strict=True)]
        readable = self._reads[np.ix_(places, places)]
        # Mostly three sources in four, as in a table with gaps, and at times any share of them.
        shares = np.where(rng.random(len(places)) < 0.85, 0.75, rng.random(len(places)))
        draws = np.where(readable, rng.random(readable.shape), np.inf)
        kept = readable & (draws <= np.maximum(shares, draws.min(1))[:, None])
        kept &= wanted[places, None]
        if way_back and readable[:, 0].any():
            kept = readable & (np.arange(len(places)) == 0)
        elif way_back:  # the others have other decoders, and so other batches
            kept &= draws == draws.min(1)[:, None]
        return [
            Masked(list(compress(cells, chosen)), name, text)
            for name, text, chosen in zip(names, texts, kept.tolist(), strict=True)
            if any(chosen)
        ]
