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
        policy = self.module(site, lambda: Policy(site.source.dictionary.width, self))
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

    def scores(self, nodes: Tensor) -> Tensor:
        """[rows, nodes - 2]: that of each two neighbours which have a node after them."""
        seen = nodes[:, :-2], nodes[:, 1:-1], nodes[:, 2:]
        return self.pair(torch.cat(seen[: 2 + self.left_to_right], 2))[..., 0]

    def log_probs(self, scores: Tensor, merges: Tensor, top: Tensor) -> Tensor:
        """[rows, pairs], of which each row has `merges` left."""
        places = torch.arange(scores.shape[1]).to(merges)
        if not self.left_to_right:
            return scores.masked_fill(places >= merges, IMPOSSIBLE).log_softmax(1)
        # To merge a pair is to shift past those before it, from the `top` of the stack on.
        shifts = F.logsigmoid(-scores) * (places >= top)
        reduces = F.logsigmoid(scores) * (places < merges - 1)  # at the end nothing can be shifted
        log_probs = shifts.cumsum(1) - shifts + reduces
        return log_probs.masked_fill((places < top) | (places >= merges), IMPOSSIBLE)


class Forest(NamedTuple):
    """What has been built so far. Beyond a row's words stand EOS and padding."""

    nodes: Tensor  # [rows, places, width]: each node lies at the place of its first word
    starts: Tensor  # [rows, pairs + 2]: those places
    scores: Tensor  # [rows, pairs]
    merges: Tensor  # [rows, 1]: how many are left to make
    top: Tensor  # [rows, 1]: the pair that ends with the newest node


class Merging:
    """A policy that reads a batch, as a `StepScorer`."""

    def __init__(self, policy: Policy, leaves: Tensor, words: Tensor) -> None:
        starts = torch.arange(leaves.shape[1]).to(words).expand(len(words), -1)
        self._first = Forest(leaves, starts, policy.scores(leaves), words - 1, 0 * words)
        self._policy, self._around = policy, torch.arange(-1, 4).to(words)
        self.limit = leaves.shape[1] - 3

    def start(self, copies: int) -> tuple[Tensor, Forest]:
        return self._next(Forest(*(tensor.repeat_interleave(copies, 0) for tensor in self._first)))

    def step(self, state: Forest, ids: Tensor) -> tuple[Tensor, Forest]:
        nodes, starts, scores, merges, _ = state
        chosen = (starts[:, 1:-1] == ids[:, None] - FIRST + 1).int().argmax(1, keepdim=True)
        near = starts.gather(1, (chosen + self._around).clamp(0, starts.shape[1] - 1))
        near = near[..., None].expand(-1, -1, nodes.shape[2])
        before, left, right, after = nodes.gather(1, near).split([1, 1, 1, 2], 1)
        parent = self._policy.cell(left, right).to(nodes)
        # Only the two pairs with the new node have to be scored again.
        new = self._policy.scores(torch.cat([before, parent, after], 1))
        offsets = torch.arange(starts.shape[1] - 1).to(chosen) - chosen
        starts, offsets = starts[:, :-1].where(offsets <= 0, starts[:, 1:]), offsets[:, :-2]
        scores = scores[:, :-1].where(offsets < 0, scores[:, 1:])
        scores = new[:, :1].where(offsets == -1, new[:, 1:].where(offsets == 0, scores))
        nodes = nodes.scatter(1, near[:, 1:2], parent)
        return self._next(Forest(nodes, starts, scores, merges - 1, chosen - 1))

    def select(self, state: Forest, rows: Tensor) -> Forest:
        return Forest(*(tensor[rows] for tensor in state))

    def _next(self, state: Forest) -> tuple[Tensor, Forest]:
        log_probs = self._policy.log_probs(state.scores, state.merges, state.top)
        gaps = log_probs.new_full((len(log_probs), self.limit + 1), IMPOSSIBLE)
        gaps = gaps.scatter(1, state.starts[:, 1:-1] - 1, log_probs)
        return as_choices(gaps, state.merges[:, 0] <= 0), state


@dataclass(frozen=True)
class BottomUp(LearnedParser):
    """A parser that follows a policy. No dynamic program can search for its best tree."""

    policy: Policy

    top_down = searches_exactly = False

    def scorer(self, source: Symbols, semiring: Semiring) -> StepScorer:
        words = source.mask.sum(1, keepdim=True) - 1
        ids = F.pad(source.ids, (0, len(gaps_of(source)) + 2 - source.ids.shape[1]))
        return Merging(self.policy, self.policy(self.source.dictionary.rows(ids)), words)

    def relaxed(self, source: Symbols, passage: Relaxation) -> tuple[Symbols, Tensor]:
        noisy = []

        def pick(log_probs: Tensor, position: int) -> Tensor:
            noisy.append(log_probs + self.noise(log_probs))
            return noisy[-1].argmax(1)

        choices = roll_out(self.scorer(source, LOG), pick)
        logits = torch.stack(noisy, 1).clamp_min(IMPOSSIBLE)
        return choices, self.softened(logits, passage)[..., FIRST:]
