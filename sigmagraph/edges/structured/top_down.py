"""Parsers that split spans from the root down, by scores that are computed at once."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from sigmagraph.config.options import Positive
from sigmagraph.decoding.sampling import greedy, roll_out
from sigmagraph.decoding.scorer import StepScorer
from sigmagraph.edges.base import Edge, Relaxation
from sigmagraph.edges.structured.base import Site, Structured
from sigmagraph.edges.structured.parser import (
    FIRST,
    LearnedParser,
    as_choices,
    check_parses,
    gaps_of,
)
from sigmagraph.nn.models.base import MODELS
from sigmagraph.nn.models.gru import Gru
from sigmagraph.nn.symbols import Symbols
from sigmagraph.structure.chart import inside
from sigmagraph.structure.semirings import IMPOSSIBLE, LOG, MAX, Semiring


@MODELS.add
class Chart(Structured):
    """Scores every span, and gives each tree the probability of its spans' sum: a tree CRF."""

    kind: str = "chart"
    width: Positive = 32

    def edge(self, site: Site) -> Edge:
        return ChartParser(site.source, site.target, site.bottleneck, self._spans(site))

    def _spans(self, site: Site) -> "SpanScores":
        check_parses(site, self.kind)
        return self.module(site, lambda: SpanScores(site.source.dictionary.width, self.width))


@MODELS.add
class Distances(Chart):
    """Gives each gap a syntactic distance, and splits at the greatest (Shen et al. 2018)."""

    kind: str = "distances"

    def edge(self, site: Site) -> Edge:
        return DistanceParser(site.source, site.target, site.bottleneck, self._spans(site))


