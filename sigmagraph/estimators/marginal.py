"""The estimator that sums over proposed hidden texts."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from typing import cast

import torch
from torch import Tensor, nn

from sigmagraph.config.options import Count, Positive, Share
from sigmagraph.config.ramp import Ramp
from sigmagraph.edges.base import Edge
from sigmagraph.estimators.base import ESTIMATORS, Estimator, Lesson, inexact
from sigmagraph.estimators.candidates import (
    Candidates,
    log_prob_of,
    sampled_candidates,
    searched_candidates,
)
from sigmagraph.nn.symbols import Symbols


@ESTIMATORS.add
class Marginal(Estimator):
    """Maximum marginal likelihood: -log Σ p(hidden | source) p(target | hidden) over candidates.

    Exact when the candidates cover the space. A row that none of them explains, as when a
    function gives the right answer for none, teaches nothing.
    """

    kind: str = "marginal"
    candidates: Positive = 4
    sample: bool = False  # draw the candidates; otherwise take a beam's
    # Against programs that are right by chance, which the likeliest get ever more of (Guu et al.
    # 2017): the share of a beam that is filled at random, and the power of each one's weight.
    explore: Share = 0.0
    beta: Ramp = Ramp.constant(1)
    remember: Count = 0  # of each row's best candidates, which join its next ones

    def idle(self) -> dict[str, str]:
        return {"explore": "a beam, and not `sample`"} if self.sample else {}

    def across(self, lesson: Lesson) -> tuple[Tensor, list[Symbols]]:
        *hops, last = lesson.hops
        propose = sampled_candidates if self.sample else searched_candidates
        exploring = [replace(edge, explore=self.explore) for edge in hops] if self.explore else hops
        candidates = propose(exploring, lesson.source, self.candidates)
        if memory := cast(Memory | None, lesson.memory):
            candidates = memory.joined(candidates, lesson.source, self.remember)
        targets = lesson.target.repeat(candidates.possible.shape[1])
        useful = candidates.possible.flatten()
        if not last.learns:  # most candidates earn nothing, and need no gradient
            useful = useful & last.score(candidates.sequences[-1], targets).isfinite()
        joint = torch.full_like(useful, -torch.inf, dtype=last.source.dictionary.weight.dtype)
        if len(rows := useful.nonzero()[:, 0]):
            sequences = candidates.select(rows)
            found = log_prob_of(hops, sequences) + self.merit(lesson, sequences[1:])
            if last.learns:
                found = found + last.score(sequences[-1], targets.select(rows))
            joint = joint.index_put((rows,), found)
        joint = joint.view_as(candidates.possible)
        if memory:
            memory.keep(candidates, lesson.source, joint.detach(), self.remember)
        return self._losses(joint, lesson.progress), candidates.best(joint.detach())

    def _losses(self, joint: Tensor, progress: float) -> Tensor:
        """The marginal loss, whose gradient weighs each candidate by its joint to the power β."""
        works = joint.isfinite()
        explained, finite = works.any(1, keepdim=True), joint.where(works, 0)
        losses = -joint.where(explained, 0).logsumexp(1) * explained[:, 0]
        if (beta := self.beta.at(progress)) == 1:
            return losses
        weights = (beta * finite.detach()).masked_fill(~works, -1e9).softmax(1)
        return losses.detach() - (weights * (finite - finite.detach())).sum(1)

    def refusal(self, hops: Sequence[Edge]) -> str | None:
        if self.remember and len(hops) > 2:
            return "`remember` keeps one hidden text, so the route can have only two hops"
        return inexact(hops)

    def memory(self) -> nn.Module | None:
        return Memory() if self.remember else None


class Memory(nn.Module):
    """For each source, the hidden texts that have explained its target best."""

    def __init__(self) -> None:
        super().__init__()
        self.texts: dict[tuple[int, ...], list[list[int]]] = {}

    def joined(self, candidates: Candidates, source: Symbols, most: int) -> Candidates:
        """The candidates, and `most` more places in each row for those that are remembered."""
        proposed, count = iter(candidates.sequences[1].rows()), candidates.possible.shape[1]
        rows, possible = [], []
        for key, real in zip(source.rows(), candidates.possible.tolist(), strict=True):
            own = list(islice(proposed, count))
            known = [each for each, is_real in zip(own, real, strict=True) if is_real]
            more = [each for each in self.texts.get(tuple(key), ()) if each not in known][:most]
            rows += [*own, *more, *own[:1] * (most - len(more))]
            possible.append([*real, *(place < len(more) for place in range(most))])
        sequences = [source.repeat(count + most), Symbols.of(rows, source.ids.device)]
        return Candidates(sequences, candidates.possible.new_tensor(possible))

    def keep(self, candidates: Candidates, source: Symbols, joint: Tensor, most: int) -> None:
        """Remember each row's best, by their [rows, candidates] log-probabilities."""
        texts, best = candidates.sequences[1].rows(), joint.topk(most)
        found = zip(source.rows(), best.indices.tolist(), best.values.tolist(), strict=True)
        for row, (key, places, scores) in enumerate(found):
            worked = (p for p, score in zip(places, scores, strict=True) if score > -torch.inf)
            self.texts[tuple(key)] = [texts[row * joint.shape[1] + place] for place in worked]

    def get_extra_state(self) -> Tensor:
        """All of it as one row of numbers, since a checkpoint holds tensors."""
        flat = []
        for key, texts in self.texts.items():
            flat += [len(texts), *(n for each in (key, *texts) for n in (len(each), *each))]
        return torch.tensor(flat, dtype=torch.int32)

    def set_extra_state(self, state: Tensor) -> None:
        flat, self.texts = iter(state.tolist()), {}
        for count in flat:
            key, *texts = (list(islice(flat, next(flat))) for _ in range(count + 1))
            self.texts[tuple(key)] = texts
