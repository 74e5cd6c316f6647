"""A language model of one language's text, counted and not trained."""

from collections.abc import Iterator

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from sigmagraph.neural.symbols import Symbols

ORDER = 4
DISCOUNT = 0.75
_MIX = 0x2545F4914F6CDD1D  # odd, so that products which wrap around lose nothing


class Prior(nn.Module):
    """N-grams with interpolated absolute discounting (Ney et al. 1994).

    Counts know from the first step which sequences never occur, and no edge can bend them.
    """

    def __init__(self, text: Symbols, symbols: int) -> None:
        super().__init__()
        self.symbols = symbols
        contexts = torch.cat([each[text.mask] for each in _contexts(text.ids)])
        grams = _extended(contexts, text.ids[text.mask].repeat(ORDER))
        self.grams, self.contexts = _Counts(grams), _Counts(contexts)
        # Each distinct n-gram once, counted by its context.
        once = torch.empty_like(self.grams.keys).index_put((self.grams.place(grams),), contexts)
        self.followers = _Counts(once)

    def log_probs(self, said: Symbols) -> Tensor:
        """[rows, length]: of each symbol, and 0 for padding."""
        return self._chances(said.ids, said.ids[..., None])[..., 0].log().masked_fill(~said.mask, 0)

    def log_scores(self, said: Symbols) -> Tensor:
        """[rows, length, symbols]: of each symbol, in the place of the one that was said."""
        return self._chances(said.ids, torch.arange(self.symbols).to(said.ids)).log()

    def _chances(self, ids: Tensor, following: Tensor) -> Tensor:
        chances = torch.full((), 1 / self.symbols, device=ids.device)
        for each in _contexts(ids):
            context = each[..., None]
            own = (self.grams.of(_extended(context, following)) - DISCOUNT).clamp_min(0)
            spared, total = DISCOUNT * self.followers.of(context), self.contexts.of(context)
            chances = ((own + spared * chances) / total).where(total > 0, chances)
        return chances


def _contexts(ids: Tensor) -> Iterator[Tensor]:
    """For each position, a hash of the no, one, two... symbols before it."""
    yield (context := torch.ones_like(ids))
    for back in range(1, ORDER):
        yield (context := _extended(context, F.pad(ids, (back, 0))[:, :-back]))


def _extended(hashes: Tensor, ids: Tensor) -> Tensor:
    return hashes * _MIX + ids


class _Counts(nn.Module):
    keys: Tensor
    counts: Tensor

    def __init__(self, items: Tensor) -> None:
        super().__init__()
        keys, counts = items.unique(return_counts=True)
        self.register_buffer("keys", keys, persistent=False)
        self.register_buffer("counts", counts, persistent=False)

    def place(self, items: Tensor) -> Tensor:
        return torch.searchsorted(self.keys, items).clamp_max(len(self.keys) - 1)

    def of(self, items: Tensor) -> Tensor:
        places = self.place(items)
        return self.counts[places] * (self.keys[places] == items)
