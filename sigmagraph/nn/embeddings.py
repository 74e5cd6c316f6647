"""A language as its edges see it: vectors for its symbols, and its text."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache, partial

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from sigmagraph.data.text.language import Language
from sigmagraph.data.text.vocabulary import PAD, UNK
from sigmagraph.nn.symbols import Symbols


class Dictionary(nn.Module):
    """An embedding table, the paper's `D`.

    Its vectors have about unit variance, and are stored smaller so that Adam moves them like other
    weights.
    """

    def __init__(self, vectors: Tensor) -> None:
        super().__init__()
        self.width = vectors.shape[1]
        self.weight = nn.Parameter(vectors * self.width**-0.5)

    def forward(self) -> Tensor:
        return self.weight * self.width**0.5

    def rows(self, ids: Tensor) -> Tensor:
        """The vectors of some ids."""
        return F.embedding(ids, self())


@dataclass(frozen=True)
class Embeddings:
    """A language with the vectors of its symbols."""

    language: Language
    dictionary: Dictionary
    start: Dictionary  # one row: the decoder's first input. It has no id, so is never generated.

    @property
    def limit(self) -> int:
        """The most symbols to generate before EOS."""
        return self.language.limit

    def embed(self, symbols: Symbols) -> Tensor:
        """[rows, length, width]: the symbols' vectors, or those that carry a gradient for them."""
        if symbols.vectors is not None:
            return symbols.vectors
        return self.dictionary.rows(symbols.ids)

    def forbid(self, logits: Tensor) -> Tensor:
        """Rule out, in place, the ids that stand for no symbol."""
        # Their gradient is zero anyway, and autograd would copy it all.
        values = logits.detach() if logits.requires_grad else logits
        values.select(-1, PAD).fill_(-torch.inf)
        if self.language.options.latent:
            values.select(-1, UNK).fill_(-torch.inf)
        return logits

    def following(self, ids: Tensor, symbols: int) -> Tensor:
        """[rows, symbols]: which ids the language's grammar allows after each row of ids."""
        grammar = self.language.grammar
        assert grammar
        after = cache(partial(grammar.allowed, limit=self.limit))  # samples share beginnings
        allowed = np.stack(list(map(after, map(tuple, ids.tolist()))))
        return torch.from_numpy(allowed).to(ids.device)

    def grammatical(self, texts: Symbols) -> Tensor:
        """[rows, length, symbols]: the same in the place of each of the texts' symbols."""
        symbols, places = len(self.language.vocabulary), range(texts.ids.shape[1])
        return torch.stack([self.following(texts.ids[:, :n], symbols) for n in places], 1)

    def read(self, texts: Iterable[str]) -> Symbols:
        """A batch from texts."""
        return Symbols.of(list(map(self.language.read, texts)), self.dictionary.weight.device)

    def write(self, symbols: Symbols) -> list[str]:
        """The texts of a batch."""
        return list(map(self.language.decode, symbols.rows()))
