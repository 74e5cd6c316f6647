"""How much is measured of a graph, whose routes grow with the square of its languages or faster."""

from collections.abc import Sequence
from random import Random
from typing import NamedTuple, TypeVar

T = TypeVar("T")


class Budget(NamedTuple):
    """What fits is taken whole, and of more there is a sample."""

    routes: int
    rows: int  # over all routes. A row counts for each of its sources, and each text in its beam.

    def share(self, share: float) -> "Budget":
        return Budget(round(share * self.routes), round(share * self.rows))


ONCE = Budget(routes=1_000, rows=500_000)  # for what a run does once: listing, and final scores
OFTEN = ONCE.share(0.06)  # for what it does again and again, or what costs more than translating


def some_of(items: Sequence[T], most: int) -> list[T]:
    """At most this many of the items, in their order: a sample that is the same at every call."""
    places = Random(0).sample(range(len(items)), max(0, min(most, len(items))))
    return [items[place] for place in sorted(places)]


def spaced(rows: Sequence[T], most: int) -> Sequence[T]:
    """At most so many rows, evenly spaced."""
    return rows[:: max(1, -(-len(rows) // most))]
