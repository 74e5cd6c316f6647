"""Which edges can be trusted to translate, rather than to speak a private code."""

from collections.abc import Collection, Iterable

from sigmagraph.graph.paths import Hop, Walk, hops_of


def learned_hops(walk: Walk, fixed: Collection[Hop]) -> list[Hop]:
    """The hops up to the one that a route teaches: its last that is no function."""
    hops = hops_of(walk)
    while hops and hops[-1] in fixed:
        hops.pop()
    return hops


def grounded_by(walks: Iterable[Walk], fixed: Collection[Hop] = ()) -> set[Hop]:
    """The grounded edges: functions, those with pairs, and those taught through grounded ones."""
    waiting = [hops for walk in walks if (hops := learned_hops(walk, fixed))]
    grounded = set(fixed)
    while new := {hops[-1] for hops in waiting if grounded.issuperset(hops[:-1])} - grounded:
        grounded |= new
    return {(source, target) for source, target in grounded if source != target}
