"""An edge with tokenizers of its own. Text passes to and from them, but no gradient."""

from dataclasses import dataclass, replace
from typing import Self

from torch import Tensor

from sigmagraph.decoding.sampling import Pick, greedy
from sigmagraph.edges.base import Edge, Relaxation
from sigmagraph.nn.embeddings import Embeddings
from sigmagraph.nn.symbols import Symbols


@dataclass(frozen=True)
class RetokenizedEdge(Edge):
    """Wraps an edge that reads or writes other tokens than its languages have."""

    inner: Edge

    @property
    def differentiable(self) -> bool:
        return self.inner.target is self.target

    @property
    def reads_vectors(self) -> bool:
        return self.inner.source is self.source

    @property
    def exact(self) -> bool:
        """Several of the inner edge's outputs can spell one text."""
        return self.inner.exact and self.differentiable

    def tempered(self, progress: float) -> Self:
        return replace(self, inner=self.inner.tempered(progress))

    def generate(
        self, source: Symbols, pick: Pick = greedy, passage: Relaxation | None = None
    ) -> Symbols:
        return self._outward(self.inner.generate(self._inward(source), pick, passage))

    def search(self, source: Symbols, width: int, length_penalty: float = 0) -> Symbols:
        inner = replace(self.inner, explore=self.explore)
        return self._outward(inner.search(self._inward(source), width, length_penalty))

    def score(self, source: Symbols, target: Symbols) -> Tensor:
        return self.inner.score(*self._pair(source, target))

    def chance(self, source: Symbols, said: Symbols) -> Tensor:
        return self.inner.chance(*self._pair(source, said))

    def loss(self, source: Symbols, target: Symbols, smoothing: float = 0) -> Tensor:
        return self.inner.loss(*self._pair(source, target), smoothing)

    def _inward(self, source: Symbols) -> Symbols:
        return _retokenize(source, self.source, self.inner.source)

    def _outward(self, output: Symbols) -> Symbols:
        return _retokenize(output, self.inner.target, self.target)

    def _pair(self, source: Symbols, target: Symbols) -> tuple[Symbols, Symbols]:
        return self._inward(source), _retokenize(target, self.target, self.inner.target)


def _retokenize(symbols: Symbols, old: Embeddings, new: Embeddings) -> Symbols:
    if old is new:
        return symbols
    return replace(new.read(old.write(symbols)), log_prob=symbols.log_prob)
