"""The edge out of a language of trees: it composes the words along their tree."""

from dataclasses import dataclass
from typing import cast

import torch
from torch import Tensor

from sigmagraph.edges.base import Edge
from sigmagraph.edges.structured.base import Site, Structured
from sigmagraph.edges.structured.parser import heights_of, word_counts
from sigmagraph.edges.transducer import Transducer, TransducerState
from sigmagraph.nn.models.base import MODELS
from sigmagraph.nn.models.gru import Gru
from sigmagraph.nn.symbols import Symbols
from sigmagraph.nn.trees import RecursiveEncoder


@MODELS.add
class Recursive(Structured):
    """A recursive network. Its decoder sees only the root, so all depends on the tree."""

    kind: str = "recursive"

    def edge(self, site: Site) -> Edge:
        if not site.source.language.is_trees or site.target.language.is_trees:
            raise site.refuse("recursive reads a language of trees, and writes another language")
        reads, writes = site.source.dictionary.width, site.target.dictionary.width
        if self.width % 4:
            raise site.refuse("the width must be a multiple of 4")
        gru = Gru(width=self.width, layers=1, heads=1, dropout=0)
        encoder = self.module(site, lambda: RecursiveEncoder(reads, self.width), "_encoder")
        decoder = self.module(site, lambda: gru.decoder(writes), "_decoder")
        return Composer(site.source, site.target, site.bottleneck, encoder, decoder)


@dataclass(frozen=True)
class Composer(Transducer):
    """A transducer whose memory is a tree's root."""

    reads_vectors = True

    def begin(self, source: Symbols, steps: int) -> TransducerState:
        memory = self.roots(source)[:, None]
        mask = torch.ones_like(source.mask[:, :1])
        return self._first(self.decoder.begin(memory, mask, steps), None)

    def roots(self, trees: Symbols) -> Tensor:
        """[rows, width]: each tree's vector, or that of the soft choices which ride on it."""
        encoder, counts = cast(RecursiveEncoder, self.encoder), word_counts(trees).clamp_min(1)
        ids, words = trees.ids[:, ::2][:, : int(counts.max())].unique(return_inverse=True)
        leaves = encoder(self.source.dictionary.rows(ids))
        heights = heights_of(trees, words.shape[1] - 1)
        if trees.vectors is None:
            rows = zip(words.tolist(), heights.tolist(), counts.tolist(), strict=True)
            return encoder.along(leaves, [(row[:n], gaps[: n - 1]) for row, gaps, n in rows])
        if trees.vectors.dim() == 4:
            return encoder.charted(leaves[words], counts, trees.vectors)
        return encoder.merged(leaves[words], heights, trees.vectors[..., : heights.shape[1]])
