"""A recursive autoencoder (Socher et al. 2011): it merges the neighbours that it rebuilds best."""

from dataclasses import dataclass
from typing import cast

import torch
from torch import Tensor, nn

from sigmagraph.config.options import Positive
from sigmagraph.edges.structured.base import Channel, Generative, GenerativeEdge, Site
from sigmagraph.edges.structured.bottom_up import BottomUp, Merging, Policy, Pyramid
from sigmagraph.edges.structured.parser import FIRST, Leaves, check_parses, fits
from sigmagraph.nn.models.base import MODELS
from sigmagraph.nn.symbols import Symbols
from sigmagraph.structure.semirings import LOG


@MODELS.add
class Autoencoder(Generative):
    """A parser that learns from text alone, by rebuilding two children from their parent."""

    kind: str = "autoencoder"
    width: Positive = 32

    def posterior(self, site: Site) -> "AutoencoderEdge":
        check_parses(site, self.kind)
        policy = self.module(site, lambda: Rebuilding(site.source.dictionary.width, self.width))
        return AutoencoderEdge(site.source, site.target, site.bottleneck, policy)


class Rebuilding(Policy):
    """Two neighbours score minus the squared error of rebuilding them.

    The words keep their random vectors. If those could learn, they would all become alike.
    """

    def __init__(self, dictionary_width: int, width: int) -> None:
        super().__init__(dictionary_width, Pyramid(width=width))
        self.pair = nn.Sequential(
            nn.Linear(width, 2 * width), nn.ReLU(), nn.Linear(2 * width, 2 * width)
        )
        self.leaves.requires_grad_(False)

    def forward(self, vectors: Tensor, mask: Tensor | None = None) -> Tensor:
        return super().forward(vectors.detach())

    def scores(self, nodes: Tensor) -> Tensor:
        left, right = nodes[:, :-2], nodes[:, 1:-1]
        errors = self.pair(self.cell(left, right)) - torch.cat([left, right], 2).detach()
        return -errors.square().sum(2) / 2


@dataclass(frozen=True)
class AutoencoderEdge(GenerativeEdge, BottomUp):
    """Its likelihood is that of each node's children, under Gaussians, along one tree."""

    differentiable = False

    def log_likelihood(self, source: Symbols, known: Symbols) -> Tensor:
        """The tree is the known one, or else its own greedy one."""
        merging, forced = cast(Merging, self.scorer(source, LOG)), self.forced(source, known)
        (log_probs, forest), given = merging.start(1), fits(source, known)
        total = 0 * forest.scores[:, 0]
        for step in range(merging.limit):
            ids = forced(log_probs, step).where(given, log_probs.argmax(1))
            chosen = forest.starts[:, 1:-1] == ids[:, None] - FIRST + 1
            total = total + (forest.scores * chosen).sum(1)
            log_probs, forest = merging.step(forest, ids)
        return total

    def after_step(self) -> None:
        """It has no restarts to race."""

    def channel(self) -> Channel:
        return Leaves(self.target, self.source)
