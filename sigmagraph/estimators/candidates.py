"""Proposing whole hidden sequences, and the estimator that sums over them."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import torch
from torch import Tensor

from sigmagraph.config.options import Positive
from sigmagraph.decoding.sampling import sample
from sigmagraph.edges.base import Edge
from sigmagraph.estimators.base import ESTIMATORS, Estimator, Lesson, inexact
from sigmagraph.nn.symbols import Symbols


class Candidates(NamedTuple):
    """Several hidden texts for each source and generated hop, in consecutive rows."""

    sequences: list[Symbols]  # the source, then each hop's output
    possible: Tensor  # [sources, candidates]; false for an empty place or a repeat

    def select(self, rows: Tensor) -> list[Symbols]:
        return [each.select(rows) for each in self.sequences]

    def best(self, merits: Tensor) -> list[Symbols]:
        """The hidden sequences of each source's best candidate."""
        sources, count = merits.shape
        return self.select(torch.arange(sources, device=merits.device) * count + merits.argmax(1))[
            1:
        ]


@torch.no_grad()
def sampled_candidates(hops: Sequence[Edge], source: Symbols, count: int) -> Candidates:
    """Sample `count` candidates through the hops."""
    sequences = [source.repeat(count)]
    for edge in hops:
        sequences.append(edge.generate(sequences[-1], sample))
    ids = torch.cat([each.ids for each in sequences[1:]], 1).unflatten(0, (-1, count))
    repeats = (ids[:, :, None] == ids[:, None]).all(-1).tril(-1).any(-1)
    return Candidates(sequences, ~repeats)


@torch.no_grad()
def searched_candidates(hops: Sequence[Edge], source: Symbols, count: int) -> Candidates:
    """Extend every candidate by a beam, and keep the `count` likeliest after each hop."""
    sequences, totals = [source], torch.zeros(len(source.ids), 1, device=source.ids.device)
    for edge in hops:
        found = edge.search(sequences[-1], count)
        assert found.log_prob is not None
        extended = (totals[..., None] + found.log_prob.view(*totals.shape, count)).flatten(1)
        totals, best = extended.topk(count)
        rows = (best + torch.arange(len(best)).to(best)[:, None] * extended.shape[1]).flatten()
        sequences = [*(each.select(rows // count) for each in sequences), found.select(rows)]
    return Candidates(sequences, totals.isfinite())


def log_prob_of(hops: Sequence[Edge], sequences: Sequence[Symbols]) -> Tensor:
    """[rows]: the log-probability of each candidate, with its gradient."""
    legs = zip(hops, pairwise(sequences), strict=True)
    return torch.stack([edge.chance(*ends) for edge, ends in legs]).sum(0)


@ESTIMATORS.add
class Marginal(Estimator):
    """Maximum marginal likelihood: -log Σ p(hidden | source) p(target | hidden) over candidates.

    Exact when the candidates cover the space. A row that none of them explains, as when a
    function gives the right answer for none, teaches nothing.
    """

    kind: str = "marginal"
    candidates: Positive = 4
    sample: bool = False  # draw the candidates; otherwise take a beam's

    def across(self, lesson: Lesson) -> tuple[Tensor, list[Symbols]]:
        propose, last = sampled_candidates if self.sample else searched_candidates, lesson.hops[-1]
        candidates = propose(lesson.hops[:-1], lesson.source, self.candidates)
        targets, useful = lesson.target.repeat(self.candidates), candidates.possible.flatten()
        if not last.learns:  # most candidates earn nothing, and need no gradient
            useful = useful & last.score(candidates.sequences[-1], targets).isfinite()
        joint = torch.full_like(useful, -torch.inf, dtype=last.source.dictionary.weight.dtype)
        if len(rows := useful.nonzero()[:, 0]):
            sequences = candidates.select(rows)
            found = log_prob_of(lesson.hops[:-1], sequences) + self.merit(lesson, sequences[1:])
            if last.learns:
                found = found + last.score(sequences[-1], targets.select(rows))
            joint = joint.index_put((rows,), found)
        joint = joint.view_as(candidates.possible)
        explained = joint.isfinite().any(1, keepdim=True)
        losses = -joint.where(explained, 0).logsumexp(1) * explained[:, 0]
        return losses, candidates.best(joint.detach())

    def refusal(self, hops: Sequence[Edge]) -> str | None:
        return inexact(hops)
