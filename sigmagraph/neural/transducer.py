"""What an edge needs of a model: an encoder, and a decoder that can go on where it stopped.

Both read and write vectors of the dictionaries' width and know nothing of vocabularies, so
any edge can use any of them.
"""

from abc import ABC, abstractmethod
from typing import Annotated, Generic, Protocol, Self, TypeVar

from pydantic import BeforeValidator, SerializeAsAny
from torch import Tensor, nn

from sigmagraph.config.options import Part, Positive, Registry


class State(Protocol):
    """What a decoder remembers of the source and of its inputs so far."""

    def select(self, rows: Tensor) -> Self:
        """The state of these rows, in this order. A row may be named more than once."""


S = TypeVar("S", bound=State)


class Encoder(nn.Module, ABC):
    @abstractmethod
    def forward(self, vectors: Tensor, mask: Tensor) -> Tensor:
        """Read [rows, length, width] vectors, where `mask` is true, into a memory."""


class Decoder(nn.Module, ABC, Generic[S]):
    @abstractmethod
    def begin(self, memory: Tensor, mask: Tensor) -> S:
        """The state before any input."""

    @abstractmethod
    def forward(self, vectors: Tensor, state: S) -> tuple[Tensor, S]:
        """Read [rows, steps, width] further inputs and give one output for each.

        Teacher forcing passes all steps at once and generation one at a time; both agree.
        """


class Model(Part):
    width: Positive = 64

    @abstractmethod
    def encoder(self, dictionary_width: int) -> Encoder: ...

    @abstractmethod
    def decoder(self, dictionary_width: int) -> Decoder: ...


MODELS = Registry[Model]("model", default="transformer")
AnyModel = Annotated[SerializeAsAny[Model], BeforeValidator(MODELS.parse)]


def projection(source_width: int, target_width: int) -> nn.Module:
    return nn.Identity() if source_width == target_width else nn.Linear(source_width, target_width)
