"""Several transducers as one edge."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from sigmagraph.edges.learned import Decoded, LearnedEdge
from sigmagraph.edges.transducer import Transducer
from sigmagraph.nn.symbols import Symbols


class States(NamedTuple):
    """Each member's state."""

    members: Sequence[Any]

    def select(self, rows: Tensor) -> "States":
        return States([state.select(rows) for state in self.members])


@dataclass(frozen=True)
class Ensemble(LearnedEdge):
    """Members that share their dictionaries, learn apart, and average their next symbol's odds."""

    members: Sequence[Transducer]

    @classmethod
    def of(cls, members: Sequence[Transducer]) -> LearnedEdge:
        """Their ensemble, or the member itself if it is alone."""
        first = members[0]
        return cls(first.source, first.target, first.bottleneck, members) if members[1:] else first

    @property
    def modules(self) -> Sequence[nn.Module]:
        return [module for member in self.members for module in member.modules]

    def start(self, rows: int) -> Tensor:
        return self.members[0].start(rows)

    def begin(self, source: Symbols, steps: int) -> States:
        return States([member.begin(source, steps) for member in self.members])

    def stepwise(self, state: States, steps: int) -> States:
        both = zip(self.members, state.members, strict=True)
        return States([member.stepwise(its_state, steps) for member, its_state in both])

    def decode(self, vectors: Tensor, state: States, dictionary: Tensor) -> Decoded:
        both = zip(self.members, state.members, strict=True)
        decoded = [member.decode(vectors, its_state, dictionary) for member, its_state in both]
        outputs, logits, states = zip(*decoded, strict=True)
        return Decoded(torch.stack(outputs).mean(0), torch.stack(logits).mean(0), States(states))

    def loss(self, source: Symbols, target: Symbols, smoothing: float = 0) -> Tensor:
        # On their mean's loss they would become one wide model, whose mistakes do not cancel.
        losses = [member.loss(source, target, smoothing) for member in self.members]
        return torch.stack(losses).mean(0)


def members_of(edge: object) -> Sequence[Transducer]:
    """The transducers of an edge. A function has none, nor a pretrained or structured model."""
    if isinstance(edge, Ensemble):
        return edge.members
    return [edge] if type(edge) is Transducer else []
