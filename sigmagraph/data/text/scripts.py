"""Scripts that put no spaces between words."""

from collections.abc import Iterable

import regex

KANA = regex.compile(r"[\p{Hiragana}\p{Katakana}]")
HAN = regex.compile(r"\p{Han}")
# The last class has Thai, Lao, Khmer and Burmese.
UNSPACED = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Tibetan}\p{Yi}\p{Line_Break=SA}]")


def are_single_words(texts: Iterable[str]) -> bool:
    """Whether no text is a phrase, and they are not all numbers or formulas.

    >>> [are_single_words(each) for each in (["sun", "o'er"], ["sun", "a b"], ["1+2"], ["很冷"])]
    [True, False, False, False]
    """
    words = False
    for text in texts:
        if len(text.split()) > 1 or UNSPACED.search(text):
            return False
        words = words or bool(regex.fullmatch(r"[\p{L}\p{M}]+", text))
    return words