class SpanScores(nn.Module):
    """Scores a span by its first and its last word, each read in its context."""

    def __init__(self, dictionary_width: int, width: int) -> None:
        super().__init__()
        options = Gru(width=4 * -(-width // 4), heads=1, layers=1, dropout=0)
        self.encoder = options.encoder(dictionary_width)
        self.ends = nn.Linear(options.width, 2 * width)
        self.score = nn.Linear(width, 1, bias=False)

    def forward(self, vectors: Tensor, mask: Tensor, widths: int) -> Tensor:
        """[rows, length, widths]: a table of spans."""
        first, last = self.ends(self.encoder(vectors, mask)).chunk(2, -1)
        last = F.pad(last, (0, 0, 0, widths - 1)).unfold(1, widths, 1).mT
        return self.score((first[:, :, None] + last).relu())[..., 0]


class Cuts(NamedTuple):
    """The splits that have been made so far."""

    rows: Tensor  # [hypotheses, 1]: their sources
    heights: Tensor  # [hypotheses, gaps]: 0 where a gap is not cut, and higher the earlier it was
    height: int  # of the next cut


Splits = Callable[[Cuts, Tensor, Tensor], Tensor]
"""From the first and last word of a span in each row, [rows, gaps] scores of splitting there."""


class Splitting:
    """A `StepScorer` that always splits the leftmost span that has several words."""

    def __init__(self, source: Symbols, splits: Splits, semiring: Semiring) -> None:
        self._splits, self._semiring = splits, semiring
        self._gaps = gaps_of(source)
        self._beyond = self._gaps >= source.mask.sum(1, keepdim=True) - 2
        self.limit = len(self._gaps) - 1

    def start(self, copies: int) -> tuple[Tensor, Cuts]:
        rows = torch.arange(len(self._beyond)).to(self._gaps).repeat_interleave(copies)
        return self._next(Cuts(rows[:, None], self._beyond[rows] * (self.limit + 1), self.limit))

    def step(self, state: Cuts, ids: Tensor) -> tuple[Tensor, Cuts]:
        heights = state.heights.masked_fill(self._gaps == ids[:, None] - FIRST, state.height)
        return self._next(Cuts(state.rows, heights, state.height - 1))

    def select(self, state: Cuts, rows: Tensor) -> Cuts:
        return Cuts(state.rows[rows], state.heights[rows], state.height)

    def _next(self, state: Cuts) -> tuple[Tensor, Cuts]:
        cut = state.heights > 0
        first = (~cut).int().argmax(1, keepdim=True)
        last = (cut & (self._gaps >= first)).int().argmax(1, keepdim=True)
        outside = (self._gaps < first) | (self._gaps >= last)
        scores = self._splits(state, first, last).masked_fill(outside, IMPOSSIBLE)
        return as_choices(scores - self._semiring.sum(scores, 1)[:, None], cut.all(1)), state


def parts(totals: Tensor, rows: Tensor, first: Tensor, last: Tensor, gaps: Tensor) -> Tensor:
    """From a table of spans, the sum of the two parts into which each gap splits each span."""
    size = totals.shape[1]
    left = totals[rows, first, (gaps - first).clamp(0, size - 1)]
    return left + totals[rows, (gaps + 1).clamp_max(size - 1), (last - gaps - 1).clamp(0, size - 1)]


def best_first(source: Symbols, scores: Tensor) -> Splitting:
    """A search for the trees whose spans have the highest sum of scores."""
    totals, gaps = inside(scores, MAX), gaps_of(source)
    return Splitting(
        source, lambda cuts, first, last: parts(totals, cuts.rows, first, last, gaps), MAX
    )


@dataclass(frozen=True)
class TopDown(LearnedParser):
    """A parser in which each span's split is independent of the others'."""

    spans: SpanScores

    top_down = True

    @abstractmethod
    def splits(self, source: Symbols) -> Callable[[Tensor, Tensor, Tensor, Tensor], Tensor]:
        """The logits of splits, from their rows, first words, last words and gaps."""

    def scorer(self, source: Symbols, semiring: Semiring) -> StepScorer:
        splits, gaps = self.splits(source), gaps_of(source)
        return Splitting(
            source, lambda cuts, first, last: splits(cuts.rows, first, last, gaps), LOG
        )

    def relaxed(self, source: Symbols, passage: Relaxation) -> tuple[Symbols, Tensor]:
        places = gaps_of(source)
        rows, size = torch.arange(len(source)).to(places), len(places)
        first, width = places[:, None, None], places[:, None]
        gaps = (first + places).clamp_max(size - 1)
        logits = self.splits(source)(rows.view(-1, 1, 1, 1), first, first + width, gaps)
        logits = logits.expand(-1, size, size, size)
        logits = (logits + self.noise(logits)).masked_fill(places >= width, IMPOSSIBLE)

        def chosen(cuts: Cuts, first: Tensor, last: Tensor) -> Tensor:
            ends = first, (last - first).clamp_min(0), (places - first).clamp_min(0)
            return logits.detach()[cuts.rows, *ends]

        return roll_out(Splitting(source, chosen, LOG), greedy), self.softened(logits, passage)


@dataclass(frozen=True)
class ChartParser(TopDown):
    """The inside algorithm gives each split its exact probability, and CKY the best tree."""

    def span_scores(self, source: Symbols) -> Tensor:
        """A table of spans."""
        words = len(gaps_of(source))
        return self.spans(self.source.embed(source), source.mask, words)[:, :words]

    def splits(self, source: Symbols) -> Callable[[Tensor, Tensor, Tensor, Tensor], Tensor]:
        totals = inside(self.span_scores(source))
        return lambda *places: parts(totals, *places)

    def scorer(self, source: Symbols, semiring: Semiring) -> StepScorer:
        if semiring is MAX:
            return best_first(source, self.span_scores(source))
        return super().scorer(source, semiring)


@dataclass(frozen=True)
class DistanceParser(TopDown):
    """A gap's distance is its logit in every span."""

    searches_exactly = False

    def splits(self, source: Symbols) -> Callable[[Tensor, Tensor, Tensor, Tensor], Tensor]:
        distances = self.spans(self.source.embed(source), source.mask, 2)[..., 1]
        return lambda rows, first, last, gaps: distances[rows, gaps]
