"""Finding which words of two lists may belong together, with no pair given.

A symbol comes from those at about the same place of the other word (Brown et al. 1993, model 2).
That is rough, but one product of matrices scores all pairs. EM over the pairs then learns the
symbols, since each word may have only one partner (Berg-Kirkpatrick and Klein 2011).
"""

import math
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import chain, groupby

import torch
from torch import Tensor
from torch.nn import functional as F

from sigmagraph.data.text.vocabulary import EOS

Ids = tuple[int, ...]

ROUNDS = 50
ALPHABET = 64  # symbols, up to which EM has a start from which ones are neighbours
START = 0.7  # the weight of that start
BLOCK = 4_000_000  # pairs that one round weighs
SPREAD = 0.45  # of the places that a symbol may come from
UNEXPLAINED = 0.05  # the share of the symbols that come from none
SHARPNESS = 1.5  # since symbols that choose their places alone blur the score
LENGTHS = 0.8  # the correlation of two partners' lengths
KNOWN = 3.0  # the weight of a given pair
CANDIDATES = 8  # for each word


class Index:
    """Scores each source against each target. Both lists are sorted by length."""

    def __init__(
        self,
        sources: Sequence[Ids],
        targets: Sequence[Ids],
        known: Sequence[tuple[Ids, Ids]],
        symbols: int,
        one_to_one: bool,  # whether a symbol may well stand for one
    ) -> None:
        self._sources = sources
        self._targets = [
            F.one_hot(torch.tensor(list(words)), symbols).float()
            for _, words in groupby(targets, len)
        ]
        written = torch.tensor(list(chain(*targets, *(target for _, target in known))))
        counts = written.bincount(minlength=symbols) + 0.01
        self._usual = counts / counts.sum()
        self._table = self._usual.repeat(symbols, 1)
        if one_to_one and symbols <= ALPHABET:
            self._table.lerp_(_by_neighbours(sources, targets, symbols), START)
        self._lengths = [
            _standard([*map(len, words), *(len(pair[side]) for pair in known if pair[0][1:])])[
                : len(words)
            ]
            for side, words in enumerate((sources, targets))
        ]
        blocks = math.ceil(len(sources) * len(targets) / BLOCK)
        self._blocks = [
            range(first, len(sources), blocks) for first in range(min(blocks, len(sources)))
        ]
        self._taken = torch.zeros(len(self._blocks), len(targets))  # of each target, by each block
        self._fit(known)

    def _fit(self, known: Sequence[tuple[Ids, Ids]]) -> None:
        """Learn which symbols go together. Long lists take turns, a block in each round."""
        counts, step = torch.zeros_like(self._table), max(0.25, 1 / len(self._blocks))
        for turn in range(ROUNDS):
            with torch.enable_grad():
                self._table.requires_grad_()
                scores = self._scores(block := turn % len(self._blocks))
                total = (scores * self._matched(block, scores.detach())).sum() + self._given(known)
                [slopes] = torch.autograd.grad(total, self._table)
            counts = torch.lerp(counts, slopes * self._table.detach(), step)
            self._table = F.normalize(counts + 0.1 * self._usual, 1)

    def candidates(self) -> Iterator[tuple[int, int, float]]:
        """The likeliest partners of each word of the shorter list, with the chance of each pair."""
        few = 2 * len(self._taken[0]) < len(self._sources)
        for block, rows in enumerate(self._blocks):
            chances = self._matched(block, self._scores(block))
            most = math.ceil(CANDIDATES / len(self._blocks)) + 1 if few else CANDIDATES
            side = 0 if few else 1
            best = chances.topk(min(most, chances.shape[side]), side).indices
            places = torch.zeros_like(chances, dtype=torch.bool).scatter(side, best, True).nonzero()
            listed = chances[places[:, 0], places[:, 1]].tolist()
            yield from ((rows[a], b, p) for (a, b), p in zip(places.tolist(), listed, strict=True))

    def _scores(self, block: int) -> Tensor:
        """[sources, targets]: how much likelier each target is beside each source than alone."""
        words = [self._sources[row] for row in self._blocks[block]]
        odds = self._odds(words, [targets.shape[1] for targets in self._targets])
        products = zip(odds, self._targets, strict=True)
        return torch.cat([own.flatten(1) @ targets.flatten(1).T for own, targets in products], 1)

    def _given(self, pairs: Sequence[tuple[Ids, Ids]]) -> Tensor:
        total = torch.zeros(())
        for length, some in groupby(sorted(pairs, key=lambda p: len(p[1])), lambda p: len(p[1])):
            sources, targets = zip(*some, strict=True)
            [odds] = self._odds(sources, [length])
            total = total + KNOWN * odds.gather(2, torch.tensor(targets)[..., None]).sum()
        return total

    def _odds(self, words: Sequence[Ids], lengths: Sequence[int]) -> Iterator[Tensor]:
        """[words, length, symbols]: the log-odds of each symbol, in a target of each length."""
        longest = max(map(len, words))
        sizes = torch.tensor(list(map(len, words)))
        rows = F.embedding(
            torch.tensor([(*w, *[0] * (longest - len(w))) for w in words]), self._table
        )
        for length in lengths:
            shares = _origins(longest, length)[sizes - 1] @ rows / self._usual
            yield (shares * (1 - UNEXPLAINED) + UNEXPLAINED).log()

    def _matched(self, block: int, scores: Tensor) -> Tensor:
        """The chance of each pair, if a word has one partner or none (Sinkhorn 1967)."""
        own, other = self._lengths[0][list(self._blocks[block]), None], self._lengths[1]
        weights = torch.addcmul(own**2 + other**2, own, other, value=-2 / LENGTHS)
        weights.mul_(-(LENGTHS**2) / (2 - 2 * LENGTHS**2)).add_(scores, alpha=SHARPNESS)
        weights.clamp_(-40, 40).exp_().mul_(10 / max(len(self._sources), len(other)))
        for _ in range(4):
            free = 1 / (1 + self._taken.sum(0))
            rows = 1 / (1 + weights @ free)
            self._taken[block] = rows @ weights
        return weights.mul_(rows[:, None]).div_(1 + self._taken.sum(0))


