"""A translation as moves through its source, and the contexts in which each move is counted.

For a target of `size` ids, a move below `size` reads a symbol and writes that id. `size` drops a
symbol, `size + 1` copies it, and `size + id` adds that id. EOS ends the text at the source's end.
"""

from collections.abc import Sequence
from itertools import combinations, pairwise
from typing import NamedTuple

import numpy as np

from sigmagraph.data.text.vocabulary import EOS, PAD, UNK
from sigmagraph.lm.counts import MIX

# s is a source symbol, c its class, and n the next of either class. `head` and `tail` are the
# source's first and last symbols. w is a written symbol, k its class, and t the last of either
# class. m is an earlier move. The others count what is done and left, in symbols and in vowels.
# A factor makes a context learn faster. Otherwise the many narrow ones would learn each word by
# heart before the few that hold for all words had their say.
CONTEXTS = """
    - s0 s1 s-1 s0,s1 s0,s-1 s0,s2 s0,s-2 s0,s1,s2 s0,s1,s-1 s0,s-1,s-2 s0,s1,s2,s3 s0,s1,s2,s-1
    s0,s1,s-1,s-2 s0,s1,s2,s-1,s-2 s0,s1,s2,s3,s4 c0,c1,c2 c-1,c0,c1 s0,c1,c2 s0,c1,c2,c3 s0,c-1,c1
    s0,c-2,c-1,c1,c2 s0,n0 s0,n1 done left s0,done s0,left s0,vowels_left s0,vowels_done
    s0,vowels_left,vowels_done c0,vowels_left,vowels_done c0,vowels_left,c1,c2 head1 head1,head2
    tail1 tail1,tail2 tail1,tail2,tail3 s0,head1 s0,tail1 s0,tail1,tail2 w1 w1,w2 w1,w2,w3 k1,k2,k3
    s0,w1 s0,w1,w2 s0,s1,w1 t0 t1 s0,t0 s0,t1 t0,w1 t1,w1 m1 m1,m2 m1,m2,m3 s0,m1 s0,m1,m2 s0,s1,m1
    t0,m1 t1,m1 m1,head1 m1,tail1 m1,tail1,tail2
"""
WITHOUT_TAGS = """
    s0*16 s-1,m1*32 k1*4 m1*4 s0,s1*4 s0,c1*4 s0,s-1*4 s0,c-1*4 s0,c1,c2*2 s0,c-1,c1*2 s0,s1,s2*2
"""
WITH_A_TAG = "-*3 s0 s0,s1*2 left*2 c0,vowels_left w1 w1,w2 m1*3 m1,m2*3 m1,tail1 t0,m1 t1,m1"
WITH_TWO_TAGS = "- left m1 m1,m2"
WITH_THE_BUNDLE = f"""
    {WITH_A_TAG} s0,s-1 s0,s1,s2 c-1,c0,c1 done s0,vowels_left m1,m2,m3 m1,head1 m1,tail1,tail2
"""
MARGIN = 4  # of padding on either side of a source
MOST_TAGS = 12  # of a bundle, that are paired with each other


def classes_of(texts: Sequence[Sequence[int]], size: int) -> np.ndarray:
    """[ids]: 1 for the vowels, or whichever symbols alternate with the others, and 0 for those.

    They are the two sides of the last eigenvector of neighbours (Goldsmith and Xanthos 2009).
    """
    neighbours = np.zeros((size, size))
    pairs = [pair for text in texts for pair in pairwise(text)]
    np.add.at(neighbours, tuple(np.array(pairs, int).reshape(-1, 2).T), 1)
    np.fill_diagonal(neighbours := neighbours + neighbours.T, 0)
    totals = neighbours.sum(1) + 1
    side = np.linalg.eigh(neighbours / np.sqrt(np.outer(totals, totals)))[1][:, 0] > 0
    seen = totals > 1
    classes = (seen & (side == (2 * side[seen].sum() < seen.sum()))).astype(int)
    classes[[PAD, EOS]] = 2, 3
    return classes


class State(NamedTuple):
    """Where some translations stand. Each field has a row for each."""

    row: np.ndarray  # of the source
    place: np.ndarray
    moves: np.ndarray  # the last three, the latest first
    written: np.ndarray  # the same
    tiers: np.ndarray  # the last written symbol of either class

    @classmethod
    def first(cls, rows: np.ndarray) -> "State":
        return cls(rows, 0 * rows, *(np.zeros((len(rows), width), int) for width in (3, 3, 2)))

    def select(self, rows: np.ndarray) -> "State":
        return State(*(field[rows] for field in self))


