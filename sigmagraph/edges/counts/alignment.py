"""Aligning the symbols of two texts, by chances of edits that EM has counted."""

from collections.abc import Sequence
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from sigmagraph.nn.symbols import Symbols
from sigmagraph.structure.lattice import ADD, DROP, PAIR, edits
from sigmagraph.structure.semirings import LOG, MAX, Semiring, marginals

ROUNDS = 6
COPY = 3  # the fourth kind of edit: a pair of the same symbol
UNSEEN = 0.3  # the count that each symbol's edits start with, together
AFTER = 5  # made-up additions after each symbol, which are like those after any
PLACES = 3  # before the first symbol, inside, and at the end


class Alignment(nn.Module):
    """A memoryless model of edits. It knows which kinds are usual where, so affixes stay whole.

    Where the two languages have one vocabulary, it `copies`, even a symbol that it has not seen.
    """

    kinds: Tensor
    pairs: Tensor
    drops: Tensor
    adds: Tensor
    copies: Tensor

    def __init__(self, sources: int, targets: int, copies: bool = False) -> None:
        super().__init__()
        first = [0.1, 0.1, 0.1, 0.7] if copies else [0.9, 0.05, 0.05, 0]
        self.register_buffer("kinds", torch.tensor([first] * PLACES))
        both = sources, targets
        for name, shape in ("pairs", both), ("drops", [sources]), ("adds", both):
            self.register_buffer(name, torch.zeros(shape))
        self.register_buffer("copies", torch.tensor(copies))

    def fit(self, batches: Sequence[tuple[Symbols, Symbols]], rounds: int = ROUNDS) -> None:
        """Go on from the present counts, by EM over these pairs."""
        for _ in range(rounds):
            expected = (self._expected(source, target) for source, target in batches)
            for table, counts in zip(self.buffers(), zip(*expected, strict=True), strict=False):
                table.copy_(torch.stack(counts).sum(0))

    def score(self, source: Symbols, target: Symbols) -> Tensor:
        """[rows]: the log-probability of both texts together, over all their alignments."""
        return _total(source, target, LOG, self._moves(source, target))

    def best(self, source: Symbols, target: Symbols) -> Tensor:
        """[moves, 4]: the row, the two places and the kind of each move, in their order."""
        moves = self._moves(source, target)
        # Rounding must not settle a tie. A text is read as far as it can be before any is added.
        moves[..., ADD] += 1e-6 * torch.arange(moves.shape[1]).to(moves)[:, None]
        moves[..., DROP] += 1e-8 * torch.arange(moves.shape[2]).to(moves)
        return marginals(partial(_total, source, target, MAX), moves).gt(0.5).nonzero()

    def _moves(self, source: Symbols, target: Symbols) -> Tensor:
        """[rows, source length, target length, 3]: each move's log-probability."""
        read, written = source.ids[:, :, None], target.ids[:, None]
        kinds = _log_shares(self.kinds + UNSEEN, 1)
        here, onto = (kinds[_places(source, ahead)][:, :, None] for ahead in (0, 1))
        changes = self.pairs - self.pairs.diag().diag() if self.copies else self.pairs
        pairs = onto[..., PAIR] + _log_shares(changes + UNSEEN / changes.shape[1])[read, written]
        if self.copies:
            copies = onto[..., COPY] + _log_shares(self.pairs.diag() + UNSEEN)[read]
            pairs = copies.where(read == written, pairs)
        drops = onto[..., DROP] + _log_shares(self.drops + UNSEEN)[read]
        # What is added depends on the symbol before, since a sign may stand for a syllable.
        usual = AFTER * _log_shares(self.adds.sum(0) + UNSEEN).exp()
        adds = here[..., ADD] + _log_shares(self.adds + usual, 1)[_before(source), written]
        return torch.stack(torch.broadcast_tensors(pairs, drops, adds), -1)

    def _expected(self, source: Symbols, target: Symbols) -> list[Tensor]:
        """The expected counts of a batch, for each table."""
        total = partial(_total, source, target, LOG)
        pairs, drops, adds = marginals(total, self._moves(source, target)).unbind(-1)
        read, written = source.ids[:, :, None], target.ids[:, None]
        same = pairs * (read == written) * self.copies

        def counted(table: Tensor, places: Tensor, counts: Tensor) -> Tensor:
            sums = counts.new_zeros(table.numel()).index_add(0, places.flatten(), counts.flatten())
            return sums.view_as(table)

        kinds = [
            counted(self.kinds[:, kind], _places(source, kind != ADD), counts.sum(2))
            for kind, counts in enumerate([pairs - same, drops, adds, same])
        ]
        return [
            torch.stack(kinds, 1),
            counted(self.pairs, read * self.pairs.shape[1] + written, pairs),
            counted(self.drops, source.ids, drops.sum(2)),
            counted(self.adds, _before(source) * self.adds.shape[1] + written, adds),
        ]


def _total(source: Symbols, target: Symbols, semiring: Semiring, moves: Tensor) -> Tensor:
    return edits(moves, source.mask.sum(1) - 1, target.mask.sum(1) - 1, semiring)


def _before(source: Symbols) -> Tensor:
    """[rows, length, 1]: the id before each place."""
    return F.pad(source.ids, (1, -1))[..., None]


def _places(source: Symbols, ahead: int) -> Tensor:
    """[rows, length]: which of the `PLACES` each is. A move that reads is at the end sooner."""
    places = torch.arange(source.ids.shape[1]).to(source.ids)
    return (places > 0).long().where(places + ahead < source.mask.sum(1, keepdim=True) - 1, 2)


def _log_shares(counts: Tensor, dim: int | None = None) -> Tensor:
    return (counts.double() / counts.sum(dim, keepdim=True)).log()
