"""Which routes a graph and its corpora allow."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import islice, product
from typing import Annotated

import networkx as nx
import numpy as np
from pydantic import Field, NonNegativeFloat

from sigmagraph.config.options import Options
from sigmagraph.edges.spec import GraphSpec
from sigmagraph.errors import UserError
from sigmagraph.estimators.base import AnyEstimator, Estimator
from sigmagraph.graph.grounding import grounded_by, learned_hops
from sigmagraph.graph.paths import Hop, Walk, hops_of, name_of, parse_walk
from sigmagraph.graph.walks import RandomWalks

ROUTE_LIMIT = 20_000
RANDOM_WALKS = "random_walks"
DETOUR_WEIGHT = 0.1
_FAMILIES = "auto", "supervised", "denoising"


class RouteOptions(Options):
    weight: NonNegativeFloat = 1.0  # 0 removes the route
    estimator: AnyEstimator | None = None
    max_hops: Annotated[int, Field(ge=2)] = 6  # of random walks


@dataclass(frozen=True)
class Route:
    walk: Walk
    weight: float = 1.0
    estimator: Estimator | None = None  # the graph's, until a plan settles it
    sampler: RandomWalks | None = None  # if the walk is drawn afresh at each step

    @property
    def name(self) -> str:
        return RANDOM_WALKS if self.sampler else name_of(self.walk)

    @property
    def ends(self) -> Hop:
        return self.walk[0], self.walk[-1]

    @property
    def walks(self) -> list[Walk]:
        """Enough of its walks to show every edge that it can teach."""
        return self.sampler.examples if self.sampler else [self.walk]

    @property
    def kind(self) -> str:
        closed = self.walk[0] == self.walk[-1]
        if len(self.walk) > 2:
            return "cycle" if closed else "pivot"
        return "denoising" if closed else "supervised"

    def drawn(self, rng: np.random.Generator) -> "Route":
        return replace(self, walk=self.sampler.draw(rng)) if self.sampler else self


def plan_routes(
    entries: Mapping[str, RouteOptions],
    spec: GraphSpec,
    covered: Collection[Hop],
    inherited: Collection[Hop] = (),
    frozen: Collection[Hop] = (),
) -> list[Route]:
    """The routes that a graph file asks for. A named route overrides its family.

    `covered` has (a, b) where some training row has both languages, and (a, a) where a has text.
    An earlier run has grounded the `inherited` edges, and no route can teach the `frozen` ones.
    """
    chosen: dict[Walk, RouteOptions] = {}
    for family in _FAMILIES:
        if family in entries:
            walks = _family(family, spec, covered, inherited, frozen)
            options = entries[family]
            lesser = options.model_copy(update={"weight": options.weight * DETOUR_WEIGHT})
            chosen |= dict.fromkeys(walks, options)
            chosen |= dict.fromkeys(_detours(walks, {*covered, *inherited}, spec.fixed), lesser)
    for text, options in entries.items():
        if text != RANDOM_WALKS and "max_hops" in options.model_fields_set:
            raise UserError(
                f"routes.{text}: `max_hops` is for random_walks, or for the whole graph"
            )
        if text not in (*_FAMILIES, RANDOM_WALKS):
            chosen[walk := _listed(text, spec, covered)] = options
            if options.weight and (taught := learned_hops(walk, spec.fixed)[-1]) in frozen:
                raise UserError(f"routes.{text}: it would teach {name_of(taught)}, which is frozen")
    routes = [
        Route(walk, each.weight, each.estimator) for walk, each in chosen.items() if each.weight
    ]
    if (walking := entries.get(RANDOM_WALKS)) and walking.weight:
        graph = nx.restricted_view(spec.graph(), spec.languages.keys() - spec.written, spec.fixed)
        known = [*inherited, *(route.walk for route in routes)]
        grounded = grounded_by(known) if has_pairs([*covered, *inherited]) else graph.edges
        sampler = RandomWalks(graph, grounded, walking.max_hops)
        routes.append(Route(sampler.examples[0], walking.weight, walking.estimator, sampler))
    if not routes:
        raise UserError(
            f"routes: `{', '.join(entries)}` leaves nothing to train. An edge needs a training "
            "corpus with both its languages, or a cycle that leads back to its source."
        )
    if not spec.can_denoise and any(route.kind == "denoising" for route in routes):
        raise UserError(
            "routes: denoising trains no edge unless edges share modules; see `sharing`"
        )
    return routes


def has_pairs(covered: Collection[Hop]) -> bool:
    return any(source != target for source, target in covered)


def _family(
    family: str,
    spec: GraphSpec,
    covered: Collection[Hop],
    inherited: Collection[Hop],
    frozen: Collection[Hop],
) -> list[Walk]:
    fixed, teachable = spec.fixed, set(covered) - set(frozen)
    if family == "supervised":
        return [hop for hop in spec.graph().edges if hop in teachable and hop not in fixed]
    if family == "denoising":
        return [(name, name) for name in spec.written if (name, name) in teachable]
    walks = list(islice(_possible(spec.graph(), covered, spec.max_hops), ROUTE_LIMIT + 1))
    if len(walks) > ROUTE_LIMIT:
        raise UserError(
            f"routes: this graph has over {ROUTE_LIMIT:,} routes of up to {spec.max_hops} hops. "
            "Lower `max_hops`, list the `edges`, or use `routes: [supervised, random_walks]`."
        )
    walks = [w for w in walks if (hops := learned_hops(w, fixed)) and hops[-1] not in frozen]
    grounded, written = grounded_by([*walks, *inherited], fixed), spec.written
    paired = has_pairs([*covered, *inherited])

    def allowed(walk: Walk) -> bool:
        if not set(walk).issubset(written):  # a latent language is a private code by design
            return len(walk) == 3
        return grounded.issuperset(learned_hops(walk, fixed)[:-1]) or not paired

    return sorted(filter(allowed, walks), key=len)


def _detours(walks: list[Walk], trusted: set[Hop], fixed: Collection[Hop]) -> list[Walk]:
    """The walks whose edge a cycle teaches better.

    Edges without pairs have learned at second hand, so the fewer of them generate, the better.
    Where that is equal, a cycle's text beats the few pairs of a pivot loss. A function's reward
    is a lesson of its own, and is not compared.
    """
    flaws = {
        walk: (len(set(hops_of(walk)[:-1]) - trusted - set(fixed)), walk[0] != walk[-1])
        for walk in walks
        if len(walk) > 2 and walk[-2:] not in fixed
    }
    least: dict[Walk, tuple[int, bool]] = {}
    for walk, flaw in flaws.items():
        if walk[0] == walk[-1]:
            least[walk[-2:]] = min(flaw, least.get(walk[-2:], flaw))
    return [walk for walk, flaw in flaws.items() if flaw > least.get(walk[-2:], flaw)]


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


def _listed(text: str, spec: GraphSpec, covered: Collection[Hop]) -> Walk:
    try:
        walk = parse_walk(text, spec.languages)
    except UserError as error:
        raise UserError(f"routes.{text}: {error}") from None
    graph, denoising = spec.graph(), len(walk) == 2 and walk[0] == walk[1]
    for source, target in hops_of(walk):
        if not graph.has_edge(source, target) and not denoising:
            raise UserError(
                f"routes.{text}: '{target}' is unreachable from '{source}', "
                f"as `edges` has no {source} -> {target}"
            )
    if not learned_hops(walk, spec.fixed):
        raise UserError(f"routes.{text}: it has only functions, so there is nothing to learn")
    if (walk[0], walk[-1]) not in covered:
        raise UserError(
            f"routes.{text}: no training corpus has both {walk[0]} and {walk[-1]}. "
            "Add one, or let the route start and end in one language that has text."
        )
    return walk
