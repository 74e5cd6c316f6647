"""Choosing the questions whose answers would tell most: the gaps of a table, or unpaired texts."""

import heapq
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import scipy

LONGEST = 3  # tokens of the stretches that one answer teaches about

Tokens = Sequence[str]


class Question(NamedTuple):
    """One of several, by its number."""

    number: int
    gain: float


def most_telling(tells: Any, chances: np.ndarray, weights: np.ndarray, most: int) -> list[Question]:
    """The questions whose answers would settle most, each given the answers before it.

    `chances` says how well each of some things is known, and `tells` is a [questions, things]
    matrix of how well it would be after an answer. Gains only fall, so few are worked out again.

    >>> tells = np.array([[1, 1, 0], [1, 0.75, 0], [0, 0, 1]])
    >>> most_telling(tells, np.array([0, 0, 0.5]), np.ones(3), 2)
    [Question(number=0, gain=2.0), Question(number=2, gain=0.5)]
    """
    tells, chances, chosen = scipy.sparse.csr_array(tells), chances.astype(float), list[Question]()
    things, told = (np.split(part, tells.indptr[1:-1]) for part in (tells.indices, tells.data))

    def entry(n: int) -> tuple[float, int]:
        return -float((told[n] - chances[things[n]]).clip(min=0) @ weights[things[n]]), n

    heap = sorted(map(entry, range(tells.shape[0])))
    while heap and len(chosen) < most:
        loss, best = now = entry(heapq.heappop(heap)[1])
        if heap and now > heap[0]:
            heapq.heappush(heap, now)
            continue
        chosen.append(Question(best, -loss))
        chances[things[best]] = np.maximum(chances[things[best]], told[best])
    return chosen


def worth_translating(
    texts: Sequence[Tokens], doubts: Sequence[float], paired: Iterable[Tokens], most: int
) -> list[Question]:
    """The texts that cover the most stretches which are common in doubtful texts and rare in pairs.

    The most doubtful texts alone would be oddities, and much like one another.
    """
    numbers: dict[Tokens, int] = {}
    rows = [[numbers.setdefault(s, len(numbers)) for s in _stretches(text)] for text in texts]
    sizes = list(map(len, rows))  # and an answer that the model foresaw tells it nothing
    tells = scipy.sparse.csr_array(
        (np.repeat(doubts, sizes), np.concatenate(rows), np.cumsum([0, *sizes]))
    )
    seen = Counter(stretch for text in paired for stretch in _stretches(text) if stretch in numbers)
    weights = tells.sum(0) / (1 + np.array([seen[stretch] for stretch in numbers])) ** 2
    return most_telling(tells, np.zeros(len(numbers)), weights, most)


def _stretches(text: Tokens) -> Iterator[Tokens]:
    """Each once. The whole text is one too, which only its own answer settles."""
    marked = "", *text, ""
    short = (marked[n : n + k] for k in range(1, LONGEST + 1) for n in range(len(marked) - k + 1))
    return iter(dict.fromkeys([*short, marked]))
