"""Parsers that merge two neighbours at each step, and look at what they have merged."""

from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from sigmagraph.config.options import Positive
from sigmagraph.decoding.sampling import roll_out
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
from sigmagraph.nn.symbols import Symbols
from sigmagraph.nn.trees import RecursiveEncoder
from sigmagraph.structure.semirings import IMPOSSIBLE, LOG, Semiring


@MODELS.add
class Pyramid(Structured):
    """Merges any two neighbours (Choi et al. 2018). Several orders can lead to one tree."""

    left_to_right: ClassVar[bool] = False

    kind: str = "pyramid"
    width: Positive = 32

    def edge(self, site: Site) -> Edge:
        check_parses(site, self.kind)
        policy = self.own(site, lambda: Policy(site.source.dictionary.width, self))
        return BottomUp(site.source, site.target, site.bottleneck, policy)


@MODELS.add
class ShiftReduce(Pyramid):
    """Shifts or reduces, given the top of its stack and the next word (Yogatama et al. 2017)."""

    left_to_right = True

    kind: str = "shift_reduce"


class Policy(RecursiveEncoder):
    """Composes nodes, and says which to merge next."""

    def __init__(self, dictionary_width: int, options: Pyramid) -> None:
        super().__init__(dictionary_width, width := options.width)
        self.left_to_right = options.left_to_right
        self.pair = nn.Sequential(
            nn.Linear((2 + self.left_to_right) * width, width), nn.ReLU(), nn.Linear(width, 1)
        )

    def log_probs(self, nodes: Tensor, merges: Tensor, top: Tensor) -> Tensor:
        """[rows, pairs] from [rows, nodes, width]. Each row has `merges` pairs left."""
        seen = [nodes[:, :-1], nodes[:, 1:]]
        places = torch.arange(nodes.shape[1] - 1).to(merges)
        if not self.left_to_right:
            scores = self.pair(torch.cat(seen, 2))[..., 0]
            return scores.masked_fill(places >= merges, IMPOSSIBLE).log_softmax(1)
        # To merge a pair is to shift past those before it, from the `top` of the stack on.
        scores = self.pair(torch.cat([*seen, nodes.roll(-2, 1)[:, :-1]], 2))[..., 0]
        shifts = F.logsigmoid(-scores) * (places >= top)
        reduces = F.logsigmoid(scores) * (places < merges - 1)  # at the end nothing can be shifted
        log_probs = shifts.cumsum(1) - shifts + reduces
        return log_probs.masked_fill((places < top) | (places >= merges), IMPOSSIBLE)


class Forest(NamedTuple):
    """What has been built so far."""

    nodes: Tensor  # [rows, nodes, width], and then EOS and padding
    gaps: Tensor  # [rows, nodes - 1]: those of the source that are still open
    merges: Tensor  # [rows, 1]: how many are left to make
    top: Tensor  # [rows, 1]: the pair that ends with the newest node


class Merging:
    """A policy that reads a batch, as a `StepScorer`."""

    def __init__(self, policy: Policy, leaves: Tensor, words: Tensor) -> None:
        self._policy, self._gaps = policy, leaves.shape[1] - 1
        gaps = torch.arange(self._gaps).to(words).expand(len(words), -1)
        self._first = Forest(leaves, gaps, words - 1, torch.zeros_like(words))
        self.limit = self._gaps - 1

    def start(self, copies: int) -> tuple[Tensor, Forest]:
        return self._next(Forest(*(each.repeat_interleave(copies, 0) for each in self._first)))

    def step(self, state: Forest, ids: Tensor) -> tuple[Tensor, Forest]:
        nodes, gaps, merges, _ = state
        chosen = (gaps == ids[:, None] - FIRST).int().argmax(1, keepdim=True)
        pair = torch.cat([chosen, chosen + 1], 1)[..., None].expand(-1, -1, nodes.shape[2])
        parent = self._policy.cell(*nodes.gather(1, pair).unbind(1))
        before = torch.arange(gaps.shape[1]).to(chosen) < chosen
        nodes = nodes[:, :-1].where(before[..., None], nodes[:, 1:])
        nodes = nodes.scatter(1, pair[:, :1], parent[:, None].to(nodes))
        gaps = gaps[:, :-1].where(before[:, :-1], gaps[:, 1:])
        return self._next(Forest(nodes, gaps, merges - 1, chosen - 1))

    def select(self, state: Forest, rows: Tensor) -> Forest:
        return Forest(*(each[rows] for each in state))

    def _next(self, state: Forest) -> tuple[Tensor, Forest]:
        own = self._policy.log_probs(state.nodes, state.merges, state.top)
        log_probs = own.new_full((len(own), self._gaps), IMPOSSIBLE).scatter(1, state.gaps, own)
        return as_choices(log_probs, state.merges[:, 0] <= 0), state


@dataclass(frozen=True)
class BottomUp(LearnedParser):
    """A parser that follows a policy. No dynamic program can search for its best tree."""

    policy: Policy

    top_down = False

    def scorer(self, source: Symbols, semiring: Semiring) -> StepScorer:
        words = source.mask.sum(1, keepdim=True) - 1
        leaves = self.policy(self.source.embed(source))
        return Merging(self.policy, leaves.expand(-1, len(gaps_of(source)) + 1, -1), words)

    def relaxed(self, source: Symbols, passage: Relaxation) -> tuple[Symbols, Tensor]:
        noisy = []

        def pick(log_probs: Tensor, position: int) -> Tensor:
            noisy.append(log_probs + self.noise(log_probs))
            return noisy[-1].argmax(1)

        choices = roll_out(self.scorer(source, LOG), pick)
        logits = torch.stack(noisy, 1).clamp_min(IMPOSSIBLE)
        return choices, self.softened(logits, passage)[..., FIRST:]
