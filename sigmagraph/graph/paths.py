"""Paths through the graph of languages, and how they are written."""

from collections.abc import Collection, Iterable, Iterator
from itertools import islice, pairwise

import networkx as nx

from sigmagraph.errors import UserError, unknown

Hop = tuple[str, str]
Walk = tuple[str, ...]
"""The languages that a route passes, in order."""

MOST_PIVOT_PATHS = 10  # between two languages; a dense graph has far too many to try them all


def name_of(walk: Iterable[str]) -> str:
    return "-".join(walk)


def hops_of(walk: Walk) -> list[Hop]:
    return list(pairwise(walk))


def parse_walk(text: str, languages: Collection[str]) -> Walk:
    """
    >>> parse_walk("x-z-x", "xz"), parse_walk("xzx", "xz")
    (('x', 'z', 'x'), ('x', 'z', 'x'))
    """
    letters = "-" not in text and all(len(name) == 1 for name in languages)
    walk = tuple(text) if letters else tuple(name.strip() for name in text.split("-"))
    if len(walk) < 2:
        raise UserError(f"'{text}' is no route; write `auto`, `supervised` or languages as a-b-a")
    for name in walk:
        if name not in languages:
            raise UserError(unknown("language", name, languages))
    return walk


def paths_between(hops: Iterable[Hop], source: str, target: str, max_hops: int) -> Iterator[Walk]:
    """Simple paths, shortest first: those within `max_hops`, or else the shortest one."""
    graph = nx.DiGraph(list(hops))
    if (
        source != target
        and source in graph
        and target in graph
        and nx.has_path(graph, source, target)
    ):
        paths = islice(nx.shortest_simple_paths(graph, source, target), MOST_PIVOT_PATHS)
        for rank, path in enumerate(paths):
            if rank and len(path) - 1 > max_hops:
                return
            yield tuple(path)
