"""Which edges training has taught, and since when."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cache

from rapidfuzz.distance import Levenshtein

from sigmagraph.estimators.back_translation import BackTranslation
from sigmagraph.graph.grounding import grounded_by
from sigmagraph.graph.paths import Walk, hops_of, name_of, passed
from sigmagraph.graph.routes import SUPERVISED, DrawnRoute, MultiSourceRoute, Route
from sigmagraph.inference.routing import Router
from sigmagraph.inference.voting import MOST_RELATIVES
from sigmagraph.planning.plan import Plan

COMPARED = 100  # pairs, at most, that show how alike two languages are
UNLIKE = 3  # made-up pairs with nothing in common, or a few words could make a language the nearest


class Coverage:
    """The routes that have been drawn. Of a family's walks it keeps those that showed news."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.draws: dict[str, int] = {}  # by route
        self.first_drawn: dict[Walk, int] = {}  # the step
        self.nearest = _nearest(plan)
        self.restore(self.draws, self.first_drawn)

    def restore(self, draws: dict[str, int], first_drawn: dict[Walk, int]) -> None:
        """Go on from a checkpoint's counts."""
        self.draws, self.first_drawn = draws, first_drawn
        self._passed = set(passed(first_drawn))
        self._grounded = grounded_by(
            [*first_drawn, *self.plan.inherited], self.plan.experiment.fixed
        )

    def note(self, route: Route, walk: Walk, step: int) -> bool:
        """Count a step, and say whether it was the first to teach some edge from its pairs."""
        self.draws[route.name] = self.draws.get(route.name, 0) + 1
        if isinstance(route, MultiSourceRoute):
            walks = route.walks if self.draws[route.name] == 1 else []
        elif isinstance(route, DrawnRoute) and route.kind != SUPERVISED:
            *generating, taught = hops = hops_of(walk)
            grounds = taught not in self._grounded and self._grounded.issuperset(generating)
            walks = [walk] if grounds or not self._passed.issuperset(hops) else []
        else:
            walks = [walk]
        new = [taken for taken in walks if taken not in self.first_drawn]
        self.first_drawn |= dict.fromkeys(new, step)
        self._passed.update(passed(new))
        for *generating, taught in map(hops_of, new):
            if self._grounded.issuperset(generating):
                self._grounded.add(taught)
        return bool(new) and route.kind == SUPERVISED

    def router(self, step: int) -> Router:
        """What the weights of this step can translate."""
        plan = self.plan
        earlier = plan.warm_start.router if plan.warm_start else Router(plan.experiment, ())
        learned = [walk for walk, first in self.first_drawn.items() if first <= step]
        drawn = [route for route in plan.routes if route.name in self.draws]
        teachers = set(plan.experiment.teachers).intersection(plan.inherited)
        return Router(
            plan.experiment,
            sorted(grounded_by([*learned, *plan.inherited], plan.experiment.fixed)),
            sorted(passed([*learned, *earlier.trained, *teachers])),
            read_together(plan, drawn),
            drawn=self.draws,
            nearest=self.nearest,
            paired={*map(name_of, plan.examples), *earlier.paired},
        )


def read_together(plan: Plan, routes: Iterable[Route]) -> dict[str, list[str]]:
    """By target, the sources that these routes or an earlier run teach it to read at once."""
    earlier = plan.warm_start.router.multi_source if plan.warm_start else {}
    hops = {(source, target) for target, sources in earlier.items() for source in sources}
    for route in (route for route in routes if isinstance(route, MultiSourceRoute)):
        if not (route.has_hidden and isinstance(plan.estimators[route.name], BackTranslation)):
            hops.update(route.hops)
    spec, names = plan.experiment, plan.experiment.languages
    for hop in set(spec.counted).intersection(plan.inherited) if spec.bundles else ():
        hops.update([hop], ((name, hop[1]) for name in spec.bundles))
    readable = {
        target: [source for source in names if (source, target) in hops] for target in names
    }
    return {target: sources for target, sources in readable.items() if sources}


def _nearest(plan: Plan) -> Mapping[str, Sequence[str]]:
    """For each target with many relatives, which have its symbols: those by edit distance."""
    if plan.warm_start and plan.experiment.freeze:  # it must translate as it did
        return plan.warm_start.router.nearest

    @cache
    def distance(first: str, second: str) -> float:
        pairs = plan.pairs((first, second), COMPARED)
        edits = sum(Levenshtein.normalized_distance(*pair) for pair in pairs)
        return (edits + UNLIKE) / (len(pairs) + UNLIKE)

    nearest, options = {}, plan.experiment.languages
    for target, sources in read_together(plan, plan.routes).items():
        shared = options[target].vocabulary
        relatives = [name for name in sources if shared and options[name].vocabulary == shared]
        if len(relatives) > MOST_RELATIVES:
            nearest[target] = sorted(relatives, key=lambda name: distance(*sorted([name, target])))
    return nearest
