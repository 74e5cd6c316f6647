"""What kind of text a column holds, and whether two columns hold related words."""

from collections.abc import Sequence
from statistics import fmean

import regex
from rapidfuzz.distance import Levenshtein

LETTER = regex.compile(r"[\p{Ll}\p{Lu}\p{Lo}]")  # not accents, length marks or tones


def is_spaced(cells: Sequence[str]) -> bool:
    """Whether cells are written as phones with spaces between them, as `tʰ a ŋ` is."""
    tokens = [token for cell in cells for token in cell.split()]
    letters = sum(len(LETTER.findall(token)) for token in tokens)
    return len(tokens) > 1.5 * len(cells) and 0.5 * len(tokens) < letters < 1.6 * len(tokens)


def is_words(cells: Sequence[str]) -> bool:
    """Whether cells are mostly single words, and too varied for each to be a symbol of its own.

    >>> is_words(["water", "stone", "fire", "sun"]), is_words(["yes", "no"] * 2)
    (True, False)
    """
    return fmean(" " not in cell for cell in cells) >= 0.7 and len(set(cells)) > 0.7 * len(cells)


def kinship(pairs: Sequence[tuple[str, str]]) -> float:
    """How much more alike the two words of a pair are than those of different pairs, up to 1."""
    left, right = ([pair[side].replace(" ", "").lower() for pair in pairs] for side in (0, 1))
    half = len(pairs) // 2  # neighbours in a sorted list are alike too
    own, chance = (
        fmean(map(Levenshtein.normalized_similarity, left, others))
        for others in (right, right[half:] + right[:half])
    )
    return own - chance
