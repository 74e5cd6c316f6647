"""Counts of n-grams, under their hashes. A run saves these, and no text."""

from collections.abc import Iterator, Mapping
from itertools import accumulate

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from sigmagraph.data.text.vocabulary import EOS

MIX = 0x2545F4914F6CDD1D  # odd, so that products which wrap around lose nothing


def contexts(ids: Tensor, order: int) -> Iterator[Tensor]:
    """For each position, a hash of the no, one, two... symbols before it."""
    yield (context := torch.ones_like(ids))
    for back in range(1, order):
        yield (context := extended(context, F.pad(ids, (back, 0))[:, :-back]))


def prefixes(ids: Tensor) -> Tensor:
    """[rows, length]: for each position, a hash of the symbols up to and with it."""
    hashes = accumulate(ids.T, extended, initial=torch.ones_like(ids[:, 0]))
    return torch.stack(list(hashes)[1:], 1)


def whole(ids: Tensor) -> Tensor:
    """[rows]: a hash of each text."""
    return prefixes(ids)[ids == EOS]


def extended(hashes: Tensor, ids: Tensor) -> Tensor:
    """The hashes with one more symbol."""
    return hashes * MIX + ids


class Counts(nn.Module):
    """How often each hash occurs."""

    keys: Tensor
    counts: Tensor

    def __init__(self, items: Tensor) -> None:
        super().__init__()
        keys, counts = items.unique(return_counts=True)
        self.register_buffer("keys", keys, persistent=False)
        self.register_buffer("counts", counts.int(), persistent=False)

    def of(self, items: Tensor) -> Tensor:
        """On the items' device. A reranker's counts stay on the CPU, whatever the network's is."""
        hashes = items.to(self.keys.device)
        places = torch.searchsorted(self.keys, hashes).clamp_max(len(self.keys) - 1)
        return (self.counts[places] * (self.keys[places] == hashes)).to(items.device)


def load_counts(model: nn.Module, saved: Mapping[str, Tensor]) -> None:
    """Give a model the counts that its `named_buffers` once were."""
    for name, counts in model.named_children():
        counts.keys, counts.counts = saved[f"{name}.keys"], saved[f"{name}.counts"]
