"""What an edge needs of a model: an encoder, and a decoder that can go on where it stopped.

Both read and write vectors of the dictionaries' width and know nothing of vocabularies, so
any edge can use any of them.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Annotated, ClassVar, Generic, Protocol, Self, TypeVar

import torch
from pydantic import BeforeValidator, Field, SerializeAsAny, model_validator
from torch import Tensor, nn
from torch.nn import functional as F

from sigmagraph.config.options import Part, Positive, Registry


class State(Protocol):
    """What a decoder remembers of the source and of its inputs so far."""

    def select(self, rows: Tensor) -> Self:
        """The state of these rows, in this order. A row may be named more than once."""


S = TypeVar("S", bound=State)


class Encoder(nn.Module, ABC):
    """The half of a model that reads the source."""

    @abstractmethod
    def forward(self, vectors: Tensor, mask: Tensor) -> Tensor:
        """Read [rows, length, width] vectors, where `mask` is true, into the model's width."""

    def tagged(self, vectors: Tensor, mask: Tensor, tags: Tensor) -> Tensor:
        """The same, told each row's language by a [rows, 1, width] vector, which it may ignore."""
        return self(vectors, mask)


class Decoder(nn.Module, ABC, Generic[S]):
    """The half of a model that writes the target. Its first input tells it the language."""

    gives_logits: ClassVar[bool] = False  # whether its outputs are a logit for each symbol

    @abstractmethod
    def begin(self, memory: Tensor, mask: Tensor, steps: int) -> S:
        """The state before the first of at most `steps` inputs."""

    def begin_several(self, memory: Tensor, mask: Tensor, steps: int) -> S:
        """The same from [rows, sources, length, width], by default read as one long source."""
        return self.begin(memory.flatten(1, 2), mask.flatten(1), steps)

    def knowing(self, state: S, dictionary: Callable[[], Tensor]) -> S:
        """A first state that also has the target's dictionary, if the decoder needs it."""
        return state

    @abstractmethod
    def forward(self, vectors: Tensor, state: S) -> tuple[Tensor, S]:
        """Read [rows, steps, width] further inputs and give one output for each.

        Teacher forcing passes all steps at once and generation one at a time; both agree.
        """

    def packed(self, vectors: Tensor, state: S, mask: Tensor) -> Tensor:
        """[symbols, width]: from a first state, the outputs where `mask` is true."""
        return self(vectors, state)[0][mask]

    def stepwise(self, state: S, steps: int) -> S:
        """A first state made faster for going one input at a time. Each state is then used once."""
        return state


class Model(Part):
    """The options of an edge's model."""

    width: Positive = 64  # the graph's model also gives the dictionaries theirs


class Architecture(Model):
    """A model that is trained from scratch."""

    copies: ClassVar[bool] = False  # whether it copies by itself, and so takes no copy head

    @abstractmethod
    def encoder(self, dictionary_width: int) -> Encoder:
        """A new encoder, which reads vectors of this width."""

    @abstractmethod
    def decoder(self, dictionary_width: int) -> Decoder:
        """A new decoder, which reads and writes vectors of this width."""


MODELS = Registry[Model]("model", default="transformer")
AnyModel = Annotated[SerializeAsAny[Model], BeforeValidator(MODELS.parse)]


class Stacked(Architecture):
    """The options that all the built-in models share."""

    layers: Positive = 2
    dropout: Annotated[float, Field(ge=0, lt=1)] = 0.1


class Layered(Stacked):
    """The options of a model with attention heads."""

    heads: Positive = 4

    @model_validator(mode="after")
    def _heads_divide_width(self) -> Self:
        if self.width % (step := math.lcm(2 * self.heads, 4)):  # positions come in pairs
            raise ValueError(f"with {self.heads} heads, the width must be a multiple of {step}")
        return self

    @property
    def head_width(self) -> int:
        return self.width // self.heads


class WithDropout(nn.Module):
    """A module whose dropout costs no call when it is off: generation is bound by its calls."""

    def __init__(self, options: Stacked) -> None:
        super().__init__()
        self.options = options

    def drop(self, x: Tensor) -> Tensor:
        return dropout(x, self.options.dropout) if self.training and self.options.dropout else x


def dropout(x: Tensor, rate: float) -> Tensor:
    """Dropout. On the CPU random numbers are most of its cost, so each one here decides four."""
    if x.device.type != "cpu":
        return F.dropout(x, rate)
    bits = torch.empty(-(-x.numel() // 4), dtype=torch.int64).random_(-(1 << 63), None)
    kept = bits.view(torch.int16)[: x.numel()].view(x.shape) >= int(rate * (1 << 16)) - (1 << 15)
    return x * kept.view(torch.uint8).to(x.dtype).mul_(1 / (1 - rate))


def with_neighbours(x: Tensor) -> Tensor:
    """[rows, length, 3 * width]: each vector between those before and after it, or zeros."""
    padded = F.pad(x, (0, 0, 1, 1))
    return torch.cat([padded[:, :-2], padded[:, 1:-1], padded[:, 2:]], -1)


def projection(source_width: int, target_width: int) -> nn.Module:
    """A linear map between two widths, or nothing if they are equal."""
    return nn.Identity() if source_width == target_width else nn.Linear(source_width, target_width)
