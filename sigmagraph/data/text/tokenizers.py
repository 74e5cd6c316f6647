"""Tokenizers: from a text to its tokens and back. A `Vocabulary` then numbers the tokens."""

import re
import unicodedata
from abc import abstractmethod
from collections.abc import Iterable, Sequence
from functools import lru_cache, partial
from typing import Annotated, Self

import regex
from pydantic import BeforeValidator, SerializeAsAny, field_validator

from sigmagraph.config.options import Part, Registry


class Tokenizer(Part):
    """Splits a text into tokens, and joins them again."""

    def fit(self, texts: Iterable[str]) -> Self:
        """A copy that has learned what it needs from training text. The run stores that copy."""
        return self

    def inventory(self) -> Iterable[str]:
        """Tokens that it can give although it gave none of them for the training text."""
        return ()

    @abstractmethod
    def split(self, text: str) -> list[str]: ...

    def join(self, tokens: Sequence[str]) -> str:
        return "".join(tokens)


TOKENIZERS = Registry[Tokenizer]("tokenizer", default="word")
AnyTokenizer = Annotated[SerializeAsAny[Tokenizer], BeforeValidator(TOKENIZERS.parse)]

_WORD = re.compile(r"[\S\u202f]+")  # the narrow no-break space joins Mongolian suffixes
_OTHER_BLANK = re.compile(r"[^\S \u202f]")
_WORD_OR_BLANKS = re.compile(r"[\S\u202f]+|[^\S\u202f]+")


@TOKENIZERS.add
class Words(Tokenizer):
    """Whatever stands between spaces is a token: a word, or a phone of a spaced transcription."""

    kind: str = "word"
    # Whether a gap with a line break, a tab or a no-break space is a token. By default it is if
    # the training text has one.
    blanks: bool | None = None

    def fit(self, texts: Iterable[str]) -> Self:
        if self.blanks is None and any(map(_OTHER_BLANK.search, texts)):
            return self.model_copy(update={"blanks": True})
        return self

    def split(self, text: str) -> list[str]:
        if not self.blanks:
            return _WORD.findall(text)
        return [token for token in _WORD_OR_BLANKS.findall(text) if token.strip(" ")]

    def join(self, tokens: Sequence[str]) -> str:
        if not self.blanks:
            return " ".join(tokens)
        tokens = list(filter(None, tokens))
        return "".join(
            " " + token if _WORD.match(before) and _WORD.match(token) else token
            for before, token in zip(["", *tokens], tokens, strict=False)
        )


@TOKENIZERS.add
class Characters(Tokenizer):
    """Each character is a token, and so is a space."""

    kind: str = "char"
    decompose: bool = False  # part accents from their letters, and Hangul syllables into jamo

    def split(self, text: str) -> list[str]:
        return list(unicodedata.normalize("NFD", text) if self.decompose else text)


@TOKENIZERS.add
class Pattern(Tokenizer):
    r"""Each match of a regular expression is a token, and so is each character between matches.

    A space is no token where its neighbours would run together without it, since `join` can
    tell that it was there. Nothing is lost.

    >>> Pattern(pattern=r"\w+").split("three hundred forty-two, please")
    ['three', 'hundred', 'forty', '-', 'two', ',', ' ', 'please']
    """

    kind: str = "pattern"
    pattern: str

    @field_validator("pattern")
    @classmethod
    def _compiles(cls, pattern: str) -> str:
        try:
            regex.compile(pattern)
        except regex.error as error:
            raise ValueError(f"not a regular expression: {error}") from None
        return pattern

    def split(self, text: str) -> list[str]:
        tokens: list[str] = []
        touches = partial(_run_together, self.pattern)
        for piece in _pieces(self.pattern, text):
            if tokens and touches(tokens[-1], piece):
                tokens.append("")  # these two did touch, so keep `join` from parting them
            elif len(tokens) > 1 and tokens[-1] == " " and touches(tokens[-2], piece):
                tokens.pop()
            tokens.append(piece)
        return tokens

    def join(self, tokens: Sequence[str]) -> str:
        return "".join(
            " " + token if _run_together(self.pattern, before, token) else token
            for before, token in zip(["", *tokens], tokens, strict=False)
        )


@lru_cache
def _compiled(pattern: str) -> "regex.Pattern[str]":
    return regex.compile(pattern)


def _pieces(pattern: str, text: str) -> list[str]:
    pieces: list[str] = []
    done = 0
    for match in _compiled(pattern).finditer(text):
        if match.end() > match.start():
            pieces += [*text[done : match.start()], match.group()]
            done = match.end()
    return [*pieces, *text[done:]]


@lru_cache(1 << 16)
def _run_together(pattern: str, left: str, right: str) -> bool:
    return bool(left and right) and _pieces(pattern, left + right) != [left, right]
