"""Classes of words from their neighbours, by the exchange algorithm (Kneser and Ney 1993)."""

from collections.abc import Sequence

import numpy as np
import scipy

SWEEPS = 4


def bigrams(texts: Sequence[Sequence[int]], words: int) -> "scipy.sparse.csr_array":
    """[words + 1, words + 1] counts. The last id stands before and after each text."""
    ids = np.array([words, *(word for text in texts for word in (*text, words))])
    return scipy.sparse.csr_array((np.ones(len(ids) - 1), (ids[:-1], ids[1:])), (words + 1,) * 2)


def exchanged(
    counts: "scipy.sparse.csr_array", classes: int, rng: np.random.Generator
) -> np.ndarray:
    """Each id's class. Word by word, each moves to where the classes' bigrams are likeliest.

    The last id has a class of its own, after the others.
    """
    after, before, totals = counts, counts.T.tocsr(), counts.sum(1)
    words = np.argsort(-totals[:-1], kind="stable")[: np.count_nonzero(totals[:-1])]
    of = np.append(rng.integers(classes, size=len(totals) - 1), classes)
    of[words[:classes]] = np.arange(len(words[:classes]))
    pairs, sizes = of_classes(counts, of), np.bincount(of, totals)
    repeats = counts.diagonal()

    def add(sign: int, word: int, sides: list[np.ndarray]) -> None:
        pairs[of[word]] += sign * sides[0]
        pairs[:, of[word]] += sign * sides[1]
        pairs[of[word], of[word]] += sign * repeats[word]
        sizes[of[word]] += sign * totals[word]

    for word in np.tile(words, SWEEPS):
        sides = []
        for side in after, before:
            row = slice(*side.indptr[word : word + 2])
            sides.append(np.bincount(of[side.indices[row]], side.data[row], classes + 1))
            sides[-1][of[word]] -= repeats[word]
        add(-1, word, sides)
        gains = _gain(pairs, sides[0]) + _gain(pairs.T, sides[1])
        of[word] = (gains - 2 * _gain(sizes[:, None], totals[word, None]))[:classes].argmax()
        add(1, word, sides)
    return of


def of_classes(counts: "scipy.sparse.csr_array", of: np.ndarray) -> np.ndarray:
    """The counts of the classes' bigrams."""
    members = scipy.sparse.csr_array((np.ones(len(of)), (np.arange(len(of)), of)))
    return np.asarray((members.T @ counts @ members).toarray())


def _gain(table: np.ndarray, added: np.ndarray) -> np.ndarray:
    """[rows]: by how much the sum of x log x over each row would grow."""
    old = table[:, added > 0]
    new = old + added[added > 0]
    return np.asarray((scipy.special.xlogy(new, new) - scipy.special.xlogy(old, old)).sum(1))
