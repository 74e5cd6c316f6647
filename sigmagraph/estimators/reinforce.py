"""The score-function estimator (Williams 1992), with three baselines."""

from collections.abc import Sequence
from typing import Literal, Self

import torch
from pydantic import model_validator
from torch import Tensor, nn

from sigmagraph.config.options import Positive
from sigmagraph.config.ramp import Ramp
from sigmagraph.edges.base import Edge
from sigmagraph.estimators.base import ESTIMATORS, Estimator, Lesson, inexact
from sigmagraph.estimators.candidates import log_prob_of, sampled_candidates
from sigmagraph.nn.symbols import Symbols


@ESTIMATORS.add
class Reinforce(Estimator):
    """REINFORCE: minimises the last hop's expected loss, or a function's rate of wrong answers."""

    kind: str = "reinforce"
    baseline: Literal["samples", "mean", "critic"] = "samples"
    samples: Positive = 4  # for each source
    entropy: Ramp = Ramp.constant(0.01)  # a bonus for the hidden sequences' entropy

    @model_validator(mode="after")
    def _has_others_to_compare_with(self) -> Self:
        if self.baseline == "samples" and self.samples < 2:
            raise ValueError("the baseline `samples` needs at least 2 samples")
        return self

    def across(self, lesson: Lesson) -> tuple[Tensor, list[Symbols]]:
        *hops, last = lesson.hops
        candidates = sampled_candidates(hops, lesson.source, self.samples)
        sequences, target = candidates.sequences, lesson.target.repeat(self.samples)
        log_prob = log_prob_of(hops, sequences)
        if last.learns:
            losses = last.loss(sequences[-1], target, lesson.smoothing)
        else:
            losses = 1 - last.score(sequences[-1], target).exp()
        losses = losses - self.merit(lesson, sequences[1:])
        # A sample's -log p is an unbiased estimate of the entropy.
        bonus = self.entropy.at(lesson.progress)
        costs = (losses + bonus * log_prob).detach().view(-1, self.samples)
        if self.baseline == "samples":
            expected, fitting = (costs.sum(1, keepdim=True) - costs) / (self.samples - 1), 0
        else:
            assert lesson.memory
            expected, fitting = lesson.memory(lesson.source, lesson.target, costs)
        surrogate = ((costs - expected) * log_prob.view_as(costs)).mean(1) + fitting
        losses = losses.view_as(costs).mean(1) + (surrogate - surrogate.detach())
        return losses, candidates.best(
            torch.zeros_like(costs)
        )  # the first sample: none is favoured

    def refusal(self, hops: Sequence[Edge]) -> str | None:
        return inexact(hops[:-1])

    def memory(self) -> nn.Module | None:
        if self.baseline == "samples":
            return None
        return RunningMean() if self.baseline == "mean" else Critic()


class RunningMean(nn.Module):
    """A baseline: a target symbol's mean cost in earlier steps, which keeps it unbiased."""

    def __init__(self) -> None:
        super().__init__()
        self.totals = nn.Buffer(torch.zeros(2))  # fading sums of costs and of symbols

    def forward(self, source: Symbols, target: Symbols, costs: Tensor) -> tuple[Tensor, float]:
        lengths = target.mask.sum(1, keepdim=True)
        expected = self.totals[0] / self.totals[1].clamp_min(1) * lengths
        now = torch.stack([costs.mean(1).sum(), lengths.sum()]).nan_to_num(0, 0, 0)
        self.totals.mul_(0.9).add_(now)
        return expected, 0.0


class Critic(nn.Module):
    """A baseline that predicts a target symbol's cost from the source's symbols."""

    BUCKETS = 4096  # ids share rows beyond this, so one critic fits any language

    def __init__(self, width: int = 32) -> None:
        super().__init__()
        self.symbols = nn.EmbeddingBag(self.BUCKETS, width, padding_idx=0)
        self.cost = nn.Sequential(nn.Linear(width, width), nn.ReLU(), nn.Linear(width, 1))

    def forward(self, source: Symbols, target: Symbols, costs: Tensor) -> tuple[Tensor, Tensor]:
        lengths = target.mask.sum(1, keepdim=True)
        expected = self.cost(self.symbols(source.ids % self.BUCKETS)) * lengths
        return expected.detach(), ((expected - costs).square() / lengths).mean(1)
