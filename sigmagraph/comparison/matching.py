"""Matching two lists of words, in which a word has one partner or none."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
import scipy

from sigmagraph.comparison.index import Ids, Index
from sigmagraph.comparison.odds import Channel, aligned_sites, log_probs_alone
from sigmagraph.comparison.sites import Word
from sigmagraph.data.text.vocabulary import Vocabulary
from sigmagraph.errors import UserError

# For each alignment, the share of the words that is taken to have a partner. Rough counts explain
# little, so without some hope at first, EM would give up on a faint relation.
HOPES = 0.5, 0.1
REWEIGHED = 6  # rounds
SHARED = 0.002  # the odds that a word which has a partner takes another, as a homograph does
ALIKE = 0.5  # nats, by which the symbols of two alphabets differ at most in what they tell
FEW = 50  # known pairs, more of which are a better start than any guess
SIGN = 10  # pairs of words, that a known sign is worth
MOST_KNOWN = 2000  # pairs, that a caller need give
MOST_PAIRS = 2_000_000_000

Judge = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""log p(target | source) of pairs of places, by an edge. It is NaN where that has no opinion."""


class Match(NamedTuple):
    """A word of each list, by their places, and the chance that they are partners."""

    source: int
    target: int
    probability: float


class Candidates(NamedTuple):
    """Pairs that may be matches, by their words' places in lists of these sizes."""

    sources: np.ndarray
    targets: np.ndarray
    sizes: tuple[int, int]

    def chances(self, log_odds: np.ndarray, least: float = 0) -> np.ndarray:
        """Each pair's, by belief propagation, while EM finds how many words have a partner.

        At `least` that share of the shorter list is expected to have one.
        """
        odds, (rows, columns) = np.exp(log_odds.clip(-30, 30)), self.sizes
        matched, free = min(self.sizes) / 2, np.ones(len(odds))
        for _ in range(60):
            unmatched = (rows - matched + 1) * (columns - matched + 1)
            weights = odds * (matched + 0.5) / unmatched
            offers = weights / _rivals(self.sources, weights * free)
            free = SHARED + (1 - SHARED) / _rivals(self.targets, offers)
            chances = offers * free / (1 + offers * free)
            matched = np.clip(chances.sum(), least * min(self.sizes), min(self.sizes))
        return chances

    def best(self, chances: np.ndarray) -> list[Match]:
        """The matching with the most right pairs. Only sure words may share their partners."""
        (rows, columns), alone = self.sizes, np.arange(self.sizes[0])
        ends = np.r_[self.sources, alone], np.r_[self.targets, columns + alone]
        costs = np.r_[2 - chances, np.full(rows, 2 - 1e-6)]  # a word may stay alone
        graph = scipy.sparse.csr_array((costs, ends), shape=(rows, columns + rows))
        partners = scipy.sparse.csgraph.min_weight_full_bipartite_matching(graph)[1]
        sure = np.isin(self.sources, self.sources[chances > 0.5])
        chosen = np.where(sure, chances > 0.5, partners[self.sources] == self.targets)
        return list(map(Match, *(side[chosen].tolist() for side in (*self[:2], chances))))


def match(
    sources: Sequence[Word],
    targets: Sequence[Word],
    known: Sequence[tuple[Word, Word]] = (),
    proposed: Iterable[tuple[int, int]] = (),
    judge: Judge | None = None,
) -> list[Match]:
    """The likeliest partners in two lists of distinct words. Any `known` pairs or signs teach.

    A trained edge can help: it has `proposed` some pairs, and is the `judge` of all.
    """
    if len(sources) * len(targets) > MOST_PAIRS:
        raise UserError(
            f"lists of {len(sources):,} and {len(targets):,} words have over {MOST_PAIRS:,} "
            "possible pairs. Match them in parts."
        )
    sides = [
        _Side(words, [pair[n] for pair in known]) for n, words in enumerate((sources, targets))
    ]
    symbols = 1 + max(max(chain(*side.words, *side.given)) for side in sides)
    chances_of = dict.fromkeys(proposed, 0.0) | _indexed(sides, symbols)
    numbers = np.array(list(chances_of)).T
    candidates = Candidates(numbers[0], numbers[1], (len(sources), len(targets)))
    chances = np.array(list(chances_of.values()))
    pairs = [(sides[0].words[a], sides[1].words[b]) for a, b in chances_of]
    given = list(zip(sides[0].given, sides[1].given, strict=True))
    # A word's pairs are left out together, and so is what is known of that word.
    places = {word: place for place, word in enumerate(sides[0].every)}
    owners = np.array([places[word] for word, _ in pairs + given])
    alone = sum(side.alone[n] for side, n in zip(sides, numbers, strict=True))
    judged = judge(*numbers) if judge else np.full(len(pairs), np.nan)
    worth = [SIGN if min(map(len, pair)) == 1 else 1 for pair in given]
    for least in HOPES:
        likeliest = np.argsort(-chances, kind="stable")[: max(20, round(chances.sum()))]
        sites = aligned_sites(pairs + given, [pairs[n] for n in likeliest] + given, symbols, False)
        channels = [Channel(sites[:, way], owners, None) for way in ([0, 1, 2], [0, 2, 1])]
        for _ in range(REWEIGHED):
            weights = np.r_[chances, worth]
            there, back = (channel.log_probs(weights)[: len(pairs)] for channel in channels)
            there = np.logaddexp(there, np.where(np.isnan(judged), there, judged)) - np.log(2)
            chances = candidates.chances((there + back - alone) / 2, least)
    legible = sides[0].legible[numbers[0]] & sides[1].legible[numbers[1]]
    return candidates.best(chances * (legible | ~np.isnan(judged)))


class _Side:
    """One list, with the known words of its language, as ids."""

    def __init__(self, words: Sequence[Word], given: Sequence[Word]) -> None:
        # Symbols go by their counts, so that neither their codes nor the words' order matters.
        counts = Counter(chain(*words, *given))
        vocabulary = Vocabulary(symbol for symbol, _ in counts.most_common())
        self.words, self.given = ([tuple(vocabulary.encode(w)) for w in x] for x in (words, given))
        self.order = sorted(range(len(words)), key=lambda n: (len(words[n]), self.words[n]))
        self.bits = scipy.stats.entropy(list(counts.values()))  # of a symbol
        self.every = list(dict.fromkeys(self.words + self.given))
        spread = Counter(symbol for word in self.every for symbol in set(word))
        # Nothing can be known of a word whose signs no other has.
        self.legible = np.array([any(spread[s] > 1 for s in word) for word in self.words])
        self.alone = log_probs_alone(self.every, [0] * len(self.every))


def _indexed(sides: Sequence[_Side], symbols: int) -> dict[tuple[int, int], float]:
    """The candidates, with their rough chances."""
    way = -1 if sides[1].bits > sides[0].bits else 1  # one sign may stand for several
    first, second = sides[::way]
    words: list[list[Ids]] = [[side.words[n] for n in side.order] for side in (first, second)]
    known = list(zip(first.given, second.given, strict=True))
    index = Index(
        words[0], words[1], known, symbols, first.bits - second.bits < ALIKE and not known[FEW:]
    )
    places = ((first.order[a], second.order[b], chance) for a, b, chance in index.candidates())
    return {((a, b) if way == 1 else (b, a)): chance for a, b, chance in places}


def _rivals(groups: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """One, for staying alone, and the weights of the others in each one's group."""
    return 1 + (np.bincount(groups, weights)[groups] - weights).clip(min=0)
