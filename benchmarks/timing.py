"""Timing side by side, and peak memory in a fresh process."""

import multiprocessing
import threading
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ProcessPoolExecutor
from statistics import median
from typing import Any, TypeVar

import torch

from sigmagraph.errors import needing

T = TypeVar("T")
Work = Callable[[], object]


def race(contenders: Mapping[str, Work], rounds: int) -> dict[str, Any]:
    """Median milliseconds, and under `spread` the least and most. They take turns, warmed up."""
    times: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(rounds + 1):
        for name, work in contenders.items():
            began = time.perf_counter()
            work()
            times[name].append(1000 * (time.perf_counter() - began))
    return {name: median(laps[1:]) for name, laps in times.items()} | {
        "spread": {name: [min(laps[1:]), max(laps[1:])] for name, laps in times.items()}
    }


def in_fresh_process(function: Callable[..., T], *arguments: Any) -> T:
    """A function's result from a new process, whose memory has no past."""
    context, threads = multiprocessing.get_context("spawn"), torch.get_num_threads()
    with ProcessPoolExecutor(1, context, torch.set_num_threads, (threads,)) as pool:
        return pool.submit(function, *arguments).result()


def peak_megabytes(work: Work) -> float:
    """Resident memory above what the process held before, looked at every millisecond."""
    with needing("bench"):
        import psutil
    process, done = psutil.Process(), threading.Event()
    seen = [process.memory_info().rss]

    def watch() -> None:
        while not done.wait(0.001):
            seen.append(process.memory_info().rss)

    (watcher := threading.Thread(target=watch)).start()
    try:
        work()
    finally:
        done.set()
        watcher.join()
    return (max(seen) - seen[0]) / 1e6
