"""All that decides which routes can be trained."""

from collections.abc import Sequence, Set
from dataclasses import dataclass

import networkx as nx

from sigmagraph.graph.paths import Hop, Walk


@dataclass(frozen=True)
class Topology:
    """The graph of languages, and what its corpora and an earlier run say of its edges."""

    graph: nx.DiGraph  # each edge has a `weight`
    written: Set[str]  # the languages that are not latent
    fixed: Set[Hop]  # the edges that are functions
    max_hops: int
    covered: Set[Hop]  # (a, b) where a training row has both, and (a, a) where a has text
    inherited: Set[Hop] = frozenset()  # edges that an earlier run has grounded
    frozen: Set[Hop] = frozenset()  # edges that no route can teach
    explaining: Sequence[Walk] = ()  # the routes of generative models, whose edges count as frozen
    gaps: Set[Hop] = frozenset()  # (a, b) where a row of a table has a, and lacks b

    @property
    def has_pairs(self) -> bool:
        """Whether anything ties one language to another."""
        return any(source != target for source, target in self.covered | self.inherited)

    @property
    def supervised(self) -> list[Hop]:
        """The edges that can learn from pairs of their own."""
        teachable = self.covered - self.frozen - self.fixed
        return [hop for hop in self.graph.edges if hop in teachable]
