"""Telling the user how far long work has got."""

import logging
import time
from collections.abc import Iterator, Sequence
from typing import TypeVar

log = logging.getLogger(__name__)

T = TypeVar("T")
EVERY = 5  # seconds


def announced(items: Sequence[T], what: str) -> Iterator[T]:
    """The items, with a line such as `40 of 90 routes scored` every few seconds."""
    last = time.monotonic()
    for done, item in enumerate(items):
        if (now := time.monotonic()) - last > EVERY:
            log.info(f"{done:,} of {len(items):,} {what}")
            last = now
        yield item
