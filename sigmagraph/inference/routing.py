"""Which route a translation takes, and which routes are worth scoring."""

import logging
from collections.abc import Collection, Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import permutations
from random import Random
from typing import Any

import networkx as nx

from sigmagraph.data.inflection import Inflection
from sigmagraph.edges.spec import GraphSpec
from sigmagraph.errors import UserError, unknown
from sigmagraph.graph.budget import ONCE, some_of
from sigmagraph.graph.paths import OTHERS, Hop, Path, name_of, paths_between

log = logging.getLogger(__name__)

Via = str | Sequence[str] | None
"""Pivot languages. None chooses the route; an empty list insists on the direct edge."""

SIGNIFICANT = 0.05
MOST_PIVOTS = 2  # in a vote that was not asked for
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
    paired: Collection[str] = ()  # each `a-b` that some training row has
    votes: Mapping[str, Sequence[str]] = field(default_factory=dict)  # the routes of each `a-*-b`
    _warned: set[Hop] = field(default_factory=set, init=False)
    _voters: dict[tuple[str, str, bool], list[Path]] = field(default_factory=dict, init=False)

    def route(self, sources: Sequence[str], target: str, via: Via = None) -> Path:
        """The path of a request. Without `via` it is one route, which may lead a vote."""
        path = Path(tuple(sources), tuple(self.check_languages(sources, target, via)), target)
        if via is None and not (bare := self.bare(path)).is_multi_source:
            best = self._best(*bare.ends, set(sources))
            path = replace(best, sources=path.sources)
        self.check(path)
        return path

    def check(self, path: Path) -> None:
        """Refuse a path that the run cannot take."""
        if path.is_multi_source and path.is_round_trip:
            raise UserError(f"{path.name} is only for training: a translation has one target")
        if path.is_vote:
            self._best(*path.ends, set(path.sources))
            return
        bare, stop = self.bare(path), path.stops[0]
        for source in bare.sources if bare.is_multi_source else ():
            if source not in self.multi_source.get(stop, ()):
                self._best(source, stop, {source})  # it will vote, so it needs a route of its own
        for hop in bare.hops:
            self._check_hop(hop)
        for name in set(self.spec.given_on(bare.hops)).difference(path.sources):
            raise UserError(f"{bare.name} also reads {name}, so name that as a source too")

    def bare(self, path: Path) -> Path:
        """The path without those of its sources that edges are only given beside another."""
        read = tuple(name for name in path.sources if name not in self.spec.given.values())
        return replace(path, sources=read) if len(read) == 1 else path

    def whole(self, path: Path) -> Path:
        """The path with those that its edges need."""
        return replace(
            path,
            sources=tuple(
                dict.fromkeys([*path.sources, *self.spec.given_on(self.bare(path).hops)])
            ),
        )

    def parts_of(self, path: Path) -> list[Path]:
        """The routes that a path stands for: those of a vote, or else itself."""
        if not path.is_vote:
            return [self.bare(path)]
        return [*map(Path.named, self.votes.get(path.name, ()))] or self.voters(*path.ends, True)

    def default(self, path: Path) -> Path:
        """What a request without pivots takes, where this is its route: that, or its vote."""
        vote = replace(path, pivots=(OTHERS,))
        return vote if vote.name in self.votes else path

    def is_tested(self, path: Path) -> bool:
        """Whether some training or validation rows have its source and its target."""
        if path.is_multi_source or path.is_round_trip or not {*path.ends} <= {*self.spec.written}:
            return True
        ways = [path, *self.ways(*path.ends)]
        known = name_of(path.ends) in self.paired or path.ends in self.spec.fixed
        return known or any(way.name in self.validation for way in ways)

    def ballots(self) -> dict[str, list[str]]:
        """For each edge that nothing has tested: itself, and the pivots that pairs taught best.

        Either may be far better, so each scores the other's output. A function might
        not be trusted when the run is opened, and a pretrained model takes too long.
        """
        spec, ballots = self.spec, dict[str, list[str]]()
        plain = {hop for hop in self.grounded if {*hop} <= {*spec.written}}
        plain -= {*spec.fixed, *spec.pretrained, *spec.structured}

        def second_hand(path: Path) -> int:
            return sum(name_of(hop) not in self.paired for hop in path.hops)

        for hop in sorted(plain) if spec.max_hops > 1 and not spec.bundles else ():
            if name_of(hop) not in self.paired and name_of(hop) not in self.validation:
                ways = (Path.of(hop[0], name, hop[1]) for name in self._grounded[hop[0]])
                pivots = sorted((p for p in ways if plain >= {*p.hops}), key=second_hand)
                best = [
                    p.name for p in pivots[:MOST_PIVOTS] if second_hand(p) == second_hand(pivots[0])
                ]
                ballots |= (
                    {name_of((hop[0], OTHERS, hop[1])): [name_of(hop), *best]} if best else {}
                )
        return ballots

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
                paths = [self._best(source, target, set(self.spec.languages))]
                for hop in paths[0].hops:
                    self._check_hop(hop)
            elif not paths and source in self.multi_source.get(target, ()):  # still in training
                paths = [Path.of(source, target)]
            self._voters[key] = paths
        return self._voters[key]

    def check_languages(self, sources: Sequence[str], target: str, via: Via = None) -> list[str]:
        """A request's pivots, once its languages are known to make sense."""
        several = isinstance(via, Iterable) and not isinstance(via, str)
        pivots: list[Any] = [] if via is None else list(via) if several else [via]
        for name in *sources, *(() if pivots == [OTHERS] and len(sources) == 1 else pivots), target:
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
        if path.is_vote:
            return all(map(self.is_grounded, self.parts_of(path)))
        path = self.bare(path)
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

    def scored_paths(
        self, covered: Set[Hop], most: int = ONCE.routes, every_edge: bool = False
    ) -> list[Path]:
        """Multi-source paths, and as `most` lasts the edges, votes, round trips and pivot paths.

        `covered` has the pairs of languages that some row has, and (a, a) where one has a.
        """
        edges = dict.fromkeys(filter(self.stands_alone, self._edges))
        place = {name: n for n, name in enumerate(self.spec.languages)}
        paths = [Path.of(*hop) for hop in edges if hop in covered]
        paths = paths if every_edge else some_of(paths, most)
        votes = [vote for path in paths if (vote := self.default(path)) != path]
        paths += some_of(votes, most - len(paths))
        trips = [Path.of(a, b, a) for a, b in edges if (b, a) in edges and (a, a) in covered]
        trips = some_of(trips, most - len(paths))
        paths += self.pivot_paths(covered, most - len(paths) - len(trips))
        ordered = sorted(
            {*paths, *self.through_latent(self.drawn)},
            key=lambda path: (len(path.pivots), [place.get(name, -1) for name in path.walk]),
        )
        return [*self.multi_source_paths, *map(self.whole, [*ordered, *trips])]

    @cached_property
    def _grounded(self) -> nx.DiGraph:
        return nx.DiGraph(list(self.grounded))

    @cached_property
    def _edges(self) -> Collection[Hop]:
        return self.spec.graph().edges

    def _best(self, source: str, target: str, cells: Set[str]) -> Path:
        """The best on validation of the shortest routes, and of those that clearly beat them."""
        if not (paths := self.ways(source, target)):
            raise UserError(
                f"'{target}' is unreachable from '{source}' along the edges that training "
                f"grounded: {listed(self.grounded) or 'none'}. Train with pairs that "
                "link them, or insist on a route with --direct or --via."
            )
        paths = [p for p in paths if cells >= {*self.spec.given_on(p.hops)}] or paths
        scores = {path: self.validation.get(self.whole(path).name, {}) for path in paths}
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
