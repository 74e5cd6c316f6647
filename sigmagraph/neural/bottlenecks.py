"""Discrete bottlenecks (eq. 9 to 15): from a decoder state to scores and one dictionary row.

Shapes: states [..., width], dictionary [symbols, width], logits and scores [..., symbols].
"""

from abc import abstractmethod
from typing import Annotated

import torch
from pydantic import BeforeValidator, PositiveFloat, SerializeAsAny
from torch import Tensor
from torch.nn import functional as F

from sigmagraph.config.options import Part, Registry
from sigmagraph.neural.symbols import straight_through


class Bottleneck(Part):
    @abstractmethod
    def logits(self, states: Tensor, dictionary: Tensor) -> Tensor:
        """How well each symbol fits each state."""

    def perturb(self, logits: Tensor) -> Tensor:
        """What training does to the logits before it takes their argmax or their loss."""
        return logits

    def scores(self, logits: Tensor) -> Tensor:
        """The distribution `s` over symbols."""
        return logits.softmax(-1)

    def surrogate(self, states: Tensor, scores: Tensor, dictionary: Tensor) -> Tensor:
        """What the backward pass takes the chosen row to be."""
        return scores @ dictionary

    def quantize(self, states: Tensor, scores: Tensor, dictionary: Tensor, ids: Tensor) -> Tensor:
        """The chosen rows. As in the paper, both row and surrogate train the dictionary."""
        chosen = F.embedding(ids, dictionary)
        return straight_through(chosen, self.surrogate(states, scores, dictionary))


BOTTLENECKS = Registry[Bottleneck]("bottleneck", default="softmax")
AnyBottleneck = Annotated[SerializeAsAny[Bottleneck], BeforeValidator(BOTTLENECKS.parse)]


@BOTTLENECKS.add
class Softmax(Bottleneck):
    """Eq. 9 and 10. The paper has a free output layer; here the dictionary serves as one."""

    kind: str = "softmax"

    def logits(self, states: Tensor, dictionary: Tensor) -> Tensor:
        return F.linear(states * states.shape[-1] ** -0.5, dictionary)


@BOTTLENECKS.add
class Gumbel(Softmax):
    """Eq. 11 and 12, with a temperature added. The noise enters the loss too, as it does there."""

    kind: str = "gumbel"
    temperature: PositiveFloat = 1.0

    def perturb(self, logits: Tensor) -> Tensor:
        uniform = torch.rand_like(logits).clamp_min(torch.finfo(logits.dtype).tiny)
        return (logits - (-uniform.log()).log()) / self.temperature


@BOTTLENECKS.add
class VectorQuantizer(Bottleneck):
    """Eq. 13 to 15: the nearest row, whose gradient passes unchanged to the state."""

    kind: str = "vq"

    def logits(self, states: Tensor, dictionary: Tensor) -> Tensor:
        lengths = states.square().sum(-1, keepdim=True) + dictionary.square().sum(-1)
        squared = lengths - 2 * F.linear(states, dictionary)
        return -squared.clamp_min(1e-6).sqrt()  # the root has no slope at zero distance

    def surrogate(self, states: Tensor, scores: Tensor, dictionary: Tensor) -> Tensor:
        return states
