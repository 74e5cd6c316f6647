"""Which route a translation takes, and which routes are worth scoring."""

import logging
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import permutations
from typing import Any

import networkx as nx

from sigmagraph.edges.spec import GraphSpec
from sigmagraph.errors import UserError, unknown
from sigmagraph.graph.paths import (
    OTHERS,
    Hop,
    Walk,
    hops_of,
    is_multi_source,
    name_of,
    paths_between,
    sources_of,
    walk_of,
)

log = logging.getLogger(__name__)

Via = str | Sequence[str] | None
"""Pivot languages. None chooses the route; an empty list insists on the direct edge."""

SIGNIFICANT = 0.05
MOST_NAMED = 12  # edges in a message


@dataclass(frozen=True)
class Router:
    """What training has left of a graph's edges, and the routes that follow from it."""

    spec: GraphSpec
    grounded: Collection[Hop]
    trained: Collection[Hop] = ()
    # For each target, the sources that it has learned to read together.
    multi_source: Mapping[str, Sequence[str]] = field(default_factory=dict)
    validation: Mapping[str, Mapping[str, float]] = field(default_factory=dict)  # by route
    drawn: Collection[str] = ()  # the names of the routes that training took
    _warned: set[Hop] = field(default_factory=set)

    def route(self, sources: Sequence[str], target: str, via: Via = None) -> Walk:
        """The route of a request. Several sources get a multi-source hop."""
        pivots = self._pivots(sources, target, via)
        if len(sources) == 1:
            walk = self._best(sources[0], target) if via is None else (*sources, *pivots, target)
        else:
            walk = "+".join(sources), *pivots, target
            for source in set(sources) - set(self.multi_source.get(walk[1], ())):
                self._best(source, walk[1])  # it will vote, so it needs a route of its own
        for hop in _single_hops(walk):
            self._check_hop(hop)
        return walk

    def check(self, walk: Walk) -> None:
        """Refuse a route that the run cannot take as it stands."""
        self.check_reads(walk)
        for hop in _single_hops(walk):
            self._check_hop(hop)

    def check_reads(self, walk: Walk) -> None:
        """Refuse a multi-source hop that training has not taught."""
        taught = self.multi_source.get(walk[1], ())
        if is_multi_source(walk) and not (taught and set(sources_of(walk, taught)) <= set(taught)):
            raise UserError(
                f"this run has not learned to read {walk[0]} together into {walk[1]}, so these "
                "sources can only vote on a translation, without pivots or samples. "
                "Train with the route `multi_source` for more."
            )

    def voters(self, source: str, target: str) -> list[Walk]:
        """Every grounded route of up to two hops, or else the one that `route` gives."""
        graph, best = self._grounded, self.route([source], target)
        pivots = graph.successors(source) if source in graph else ()
        walks = [(source, target), *((source, pivot, target) for pivot in pivots)]
        return [walk for walk in walks if self.is_grounded(walk)] or [best]

    def _pivots(self, sources: Sequence[str], target: str, via: Via) -> list[str]:
        """A request's pivots, once its languages are known to make sense."""
        several = isinstance(via, Iterable) and not isinstance(via, str)
        pivots: list[Any] = [] if via is None else list(via) if several else [via]
        for name in *sources, *pivots, target:
            if not isinstance(name, str) or name not in self.spec.languages:
                raise UserError(unknown("language", str(name), self.spec.languages))
        if not sources or len(set(sources)) < len(sources):
            raise UserError("name one or more source languages, each once")
        if (pivots or [target])[0] in sources and (not pivots or len(sources) > 1):
            raise UserError(f"source and target are both '{target}'; a round trip needs a pivot")
        return pivots

    def ways(self, source: str, target: str) -> list[Walk]:
        """The routes that a translation chooses among."""
        hops = self.spec.max_hops
        if walks := list(paths_between(self._grounded, source, target, hops)):
            return walks
        # No pairs can ground a latent language, nor a graph that has none.
        excepted = not self.grounded or not {source, target}.issubset(self.spec.written)
        trained = paths_between(nx.DiGraph(list(self.trained)), source, target, hops)
        return [walk for walk in trained if excepted or name_of(walk) in self.drawn]

    def reaches(self, source: str, target: str) -> bool:
        """Whether grounded edges lead from one language to the other."""
        graph = self._grounded
        return {source, target} <= graph.nodes and nx.has_path(graph, source, target)

    def is_grounded(self, walk: Walk) -> bool:
        """Whether pairs have taught every hop, directly or through other edges, or the whole."""
        whole = name_of(walk) in self.drawn and walk in self.through_latent([name_of(walk)])
        return whole or all(self._grounded.has_edge(*hop) for hop in _single_hops(walk))

    @property
    def multi_source_walks(self) -> list[Walk]:
        """Into each target that has learned to read several languages, from all of them."""
        return [
            ("+".join(sources) if len(sources) == 2 else OTHERS, target)
            for target, sources in self.multi_source.items()
            if len(sources) > 1
        ]

    @property
    def pivot_walks(self) -> list[Walk]:
        """The routes through pivots that a translation may take, over grounded edges."""
        graph, hops = self._grounded, self.spec.max_hops
        return [
            walk
            for source, target in permutations(self.spec.languages, 2)
            if hops > 1 or not graph.has_edge(source, target)
            for walk in paths_between(graph, source, target, hops)
            if len(walk) > 2
        ]

    def through_latent(self, names: Iterable[str]) -> list[Walk]:
        """Those of the named routes that translate by way of a latent language."""
        walks = (walk for walk in map(walk_of, names) if walk[0] != walk[-1])
        return [walk for walk in walks if not set(walk[1:-1]) <= set(self.spec.written)]

    def scored_walks(self, everything: bool = False) -> list[Walk]:
        """Multi-source routes and every edge; in a small graph also pivots and round trips."""
        edges, place = self._edges, {name: n for n, name in enumerate(self.spec.languages)}
        if self.spec.is_large and not everything:
            return [*self.multi_source_walks, *edges]
        walks = {*edges, *self.pivot_walks, *self.through_latent(self.drawn)}
        routes = sorted(walks, key=lambda walk: (len(walk), [*map(place.get, walk)]))
        round_trips = [(a, b, a) for a, b in edges if (b, a) in edges]
        return [*self.multi_source_walks, *routes, *round_trips]

    @cached_property
    def _grounded(self) -> nx.DiGraph:
        return nx.DiGraph(list(self.grounded))

    @cached_property
    def _edges(self) -> Collection[Hop]:
        return self.spec.graph().edges

    def _best(self, source: str, target: str) -> Walk:
        """The best on validation of the shortest routes, and of those that clearly beat them."""
        if not (walks := self.ways(source, target)):
            raise UserError(
                f"'{target}' is unreachable from '{source}' along the edges that training "
                f"grounded: {listed(self.grounded) or 'none'}. Train with pairs that "
                "link them, or insist on a route with --direct or --via."
            )
        scores = {walk: self.validation.get(name_of(walk), {}) for walk in walks}
        proven = [walk for walk in walks if scores[walk].get("p_value", 0) < SIGNIFICANT]
        # Of equals the first is the shortest.
        return max(proven, key=lambda w: (scores[w].get("score", 0), self._is_first_hand(w)))

    def _is_first_hand(self, walk: Walk) -> bool:
        """Whether all its edges with adapters had pairs.

        Adapting takes few steps, too few for round trips alone to bring an edge up to its pivot.
        """
        models = self.spec.pretrained
        adapted = (hop for hop in hops_of(walk) if hop in models and models[hop].lora)
        return all(name_of(hop) in self.drawn for hop in adapted)

    def _check_hop(self, hop: Hop) -> None:
        if hop not in self._edges:
            raise UserError(
                f"'{hop[1]}' is unreachable from '{hop[0]}' in one hop: "
                f"the graph has no edge {hop[0]} -> {hop[1]}"
            )
        latent = set(hop) - set(self.spec.written)
        if not (self.is_grounded(hop) or latent or hop in self._warned):
            self._warned.add(hop)
            log.warning(
                f"the edge {name_of(hop)} is not grounded: no pairs taught it, directly or "
                "through other edges, so what it writes may not be a translation"
            )


def _single_hops(walk: Walk) -> list[Hop]:
    """A route's hops that are edges of the graph: all but a multi-source one at its start."""
    return hops_of(walk[1:] if is_multi_source(walk) else walk)


def listed(hops: Collection[Hop]) -> str:
    """Edges for a message: the first few, and how many more there are."""
    more = len(hops) - MOST_NAMED
    return ", ".join(map(name_of, list(hops)[:MOST_NAMED])) + f" and {more:,} more" * (more > 0)
