"""The default estimator of a row's gaps: every hop learns from a hidden text that explains it."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from pydantic import NonNegativeFloat
from torch import Tensor
from torch.nn import functional as F

from sigmagraph.config.options import Positive
from sigmagraph.decoding.sampling import sample
from sigmagraph.edges.base import Edge
from sigmagraph.estimators.base import ESTIMATORS, NO_GRADIENT, Estimator, Lesson, inexact
from sigmagraph.estimators.candidates import searched_candidates
from sigmagraph.nn.cells import Cells
from sigmagraph.nn.symbols import Symbols


@ESTIMATORS.add
class SelfTraining(Estimator):
    """Stochastic EM over a beam: draws a candidate by its merit, and trains every hop on it.

    Learning from the best alone would make each guess ever surer. The way back gets little weight
    because relatives share their changes: at full weight the hidden text drifts towards them.
    """

    kind: str = "self_training"
    candidates: Positive = 8
    # The weights in a candidate's merit.
    trust: NonNegativeFloat = 0.8  # of the generating hops' own opinion
    way_back: NonNegativeFloat = 0.25
    lexical: NonNegativeFloat = 0.3  # of the counted way back to a row
    prior: NonNegativeFloat = 0.1

    @property
    def needs_lexical(self) -> bool:
        return bool(self.lexical)

    def across(self, lesson: Lesson) -> tuple[Tensor, list[Symbols]]:
        with torch.inference_mode():
            drawn = self._drawn(lesson)
        hidden = [Symbols(text.ids.clone(), text.mask.clone()) for text in drawn]  # for autograd
        legs = zip(lesson.hops, pairwise([lesson.source, *hidden, lesson.target]), strict=True)
        losses = [edge.loss(*ends, lesson.smoothing) for edge, ends in legs if edge.learns]
        return torch.stack(losses).sum(0), hidden

    def _drawn(self, lesson: Lesson) -> list[Symbols]:
        *hops, last = lesson.teachers or lesson.hops
        found = searched_candidates(hops, lesson.source, self.candidates)
        hidden, targets = found.sequences[1:], lesson.target.repeat(self.candidates)
        merits = self.way_back * last.chance(hidden[-1], targets) + self.merit(lesson, hidden)
        if lesson.lexical and isinstance(targets, Cells):
            merits = merits + self.lexical * lesson.lexical.score(hidden[-1], targets)
        assert found.log_probs is not None
        merits = merits.view_as(found.possible) + self.trust * found.log_probs
        chances = merits.masked_fill(~found.possible, -torch.inf).log_softmax(1)
        return found.best(F.one_hot(sample(chances, 0), self.candidates))

    def refusal(self, hops: Sequence[Edge]) -> str | None:
        if not hops[-1].learns:
            return NO_GRADIENT
        if any(edge.learns and edge.target.language.options.latent for edge in hops[:-1]):
            return "a latent language has no pairs to start from; use `straight_through`"
        return inexact(hops)
