"""The default estimator of a row's gaps: both hops learn from a hidden text that explains it."""

from collections.abc import Sequence

import torch
from pydantic import NonNegativeFloat
from torch import Tensor

from sigmagraph.config.options import Positive
from sigmagraph.decoding.sampling import sample
from sigmagraph.edges.base import Edge
from sigmagraph.estimators.back_translation import there_and_back
from sigmagraph.estimators.base import ESTIMATORS, NO_GRADIENT, Estimator, Lesson
from sigmagraph.nn.cells import Cells
from sigmagraph.nn.symbols import Symbols


@ESTIMATORS.add
class SelfTraining(Estimator):
    """Stochastic EM over a beam: draws a candidate by its merit, and trains both hops on it.

    Learning from the best alone would make each guess ever surer. The way back gets little weight
    because relatives share their changes: at full weight the hidden text drifts towards them.
    """

    kind: str = "self_training"
    candidates: Positive = 8
    # The weights in a candidate's merit.
    trust: NonNegativeFloat = 0.8  # of the first hop's own opinion
    way_back: NonNegativeFloat = 0.25
    lexical: NonNegativeFloat = 0.3  # of the counted way back to a row
    prior: NonNegativeFloat = 0.1

    @property
    def needs_lexical(self) -> bool:
        return bool(self.lexical)

    def across(self, lesson: Lesson) -> tuple[Tensor, list[Symbols]]:
        with torch.inference_mode():
            drawn = self._drawn(lesson)
        hidden = Symbols(drawn.ids.clone(), drawn.mask.clone())  # autograd needs copies
        there, back = lesson.hops
        losses = back.loss(hidden, lesson.target, lesson.smoothing)
        return losses + there.loss(lesson.source, hidden, lesson.smoothing), [hidden]

    def _drawn(self, lesson: Lesson) -> Symbols:
        (there, back), width = lesson.teachers or lesson.hops, self.candidates
        beams, targets = there.search(lesson.source, width), lesson.target.repeat(width)
        assert beams.log_prob is not None
        merits = self.trust * beams.log_prob + self.way_back * back.chance(beams, targets)
        merits = merits + self.merit(lesson, [beams])
        if lesson.lexical and isinstance(targets, Cells):
            merits = merits + self.lexical * lesson.lexical.score(beams, targets)
        merits = merits.masked_fill(beams.log_prob.isinf(), -torch.inf)  # empty places in a beam
        places = sample(merits.view(-1, width).log_softmax(1), 0)
        return beams.select(torch.arange(len(places)).to(places) * width + places)

    def refusal(self, hops: Sequence[Edge]) -> str | None:
        if not hops[-1].learns:
            return NO_GRADIENT
        if not there_and_back(hops):
            return "it needs a cycle through one language, whose two edges both learn"
        if hops[0].target.language.options.latent:
            return "a latent language has no pairs to start from; use `straight_through`"
        return None
