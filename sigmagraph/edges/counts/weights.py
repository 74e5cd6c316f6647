"""From counts of moves in their contexts to weights: maximum entropy (Berger et al. 1996)."""

from typing import NamedTuple

import numpy as np
import scipy

BATCH, FEWEST_BATCHES = 128, 32
PASSES = 4, 15, 150_000  # the fewest and the most, and the moves that they visit in between
RATE, STEADINESS = 0.17, 30  # so a weight takes plain small steps, until it has taken many


class Weights(NamedTuple):
    """A weight for each move that was seen in a context, as a sparse table."""

    contexts: np.ndarray  # their hashes, sorted
    starts: np.ndarray  # where each context's moves begin
    moves: np.ndarray
    weights: np.ndarray

    @classmethod
    def fitted(cls, contexts: np.ndarray, moves: np.ndarray, paces: np.ndarray) -> "Weights":
        """The weights under which each context expects about the moves that it was counted with.

        `contexts` and their `paces` of learning are [moves, hashes].
        The passes stop short of the counts, which smooths them.
        """
        hashes, numbers = np.unique(contexts[present := contexts != 0], return_inverse=True)
        having, kinds = _ones(present, numbers, len(hashes)), moves.max() + 1
        counts = (having.T @ _ones(np.ones((len(moves), 1), bool), moves, kinds)).tocsr()
        seen, columns = np.unique(counts.indices, return_inverse=True)
        rates = np.zeros(len(hashes), "f")
        rates[numbers] = RATE * paces[present]
        rates = rates.repeat(np.diff(counts.indptr))
        weights, squares = np.zeros(counts.nnz, "f"), np.full(counts.nnz, STEADINESS, "f")
        rng, batches = np.random.default_rng(0), []
        count = min(len(moves), max(FEWEST_BATCHES, len(moves) // BATCH))
        for rows in np.array_split(rng.permutation(len(moves)), count):
            some = having[rows]
            used, local = np.unique(some.indices, return_inverse=True)
            starts, sizes = counts.indptr[used], counts.indptr[used + 1] - counts.indptr[used]
            entries = np.repeat(starts - sizes.cumsum() + sizes, sizes) + np.arange(sizes.sum())
            cells = np.repeat(np.arange(len(used)), sizes) * len(seen) + columns[entries]
            some = scipy.sparse.csr_array((some.data, local, some.indptr), (len(rows), len(used)))
            batches.append((some, some.T, entries, cells, seen.searchsorted(moves[rows])))
        for _ in range(np.clip(PASSES[2] // len(moves), *PASSES[:2])):
            for some, turned, entries, cells, right in (batches[n] for n in rng.permutation(count)):
                table = np.zeros((some.shape[1], len(seen)), "f")
                table.ravel()[cells] = weights[entries]
                odds = np.exp((logits := some @ table) - logits.max(1, keepdims=True))
                surplus = odds / odds.sum(1, keepdims=True)  # expected less counted
                surplus[np.arange(len(right)), right] -= 1
                gradient = (turned @ surplus).ravel()[cells]
                squares[entries] = total = squares[entries] + gradient**2
                weights[entries] -= rates[entries] * gradient / np.sqrt(total)
        return cls(hashes, counts.indptr, counts.indices, weights)

    def logits(self, contexts: np.ndarray, moves: int) -> np.ndarray:
        """[states, moves], from the hashes of each state's contexts."""
        present = contexts != 0
        hashes, numbers = np.unique(contexts[present], return_inverse=True)
        places = self.contexts.searchsorted(hashes).clip(max=len(self.contexts) - 1)
        table = scipy.sparse.csr_array(
            (self.weights, self.moves, self.starts), (len(self.contexts), moves)
        )
        known = table[places].toarray() * (self.contexts[places] == hashes)[:, None]
        return np.asarray(_ones(present, numbers, len(hashes)) @ known)


def _ones(present: np.ndarray, columns: np.ndarray, width: int) -> "scipy.sparse.csr_array":
    """A row of ones for each row of `present`, in as many of these columns as it has."""
    starts = np.r_[0, present.sum(1).cumsum()]
    return scipy.sparse.csr_array(
        (np.ones(len(columns), "f"), columns, starts), (len(present), width)
    )