class Sources:
    """A batch of sources with their tags, through which translations move."""

    def __init__(
        self, ids: np.ndarray, tags: np.ndarray, read: np.ndarray, written: np.ndarray
    ) -> None:
        """`read` and `written` are the classes of the two languages' ids."""
        self.size, self._classes = len(written), written
        self.lengths = (ids != PAD).sum(1) - 1
        self._ids = padded = np.pad(ids, ((0, 0), (MARGIN, MARGIN + 1)))
        self._kinds = kinds = read[padded]
        self._vowels = (kinds == 1).cumsum(1)
        places = (np.where(kinds == kind, np.arange(padded.shape[1]), 0) for kind in (0, 1))
        nexts = (np.minimum.accumulate((p - 1)[:, ::-1] % padded.shape[1], 1) for p in places)
        self._next = [np.take_along_axis(padded, (p[:, ::-1] + 1) % p.shape[1], 1) for p in nexts]
        two = np.array([*combinations(range(min(MOST_TAGS, tags.shape[1])), 2)], int).reshape(-1, 2)
        first, second = tags[:, two[:, 0]], tags[:, two[:, 1]]
        tagged = [
            (WITH_A_TAG, tags),
            (WITH_TWO_TAGS, (first * MIX + second) * (first * second != 0)),
            (WITH_THE_BUNDLE, (tags * MIX * (tags * MIX >> 29)).sum(1, keepdims=True)),
        ]
        self._tagged = bool(tags.size)
        self._contexts = [
            (names.split(","), int(pace or 1), own)
            for contexts, own in [
                (CONTEXTS, None),
                *(tagged if tags.size else [(WITHOUT_TAGS, None)]),
            ]
            for names, _, pace in (context.partition("*") for context in contexts.split())
        ]

    def after(self, state: State, moves: np.ndarray) -> tuple[State, np.ndarray]:
        """The state after a move of each, and the id that it writes, or else padding."""
        read = self._ids[state.row, state.place + MARGIN]
        ids = np.where(moves == self.size + 1, read, moves % self.size)
        place = np.minimum(state.place + (moves < self.size + UNK), self.lengths[state.row])
        new = ids[:, None]
        return State(
            state.row,
            place,
            np.c_[moves, state.moves[:, :2]],
            np.where(new != PAD, np.c_[new, state.written[:, :2]], state.written),
            np.where(self._classes[new] == [0, 1], new, state.tiers),
        ), ids

    def contexts(self, state: State) -> np.ndarray:
        """[states, contexts]: a hash of each, or 0 in the place of a tag that a row lacks."""
        row, place = state.row, state.place
        here, end = place + MARGIN, self.lengths[row] + MARGIN
        done = self._vowels[row, here - 1]
        values = {
            "-": 0,
            **{f"s{n}": self._ids[row, here + n] for n in range(-2, 5)},
            **{f"c{n}": self._kinds[row, here + n] for n in range(-2, 4)},
            **{f"n{n}": self._next[n][row, here + 1] for n in (0, 1)},
            **{f"head{n}": self._ids[row, MARGIN + n - 1] for n in (1, 2)},
            **{f"tail{n}": self._ids[row, end - n] for n in (1, 2, 3)},
            **{f"w{n + 1}": state.written[:, n] for n in range(3)},
            **{f"k{n + 1}": self._classes[state.written[:, n]] for n in range(3)},
            **{f"m{n + 1}": state.moves[:, n] for n in range(3)},
            **{f"t{n}": state.tiers[:, n] for n in (0, 1)},
            "done": place.clip(max=5),
            "left": (end - here).clip(max=6),
            "vowels_done": done.clip(max=3),
            "vowels_left": (self._vowels[row, -1] - done).clip(max=4),
        }
        # What is usual at the end says little of other places. Tags act at the start too, and an
        # affix goes on differently from how it begins.
        adding = state.moves[:, 0] >= self.size + UNK
        zone = (here == end) + (2 * (place == 0) + 4 * adding) * self._tagged
        columns = []
        for number, (names, pace, tags) in enumerate(self._contexts):
            hashes = (zone * (self._tagged or pace == 1) + 8 * (number + 1)) * MIX
            for name in names:
                hashes = (hashes + values[name]) * MIX
            own = 1 if tags is None else tags[row]
            columns.append((hashes[:, None] + own) * MIX * (own != 0))
        return np.hstack(columns)

    @property
    def paces(self) -> np.ndarray:
        """[contexts]: how fast each learns."""
        widths = [1 if tags is None else tags.shape[1] for _, _, tags in self._contexts]
        return np.repeat([pace for _, pace, _ in self._contexts], widths)

    def forbidden(self, state: State) -> np.ndarray:
        """[states, moves]: only EOS and additions follow the source's end, and EOS nothing else."""
        moves = np.arange(2 * self.size)
        ended = (state.place == self.lengths[state.row])[:, None]
        never = np.isin(moves, [PAD, UNK, self.size + UNK])
        return never | np.where(ended, (moves > EOS) & (moves < self.size + UNK), moves == EOS)
