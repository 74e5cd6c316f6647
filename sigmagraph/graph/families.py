"""From the `routes` of a graph file to the routes that its graph and corpora allow."""

from collections.abc import Iterator, Mapping, Set
from dataclasses import replace
from itertools import islice, product
from typing import Annotated

import networkx as nx
from pydantic import Field, NonNegativeFloat

from sigmagraph.config.options import Options
from sigmagraph.errors import UserError
from sigmagraph.graph.budget import ONCE
from sigmagraph.graph.grounding import grounded_by, learned_hops
from sigmagraph.graph.paths import Hop, Path, Walk, hops_of, name_of
from sigmagraph.graph.routes import (
    AUTO,
    CYCLES,
    DENOISING,
    GAPS,
    MULTI_SOURCE,
    RANDOM_WALKS,
    SUPERVISED,
    DrawnRoute,
    MultiSourceRoute,
    Route,
    RowCycle,
    UnpairedRoute,
)
from sigmagraph.graph.topology import Topology
from sigmagraph.graph.walks import AnyOf, Cycles, RandomWalks, Sampler

DETOUR_WEIGHT = 0.1
WALK_HOPS = 6
FAMILIES = AUTO, SUPERVISED, DENOISING, MULTI_SOURCE, GAPS, RANDOM_WALKS


class RouteEntry(Options):
    """What the graph needs of an entry under `routes`."""

    weight: NonNegativeFloat = 1.0  # 0 removes the route
    max_hops: Annotated[int, Field(ge=2)] = WALK_HOPS  # of random walks
    imitates: str | None = None  # a language: the edge into it gives this route its targets


def plan_routes(
    entries: Mapping[str, RouteEntry], topology: Topology, most_listed: int = ONCE.routes
) -> list[Route]:
    """The routes that a graph file asks for. A named route overrides its family.

    A family of more than `most_listed` routes is drawn from at each step, under one name.
    """
    for text, options in entries.items():
        if text != RANDOM_WALKS and options.max_hops != WALK_HOPS:
            raise UserError(
                f"routes.{text}: `max_hops` is for random_walks, or for the whole graph"
            )
        if text in FAMILIES and options.imitates:
            raise UserError(f"routes.{text}: `imitates` is for a route of one hop, such as a-b")
    named = [
        _named(text, entry, topology) for text, entry in entries.items() if text not in FAMILIES
    ]
    taken = {route.walk for route in named if not isinstance(route, MultiSourceRoute)}
    # Nothing else can teach a generative model, so its route need not be asked for.
    derived: list[Route] = [UnpairedRoute(walk) for walk in topology.explaining]
    derived += [
        route
        for family in (AUTO, SUPERVISED, DENOISING, MULTI_SOURCE, GAPS)
        if family in entries
        for route in _family(family, entries[family].weight, topology, most_listed, taken)
    ]
    routes = [route for route in {r.name: r for r in [*derived, *named]}.values() if route.weight]
    if (walking := entries.get(RANDOM_WALKS)) and walking.weight:
        graph = nx.restricted_view(
            topology.graph, topology.graph.nodes - topology.written, topology.fixed
        )
        known = [*topology.inherited, *(walk for route in routes for walk in route.walks)]
        grounded = grounded_by(known) if topology.has_pairs else graph.edges
        sampler = RandomWalks(graph, grounded, walking.max_hops)
        routes += _drawn(RANDOM_WALKS, RANDOM_WALKS, walking.weight, sampler)
    if not routes:
        raise UserError(
            f"routes: `{', '.join(entries)}` leaves nothing to train. An edge needs a training "
            "corpus with both its languages, or a cycle that leads back to its source."
        )
    return routes


