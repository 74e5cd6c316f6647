"""The score-function estimator (Williams 1992), with its baselines, and PPO."""

from collections.abc import Sequence
from typing import Literal, Self, cast

import torch
from pydantic import PositiveFloat, model_validator
from torch import Tensor, nn

from sigmagraph.config.options import Positive
from sigmagraph.config.ramp import Ramp
from sigmagraph.decoding.sampling import greedy
from sigmagraph.edges.base import Edge
from sigmagraph.estimators.base import ESTIMATORS, Estimator, Lesson, cost_of, inexact
from sigmagraph.estimators.candidates import log_prob_of, sampled_candidates
from sigmagraph.nn.symbols import Symbols

Baseline = Literal["samples", "greedy", "mean", "critic"]


@ESTIMATORS.add
class Reinforce(Estimator):
    """REINFORCE: minimises the last hop's expected loss, or a function's rate of wrong answers."""

    kind: str = "reinforce"
    baseline: Baseline = "samples"
    samples: Positive = 4  # for each source
    entropy: Ramp = Ramp.constant(0.01)  # a bonus for the hidden sequences' entropy

    @model_validator(mode="after")
    def _has_others_to_compare_with(self) -> Self:
        if self.baseline == "samples" and self.samples < 2:
            raise ValueError("the baseline `samples` needs at least 2 samples")
        return self

    def across(self, lesson: Lesson) -> tuple[Tensor, list[Symbols]]:
        sampling = self._sampling(lesson, hops := lesson.hops[:-1])
        candidates = sampled_candidates(sampling, lesson.source, self.samples)
        sequences = candidates.sequences
        log_prob = log_prob_of(hops, sequences).view(-1, self.samples)
        drawn = log_prob.detach()
        if sampling is not hops:
            drawn = torch.stack([cast(Tensor, hidden.log_prob) for hidden in sequences[1:]]).sum(0)
            cut = (text.ids.shape[1] > e.limit for e, text in zip(hops, sequences[1:], strict=True))
            if any(cut):  # the EOS at the limit is forced, and `log_prob` leaves it out
                drawn = log_prob_of(sampling, sequences).detach()
            drawn = drawn.view_as(log_prob)
        losses = self._losses(lesson, sequences, self.samples)
        # A sample's -log p is an unbiased estimate of the entropy.
        costs = (losses + self.entropy.at(lesson.progress) * drawn).detach()
        expected, fitting = self._baseline(lesson, sampling, costs)
        surrogate = self._surrogate(costs - expected, log_prob, drawn).mean(1) + fitting
        # The first sample stands for the others, since none is favoured.
        hidden = candidates.best(torch.zeros_like(costs))
        return losses.mean(1) + (surrogate - surrogate.detach()), hidden

    def _sampling(self, lesson: Lesson, hops: Sequence[Edge]) -> Sequence[Edge]:
        return hops

    def _surrogate(self, excess: Tensor, log_prob: Tensor, drawn: Tensor) -> Tensor:
        """From costs above the baseline, and the log-probabilities now and when drawn."""
        return excess * log_prob

    def _losses(self, lesson: Lesson, sequences: Sequence[Symbols], count: int) -> Tensor:
        last, target = lesson.hops[-1], lesson.target.repeat(count)
        losses = cost_of(last, sequences[-1], target, lesson.smoothing)
        return (losses - self.merit(lesson, sequences[1:])).view(-1, count)

    def _baseline(
        self, lesson: Lesson, sampling: Sequence[Edge], costs: Tensor
    ) -> tuple[Tensor, Tensor | float]:
        """The expected costs, and the loss of a baseline that learns."""
        if self.baseline == "samples":
            return (costs.sum(1, keepdim=True) - costs) / (self.samples - 1), 0.0
        if self.baseline == "greedy":  # self-critical training (Rennie et al. 2017)
            with torch.no_grad():
                best = sampled_candidates(sampling, lesson.source, 1, greedy).sequences
                return self._losses(lesson, best, 1), 0.0
        assert lesson.memory
        source, target = lesson.source.joined(), lesson.target.joined()
        return cast(tuple[Tensor, Tensor], lesson.memory(source, target, costs))

    def refusal(self, hops: Sequence[Edge]) -> str | None:
        return inexact(hops[:-1])

    def memory(self) -> nn.Module | None:
        if self.baseline in ("samples", "greedy"):
            return None
        return RunningMean() if self.baseline == "mean" else Critic()


@ESTIMATORS.add
class Ppo(Reinforce):
    """Proximal policy optimisation (Schulman et al. 2017), as Havrylov et al. (2019) parse with it.

    The old policy, which draws the samples, is the weights' moving average (Hilton et al. 2022).
    """

    kind: str = "ppo"
    baseline: Baseline = "greedy"
    clip: PositiveFloat = 0.2  # how far a sample's probability may move from the old policy's

    def _sampling(self, lesson: Lesson, hops: Sequence[Edge]) -> Sequence[Edge]:
        return lesson.teachers[:-1] or hops

    def _surrogate(self, excess: Tensor, log_prob: Tensor, drawn: Tensor) -> Tensor:
        ratio = (log_prob - drawn).exp()
        return torch.maximum(excess * ratio, excess * ratio.clamp(1 - self.clip, 1 + self.clip))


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
