"""What the structured edges share: they make one choice at a time, and need no decoder."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from sigmagraph.data.text.vocabulary import EOS
from sigmagraph.decoding.beam import beam_search
from sigmagraph.decoding.sampling import Pick, greedy, roll_out
from sigmagraph.decoding.scorer import StepScorer
from sigmagraph.edges.base import Edge, Relaxation
from sigmagraph.errors import UserError
from sigmagraph.graph.paths import Hop, name_of
from sigmagraph.nn.bottlenecks import Bottleneck
from sigmagraph.nn.embeddings import Embeddings
from sigmagraph.nn.models.base import Model
from sigmagraph.nn.symbols import Symbols
from sigmagraph.structure.semirings import LOG, MAX, Semiring


class Site(NamedTuple):
    """The place of an edge in a network."""

    hop: Hop
    source: Embeddings
    target: Embeddings
    bottleneck: Bottleneck
    module: Callable[[str, Callable[[], Any]], Any]  # the network's of this name, or a new one
    given: Embeddings | None = None

    def refuse(self, reason: str) -> UserError:
        return UserError(f"edge {name_of(self.hop)}: {reason}")


class Structured(Model):
    """The options of a model that builds its own kind of edge."""

    @abstractmethod
    def edge(self, site: Site) -> Edge:
        """Its edge at this place."""

    def module(self, site: Site, build: Callable[[], Any], part: str = "") -> Any:
        """A module that no other edge shares."""
        return site.module(f"{self.kind}{part}:{name_of(site.hop)}", build)


class Generative(Structured):
    """A model of how a hidden text gives rise to a written one. Its edge is the posterior."""

    def edge(self, site: Site) -> Edge:
        if not site.source.language.options.latent:
            return self.posterior(site)
        back = site._replace(hop=site.hop[::-1], source=site.target, target=site.source)
        return self.posterior(back).channel()

    @abstractmethod
    def posterior(self, site: Site) -> "GenerativeEdge":
        """The edge from the written language to the hidden one."""


@dataclass(frozen=True)
class StructuredEdge(Edge):
    """An edge that is a `StepScorer` of choices, and so has greedy search, beams and samples."""

    searches_exactly: ClassVar[bool] = True  # or else `MAX` is no different from `LOG`

    differentiable = reads_vectors = False

    @property
    def limit(self) -> int:
        return self.source.language.options.max_length

    @abstractmethod
    def scorer(self, source: Symbols, semiring: Semiring) -> StepScorer:
        """Under `LOG` each choice's log-probability. Under `MAX`, scores to search by.

        Where those are the best completion's, greedy search and beams are exact.
        """

    def written(self, source: Symbols, choices: Symbols) -> Symbols:
        """The target that some choices stand for."""
        return choices

    def forced(self, source: Symbols, target: Symbols) -> Pick:
        """What makes the choices that lead to a target."""
        ids = F.pad(target.ids, (0, source.ids.shape[1]), value=EOS)
        return lambda _, position: ids[:, position]

    def spelled(self, source: Sequence[str], ids: Sequence[int]) -> list[str]:
        """An output's tokens. It may take those that the vocabulary lacks from its source's."""
        return self.target.language.vocabulary.decode(ids)

    def generate(
        self, source: Symbols, pick: Pick = greedy, passage: Relaxation | None = None
    ) -> Symbols:
        if pick is not greedy or not self.searches_exactly:
            return self.written(source, roll_out(self.scorer(source, LOG), pick))
        best = self.written(source, roll_out(self.scorer(source, MAX), pick))
        return replace(best, log_prob=self.score(source, best))

    @torch.no_grad()
    def search(self, source: Symbols, width: int, length_penalty: float = 0) -> Symbols:
        # A source's outputs are all equally long, so a penalty would change nothing.
        choices = beam_search(self.scorer(source, MAX), width, 0, self.explore)
        assert choices.log_prob is not None
        texts = self.written(sources := source.repeat(width), choices)
        if not self.searches_exactly:
            return texts
        scores = self.score(sources, texts).masked_fill(choices.log_prob.isinf(), -torch.inf)
        return replace(texts, log_prob=scores)

    def score(self, source: Symbols, target: Symbols) -> Tensor:
        log_prob = roll_out(self.scorer(source, LOG), self.forced(source, target)).log_prob
        assert log_prob is not None
        return log_prob

    def chance(self, source: Symbols, said: Symbols) -> Tensor:
        scores = self.score(source, said)
        return scores if self.learns else scores.detach()


@dataclass(frozen=True)
class GenerativeEdge(StructuredEdge):
    """The posterior of a generative model. It learns from its source's likelihood alone."""

    learns = False

    @abstractmethod
    def log_likelihood(self, source: Symbols, known: Symbols) -> Tensor:
        """[rows]: log Σ p(hidden, source), over all hidden texts or over the one that is `known`.

        A row of `known` counts only if it fits its source, which an empty one never does.
        """

    @abstractmethod
    def after_step(self) -> None:
        """Hear that the weights have been updated. Their gradients are still there."""

    @abstractmethod
    def channel(self) -> "Channel":
        """The way back."""


@dataclass(frozen=True)
class Channel(StructuredEdge):
    """A generative model's way back, on which each hidden symbol gives one token by itself."""

    learns = False

    @abstractmethod
    def emitted(self, ids: Tensor) -> Tensor:
        """[rows, tokens]: the log-probability of what each of [rows] symbols gives."""

    def symbols(self, source: Symbols) -> Tensor:
        """[rows, length]: the symbols that give tokens, and then EOS."""
        return ended(source)

    def scorer(self, source: Symbols, semiring: Semiring) -> StepScorer:
        return Positions(self.symbols(source), lambda ids, *_: self.emitted(ids))


def ended(symbols: Symbols) -> Tensor:
    """The ids, with EOS in place of padding."""
    return symbols.ids.masked_fill(~symbols.mask, EOS)


class Positions:
    """A `StepScorer` that writes one symbol for each place of a [rows, length, ...] table.

    `following` gives their log-probabilities from that place's entries and the symbols before.
    """

    def __init__(self, table: Tensor, following: Callable[[Tensor, Tensor], Tensor]) -> None:
        self._table, self._following, self.limit = table.unbind(1), following, table.shape[1] - 1

    def start(self, copies: int) -> tuple[Tensor, Any]:
        rows = torch.arange(len(self._table[0]), device=self._table[0].device)
        rows = rows.repeat_interleave(copies)
        return self.step((rows, 0), torch.zeros_like(rows))  # padding stands before a text

    def step(self, state: Any, ids: Tensor) -> tuple[Tensor, Any]:
        rows, place = state
        return self._following(self._table[place][rows], ids), (rows, place + 1)

    def select(self, state: Any, rows: Tensor) -> Any:
        return state[0][rows], state[1]
