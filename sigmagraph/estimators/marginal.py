"""The estimator that sums over proposed hidden texts."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress, islice
from typing import cast

import torch
from torch import Tensor, nn

from sigmagraph.config.options import Positive, Share
from sigmagraph.config.ramp import Ramp
from sigmagraph.data.text.vocabulary import UNK
from sigmagraph.edges.base import Edge
from sigmagraph.edges.function import FunctionEdge
from sigmagraph.estimators.base import ESTIMATORS, Estimator, Lesson, inexact
from sigmagraph.estimators.candidates import (
    Candidates,
    log_prob_of,
    sampled_candidates,
    searched_candidates,
)
from sigmagraph.nn.symbols import Symbols

Ids = tuple[int, ...]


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
    # So many programs are kept for each result of a function, and join the candidates.
    remember: Ramp = Ramp.constant(0)

    def idle(self) -> dict[str, str]:
        return {"explore": "a beam, and not `sample`"} if self.sample else {}

    def across(self, lesson: Lesson) -> tuple[Tensor, list[Symbols]]:
        *hops, last = lesson.hops
        propose = sampled_candidates if self.sample else searched_candidates
        exploring = [replace(edge, explore=self.explore) for edge in hops] if self.explore else hops
        candidates = propose(exploring, lesson.source, self.candidates)
        if most := round(self.remember.at(lesson.progress)):
            candidates = cast(Memory, lesson.memory).joined(candidates, last, lesson, most)
        targets = lesson.target.repeat(candidates.possible.shape[1])
        useful = candidates.possible.flatten()
        if not last.learns:  # most candidates earn nothing, and need no gradient
            useful = useful & last.score(candidates.sequences[-1], targets).isfinite()
        joint = torch.full_like(useful, -torch.inf, dtype=last.source.dictionary.weight.dtype)
        if len(rows := useful.nonzero()[:, 0]):
            sequences = candidates.select(rows)
            log_probs = log_prob_of(hops, sequences) + self.merit(lesson, sequences[1:])
            if last.learns:
                log_probs = log_probs + last.score(sequences[-1], targets.select(rows))
            joint = joint.index_put((rows,), log_probs)
        joint = joint.view_as(candidates.possible)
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
        if self.memory() and (len(hops) > 2 or not isinstance(hops[-1], FunctionEdge)):
            return "`remember` keeps programs by their results, so it needs one edge and a function"
        if self.memory() and hops[-1].second:
            return "`remember` keeps programs by their results, which differ with a second source"
        return inexact(hops)

    def memory(self) -> nn.Module | None:
        return Memory() if self.remember.start or self.remember.end else None


class Memory(nn.Module):
    """The latest programs that gave each result. One that missed its own answer has another's."""

    def __init__(self) -> None:
        super().__init__()
        self.programs: dict[Ids, dict[Ids, None]] = {}

    def joined(
        self, candidates: Candidates, function: Edge, lesson: Lesson, most: int
    ) -> Candidates:
        """File the candidates, and give each row `most` more places for those of its answer."""
        programs, count = candidates.sequences[1], candidates.possible.shape[1]
        proposed, real = list(map(tuple, programs.rows())), candidates.possible.flatten().tolist()
        distinct = list(dict.fromkeys(compress(proposed, real)))
        results = function.generate(Symbols.of(distinct, programs.ids.device)).rows()
        for program, result in zip(distinct, map(tuple, results), strict=True):
            if result and UNK not in result:
                known = self.programs.setdefault(result, {})
                known[program] = known.pop(program, None)
                while len(known) > most:
                    del known[next(iter(known))]
        rows, possible = list[Ids](), []
        for row, answer in enumerate(map(tuple, lesson.target.rows())):
            places = slice(row * count, (row + 1) * count)
            have = set(compress(proposed[places], real[places]))
            more = [ids for ids in self.programs.get(answer, ()) if ids not in have][:most]
            rows += [*proposed[places], *more, *proposed[places][:1] * (most - len(more))]
            possible.append([*real[places], *(place < len(more) for place in range(most))])
        sequences = [lesson.source.repeat(count + most), Symbols.of(rows, programs.ids.device)]
        return Candidates(sequences, candidates.possible.new_tensor(possible))

    def get_extra_state(self) -> Tensor:
        """All of it as one row of numbers, since a checkpoint holds tensors."""
        flat = []
        for result, known in self.programs.items():
            flat += [len(known), *(n for ids in (result, *known) for n in (len(ids), *ids))]
        return torch.tensor(flat, dtype=torch.int32)

    def set_extra_state(self, state: Tensor) -> None:
        flat, self.programs = iter(state.tolist()), {}
        for count in flat:
            result, *known = (tuple(islice(flat, next(flat))) for _ in range(count + 1))
            self.programs[result] = dict.fromkeys(known)
