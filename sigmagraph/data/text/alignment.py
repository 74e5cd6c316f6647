"""Aligning two words symbol by symbol."""

from collections.abc import Iterator, Sequence
from itertools import zip_longest

from rapidfuzz.distance import Levenshtein


def aligned(
    word: Sequence[str], other: Sequence[str], like: Sequence[str] | None = None
) -> Iterator[tuple[int, str, str]]:
    """Each place in the word with both symbols there, by fewest edits. A gap is the empty text.

    `like` stands in for the word while the edits are found.

    >>> list(aligned("tik", "si"))
    [(0, 't', 's'), (1, 'i', 'i'), (2, 'k', '')]
    """
    for block in Levenshtein.opcodes(like or word, other):
        sides = word[block.src_start : block.src_end], other[block.dest_start : block.dest_end]
        for place, (old, new) in enumerate(zip_longest(*sides, fillvalue=""), block.src_start):
            yield min(place, block.src_end), old, new
