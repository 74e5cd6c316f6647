"""A route: a path through the graph, whose loss training draws."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sigmagraph.graph.paths import Hop, Path, Walk, name_of
from sigmagraph.graph.walks import Sampler

AUTO, SUPERVISED, DENOISING = "auto", "supervised", "denoising"
RANDOM_WALKS, MULTI_SOURCE, GAPS = "random_walks", "multi_source", "gaps"
CYCLES = "cycles"  # what `auto` draws in a large graph, beside `supervised`
LIKELIHOOD, IMITATION = "likelihood", "imitation"


@dataclass(frozen=True)
class Route:
    """A path whose hops generate, all but the last, which is scored against a corpus."""

    walk: Walk
    weight: float = 1.0
    entry: str = AUTO  # the key under `routes` that asked for it

    @property
    def name(self) -> str:
        return name_of(self.walk)

    @property
    def ends(self) -> Hop:
        """The languages that its corpus needs."""
        return self.walk[0], self.walk[-1]

    @property
    def walks(self) -> list[Walk]:
        """Enough of its walks to show every edge that it can teach."""
        return [self.walk]

    @property
    def kind(self) -> str:
        """`supervised`, `denoising`, `cycle` or `pivot`; a subclass has two more."""
        closed = self.walk[0] == self.walk[-1]
        if len(self.walk) > 2:
            return "cycle" if closed else "pivot"
        return DENOISING if closed else SUPERVISED

    @property
    def serves(self) -> str | None:
        """The language that it teaches to write. A family has none, and chooses as it draws."""
        return self.walk[-1]

    @property
    def has_hidden(self) -> bool:
        """Whether it has a hidden text, and so needs an estimator."""
        return len(self.walk) > 2 or self.kind == LIKELIHOOD

    def drawn(self, rng: np.random.Generator) -> Walk:
        """The walk of one training step."""
        return self.walk


@dataclass(frozen=True)
class UnpairedRoute(Route):
    """Teaches its first edge from its source's text alone: by likelihood, or by imitation."""

    imitates: Hop | None = None  # the edge whose outputs are its targets

    @property
    def ends(self) -> Hop:
        return self.walk[0], self.walk[0]

    @property
    def kind(self) -> str:
        return IMITATION if self.imitates else LIKELIHOOD


@dataclass(frozen=True, kw_only=True)
class DrawnRoute(Route):
    """A family of routes under one name, of which each step draws one. `walk` is an example."""

    family: str
    sampler: Sampler

    @property
    def name(self) -> str:
        return self.family

    @property
    def walks(self) -> list[Walk]:
        return list(self.sampler.examples)

    @property
    def kind(self) -> str:
        return SUPERVISED if self.family == SUPERVISED else "cycle"

    @property
    def serves(self) -> str | None:
        return None

    def drawn(self, rng: np.random.Generator) -> Walk:
        return self.sampler.draw(rng)


@dataclass(frozen=True, kw_only=True)
class MultiSourceRoute(Route):
    """Predicts a row's cells from any subset of its other cells, along these edges at once."""

    hops: tuple[Hop, ...]  # `walk` is the first of them
    path: Path | None = None  # the family, which writes every language, has none

    @property
    def name(self) -> str:
        return self.path.name if self.path else MULTI_SOURCE

    @property
    def walks(self) -> list[Walk]:
        return list(self.hops)

    @property
    def kind(self) -> str:
        return SUPERVISED

    @property
    def serves(self) -> str | None:
        return self.path.stops[0] if self.path else None


@dataclass(frozen=True, kw_only=True)
class RowCycle(MultiSourceRoute):
    """`*-z-*`: reads a row that lacks z, writes z, and must give each cell back from that alone.

    Its `hops` are those into z, and the family `gaps` has several such languages.
    """

    @property
    def name(self) -> str:
        return self.path.name if self.path else GAPS

    @property
    def walks(self) -> list[Walk]:
        return [(source, hidden, source) for source, hidden in self.hops]

    @property
    def kind(self) -> str:
        return "cycle"

    @cached_property
    def sources(self) -> dict[str, list[str]]:
        """By hidden language, those that it is written from."""
        sources: dict[str, list[str]] = {}
        for source, hidden in self.hops:
            sources.setdefault(hidden, []).append(source)
        return sources


def kind_of(name: str) -> str:
    """The kind of a route whose name was stored."""
    if name in (CYCLES, RANDOM_WALKS, GAPS):
        return "cycle"
    if name in (SUPERVISED, MULTI_SOURCE):
        return SUPERVISED
    if (path := Path.named(name)).is_multi_source:
        return "cycle" if path.pivots else SUPERVISED
    return Route(path.walk).kind
