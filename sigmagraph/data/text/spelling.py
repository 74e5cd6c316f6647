"""What kind of text a column holds, and whether two columns hold related words."""

from collections.abc import Sequence
from functools import lru_cache
from statistics import fmean

import regex
from anyascii import anyascii
from rapidfuzz.distance import Levenshtein

RELATED = 0.07  # the least `kinship` of relatives
LETTER = regex.compile(r"[\p{Ll}\p{Lu}\p{Lo}]")  # not accents, length marks or tones


def is_spaced(cells: Sequence[str]) -> bool:
    """Whether cells are written as phones with spaces between them, as `tʰ a ŋ` is."""
    tokens = [token for cell in cells for token in cell.split()]
    letters = sum(len(LETTER.findall(token)) for token in tokens)
    return len(tokens) > 1.5 * len(cells) and 0.5 * len(tokens) < letters < 1.6 * len(tokens)


def copied(pairs: Sequence[tuple[Sequence[str], Sequence[str]]]) -> float:
    """How much more of a text's tokens its own pair has than another does, on the likelier side.

    >>> copied([("ab", "ax"), ("cd", "cx")])
    0.5
    """

    def share(texts: Sequence[Sequence[str]], others: Sequence[Sequence[str]]) -> float:
        both = zip(texts, map(set, others), strict=True)
        return fmean(token in other for text, other in both for token in text)

    left, right = ([pair[side] for pair in pairs] for side in (0, 1))
    half = len(pairs) // 2  # neighbours in a sorted list are alike too
    ways = (left, right), (right, left)
    return max(share(a, b) - share(a, b[half:] + b[:half]) for a, b in ways)


@lru_cache(1 << 16)
def romanised(text: str) -> str:
    """A rough spelling in small Latin letters, in which words of any two scripts compare."""
    return anyascii(text).replace(" ", "").lower()


def likeness(word: str, other: str) -> float:
    """How alike two words are, from 0 to 1.

    >>> likeness("m a t a", "Мака")
    0.75
    """
    return Levenshtein.normalized_similarity(romanised(word), romanised(other))


def kinship(pairs: Sequence[tuple[str, str]]) -> float:
    """How much more alike the two words of a pair are than those of different pairs, up to 1."""
    left, right = ([pair[side].replace(" ", "").lower() for pair in pairs] for side in (0, 1))
    half = len(pairs) // 2  # neighbours in a sorted list are alike too
    paired, chance = (
        fmean(map(Levenshtein.normalized_similarity, left, others))
        for others in (right, right[half:] + right[:half])
    )
    return paired - chance
