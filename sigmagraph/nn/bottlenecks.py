"""Discrete bottlenecks (eq. 9 to 15): from a decoder state to scores and one dictionary row.

Shapes: states [..., width], dictionary [symbols, width], logits and scores [..., symbols].
A symbol that must never be chosen has the logit minus infinity.
"""

from collections.abc import Sequence
from typing import Annotated, ClassVar

import entmax
import torch
from pydantic import BeforeValidator, SerializeAsAny, field_validator
from torch import Tensor
from torch.nn import functional as F

from sigmagraph.config.options import Part, Registry
from sigmagraph.config.ramp import Ramp


class Bottleneck(Part):
    """An edge's output head, which turns a decoder state into one symbol.

    The methods here make the softmax bottleneck. A new kind overrides what differs.
    """

    exact: ClassVar[bool] = True  # whether every symbol has a probability above zero
    takes_any_logits: ClassVar[bool] = True  # such as a copy head's, or a pretrained model's

    temperature: Ramp = Ramp.constant(1)  # divides the logits where training generates

    @field_validator("temperature")
    @classmethod
    def _above_zero(cls, temperature: Ramp) -> Ramp:
        if not (temperature.start and temperature.end):
            raise ValueError("a temperature must stay above 0")
        return temperature

    def logits(self, states: Tensor, dictionary: Tensor) -> Tensor:
        """A logit for each symbol. The dictionary is the output layer; the paper has a free one."""
        return F.linear(states * states.shape[-1] ** -0.5, dictionary)

    def noise(self, shape: Sequence[int], like: Tensor) -> Tensor | None:
        """What training adds to the logits."""
        return None

    def scores(self, logits: Tensor) -> Tensor:
        """The distribution `s` over symbols."""
        return logits.softmax(-1)

    def log_scores(self, logits: Tensor) -> Tensor:
        """Their logarithm, with a floor so that a search can always go on."""
        floored = self.scores(logits).clamp_min(1e-30).log()
        return floored.masked_fill(logits.isinf(), -torch.inf)

    def loss(self, logits: Tensor, ids: Tensor) -> Tensor:
        """[rows]: the loss of [rows, symbols] logits, given the right symbols."""
        return F.nll_loss(self.log_scores(logits), ids, reduction="none")

    def surrogate(self, states: Tensor, scores: Tensor, dictionary: Tensor) -> Tensor:
        """What the backward pass takes the chosen row to be."""
        return scores @ dictionary


BOTTLENECKS = Registry[Bottleneck]("bottleneck", default="softmax")
AnyBottleneck = Annotated[SerializeAsAny[Bottleneck], BeforeValidator(BOTTLENECKS.parse)]


@BOTTLENECKS.add
class Softmax(Bottleneck):
    """The likeliest symbol under a softmax (eq. 9 and 10)."""

    kind: str = "softmax"

    def log_scores(self, logits: Tensor) -> Tensor:
        return logits.log_softmax(-1)


@BOTTLENECKS.add
class Gumbel(Softmax):
    """The Gumbel softmax (eq. 11 and 12). The noise enters the loss too, as it does there."""

    kind: str = "gumbel"

    def noise(self, shape: Sequence[int], like: Tensor) -> Tensor:
        uniform = like.new_empty(shape).uniform_().clamp_min(torch.finfo(like.dtype).tiny)
        return -(-uniform.log()).log()


@BOTTLENECKS.add
class VectorQuantizer(Softmax):
    """Vector quantisation (eq. 13 to 15): the nearest row, whose gradient passes to the state."""

    takes_any_logits = False

    kind: str = "vq"

    def logits(self, states: Tensor, dictionary: Tensor) -> Tensor:
        lengths = states.square().sum(-1, keepdim=True) + dictionary.square().sum(-1)
        squared = lengths - 2 * F.linear(states, dictionary)
        return -squared.clamp_min(1e-6).sqrt()  # the root has no slope at zero distance

    def surrogate(self, states: Tensor, scores: Tensor, dictionary: Tensor) -> Tensor:
        return states


def _finite(logits: Tensor) -> Tensor:
    """The sparse maps sum over all logits. Two below the largest, a symbol has no share."""
    return logits.where(logits.isfinite(), logits.detach().amax(-1, keepdim=True) - 3)


@BOTTLENECKS.add
class Sparsemax(Bottleneck):
    """Sparsemax (Martins and Astudillo 2016). A symbol can score zero, so it has its own loss."""

    exact = False

    kind: str = "sparsemax"

    def scores(self, logits: Tensor) -> Tensor:
        return entmax.sparsemax(_finite(logits), -1)

    def loss(self, logits: Tensor, ids: Tensor) -> Tensor:
        return entmax.sparsemax_loss(_finite(logits), ids)


@BOTTLENECKS.add
class Entmax(Bottleneck):
    """1.5-entmax (Peters et al. 2019), between softmax and sparsemax."""

    exact = False

    kind: str = "entmax"

    def scores(self, logits: Tensor) -> Tensor:
        return entmax.entmax15(_finite(logits), -1)

    def loss(self, logits: Tensor, ids: Tensor) -> Tensor:
        return entmax.entmax15_loss(_finite(logits), ids)
