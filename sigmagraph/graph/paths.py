"""Paths through the graph of languages, and how they are written."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import islice, pairwise
from random import Random
from typing import TypeVar

import networkx as nx

from sigmagraph.errors import UserError, unknown

T = TypeVar("T")
Hop = tuple[str, str]
"""An edge's source and target."""

Walk = tuple[str, ...]
"""The languages that a route passes, in order.

The first may stand for several at once: `a+b`, or `*` for all but the one that comes next.
"""

OTHERS = "*"

MOST_PIVOT_PATHS = 10  # between two languages; a dense graph has far too many to try them all


def name_of(walk: Iterable[str]) -> str:
    """A route as it is shown and stored."""
    return "-".join(walk)


def hops_of(walk: Walk) -> list[Hop]:
    """The edges that a route passes."""
    return list(pairwise(walk))


def walk_of(name: str) -> Walk:
    """The route that a stored name stands for."""
    return tuple(name.split("-"))


def sources_of(walk: Walk, languages: Iterable[str]) -> list[str]:
    """The languages that a route begins at.

    >>> sources_of(("x+y", "z"), "xyz"), sources_of(("*", "y"), "xyz"), sources_of(("x", "y"), "")
    (['x', 'y'], ['x', 'z'], ['x'])
    """
    return [n for n in languages if n != walk[1]] if walk[0] == OTHERS else walk[0].split("+")


def is_multi_source(walk: Walk) -> bool:
    """Whether a route begins at several languages."""
    return walk[0] == OTHERS or "+" in walk[0]


def parse_walk(text: str, languages: Collection[str]) -> Walk:
    """A route as a user wrote it, checked.

    >>> parse_walk("x-z-x", "xz"), parse_walk("xzx", "xz"), parse_walk("x + y - z", "xyz")
    (('x', 'z', 'x'), ('x', 'z', 'x'), ('x+y', 'z'))
    """
    letters = "-" not in text and all(len(name) == 1 for name in languages)
    walk = tuple(text) if letters else tuple(name.strip() for name in text.split("-"))
    if len(walk) < 2:
        raise UserError(f"'{text}' is no route; write `auto`, `supervised` or languages as a-b-a")
    walk = "+".join(map(str.strip, walk[0].split("+"))), *walk[1:]
    sources = sources_of(walk, languages)
    for name in *sources, *walk[1:]:
        if name not in languages:
            raise UserError(unknown("language", name, languages))
    if is_multi_source(walk) and len({*sources, walk[1]}) <= len(sources):
        raise UserError(f"'{text}' names a language twice in its first hop")
    return walk


def paths_between(graph: nx.DiGraph, source: str, target: str, max_hops: int) -> Iterator[Walk]:
    """Simple paths, shortest first: those within `max_hops`, or else the shortest one."""
    if source != target and {source, target} <= graph.nodes and nx.has_path(graph, source, target):
        paths = islice(nx.shortest_simple_paths(graph, source, target), MOST_PIVOT_PATHS)
        for rank, path in enumerate(paths):
            if rank and len(path) - 1 > max_hops:
                return
            yield tuple(path)


def some_of(items: Sequence[T], most: int) -> list[T]:
    """At most this many of the items, in their order: a sample that is the same at every call."""
    places = Random(0).sample(range(len(items)), min(most, len(items)))
    return [items[place] for place in sorted(places)]
