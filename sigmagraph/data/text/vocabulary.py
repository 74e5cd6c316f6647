"""Tokens to ids and back."""

from collections.abc import Iterable

PAD, EOS, UNK = 0, 1, 2
UNKNOWN = "\N{REPLACEMENT CHARACTER}"


class Vocabulary:
    """Numbers for tokens. The special ids have no spelling, so `</s>` is a token like any other.

    >>> vocabulary = Vocabulary(["</s>", "a"])
    >>> vocabulary.encode(["a", "</s>", "b"])
    [4, 3, 2]
    """

    def __init__(self, tokens: Iterable[str]) -> None:
        self.tokens = list(tokens)
        self._spellings = ["", "", UNKNOWN, *self.tokens]
        self._ids = {token: number for number, token in enumerate(self.tokens, UNK + 1)}

    def __len__(self) -> int:
        return len(self._spellings)

    def encode(self, tokens: Iterable[str]) -> list[int]:
        """The ids of tokens."""
        ids = self._ids
        return [ids.get(token, UNK) for token in tokens]

    def decode(self, ids: Iterable[int]) -> list[str]:
        """The tokens of ids."""
        return [self._spellings[number] for number in ids]
