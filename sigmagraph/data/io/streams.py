"""Grouping a stream's lines into chunks without waiting for lines that have not come yet."""

from collections.abc import Iterable, Iterator
from queue import Empty, Queue
from threading import Thread

PAUSE = 0.02  # seconds without a line that end a chunk


def as_they_come(lines: Iterable[str], most: int) -> Iterator[list[str]]:
    """Chunks of up to `most` lines. A pause ends one, so whoever waits for an answer gets it."""
    queue: Queue[str | Exception | None] = Queue(most)

    def read() -> None:
        try:
            for line in lines:
                queue.put(line)
            queue.put(None)
        except Exception as error:
            queue.put(error)

    Thread(target=read, daemon=True).start()
    chunk: list[str] = []
    while True:
        try:
            item = queue.get(timeout=PAUSE if chunk else None)
        except Empty:
            yield chunk
            chunk = []
            continue
        if not isinstance(item, str):
            break
        chunk.append(item)
        if len(chunk) == most:
            yield chunk
            chunk = []
    if chunk:
        yield chunk
    if item:
        raise item
