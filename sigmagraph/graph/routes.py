"""Which routes a graph and its corpora allow, and which edges those routes ground."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import islice, product

import networkx as nx
from pydantic import NonNegativeFloat

from sigmagraph.config.options import Options
from sigmagraph.errors import UserError
from sigmagraph.graph.paths import Hop, Walk, hops_of, name_of, parse_walk
from sigmagraph.graph.spec import GraphSpec
from sigmagraph.neural.estimators import AnyEstimator, Estimator

ROUTE_LIMIT = 20_000


class RouteOptions(Options):
    weight: NonNegativeFloat = 1.0  # 0 removes the route
    estimator: AnyEstimator | None = None


@dataclass(frozen=True)
class Route:
    walk: Walk
    weight: float = 1.0
    estimator: Estimator | None = None  # if not the graph's

    @property
    def name(self) -> str:
        return name_of(self.walk)

    @property
    def ends(self) -> Hop:
        return self.walk[0], self.walk[-1]

    @property
    def kind(self) -> str:
        closed = self.walk[0] == self.walk[-1]
        if len(self.walk) == 2:
            return "denoising" if closed else "supervised"
        return "cycle" if closed else "pivot"


def grounded_by(walks: Iterable[Walk]) -> set[Hop]:
    """The edges that have pairs, or end a route whose generated hops are grounded."""
    waiting = [hops_of(walk) for walk in walks]
    grounded: set[Hop] = set()
    while new := {hops[-1] for hops in waiting if grounded.issuperset(hops[:-1])} - grounded:
        grounded |= new
    return {(source, target) for source, target in grounded if source != target}


def plan_routes(
    entries: Mapping[str, RouteOptions], spec: GraphSpec, covered: Collection[Hop]
) -> list[Route]:
    """The routes that a graph file asks for.

    `covered` has (a, b) where some training row has both languages, and (a, a) where a has text.
    """
    graph, shared = spec.graph(), spec.sharing != "edge"
    chosen: dict[Walk, RouteOptions] = {}
    if "auto" in entries:
        chosen |= dict.fromkeys(_automatic(graph, covered, spec.max_hops), entries["auto"])
        if shared:
            chosen |= {(name, name): entries["auto"] for name in graph}
    if "supervised" in entries:
        chosen |= {hop: entries["supervised"] for hop in graph.edges if hop in covered}
    if "denoising" in entries:
        chosen |= {(name, name): entries["denoising"] for name in graph}
    for text, options in entries.items():
        if text not in ("auto", "supervised", "denoising"):
            chosen[_listed(text, graph, covered)] = options
    routes = [
        Route(walk, options.weight, options.estimator)
        for walk, options in chosen.items()
        if options.weight != 0
    ]
    if not routes:
        raise UserError(
            f"routes: `{', '.join(entries)}` leaves nothing to train. An edge needs a training "
            "corpus with both its languages, or a cycle that leads back to its source."
        )
    if not shared and any(route.kind == "denoising" for route in routes):
        raise UserError("routes: with `sharing: edge`, denoising would train no edge's modules")
    return routes


def _automatic(graph: nx.DiGraph, covered: Collection[Hop], max_hops: int) -> list[Walk]:
    walks = list(islice(_possible(graph, covered, max_hops), ROUTE_LIMIT + 1))
    if len(walks) > ROUTE_LIMIT:
        raise UserError(
            f"routes: this graph has over {ROUTE_LIMIT:,} routes of up to {max_hops} hops. "
            "Lower `max_hops`, or list the `edges` or the `routes`."
        )
    if any(source != target for source, target in covered):  # with no pairs, any code will do
        grounded = grounded_by(walks)
        walks = [walk for walk in walks if grounded.issuperset(hops_of(walk)[:-1])]
    return sorted(walks, key=len)


def _possible(graph: nx.DiGraph, covered: Collection[Hop], max_hops: int) -> Iterator[Walk]:
    """Simple paths and cycles whose ends have a corpus."""
    for source, target in product(graph, graph):
        if (source, target) not in covered:
            continue
        if source != target:
            yield from map(tuple, nx.all_simple_paths(graph, source, target, max_hops))
        elif lasts := list(graph.predecessors(source)):
            for path in nx.all_simple_paths(graph, source, lasts, max_hops - 1):
                yield (*path, source)


def _listed(text: str, graph: nx.DiGraph, covered: Collection[Hop]) -> Walk:
    try:
        walk = parse_walk(text, list(graph))
    except UserError as error:
        raise UserError(f"routes.{text}: {error}") from None
    denoising = len(walk) == 2 and walk[0] == walk[1]
    for source, target in hops_of(walk):
        if not graph.has_edge(source, target) and not denoising:
            raise UserError(
                f"routes.{text}: '{target}' is unreachable from '{source}', "
                f"as `edges` has no {source} -> {target}"
            )
    if (walk[0], walk[-1]) not in covered:
        raise UserError(
            f"routes.{text}: no training corpus has both {walk[0]} and {walk[-1]}. "
            f"Add one, or let the route end where it starts."
        )
    return walk
