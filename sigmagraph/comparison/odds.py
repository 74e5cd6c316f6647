"""The odds that two words are related: how much better each is explained by the other than alone.

All is counted without the pair that is being judged. So a pair cannot vouch for itself, and
unrelated words cannot agree on a private code.
"""

from collections.abc import Sequence

import numpy as np

from sigmagraph.comparison.index import Ids
from sigmagraph.comparison.sites import BATCH, FITTED, batches
from sigmagraph.data.text.vocabulary import EOS, PAD
from sigmagraph.edges.counts.alignment import Alignment
from sigmagraph.graph.budget import spaced
from sigmagraph.nn.symbols import Symbols
from sigmagraph.structure.lattice import ADD, DROP

Pairs = Sequence[tuple[Ids, Ids]]

RAREST = 0.1  # of an even share
# The count that a coarser context is worth in a finer one: in a word alone, and beside another.
ALONE, BESIDE = (5, 10, 20, 40, 80), 15.0


class HeldOut:
    """Events in ever finer contexts. Each is predicted from those of the other owners."""

    def __init__(
        self, outcomes: np.ndarray, contexts: Sequence[Sequence[np.ndarray]], owners: np.ndarray
    ) -> None:
        keys = (_numbered(*context) for context in contexts)
        levels = [(key, _numbered(key, outcomes)) for key in keys]
        self._levels = [[(key, _numbered(key, owners)) for key in level] for level in levels]

    def chances(self, weights: np.ndarray, first: float, strength: float) -> np.ndarray:
        """[events]: starting from the `first` ones, which know no context."""
        chances = np.full(len(weights), first)
        for level in self._levels:
            total, count = (
                (np.bincount(key, weights)[key] - np.bincount(own, weights)[own]).clip(min=0)
                for key, own in level
            )
            chances = (count + strength * chances) / (total + strength)
        return chances


def log_probs_alone(words: Sequence[Ids], languages: Sequence[int]) -> np.ndarray:
    """[words]: of each one's length, and its symbols in threes, by its language's other words.

    No surprise counts in full, or any two odd words would seem to explain each other.
    """
    ids, language = Symbols.of(words).ids.numpy(), np.array(languages)
    lengths, (rows, places) = np.array(list(map(len, words))), np.nonzero(ids > EOS)
    padded, own = np.pad(ids, ((0, 0), (2, 0))), language[rows]
    last, before, final = (
        padded[rows, places + 1],
        padded[rows, places],
        places + 1 == lengths[rows],
    )
    contexts = [[own], [own, last], [own, last, final], [own, last, final, before]]
    events, even = HeldOut(ids[rows, places], contexts, rows), 1 / len(np.unique(ids))
    fits = (np.log(events.chances(np.ones(len(rows)), even, strength)) for strength in ALONE)
    symbols = np.bincount(rows, max(fits, key=np.sum).clip(min=np.log(RAREST * even)))
    sizes = HeldOut(lengths, [[language]], np.arange(len(words)))
    return symbols + np.log(sizes.chances(np.ones(len(words)), RAREST, 5).clip(min=RAREST**2))


def aligned_sites(pairs: Pairs, taught: Pairs, symbols: int, copies: bool) -> np.ndarray:
    """[sites, 3]: the pair, and the symbol of each word or `PAD`. Each pair's last is its end."""
    alignment, parts = Alignment(symbols, symbols, copies), []
    alignment.fit(batches(spaced(sorted(taught, key=_size), FITTED)))
    order = np.array(sorted(range(len(pairs)), key=lambda number: _size(pairs[number])))
    for number, (source, target) in enumerate(batches([pairs[n] for n in order])):
        row, read, written, kind = alignment.best(source, target).numpy().T
        first, second = source.ids.numpy()[row, read], target.ids.numpy()[row, written]
        symbols_of = np.where(kind == ADD, PAD, first), np.where(kind == DROP, PAD, second)
        parts.append(np.stack([order[number * BATCH + row], *symbols_of], 1))
    ends = np.stack([order, *[np.full_like(order, EOS)] * 2], 1)
    sites = np.concatenate([*parts, ends])
    return sites[np.argsort(sites[:, 0], kind="stable")]


class Channel:
    """p(target | source) along given alignments: at each symbol, add one, write one or drop it."""

    def __init__(self, sites: np.ndarray, owners: np.ndarray, ends: np.ndarray | None) -> None:
        """Each pair has an owner. Where there are many languages, `ends` has each pair's two."""
        self._pairs, source, target = sites.T
        places = np.arange(len(sites))
        ahead = np.minimum.accumulate(np.where(source != PAD, places, len(sites))[::-1])[::-1]
        waiting, first = source[ahead], np.r_[True, source[:-1] == EOS]
        following = source[ahead[np.minimum(ahead + 1, len(sites) - 1)]] * (waiting != EOS)
        last, wrote = (np.where(first, EOS, np.roll(side, 1)) for side in (source, target))
        adds, owners = source == PAD, owners[self._pairs]
        at_an_end = first + 2 * (waiting == EOS) + 4 * (last == PAD)
        if ends is None:
            # An added symbol belongs to the one before, as the vowel of a syllable does.
            cause = np.where(adds, np.where(last == PAD, wrote, last), source)
            whether = [[at_an_end], [at_an_end, last], [at_an_end, last, waiting]]
            what = [[adds], [adds, cause], [adds, cause, np.where(adds, wrote, following)]]
            what.append([*what[-1], np.where(adds, waiting, wrote)])
        else:
            reader, writer = ends[self._pairs].T
            kind = adds + 2 * (~adds & (wrote == PAD))  # a whole affix may be dropped
            where = kind + 4 * (~adds & first) + 8 * (~adds & (following == EOS))
            cause = np.where(adds, wrote, source)
            whether = [[at_an_end], [at_an_end, writer], [at_an_end, writer, reader]]
            what = [[kind, writer], [kind, cause], [where, cause], [kind, cause, writer]]
            what.append([*what[-1], reader])
        self._whether, self._what = HeldOut(adds, whether, owners), HeldOut(target, what, owners)
        self._symbols, self._ends = len(np.unique(target)), source == EOS

    def log_probs(self, weights: np.ndarray) -> np.ndarray:
        """[pairs]: if each counts with this weight."""
        each = weights[self._pairs]
        what = self._what.chances(each * ~self._ends, 1 / self._symbols, BESIDE)
        chances = self._whether.chances(each, 0.5, BESIDE) * np.where(self._ends, 1, what)
        return np.bincount(self._pairs, np.log(chances))


def _size(pair: tuple[Ids, Ids]) -> tuple[int, int]:
    return len(pair[0]), len(pair[1])


def _numbered(*columns: np.ndarray) -> np.ndarray:
    """A number from 0 for each distinct row of these columns."""
    keys = np.zeros(len(columns[0]), np.int64)
    for column in columns:
        keys = keys * (int(column.max()) + 1) + column
    return np.unique(keys, return_inverse=True)[1]
