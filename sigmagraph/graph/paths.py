"""Paths through the graph of languages, and how they are written."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice, pairwise

import networkx as nx

from sigmagraph.errors import UserError, unknown

Hop = tuple[str, str]
"""An edge's source and target."""

Walk = tuple[str, ...]
"""Languages that follow one another along edges, as a training step passes them."""

OTHERS = "*"

MOST_PIVOT_PATHS = 10  # between two languages; a dense graph has far too many to try them all


@dataclass(frozen=True)
class Path:
    """From one language or several, through any pivots, to a target.

    >>> Path.named("x+y-p-z")
    Path(sources=('x', 'y'), pivots=('p',), target='z')
    >>> Path((), (), "z").name, Path.of("x", "p", "z").hops
    ('*-z', [('x', 'p'), ('p', 'z')])
    """

    sources: tuple[str, ...]  # none stands for all the languages that the path does not pass
    pivots: tuple[str, ...]
    target: str

    @classmethod
    def of(cls, *walk: str) -> "Path":
        """The path from the first of these languages through the others."""
        return cls(walk[:1], walk[1:-1], walk[-1])

    @classmethod
    def named(cls, name: str) -> "Path":
        """The path that a stored name stands for."""
        start, *pivots, target = name.split("-")
        return cls(() if start == OTHERS else tuple(start.split("+")), tuple(pivots), target)

    @classmethod
    def parse(cls, text: str, languages: Collection[str]) -> "Path":
        """A path as a user wrote it, checked.

        >>> [Path.parse(text, "xyz").name for text in ("x-z-x", "xzx", "x + y - z")]
        ['x-z-x', 'x-z-x', 'x+y-z']
        """
        letters = "-" not in text and all(len(name) == 1 for name in languages)
        parts = list(text) if letters else [part.strip() for part in text.split("-")]
        if len(parts) < 2:
            raise UserError(
                f"'{text}' is no route; write `auto`, `supervised` or languages as a-b-a"
            )
        path = cls.named(name_of("+".join(map(str.strip, part.split("+"))) for part in parts))
        stops = path.pivots if path.is_round_trip else path.stops[path.is_vote :]
        for name in *path.sources, *stops:
            if name not in languages:
                raise UserError(unknown("language", name, languages))
        if path.is_multi_source and len({*path.sources, path.stops[0]}) <= len(path.sources):
            raise UserError(f"'{text}' names a language twice in its first hop")
        return path

    @property
    def name(self) -> str:
        """As it is shown and stored."""
        return name_of(["+".join(self.sources) or OTHERS, *self.stops])

    @property
    def is_multi_source(self) -> bool:
        return len(self.sources) != 1

    @property
    def is_edge(self) -> bool:
        return not (self.is_multi_source or self.pivots)

    @property
    def is_vote(self) -> bool:
        """Whether it is `a-*-b`, which stands for several routes that decide together."""
        return self.pivots == (OTHERS,) and not (self.is_multi_source or self.is_round_trip)

    @property
    def is_round_trip(self) -> bool:
        """Whether it ends where it begins. For several sources, its `target` names them all."""
        return set(self.sources or OTHERS) == set(self.target.split("+"))

    @property
    def stops(self) -> Walk:
        """The languages that are written on the way, with the target."""
        return *self.pivots, self.target

    @property
    def walk(self) -> Walk:
        """Its languages in order, from the first that stands alone."""
        return self.stops if self.is_multi_source else (*self.sources, *self.stops)

    @property
    def ends(self) -> Hop:
        """The source and the target of a path that has one source."""
        [source] = self.sources
        return source, self.target

    @property
    def key(self) -> Hop:
        """What a leg's weights are kept under: its edge, or `*` and its target."""
        return OTHERS if self.is_multi_source else self.sources[0], self.target

    @property
    def hops(self) -> list[Hop]:
        """The edges that it passes. Several sources read together are no edge."""
        return hops_of(self.walk)

    @property
    def legs(self) -> list["Path"]:
        """The paths of one hop that it consists of."""
        later = (Path.of(*hop) for hop in pairwise(self.stops))
        return [Path(self.sources, (), self.stops[0]), *later]

    def sources_among(self, languages: Iterable[str]) -> list[str]:
        """Its sources by name, where `*` stands for these languages."""
        return list(self.sources or (name for name in languages if name not in self.stops))


def name_of(walk: Iterable[str]) -> str:
    """A walk or an edge as it is shown and stored."""
    return "-".join(walk)


def hops_of(walk: Walk) -> list[Hop]:
    """The edges that a walk passes."""
    return list(pairwise(walk))


def passed(walks: Iterable[Walk]) -> list[Hop]:
    """The edges that some of the walks pass, each once."""
    return list(dict.fromkeys((a, b) for walk in walks for a, b in hops_of(walk) if a != b))


def paths_between(graph: nx.DiGraph, source: str, target: str, max_hops: int) -> Iterator[Path]:
    """Simple paths, shortest first: those within `max_hops`, or else the shortest one."""
    if source != target and {source, target} <= graph.nodes and nx.has_path(graph, source, target):
        for rank, walk in enumerate(
            islice(nx.shortest_simple_paths(graph, source, target), MOST_PIVOT_PATHS)
        ):
            if rank and len(walk) - 1 > max_hops:
                return
            yield Path.of(*walk)
            if max_hops == 1:  # looking for the next costs much in a dense graph
                return
