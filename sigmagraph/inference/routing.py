"""Which route a translation takes, and which routes are worth scoring."""

import logging
from collections.abc import Collection, Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, field
from functools import cached_property
from itertools import permutations
from random import Random
from typing import Any

import networkx as nx

from sigmagraph.data.inflection import Inflection
from sigmagraph.edges.spec import GraphSpec
from sigmagraph.errors import UserError, unknown
from sigmagraph.graph.budget import ONCE, some_of
from sigmagraph.graph.paths import Hop, Path, name_of, paths_between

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
    # For each target with more relatives than are read at once: those, the most like it first.
    nearest: Mapping[str, Sequence[str]] = field(default_factory=dict)
    fewest_together: int = (
        2  # cells that are read together; fewer are translated as from one source
    )
    _warned: set[Hop] = field(default_factory=set, init=False)
    _voters: dict[tuple[str, str, bool], list[Path]] = field(default_factory=dict, init=False)

    def route(self, sources: Sequence[str], target: str, via: Via = None) -> Path:
        """The path of a request."""
        path = Path(tuple(sources), tuple(self._pivots(sources, target, via)), target)
        if via is None and not path.is_multi_source:
            path = self._best(*path.ends)
        self.check(path)
        return path

    def check(self, path: Path) -> None:
        """Refuse a path that the run cannot take."""
        if path.is_multi_source and path.is_round_trip:
            raise UserError(f"{path.name} is only for training: a translation has one target")
        stop = path.stops[0]
        for source in path.sources if path.is_multi_source else ():
            if source not in self.multi_source.get(stop, ()):
                self._best(source, stop)  # it will vote, so it needs a route of its own
        for hop in path.hops:
            self._check_hop(hop)

    def voters(self, source: str, target: str, every_route: bool = False) -> list[Path]:
        """The paths of one cell among several: its best if it has any, or every short one."""
        if (key := (source, target, every_route)) not in self._voters:
            graph, paths = self._grounded, []
            if every_route and source in graph:
                paths = [
                    Path.of(source, target),
                    *(Path.of(source, p, target) for p in graph[source]),
                ]
            paths = list(filter(self.is_grounded, paths))
            if not paths and self.ways(source, target):
                paths = [self.route([source], target)]
            elif not paths and source in self.multi_source.get(target, ()):  # still in training
                paths = [Path.of(source, target)]
            self._voters[key] = paths
        return self._voters[key]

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

    def ways(self, source: str, target: str) -> list[Path]:
        """The paths that a translation chooses among."""
        hops = self.spec.max_hops
        if paths := list(paths_between(self._grounded, source, target, hops)):
            return paths
        # No pairs can ground a latent language, nor a graph that has none.
        excepted = not self.grounded or not {source, target}.issubset(self.spec.written)
        trained = paths_between(nx.DiGraph(list(self.trained)), source, target, hops)
        return [path for path in trained if excepted or path.name in self.drawn]

    def reaches(self, source: str, target: str) -> bool:
        """Whether grounded edges lead from one language to the other."""
        graph = self._grounded
        return {source, target} <= graph.nodes and nx.has_path(graph, source, target)

    def is_grounded(self, path: Path) -> bool:
        """Whether pairs have taught every hop, directly or through other edges, or the whole."""
        whole = path.name in self.drawn and path in self.through_latent([path.name])
        return whole or all(self._grounded.has_edge(*hop) for hop in path.hops)

    def inflection(self, target: str) -> Inflection | None:
        """The languages of the hop into a target, if that reads a word with its tags."""
        return Inflection.read(self.spec.bundles, self.multi_source.get(target, ()), target)

    def stands_alone(self, hop: Hop) -> bool:
        """Whether an edge is worth scoring by itself: few beside tags are, nor an uncounted one."""
        read = self.multi_source.get(hop[1], ())
        tagged = not set(self.spec.bundles).isdisjoint([*hop, *read])
        idle = hop not in self.grounded and (self.spec.bundles or hop in self.spec.counted)
        return not (tagged or idle) or name_of(hop) in self.drawn

    @property
    def multi_source_paths(self) -> list[Path]:
        """Into each target that has learned to read several languages, from all of them."""
        return [
            Path(tuple(sources) if len(sources) == 2 else (), (), target)
            for target, sources in self.multi_source.items()
            if len(sources) > 1
        ]

    def pivot_paths(self, covered: Set[Hop], most: int) -> list[Path]:
        """The paths through pivots that translations between `covered` languages may take.

        Of more than `most` it is a sample, in which two languages have all of theirs or none.
        """
        graph, hops = self._grounded, self.spec.max_hops
        pairs = [pair for pair in permutations(self.spec.languages, 2) if pair in covered]
        pairs = [pair for pair in pairs if hops > 1 or not graph.has_edge(*pair)]
        pairs = [] if self.spec.bundles else pairs
        taken: dict[Hop, list[Path]] = {}
        for pair in Random(0).sample(pairs, len(pairs)):
            paths = [path for path in paths_between(graph, *pair, hops) if path.pivots]
            if (most := most - len(paths)) < 0:
                break
            taken[pair] = paths
        return [path for pair in pairs for path in taken.get(pair, ())]

    def through_latent(self, names: Iterable[str]) -> list[Path]:
        """Those of the named routes that translate by way of a latent language."""
        paths = (Path.named(name) for name in names if "-" in name)  # a family has no path
        written = set(self.spec.written)
        return [p for p in paths if not (p.is_round_trip or written.issuperset(p.pivots))]

    def scored_paths(self, covered: Set[Hop], every_edge: bool = False) -> list[Path]:
        """Multi-source paths, and as the budget lasts the edges, round trips and pivot paths.

        `covered` has the pairs of languages that some row has, and (a, a) where one has a.
        """
        edges = dict.fromkeys(filter(self.stands_alone, self._edges))
        place = {name: n for n, name in enumerate(self.spec.languages)}
        paths = [Path.of(*hop) for hop in edges if hop in covered]
        paths = paths if every_edge else some_of(paths, ONCE.routes)
        trips = [Path.of(a, b, a) for a, b in edges if (b, a) in edges and (a, a) in covered]
        trips = some_of(trips, ONCE.routes - len(paths))
        paths += self.pivot_paths(covered, ONCE.routes - len(paths) - len(trips))
        ordered = sorted(
            {*paths, *self.through_latent(self.drawn)},
            key=lambda path: (len(path.pivots), [*map(place.get, path.walk)]),
        )
        return [*self.multi_source_paths, *ordered, *trips]

    @cached_property
    def _grounded(self) -> nx.DiGraph:
        return nx.DiGraph(list(self.grounded))

    @cached_property
    def _edges(self) -> Collection[Hop]:
        return self.spec.graph().edges

    def _best(self, source: str, target: str) -> Path:
        """The best on validation of the shortest routes, and of those that clearly beat them."""
        if not (paths := self.ways(source, target)):
            raise UserError(
                f"'{target}' is unreachable from '{source}' along the edges that training "
                f"grounded: {listed(self.grounded) or 'none'}. Train with pairs that "
                "link them, or insist on a route with --direct or --via."
            )
        scores = {path: self.validation.get(path.name, {}) for path in paths}
        proven = [path for path in paths if scores[path].get("p_value", 0) < SIGNIFICANT]
        # Of equals the first is the shortest.
        return max(proven, key=lambda p: (scores[p].get("score", 0), self._is_first_hand(p)))

    def _is_first_hand(self, path: Path) -> bool:
        """Whether all its edges with adapters had pairs.

        Adapting takes few steps, too few for round trips alone to bring an edge up to its pivot.
        """
        models = self.spec.pretrained
        adapted = (hop for hop in path.hops if hop in models and models[hop].lora)
        return all(name_of(hop) in self.drawn for hop in adapted)

    def _check_hop(self, hop: Hop) -> None:
        if hop not in self._edges:
            raise UserError(
                f"'{hop[1]}' is unreachable from '{hop[0]}' in one hop: "
                f"the graph has no edge {hop[0]} -> {hop[1]}"
            )
        latent = set(hop) - set(self.spec.written)
        if not (self._grounded.has_edge(*hop) or latent or hop in self._warned):
            self._warned.add(hop)
            log.warning(
                f"the edge {name_of(hop)} is not grounded: no pairs taught it, directly or "
                "through other edges, so what it writes may not be a translation"
            )


def listed(hops: Collection[Hop]) -> str:
    """Edges for a message: the first few, and how many more there are."""
    more = len(hops) - MOST_NAMED
    return ", ".join(map(name_of, list(hops)[:MOST_NAMED])) + f" and {more:,} more" * (more > 0)