def _family(
    family: str, weight: float, topology: Topology, most_listed: int, named: Set[Walk]
) -> list[Route]:
    if family == DENOISING:
        texts = topology.covered - topology.frozen
        return [Route((n, n), weight, family) for n in topology.graph if (n, n) in texts]
    if family == MULTI_SOURCE:
        hops = tuple(topology.supervised)
        # It stands for a route into each language.
        weight *= len({target for _, target in hops})
        return [MultiSourceRoute(hops[0], weight, family, hops=hops)] if hops else []
    if family == GAPS:
        paired = set(topology.supervised)
        hops = tuple(h for h in topology.supervised if h in topology.gaps and h[::-1] in paired)
        # It weighs as much as `multi_source`.
        weight *= len({target for _, target in paired})
        return [RowCycle((*hop, hop[0]), weight, family, hops=hops) for hop in hops[:1]]
    if family == SUPERVISED:
        walks: list[Walk] = [*topology.supervised]
    else:
        possible = _possible(topology.graph, topology.covered, topology.max_hops)
        walks = list(islice(possible, most_listed + 1))
    if len(walks) > most_listed:
        return _unlisted(family, weight, topology, named)
    walks = _allowed(walks, topology)
    detours = set(_detours(walks, topology.covered | topology.inherited, topology.fixed))
    return [Route(w, weight * DETOUR_WEIGHT if w in detours else weight, family) for w in walks]


def _unlisted(family: str, weight: float, topology: Topology, named: Set[Walk]) -> list[Route]:
    """`supervised` or `auto` in a large graph. Each family weighs as much as its edges would."""
    pairs = AnyOf([hop for hop in topology.supervised if hop not in named])
    routes = _drawn(SUPERVISED, family, weight * len(pairs.examples), pairs)
    if family == SUPERVISED:
        return routes
    cycles = Cycles(topology, named)
    routes += _drawn(CYCLES, family, weight * len(cycles.examples), cycles)
    # These need estimators of their own, and are no more than the edges.
    graph, written = topology.graph, topology.written
    special = [(a, b, a) for a, b in graph.edges if b not in written and graph.has_edge(b, a)]
    special += [(a, b, c) for b, c in sorted(topology.fixed) for a in graph.predecessors(b)]
    return routes + [
        Route(walk, weight, family)
        for walk in special
        if (walk[0], walk[-1]) in topology.covered and _teaches(walk, topology)
    ]


def _drawn(family: str, entry: str, weight: float, sampler: Sampler) -> list[Route]:
    first = sampler.examples[:1]
    return [DrawnRoute(walk, weight, entry, family=family, sampler=sampler) for walk in first]


def _teaches(walk: Walk, topology: Topology) -> bool:
    hops = learned_hops(walk, topology.fixed)
    return bool(hops) and hops[-1] not in topology.frozen


def _allowed(walks: list[Walk], topology: Topology) -> list[Walk]:
    """Those that teach an edge, and generate only through grounded ones. The shortest first."""
    walks = [walk for walk in walks if _teaches(walk, topology)]
    grounded = grounded_by([*walks, *topology.inherited], topology.fixed)
    paired = topology.has_pairs

    def allowed(walk: Walk) -> bool:
        if not set(walk) <= topology.written:  # a latent language is a private code by design
            return len(walk) <= 3
        return grounded.issuperset(learned_hops(walk, topology.fixed)[:-1]) or not paired

    return sorted(filter(allowed, walks), key=len)


def _detours(walks: list[Walk], trusted: Set[Hop], fixed: Set[Hop]) -> list[Walk]:
    """The walks whose edge a cycle teaches better.

    Edges without pairs have learned at second hand, so the fewer of them generate, the better.
    Where that is equal, a cycle's text beats the few pairs of a pivot loss. A function's reward
    is another kind of signal, and is not compared.
    """
    flaws = {
        walk: (len(set(hops_of(walk)[:-1]) - trusted - fixed), walk[0] != walk[-1])
        for walk in walks
        if len(walk) > 2 and walk[-2:] not in fixed
    }
    least: dict[Walk, tuple[int, bool]] = {}
    for walk, flaw in flaws.items():
        if walk[0] == walk[-1]:
            least[walk[-2:]] = min(flaw, least.get(walk[-2:], flaw))
    return [walk for walk, flaw in flaws.items() if flaw > least.get(walk[-2:], flaw)]


