"""Estimators: how learning crosses the generated hops of a route."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Annotated, NamedTuple

import torch
from pydantic import BeforeValidator, SerializeAsAny
from torch import Tensor

from sigmagraph.config.options import Part, Registry
from sigmagraph.neural.edge import Edge
from sigmagraph.neural.symbols import Symbols


class Loss(NamedTuple):
    total: Tensor  # summed over rows and positions
    tokens: int  # target symbols, EOS included


class Estimator(Part):
    def loss(
        self, hops: Sequence[Edge], source: Symbols, target: Symbols, smoothing: float = 0
    ) -> Loss:
        """The loss of any route: generate through every hop but the last, and score that one."""
        for edge in hops[:-1]:
            source = self.cross(edge, source)
        return Loss(hops[-1].loss(source, target, smoothing).sum(), int(target.mask.sum()))

    @abstractmethod
    def cross(self, edge: Edge, source: Symbols) -> Symbols:
        """Generate one hop's output."""


ESTIMATORS = Registry[Estimator]("estimator", default="back_translation")
AnyEstimator = Annotated[SerializeAsAny[Estimator], BeforeValidator(ESTIMATORS.parse)]


@ESTIMATORS.add
class StraightThrough(Estimator):
    """The paper's estimator: the loss trains every hop, through the bottlenecks."""

    kind: str = "straight_through"
    eos_gradient: bool = True

    def cross(self, edge: Edge, source: Symbols) -> Symbols:
        with torch.set_grad_enabled(torch.is_grad_enabled() and edge.differentiable):
            return edge.generate(source, noise=True, eos_gradient=self.eos_gradient)


@ESTIMATORS.add
class BackTranslation(Estimator):
    """The loss trains the last hop alone, on what the others make of the source."""

    kind: str = "back_translation"
    sample: bool = False

    def cross(self, edge: Edge, source: Symbols) -> Symbols:
        with torch.inference_mode():
            said = (
                edge.generate(source, _sample) if self.sample else edge.generate(source, noise=True)
            )
        return Symbols(said.ids.clone(), said.mask.clone())  # autograd can keep only copies


def _sample(logits: Tensor, position: int) -> Tensor:
    return torch.multinomial(logits.softmax(-1), 1)[:, 0]
