"""Reading a token that training never saw as its twin, which differs only in case or typography."""

import unicodedata
from collections.abc import Callable, Sequence
from functools import cached_property

import regex

from sigmagraph.data.text.normalisation import LOOK_ALIKES, lower

_INVISIBLE = regex.compile(r"\p{Default_Ignorable_Code_Point}")
_TYPED = {"'": "‘’‚‛ʼʻ′´`", '"': "“”„‟«»″", "-": "‐‑‒–—―−"}
_TYPED |= {signs[1]: signs[0] + signs[2:] for signs in LOOK_ALIKES if signs[1] not in _TYPED}
_AS_TYPED = str.maketrans({sign: typed for typed, signs in _TYPED.items() for sign in signs})


def plain(text: str) -> str:
    r"""A text without invisible marks, ligatures, wide letters, or a printer's quotes and dashes.

    >>> plain("ﬁ\xadn\u2019s\xa0\uff11")
    "fin's 1"
    """
    text = unicodedata.normalize("NFKC", _INVISIBLE.sub("", text).translate(_AS_TYPED))
    return regex.sub(r"\s+", " ", text)


class Twins:
    """The tokens that a language knows, and the way to them from those that it does not."""

    def __init__(self, known: Sequence[str], split: Callable[[str], list[str]]) -> None:
        """`known` has the commonest token first."""
        self.known, self._split = dict.fromkeys(known), split
        # Where the dotless i is a common letter, `I` is its capital.
        self._turkish = "ı" in "".join(known[:30])

    def among(self, tokens: Sequence[str]) -> dict[str, str]:
        """The unknown ones of these tokens that have a twin, each with it."""
        pairs = ((t, self._twin(t)) for t in dict.fromkeys(tokens) if t not in self.known)
        return {token: twin for token, twin in pairs if twin is not None and twin != token}

    def _twin(self, token: str) -> str | None:
        """What to read in a token's place: a twin, several, or nothing for an invisible mark."""
        for key, twins in self._by_key:
            text = key(token)
            pieces = self._split(text)
            if all(piece in self.known for piece in pieces):
                return text
            if text in twins:
                return twins[text]
        return " " if token.isspace() else None  # which need not be a token, to part two

    @cached_property
    def _by_key(self) -> list[tuple[Callable[[str], str], dict[str, str]]]:
        """The commonest token of each spelling, first with its letter case and then without."""
        keys: list[Callable[[str], str]] = [
            plain,
            lambda text: lower(plain(text), self._turkish),
            lambda text: plain(text).casefold(),
        ]
        return [(key, {key(token): token for token in reversed(self.known)}) for key in keys]