def _possible(graph: nx.DiGraph, covered: Set[Hop], max_hops: int) -> Iterator[Walk]:
    """Simple paths and cycles whose ends have a corpus."""
    for source, target in product(graph, graph):
        if (source, target) not in covered:
            continue
        if source != target:
            yield from map(tuple, nx.all_simple_paths(graph, source, target, max_hops))
        elif lasts := list(graph.predecessors(source)):
            for path in nx.all_simple_paths(graph, source, lasts, max_hops - 1):
                yield (*path, source)


def _named(text: str, options: RouteEntry, topology: Topology) -> Route:
    try:
        path, weight = Path.parse(text, topology.graph), options.weight
        if path.is_vote:
            raise UserError("a vote only translates; name its routes, or write `auto`")
        if path.is_multi_source:
            return _multi_source(path, text, options, topology)
        walk = path.walk
        if options.imitates:
            return _imitation(UnpairedRoute(walk, weight, text), options.imitates, topology)
        for explaining in topology.explaining:
            if walk in (explaining, explaining[:2]):
                return UnpairedRoute(explaining, weight, text)
        _check(walk, weight, topology)
        return Route(walk, weight, text)
    except UserError as error:
        raise UserError(f"routes.{text}: {error}") from None


def _multi_source(path: Path, text: str, options: RouteEntry, topology: Topology) -> Route:
    if options.imitates or len(path.pivots) != path.is_round_trip:
        raise UserError(
            "a route from several languages is one hop, as `*-z`, or a round trip, as `*-z-*`"
        )
    if path.pivots:
        return _row_cycle(path, text, options.weight, topology)
    hops = tuple((source, path.target) for source in path.sources_among(topology.graph))
    for hop in hops:
        _check(hop, options.weight, topology)
    return MultiSourceRoute(hops[0], options.weight, text, hops=hops, path=path)


def _row_cycle(path: Path, text: str, weight: float, topology: Topology) -> Route:
    [hidden] = path.pivots
    sources = path.sources_among(name for name in topology.graph if name in topology.written)
    for source in sources:
        _check((source, hidden, source), weight, topology)
    if not (hops := tuple((name, hidden) for name in sources if (name, hidden) in topology.gaps)):
        raise UserError(
            f"no training row of two or more columns lacks {hidden}, so it has no gap to learn from"
        )
    return RowCycle((*hops[0], hops[0][0]), weight, text, hops=hops, path=path)


def _imitation(route: UnpairedRoute, language: str, topology: Topology) -> Route:
    teacher = route.walk[0], language
    if len(route.walk) > 2 or route.walk == teacher or not topology.graph.has_edge(*teacher):
        raise UserError(
            f"a route of one hop imitates another edge from its source, so `edges` needs "
            f"{teacher[0]} -> {language} beside the edge that learns"
        )
    if route.ends not in topology.covered:
        raise UserError(f"no training corpus has {teacher[0]}")
    _check(route.walk, route.weight, replace(topology, covered={(teacher[0], route.walk[1])}))
    return replace(route, imitates=teacher)


def _check(walk: Walk, weight: float, topology: Topology) -> None:
    denoising = len(walk) == 2 and walk[0] == walk[1]
    for source, target in hops_of(walk):
        if not topology.graph.has_edge(source, target) and not denoising:
            raise UserError(
                f"'{target}' is unreachable from '{source}', as `edges` has no {source} -> {target}"
            )
    if not (hops := learned_hops(walk, topology.fixed)):
        raise UserError("it has only functions, so there is nothing to learn")
    if (walk[0], walk[-1]) not in topology.covered:
        raise UserError(
            f"no training corpus has both {walk[0]} and {walk[-1]}. "
            "Add one, or let the route start and end in one language that has text."
        )
    if weight and hops[-1] in topology.frozen:
        raise UserError(f"it would teach {name_of(hops[-1])}, which is frozen or generative")
