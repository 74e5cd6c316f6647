"""Estimators whose gradient rides on vectors, through every bottleneck of a route."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

from pydantic import field_validator
from torch import Tensor, nn

from sigmagraph.config.ramp import Ramp
from sigmagraph.data.text.vocabulary import EOS
from sigmagraph.edges.base import Edge, Relaxation
from sigmagraph.estimators.base import ESTIMATORS, NO_GRADIENT, AnyEstimator, Estimator, Lesson
from sigmagraph.nn.symbols import Symbols, expected_eos_mask


@ESTIMATORS.add
class StraightThrough(Estimator):
    """The paper's estimator: symbols go forward, and the gradient of their scores comes back."""

    kind: str = "straight_through"
    eos_gradient: bool = True

    def relaxation(self, progress: float) -> Relaxation:
        """How the gradient crosses each bottleneck at this point of training."""
        return Relaxation(progress, eos_gradient=self.eos_gradient)

    def across(self, lesson: Lesson) -> tuple[Tensor, list[Symbols]]:
        output, hidden = lesson.source, []
        for edge in lesson.hops[:-1]:
            hidden.append(output := edge.generate(output, passage=self.relaxation(lesson.progress)))
        losses = lesson.hops[-1].loss(output, lesson.target, lesson.smoothing)
        for hop, output in enumerate(hidden):
            losses = losses + self._cost(lesson, hop, output)
        return losses, hidden

    def _cost(self, lesson: Lesson, hop: int, output: Symbols) -> Tensor | float:
        """The expected length, and the ELBO's divergence from the prior, along what was written."""
        cost: Tensor | float = 0.0
        if output.scores is None:
            return cost
        if self.length_cost:
            alive = expected_eos_mask(output.scores[..., EOS]) * output.mask
            cost = self.length_cost * alive[:, 1:].sum(1)
        if self.prior and hop in lesson.priors:
            expected = lesson.priors[hop].log_scores(output)
            divergence = output.scores * (output.scores.clamp_min(1e-12).log() - expected)
            cost = cost + self.prior * (divergence.sum(-1) * output.mask).sum(1)
        return cost

    def refusal(self, hops: Sequence[Edge]) -> str | None:
        for edge, after in pairwise(hops):
            if edge.learns and not after.learns:
                return NO_GRADIENT
            if edge.learns and edge.target.language.is_trees and not after.reads_vectors:
                return "a gradient reaches a parser only from `model: recursive`; use `ppo`"
            if edge.learns and not (edge.differentiable and after.reads_vectors):
                return (
                    "a gradient crosses into or out of a pretrained edge only where the language "
                    "has that model's tokenizer; give it that, or use `back_translation`"
                )
        return None


@ESTIMATORS.add
class Replay(StraightThrough):
    """Straight-through without the gradient through the decoder's feedback, which is serial."""

    kind: str = "replay"

    def relaxation(self, progress: float) -> Relaxation:
        return replace(super().relaxation(progress), feedback=False)


@ESTIMATORS.add
class Relaxed(StraightThrough):
    """Passes on the mixture `s @ D`, and moves over to the chosen row as `softness` falls to 0."""

    kind: str = "relaxed"
    softness: Ramp = Ramp(start=1, end=0, over=0.6)
    then: AnyEstimator | None = None  # takes over at softness 0, in place of straight-through

    @field_validator("softness")
    @classmethod
    def _a_share(cls, softness: Ramp) -> Ramp:
        if max(softness.start, softness.end) > 1:
            raise ValueError("softness runs from 0 to 1")
        return softness

    def relaxation(self, progress: float) -> Relaxation:
        return replace(super().relaxation(progress), softness=self.softness.at(progress))

    def across(self, lesson: Lesson) -> tuple[Tensor, list[Symbols]]:
        if self.then and not self.softness.at(lesson.progress):
            return self.then.across(lesson)
        return super().across(lesson)

    def refusal(self, hops: Sequence[Edge]) -> str | None:
        return super().refusal(hops) or (self.then.refusal(hops) if self.then else None)

    def memory(self) -> nn.Module | None:
        return self.then.memory() if self.then else None

    @property
    def needs_prior(self) -> bool:
        return bool(self.prior or (self.then and self.then.needs_prior))
