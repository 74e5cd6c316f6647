"""Learning a generative model from the exact likelihood of unpaired text."""

from collections.abc import Sequence
from typing import cast

from torch import Tensor

from sigmagraph.edges.base import Edge
from sigmagraph.edges.structured.base import GenerativeEdge
from sigmagraph.edges.structured.hmm import HmmEdge
from sigmagraph.estimators.base import ESTIMATORS, Estimator, Lesson, Loss
from sigmagraph.nn.symbols import Symbols


@ESTIMATORS.add
class Exact(Estimator):
    """Gradient descent on -log Σ p(hidden, source), which a dynamic program sums.

    The lesson's target is the hidden text, in the rows that have one.
    """

    kind: str = "exact"

    def idle(self) -> dict[str, str]:
        return dict.fromkeys(("prior", "length_cost"), "an estimator that proposes hidden texts")

    def uses_temperature(self, hops: Sequence[Edge]) -> bool:
        return False

    def loss(self, lesson: Lesson) -> Loss:
        return Loss(self.across(lesson)[0].sum(), int(lesson.source.mask.sum()))

    def across(self, lesson: Lesson) -> tuple[Tensor, list[Symbols]]:
        edge = cast(GenerativeEdge, lesson.hops[0])
        return -edge.log_likelihood(lesson.source, lesson.target), []

    def update(self, edge: Edge) -> None:
        """Finish a step, after the optimizer's part of it."""
        cast(GenerativeEdge, edge).after_step()

    def refusal(self, hops: Sequence[Edge]) -> str | None:
        if isinstance(hops[0], GenerativeEdge):
            return None
        return "only an hmm, a pcfg or an autoencoder has a likelihood of its own"


@ESTIMATORS.add
class Em(Exact):
    """Expectation maximisation. The E-step is the backward pass (Eisner 2016)."""

    kind: str = "em"
    hard: bool = False  # count the best hidden text alone

    def across(self, lesson: Lesson) -> tuple[Tensor, list[Symbols]]:
        edge = cast(HmmEdge, lesson.hops[0])
        return -edge.log_likelihood(lesson.source, lesson.target, self.hard, counting=True), []

    def update(self, edge: Edge) -> None:
        cast(HmmEdge, edge).tables.maximize()
        super().update(edge)

    def refusal(self, hops: Sequence[Edge]) -> str | None:
        return None if isinstance(hops[0], HmmEdge) else "only an hmm has tables to count into"
