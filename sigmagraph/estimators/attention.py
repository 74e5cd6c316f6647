"""Attention over what programs compute (Neelakantan et al. 2016)."""

import math
from collections.abc import Iterable, Sequence
from contextlib import suppress

from torch import Tensor, nn
from torch.nn import functional as F

from sigmagraph.config.options import Positive, Share
from sigmagraph.edges.base import Edge
from sigmagraph.edges.function import FunctionEdge
from sigmagraph.errors import UserError
from sigmagraph.estimators.base import ESTIMATORS, AnyEstimator, Estimator, Lesson, inexact
from sigmagraph.estimators.candidates import log_prob_of, searched_candidates
from sigmagraph.nn.symbols import Symbols


@ESTIMATORS.add
class Attention(Estimator):
    """Runs every program, and brings the mean of their results, by probability, to the answer.

    It needs no luck, but a mixture of wrong programs can have the right mean. So another
    estimator can take over, and make the choices hard (Mou et al. 2017).
    """

    kind: str = "attention"
    candidates: Positive = 128  # a beam, which should be wide enough for all programs
    then: AnyEstimator | None = None
    until: Share = 0.5  # of the steps

    def idle(self) -> dict[str, str]:
        return {} if self.then else {"until": "`then`"}

    def across(self, lesson: Lesson) -> tuple[Tensor, list[Symbols]]:
        if self.then and lesson.progress >= self.until:
            return self.then.across(lesson)
        *hops, function = lesson.hops
        assert isinstance(function, FunctionEdge)
        candidates = searched_candidates(hops, lesson.source, self.candidates)
        rows = candidates.possible.flatten().nonzero()[:, 0]
        sequences = candidates.select(rows)
        log_probs = log_prob_of(hops, sequences) + self.merit(lesson, sequences[1:])
        programs = function.source.write(sequences[-1])
        known = {text: _number(function.apply(text)) for text in dict.fromkeys(programs)}
        answers = log_probs.new_tensor(list(_answers(function.target.write(lesson.target))))

        def spread(values: Tensor, empty: float) -> Tensor:
            table = values.new_full((candidates.possible.numel(),), empty)
            return table.index_put((rows,), values).view_as(candidates.possible)

        results = spread(log_probs.new_tensor([known[text] for text in programs]), math.nan)
        runs = results.isfinite()
        logits = spread(log_probs, 0).masked_fill(~runs, -1e9)
        mean = (logits.softmax(1) * results.where(runs, 0)).sum(1)
        # On a nearly logarithmic scale, or large answers would drown the others out.
        losses = F.huber_loss(mean.asinh(), answers.asinh(), reduction="none") * runs.any(1)
        return losses, candidates.best(logits.detach())

    def refusal(self, hops: Sequence[Edge]) -> str | None:
        if not isinstance(hops[-1], FunctionEdge):
            return "it averages what a function computes; for a model, use `relaxed`"
        if hops[-1].second:
            return "it runs each program once, and so with no second source; see `executor`"
        return inexact(hops) or (self.then.refusal(hops) if self.then else None)

    def memory(self) -> nn.Module | None:
        return self.then.memory() if self.then else None

    @property
    def needs_prior(self) -> bool:
        return bool(self.prior or (self.then and self.then.needs_prior))


def _number(text: str) -> float:
    with suppress(ValueError):
        return float(text)
    return math.nan


def _answers(texts: Iterable[str]) -> Iterable[float]:
    for text in texts:
        if not math.isfinite(number := _number(text)):
            raise UserError(f"attention averages numbers, and the answer {text!r:.40} is none")
        yield number
