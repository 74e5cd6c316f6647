"""What estimators and translation need of an edge, whatever is inside it."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from sigmagraph.nn.embeddings import Embeddings
from sigmagraph.nn.symbols import Symbols

Pick = Callable[[Tensor, int], Tensor]
"""Chooses [rows] ids from the [rows, symbols] log-probabilities at a position."""


def greedy(log_probs: Tensor, position: int) -> Tensor:
    return log_probs.argmax(-1)


def sample(log_probs: Tensor, position: int) -> Tensor:
    """A race of exponential clocks. Unlike `multinomial`, it never waits for the device."""
    clocks = torch.empty_like(log_probs).exponential_().clamp_min_(1e-30)
    return (log_probs.exp() / clocks).argmax(-1)


@dataclass(frozen=True)
class Relaxation:
    """How training passes a bottleneck: with its noise and temperature, and as follows."""

    progress: float = 1.0  # of training, from 0 to 1
    softness: float = 0.0  # how much of the mixture `s @ D` goes forward in place of the row
    eos_gradient: bool = True
    feedback: bool = True  # whether the gradient runs back through the decoder's own inputs


@dataclass(frozen=True)
class Edge(ABC):
    """Refers to modules and owns none, so edges can share them. The network stores each once."""

    source: Embeddings
    target: Embeddings

    @property
    def learns(self) -> bool:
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

    @abstractmethod
    def generate(
        self, source: Symbols, pick: Pick = greedy, passage: Relaxation | None = None
    ) -> Symbols:
        """One output for each row. With a passage and gradients on, vectors ride along."""

    @abstractmethod
    def search(self, source: Symbols, width: int, length_penalty: float = 0) -> Symbols:
        """`width` outputs for each row, best first. Empty places have probability zero."""

    @abstractmethod
    def score(self, source: Symbols, target: Symbols) -> Tensor:
        """[rows]: the log-likelihood of each target, EOS included."""

    def chance(self, source: Symbols, output: Symbols) -> Tensor:
        """[rows]: the log-probability that sampling gives each output."""
        return self.score(source, output)

    def loss(self, source: Symbols, target: Symbols, smoothing: float = 0) -> Tensor:
        """[rows]: what training minimises where this is a route's last hop."""
        return -self.score(source, target)
