"""A language as its edges see it: vectors for its symbols, and its text."""

from collections.abc import Iterable
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from sigmagraph.data.text.language import Language
from sigmagraph.data.text.vocabulary import PAD, UNK
from sigmagraph.nn.symbols import Symbols


class Dictionary(nn.Module):
    """Vectors of about unit variance, stored smaller so that Adam moves them like other weights."""

    def __init__(self, vectors: Tensor) -> None:
        super().__init__()
        self.width = vectors.shape[1]
        self.weight = nn.Parameter(vectors * self.width**-0.5)

    def forward(self) -> Tensor:
        return self.weight * self.width**0.5


@dataclass(frozen=True)
class Embeddings:
    language: Language
    dictionary: Dictionary
    start: Dictionary  # one row: the decoder's first input. It has no id, so is never generated.

    @property
    def limit(self) -> int:
        """The most symbols to generate before EOS."""
        return self.language.limit

    def embed(self, symbols: Symbols) -> Tensor:
        if symbols.vectors is not None:
            return symbols.vectors
        return F.embedding(symbols.ids, self.dictionary())

    def forbid(self, logits: Tensor) -> Tensor:
        """Rule out, in place, the ids that stand for no symbol."""
        values = logits.detach()  # their gradient is zero anyway, and autograd would copy it all
        values[..., PAD] = -torch.inf
        if self.language.options.latent:
            values[..., UNK] = -torch.inf
        return logits

    def read(self, texts: Iterable[str]) -> Symbols:
        most = self.language.options.max_length
        rows = [self.language.encode(text)[:most] for text in texts]
        return Symbols.of(rows, self.dictionary.weight.device)

    def write(self, symbols: Symbols) -> list[str]:
        return list(map(self.language.decode, symbols.rows()))
