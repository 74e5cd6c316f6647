"""Translating batches side by side. A narrow model's single products are too small to share out."""

import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

import torch
from torch import distributed

B = TypeVar("B")
T = TypeVar("T")

MOST = 4  # beyond these, threads only wait for Python's lock

_threads = ContextVar("threads", default=1)


@contextmanager
def batch_threads(count: int) -> Iterator[None]:
    """Let translators use so many threads for a while. Their networks must be in eval mode."""
    before = _threads.set(min(count, MOST))
    try:
        yield
    finally:
        _threads.reset(before)


def side_by_side(work: Callable[[B], T], batches: Sequence[B]) -> list[T]:
    """Each batch's result."""
    if _threads.get() == 1 or len(batches) < 2:
        return list(map(work, batches))
    with ThreadPoolExecutor(_threads.get()) as pool:
        return list(pool.map(torch.inference_mode()(work), batches))


def can_fork() -> bool:
    """Windows has no fork, and macOS's libraries, CUDA and a process group do not survive one."""
    return sys.platform == "linux" and not (
        torch.cuda.is_available() or distributed.is_initialized()
    )
