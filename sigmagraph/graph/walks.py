"""Drawing routes afresh at each step, for graphs that have too many to list."""

from collections.abc import Collection, Iterator, Sequence
from typing import Protocol

import networkx as nx
import numpy as np

from sigmagraph.errors import UserError
from sigmagraph.graph.paths import Hop, Walk
from sigmagraph.graph.topology import Topology

TRIES = 32  # at finding a walk that will do, before a known one is taken


class Sampler(Protocol):
    """A family of routes, of which each step takes one."""

    @property
    def examples(self) -> Sequence[Walk]:
        """For each edge that the family can teach, one walk that teaches it."""

    def draw(self, rng: np.random.Generator) -> Walk: ...


class AnyOf:
    """Each of some walks, equally often."""

    def __init__(self, walks: Sequence[Walk]) -> None:
        self.examples = walks

    def draw(self, rng: np.random.Generator) -> Walk:
        return self.examples[int(rng.integers(len(self.examples)))]


class Cycles:
    """Draws an edge, and then a cycle or pivot loss that teaches it through the safest edges.

    An edge with pairs costs 1, and one that is grounded in a later round four times as much as in
    the round before. So two edges that learned earlier are always safer than one that learned
    from them. Noise of up to twice the cost varies the walk among those about as safe.
    """

    def __init__(self, topology: Topology, excluded: Collection[Walk] = ()) -> None:
        graph, self._excluded = topology.graph, excluded
        self._names = [name for name in graph if name in topology.written]
        self._max_hops = topology.max_hops
        first_hand = {*topology.supervised, *topology.inherited, *topology.fixed}
        grounded = self._matrix(first_hand if topology.has_pairs else graph.edges)
        self._costs = np.where(grounded, 1.0, np.inf)
        # [first language, last]: a cycle's unpaired text is worth more than a pivot loss's pairs.
        self._entries = np.where(
            self._matrix(topology.covered), 2 - 2 * np.eye(len(self._names)), np.inf
        )
        waiting = self._matrix(graph.edges - topology.fixed - topology.frozen)
        self.examples: list[Walk] = []
        for cost in 4.0 ** np.arange(1, len(self._names) + 1):
            taught = {
                (source, target): walk
                for target in range(len(self._names))
                for source, walk in self._safest(target, waiting[:, target], self._costs)
            }
            if not taught:
                break
            self.examples += taught.values()
            for hop in taught:
                waiting[hop], self._costs[hop] = False, min(cost, self._costs[hop])

    def draw(self, rng: np.random.Generator) -> Walk:
        for _ in range(TRIES):
            walk = self.examples[rng.integers(len(self.examples))]
            source, target = map(self._names.index, walk[-2:])
            costs = self._costs * rng.uniform(1, 2, self._costs.shape)
            [(_, walk)] = self._safest(target, np.arange(len(costs)) == source, costs)
            if walk not in self._excluded:
                break
        return walk

    def _safest(
        self, target: int, sources: np.ndarray, costs: np.ndarray
    ) -> Iterator[tuple[int, Walk]]:
        """The cheapest walk into the target whose last hop is from each source (Bellman-Ford)."""
        if not sources.any() or self._max_hops < 2:
            return
        reached, totals, parents = self._entries[:, target], [], []
        for _ in range(min(self._max_hops, len(costs) + 1) - 1):
            extended = reached[:, None] + costs
            parents.append(extended.argmin(0))
            totals.append(reached := extended.min(0))
        for source in np.flatnonzero(sources & np.isfinite(np.min(totals, 0))).tolist():
            path = [source]
            for before in parents[int(np.argmin([total[source] for total in totals])) :: -1]:
                path.insert(0, before[path[0]])
            yield source, tuple(self._names[node] for node in (*path, target))

    def _matrix(self, hops: Collection[Hop]) -> np.ndarray:
        return np.array([[(a, b) in hops for b in self._names] for a in self._names])


class RandomWalks:
    """Cycles that wander over grounded edges, by weight, and close with any edge to the start."""

    def __init__(self, graph: nx.DiGraph, grounded: Collection[Hop], max_hops: int) -> None:
        self._graph, self._max_hops = graph, max_hops
        self._walkable = nx.DiGraph([hop for hop in graph.edges if hop in grounded])
        shortest: dict[Hop, Walk] = {}
        while True:  # each closing edge is grounded in its turn
            paths = dict(nx.all_pairs_shortest_path(self._walkable, max_hops - 1))
            closable = [
                (a, b) for a, b in graph.edges if a in paths.get(b, ()) and (a, b) not in shortest
            ]
            if not closable:
                break
            shortest |= {(a, b): (*paths[b][a], b) for a, b in closable}
            self._walkable.add_edges_from(closable)
        if not shortest:
            raise UserError(f"routes.random_walks: no cycle of up to {max_hops} hops is grounded")
        self.examples = list(shortest.values())
        self._fallbacks = {walk[0]: walk for walk in self.examples}

    def draw(self, rng: np.random.Generator) -> Walk:
        start = list(self._fallbacks)[rng.integers(len(self._fallbacks))]
        length = rng.integers(1, self._max_hops)
        for _ in range(TRIES):
            walk = [start]
            while len(walk) <= length and (onward := list(self._walkable[walk[-1]])):
                odds = np.array([self._graph.edges[walk[-1], name]["weight"] for name in onward])
                walk.append(onward[rng.choice(len(onward), p=odds / odds.sum())])
            while walk and not self._graph.has_edge(walk[-1], start):
                walk.pop()
            if walk:
                return (*walk, start)
        return self._fallbacks[start]
