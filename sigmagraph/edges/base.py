"""What estimators and translation need of an edge, whatever is inside it."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Self

from torch import Tensor

from sigmagraph.decoding.sampling import Pick, greedy
from sigmagraph.nn.embeddings import Embeddings
from sigmagraph.nn.symbols import Symbols


@dataclass(frozen=True)
class Relaxation:
    """How a gradient crosses the bottleneck while an edge generates.

    The default is the paper's straight-through estimator. The bottleneck's noise applies too.
    """

    progress: float = 1.0  # of training, from 0 to 1
    softness: float = 0.0  # how much of the mixture `s @ D` goes forward in place of the row
    eos_gradient: bool = True
    feedback: bool = True  # whether the gradient runs back through the decoder's own inputs


@dataclass(frozen=True)
class Edge(ABC):
    """A sequence-to-sequence model from one language to another.

    It refers to modules and owns none, so edges can share them. The network stores each once.
    """

    source: Embeddings
    target: Embeddings
    explore: float = field(default=0.0, kw_only=True)  # the share of a beam that is random
    second: Embeddings | None = field(default=None, kw_only=True)  # a source that it is also given

    @property
    def learns(self) -> bool:
        """Whether a route's loss can teach it. A function has no weights to learn with."""
        return True

    @property
    def differentiable(self) -> bool:
        """Whether a gradient can ride on what it generates."""
        return True

    @property
    def reads_vectors(self) -> bool:
        """Whether a gradient can reach what it is given."""
        return True

    @property
    def exact(self) -> bool:
        """Whether its scores are true log-probabilities."""
        return True

    @property
    def limit(self) -> int:
        """The most choices that it makes for a source."""
        return self.target.limit

    def given(self, length: int) -> "Edge":
        """The edge as it translates a source of this length."""
        return self

    def tempered(self, progress: float) -> Self:
        """The edge as it generates at this point of training: at its bottleneck's temperature."""
        return self

    @abstractmethod
    def generate(
        self, source: Symbols, pick: Pick = greedy, passage: Relaxation | None = None
    ) -> Symbols:
        """One output for each row, with its log-probability.

        The next edge's loss has a gradient for this one only if `passage` is given: then the
        output also has `vectors`, which the next edge reads in place of the ids.
        """

    @abstractmethod
    def search(self, source: Symbols, width: int, length_penalty: float = 0) -> Symbols:
        """`width` outputs for each row, best first. Empty places have probability zero."""

    @abstractmethod
    def score(self, source: Symbols, target: Symbols) -> Tensor:
        """[rows]: the log-likelihood of each target, EOS included."""

    def chance(self, source: Symbols, said: Symbols) -> Tensor:
        """[rows]: the log-probability that generation gives `said`: `score` without dropout."""
        return self.score(source, said)

    def imitated(self, source: Symbols, student: "Edge") -> Symbols:
        """The targets of an edge that imitates this one."""
        return student.target.read(self.target.write(self.generate(source)))

    def loss(self, source: Symbols, target: Symbols, smoothing: float = 0) -> Tensor:
        """[rows]: what training minimises where this is a route's last hop."""
        return -self.score(source, target)
