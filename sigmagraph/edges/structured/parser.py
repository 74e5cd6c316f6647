"""What all parsers share. A parser's choices are the gaps between its source's words."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

import torch
from torch import Tensor
from torch.nn import functional as F

from sigmagraph.data.text.trees import HEIGHTS, leaf
from sigmagraph.data.text.vocabulary import EOS, PAD, UNK
from sigmagraph.decoding.sampling import Pick, greedy
from sigmagraph.edges.base import Relaxation
from sigmagraph.edges.structured.base import Channel, Site, StructuredEdge
from sigmagraph.nn.bottlenecks import Bottleneck
from sigmagraph.nn.symbols import Symbols, straight_through
from sigmagraph.structure.semirings import IMPOSSIBLE, possible

FIRST = UNK + 1  # the id of the first gap among choices, and of the lowest height in a tree


def check_parses(site: Site, kind: str) -> None:
    """Refuse a parser anywhere but between a language and its trees."""
    latent = site.target.language.options.latent
    if not latent or latent.trees != site.hop[0]:
        raise site.refuse(
            f"{kind} parses, so it can only lead from a language to its `latent` trees. "
            "List the edges under `edges`, and give the others a `model` of their own."
        )


def gaps_of(source: Symbols) -> Tensor:
    """The places of the gaps after each word of the longest row. There is at least one."""
    return torch.arange(max(1, source.ids.shape[1] - 1)).to(source.ids)


def word_counts(trees: Symbols) -> Tensor:
    """[rows]: how many words each tree has."""
    return trees.mask.sum(1) // 2


def heights_of(trees: Symbols, gaps: int) -> Tensor:
    """[rows, gaps]: the order in which the gaps close. Those beyond a row's words come last."""
    heights = F.pad(trees.ids[:, 1::2], (0, gaps))[:, :gaps]
    beyond = torch.arange(gaps).to(heights) >= word_counts(trees)[:, None] - 1
    return heights.masked_fill(beyond, 1 << 30).argsort(dim=1, stable=True).argsort(1)


def as_choices(log_probs: Tensor, done: Tensor) -> Tensor:
    """[rows, ids] from [rows, gaps] log-probabilities. A row that is done can only end."""
    choices = F.pad(log_probs, (FIRST, 0), value=IMPOSSIBLE)
    ending = torch.arange(choices.shape[1], device=done.device) == EOS
    return possible(torch.where(done[:, None], ending.to(choices).log(), choices))


@dataclass(frozen=True)
class Parser(StructuredEdge):
    """An edge from a language to its trees."""

    top_down: ClassVar[bool]  # whether the first choice is the root, or else the first merge

    def written(self, source: Symbols, choices: Symbols) -> Symbols:
        words, length = source.mask.sum(1, keepdim=True) - 1, source.ids.shape[1]
        steps = torch.arange(choices.ids.shape[1]).to(words).expand_as(choices.ids)
        gaps = (choices.ids - FIRST).where(choices.ids >= FIRST, length - 1)
        heights = FIRST + (words - 2 - steps if self.top_down else steps)
        heights = torch.full_like(source.ids, FIRST).scatter(1, gaps, heights)
        leaves = source.ids + len(HEIGHTS) * (source.ids > UNK)
        ids = torch.stack([leaves, heights], 2).flatten(1)[:, : max(1, 2 * length - 2)]
        places, end = torch.arange(ids.shape[1]).to(ids), (2 * words - 1).clamp_min(0)
        ids = ids.masked_fill(places == end, EOS).masked_fill(places > end, PAD)
        return Symbols(ids, ids != PAD, choices.log_prob)

    def forced(self, source: Symbols, target: Symbols) -> Pick:
        heights = F.pad(heights_of(target, len(gaps_of(source))), (FIRST, 0))
        ranks = heights if self.top_down else -heights
        return lambda log_probs, _: ranks.masked_fill(log_probs.isinf(), -(1 << 30)).argmax(1)

    def spelled(self, source: Sequence[str], ids: Sequence[int]) -> list[str]:
        tokens = super().spelled(source, ids)
        tokens[::2] = map(leaf, source)
        return tokens

    def score(self, source: Symbols, target: Symbols) -> Tensor:
        return self.tree_score(source, target).masked_fill(~fits(source, target), -torch.inf)

    def tree_score(self, source: Symbols, target: Symbols) -> Tensor:
        """`score`, for trees that have as many words as their sources."""
        return super().score(source, target)


def fits(source: Symbols, trees: Symbols) -> Tensor:
    """[rows]: whether each tree has as many words as its source."""
    return word_counts(trees) == source.mask.sum(1) - 1


@dataclass(frozen=True)
class LearnedParser(Parser):
    """A parser that learns from what comes after it. A gradient rides on its soft choices."""

    bottleneck: Bottleneck

    differentiable = True

    def generate(
        self, source: Symbols, pick: Pick = greedy, passage: Relaxation | None = None
    ) -> Symbols:
        if not (passage and torch.is_grad_enabled()):
            return super().generate(source, pick)
        choices, soft = self.relaxed(source, passage)
        return replace(self.written(source, choices), vectors=soft)

    @abstractmethod
    def relaxed(self, source: Symbols, passage: Relaxation) -> tuple[Symbols, Tensor]:
        """The choices under the bottleneck's noise, and what a `RecursiveEncoder` takes of them."""

    def noise(self, like: Tensor) -> Tensor:
        noise = self.bottleneck.noise(like.shape, like)
        return torch.zeros_like(like) if noise is None else noise

    def softened(self, logits: Tensor, passage: Relaxation) -> Tensor:
        """The best choice with the gradient of all, or as far as `softness` says, their mixture."""
        soft = self.bottleneck.scores(logits / self.bottleneck.temperature.at(passage.progress))
        hard = F.one_hot(logits.argmax(-1), logits.shape[-1]).to(soft)
        return straight_through(hard, soft).lerp(soft, passage.softness)


@dataclass(frozen=True)
class Leaves(Channel):
    """From a tree to its words."""

    def symbols(self, source: Symbols) -> Tensor:
        return F.pad(super().symbols(source)[:, ::2], (0, 1), value=EOS)

    def emitted(self, ids: Tensor) -> Tensor:
        words = ids.where(ids <= UNK, (ids - len(HEIGHTS)).clamp_min(UNK))
        tokens = len(self.target.language.vocabulary)
        return F.one_hot(words, tokens).to(self.target.dictionary.weight).log()

    def spelled(self, source: Sequence[str], ids: Sequence[int]) -> list[str]:
        tokens = zip(source[::2], super().spelled(source, ids), ids, strict=True)
        return [word if number == UNK else known for word, known, number in tokens]
