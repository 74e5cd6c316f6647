"""Translating batches side by side. A narrow model's single products are too small to share out."""

import multiprocessing
import signal
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

import torch
from torch import distributed

B = TypeVar("B")
T = TypeVar("T")

MOST = 4  # beyond these, threads only wait for Python's lock
FEWEST_JOBS = 4

_threads = ContextVar("threads", default=1)
_work = ContextVar[Callable[[Any], Any]]("work")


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


def in_processes(work: Callable[[B], T], jobs: Sequence[B]) -> Iterator[T]:
    """Each job's result. Long jobs spend half their time in Python, where threads take turns."""
    if _threads.get() == 1 or len(jobs) < FEWEST_JOBS or not can_fork():
        yield from map(work, jobs)
        return
    fork = multiprocessing.get_context("fork")  # which hands the work over without pickling it
    pool = ProcessPoolExecutor(_threads.get(), fork, _take_over, (work,))
    try:
        yield from pool.map(_work_on, jobs)
    finally:
        pool.shutdown(cancel_futures=True)


def _take_over(work: Callable[[B], T]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    _threads.set(1)
    _work.set(work)


def _work_on(job: object) -> Any:
    return _work.get()(job)


def can_fork() -> bool:
    """Windows has no fork, and macOS's libraries, CUDA and a process group do not survive one."""
    return sys.platform == "linux" and not (
        torch.cuda.is_available() or distributed.is_initialized()
    )