def _by_neighbours(sources: Sequence[Ids], targets: Sequence[Ids], symbols: int) -> Tensor:
    """[symbols, symbols]: the cipher that best turns the targets' bigrams into the sources'.

    In long lists any table finds near matches, so EM on the pairs needs a start. This one has
    poor optima too, but is so cheap that it is tried many times.
    """
    seen, usual = (_bigrams(words, symbols) for words in (sources, targets))
    counts = torch.rand(64, symbols, symbols, generator=torch.Generator().manual_seed(0)) ** 2
    counts[:, EOS], counts[:, :, EOS], counts[:, EOS, EOS] = 0, 0, 1
    for _ in range(200):
        keys = F.normalize(counts, 1, 2)
        made = keys.mT @ usual @ keys + 1e-9
        counts = keys * (usual @ keys @ (seen / made).mT + usual.T @ keys @ (seen / made)) + 1e-12
    return F.normalize(counts[(seen * made.log()).sum((1, 2)).argmax()].T, 1)


def _bigrams(words: Sequence[Ids], symbols: int) -> Tensor:
    ids = torch.tensor([EOS, *chain.from_iterable((*word, EOS) for word in words)])
    counts = (ids[:-1] * symbols + ids[1:]).bincount(minlength=symbols**2)
    return counts.view(symbols, symbols) / counts.sum()


@cache
def _origins(longest: int, length: int) -> Tensor:
    """[source length - 1, length, longest]: where each symbol of a target may come from."""
    sizes = torch.arange(1, longest + 1)[:, None, None]
    there, here = (
        (torch.arange(longest) + 0.5) / sizes,
        (torch.arange(length)[:, None] + 0.5) / length,
    )
    spread = SPREAD * (0.175 + (here * (1 - here)).sqrt()) / sizes.clamp(max=length).sqrt()
    return (-0.5 * ((there - here) / spread) ** 2).masked_fill(there > 1, -torch.inf).softmax(-1)


def _standard(values: Sequence[int]) -> Tensor:
    tensor = torch.tensor(values, dtype=torch.float)
    return (tensor - tensor.mean()) / (tensor.std(correction=0) + 0.01)
