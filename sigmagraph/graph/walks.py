"""For graphs too large to list their cycles: random walks, and export. Needs the `dgl` extra."""

import os
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import networkx as nx
import numpy as np
import torch

from sigmagraph.errors import UserError, needing
from sigmagraph.graph.paths import Hop, Walk

TRIES = 32  # at finding a walk that can be closed, before the shortest cycle is taken


def to_dgl(
    names: Sequence[str], hops: Sequence[Hop], features: Mapping[str, Sequence[float]]
) -> Any:
    """A DGL graph whose node i is `names[i]` and whose edge j is `hops[j]`."""
    os.environ.setdefault("DGLBACKEND", "pytorch")
    with needing("dgl"):
        import dgl
    ends = torch.tensor([list(map(names.index, hop)) for hop in hops], dtype=torch.long).view(-1, 2)
    graph = dgl.graph((ends[:, 0], ends[:, 1]), num_nodes=len(names))
    for name, values in features.items():
        graph.edata[name] = torch.tensor(values, dtype=torch.float32)
    return graph


class RandomWalks:
    """Cycles that wander over grounded edges, by weight, and close with any edge to the start."""

    def __init__(self, graph: nx.DiGraph, grounded: Collection[Hop], max_hops: int) -> None:
        self.graph, self.max_hops, self.names = graph, max_hops, list(graph)
        open_to_walks = nx.DiGraph([hop for hop in graph.edges if hop in grounded])
        shortest: dict[Hop, Walk] = {}
        while True:  # each closing edge is grounded in its turn
            paths = dict(nx.all_pairs_shortest_path(open_to_walks, max_hops - 1))
            closable = [
                (a, b) for a, b in graph.edges if a in paths.get(b, ()) and (a, b) not in shortest
            ]
            if not closable:
                break
            shortest |= {(a, b): (*paths[b][a], b) for a, b in closable}
            open_to_walks.add_edges_from(closable)
        if not shortest:
            raise UserError(f"routes.random_walks: no cycle of up to {max_hops} hops is grounded")
        self.examples = list(
            shortest.values()
        )  # for each edge that can close a cycle, one that it does
        self._starts = list(dict.fromkeys(self.names.index(walk[0]) for walk in self.examples))
        hops = list(open_to_walks.edges)
        weights = [graph.edges[hop]["options"].weight for hop in hops]
        self._walkable = to_dgl(self.names, hops, {"weight": weights})

    def draw(self, rng: np.random.Generator) -> Walk:
        import dgl

        start, length = int(rng.choice(self._starts)), int(rng.integers(1, self.max_hops))
        dgl.seed(int(rng.integers(1 << 31)))
        for _ in range(TRIES):  # one at a time: DGL's threads would each draw in their own way
            trace = dgl.sampling.random_walk(self._walkable, [start], length=length, prob="weight")[
                0
            ]
            walk = [self.names[node] for node in trace[0].tolist() if node >= 0]
            while walk and not self.graph.has_edge(walk[-1], walk[0]):
                walk.pop()
            if walk:
                return (*walk, walk[0])
        return next(walk for walk in self.examples if walk[0] == self.names[start])
