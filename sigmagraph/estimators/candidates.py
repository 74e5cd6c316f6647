"""Proposing whole hidden sequences."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import torch
from torch import Tensor

from sigmagraph.decoding.sampling import Pick, sample
from sigmagraph.edges.base import Edge
from sigmagraph.nn.symbols import Symbols


class Candidates(NamedTuple):
    """Several hidden texts for each source and generated hop, in consecutive rows."""

    sequences: list[Symbols]  # the source, then each hop's output
    possible: Tensor  # [sources, candidates]; false for an empty place or a repeat
    log_probs: Tensor | None = None  # the same shape, of those that a search found

    def select(self, rows: Tensor) -> list[Symbols]:
        return [texts.select(rows) for texts in self.sequences]

    def best(self, merits: Tensor) -> list[Symbols]:
        """The hidden sequences of each source's best candidate."""
        sources, count = merits.shape
        return self.select(torch.arange(sources, device=merits.device) * count + merits.argmax(1))[
            1:
        ]


@torch.no_grad()
def sampled_candidates(
    hops: Sequence[Edge], source: Symbols, count: int, pick: Pick = sample
) -> Candidates:
    """Sample `count` candidates through the hops."""
    sequences = [source.repeat(count)]
    for edge in hops:
        sequences.append(edge.generate(sequences[-1], pick))
    ids = torch.cat([hidden.ids for hidden in sequences[1:]], 1).unflatten(0, (-1, count))
    repeats = (ids[:, :, None] == ids[:, None]).all(-1).tril(-1).any(-1)
    return Candidates(sequences, ~repeats)


@torch.no_grad()
def searched_candidates(hops: Sequence[Edge], source: Symbols, count: int) -> Candidates:
    """Extend every candidate by a beam, and keep the `count` likeliest after each hop."""
    sequences, totals = [source], torch.zeros(len(source), 1, device=source.ids.device)
    for edge in hops:
        beams = edge.search(sequences[-1], count)
        assert beams.log_prob is not None
        extended = (totals[..., None] + beams.log_prob.view(*totals.shape, count)).flatten(1)
        totals, best = extended.topk(count)
        rows = (best + torch.arange(len(best)).to(best)[:, None] * extended.shape[1]).flatten()
        sequences = [*(texts.select(rows // count) for texts in sequences), beams.select(rows)]
    return Candidates(sequences, totals.isfinite(), totals)


def log_prob_of(hops: Sequence[Edge], sequences: Sequence[Symbols]) -> Tensor:
    """[rows]: the log-probability of each candidate, with its gradient."""
    legs = zip(hops, pairwise(sequences), strict=True)
    return torch.stack([edge.chance(*ends) for edge, ends in legs]).sum(0)
