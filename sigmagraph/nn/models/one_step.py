"""A non-autoregressive transformer: given the source, its outputs are independent."""

from typing import NamedTuple

from torch import Tensor

from sigmagraph.nn.models.base import MODELS, Decoder
from sigmagraph.nn.models.transformer import Cache, Transformer, TransformerDecoder


@MODELS.add
class OneStep(Transformer):
    """A non-autoregressive transformer."""

    kind: str = "one_step"

    def decoder(self, dictionary_width: int) -> Decoder:
        return OneStepDecoder(TransformerDecoder(self, dictionary_width))


class Slots(NamedTuple):
    """The decoder's state."""

    steps: int
    waiting: Cache | Tensor  # the cache, and after the one pass the outputs not yet given

    def select(self, rows: Tensor) -> "Slots":
        waiting = self.waiting
        return Slots(
            self.steps, waiting[rows] if isinstance(waiting, Tensor) else waiting.select(rows)
        )


class OneStepDecoder(Decoder[Slots]):
    """Feeds the start vector to every position in one pass, and then ignores its inputs.

    Positions see only earlier ones, so an output does not depend on how many were computed.
    """

    def __init__(self, inner: TransformerDecoder) -> None:
        super().__init__()
        self.inner = inner

    def begin(self, memory: Tensor, mask: Tensor, steps: int) -> Slots:
        return Slots(steps, self.inner.begin(memory, mask, steps))

    def forward(self, vectors: Tensor, state: Slots) -> tuple[Tensor, Slots]:
        outputs, steps = state.waiting, vectors.shape[1]
        if not isinstance(outputs, Tensor):
            outputs, _ = self.inner(vectors[:, :1].expand(-1, state.steps, -1), outputs)
        return outputs[:, :steps], Slots(state.steps, outputs[:, steps:])
