"""Whether two languages write what corresponds in the same order."""

from collections.abc import Sequence

import numpy as np

ROUNDS = 5


def order_kept(pairs: Sequence[tuple[Sequence[str], Sequence[str]]]) -> float:
    """The correlation between the places of symbols that translate each other, from -1 to 1.

    The links are those of IBM model 1 (Brown et al. 1993), which knows nothing of places. A symbol
    that occurs twice gets half of each link, so even a cipher stays below 1.

    >>> words = ["abc", "bd", "cad", "db", "ac", "dcb"]
    >>> [round(order_kept([(w, w.upper()[::way]) for w in words])) for way in (1, -1)]
    [1, -1]
    """
    ids: dict[str, int] = {}
    links, slots = [], 0
    for source, target in pairs:
        places = (np.arange(len(source)) + 0.5) / len(source)
        read = [ids.setdefault(symbol, len(ids)) for symbol in source]
        for place, symbol in enumerate(target):
            written = ids.setdefault(symbol, len(ids)), (place + 0.5) / len(target), slots
            links += [(*link, *written) for link in zip(read, places, strict=True)]
            slots += 1
    read_ids, starts, written_ids, ends, slot = np.array(links).T
    sources, slot = read_ids.astype(int), slot.astype(int)
    kinds = np.unique(read_ids * len(ids) + written_ids, return_inverse=True)[1]
    chances = np.ones(len(links))
    for _ in range(ROUNDS):
        shares = chances / np.bincount(slot, chances)[slot]
        chances = np.bincount(kinds, shares)[kinds] / np.bincount(sources, shares)[sources]
    spread = np.cov(starts, ends, aweights=shares, ddof=0) + 1e-12 * np.eye(2)
    return float(spread[0, 1] / np.sqrt(spread[0, 0] * spread[1, 1]))
