"""The default estimator: back-translation, with noisy-channel reranking of doubtful rows."""

import math
from collections.abc import Sequence
from dataclasses import replace

import torch
from pydantic import NonNegativeFloat
from torch import Tensor

from sigmagraph.config.options import Positive, Share
from sigmagraph.decoding.sampling import greedy, sample
from sigmagraph.edges.base import Edge, Relaxation
from sigmagraph.edges.multi_source import RowEdge
from sigmagraph.estimators.base import ESTIMATORS, NO_GRADIENT, Estimator, Lesson
from sigmagraph.nn.symbols import Symbols

LEAST_ODDS = 0.03


def sample_plausible(log_probs: Tensor, position: int) -> Tensor:
    """Sample, but not from the floor that label smoothing lays under every symbol.

    Noise from there makes the next edge less sure, whose samples are noisier still, until both
    ignore their source.
    """
    least = log_probs.amax(-1, keepdim=True) + math.log(LEAST_ODDS)
    return sample(log_probs.masked_fill(log_probs < least, -torch.inf), position)


@ESTIMATORS.add
class BackTranslation(Estimator):
    """Back-translation: trains the last hop alone, on what the others make of the source.

    Learning from a first guess alone would keep its mistakes for ever. So the most doubtful rows
    get a beam of candidates, and learn from the one that best explains them: hard EM.
    """

    kind: str = "back_translation"
    prior: NonNegativeFloat = 1.0
    sample: bool = False  # draw the first guess; otherwise it is greedy
    revise: Share = 0.125  # of the rows
    candidates: Positive = 8
    # The weight of the first hop's own opinion. Without it a weak way back undoes good guesses.
    trust: NonNegativeFloat = 0.5

    @property
    def needs_prior(self) -> bool:
        return bool(self.prior and self.revise)

    def uses_temperature(self, hops: Sequence[Edge]) -> bool:
        return self.sample or bool(self.revise and self.candidates > 1 and _there_and_back(hops))

    def idle(self) -> dict[str, str]:
        reranking = () if self.revise else ("candidates", "trust", "prior", "length_cost")
        return dict.fromkeys(reranking, "`revise` above 0")

    def across(self, lesson: Lesson) -> tuple[Tensor, list[Symbols]]:
        with torch.inference_mode():
            steady = replace(lesson, hops=lesson.teachers or lesson.hops)
            sequences = self._guess(steady)
            if self.revise and _there_and_back(lesson.hops):
                sequences[1] = self._reranked(steady, sequences[1])
        output = Symbols(
            sequences[-1].ids.clone(), sequences[-1].mask.clone()
        )  # autograd needs copies
        return lesson.hops[-1].loss(output, lesson.target, lesson.smoothing), sequences[1:]

    def _guess(self, lesson: Lesson) -> list[Symbols]:
        pick, passage = (
            (sample_plausible, None) if self.sample else (greedy, Relaxation(lesson.progress))
        )
        sequences = [lesson.source]
        for edge in lesson.hops[:-1]:
            sequences.append(edge.generate(sequences[-1], pick, passage))
        return sequences

    def _reranked(self, lesson: Lesson, guess: Symbols) -> Symbols:
        (there, back), width = lesson.hops, self.candidates
        rows = self._doubt(lesson, guess).topk(math.ceil(self.revise * len(guess.ids))).indices
        beams = there.search(lesson.source.select(rows), width)
        assert beams.log_prob is not None
        explained = back.chance(beams, lesson.target.select(rows).repeat(width))
        merits = explained + self.merit(lesson, [beams]) + self.trust * beams.log_prob
        merits = merits.masked_fill(beams.log_prob.isinf(), -torch.inf)  # empty places in a beam
        best = torch.arange(len(rows)).to(rows) * width + merits.view(-1, width).argmax(1)
        return guess.with_rows(rows, beams.select(best))

    def _doubt(self, lesson: Lesson, guess: Symbols) -> Tensor:
        """[rows]: how badly a guess comes back, and how strange its strangest symbol is."""
        flawless = lesson.target.joined().mask.sum(1) * math.log1p(-lesson.smoothing)
        doubt = flawless - lesson.hops[1].chance(guess, lesson.target)
        if prior := lesson.priors.get(0):
            doubt = doubt - self.prior * prior.log_probs(guess).amin(1)
        return doubt

    def refusal(self, hops: Sequence[Edge]) -> str | None:
        if not hops[-1].learns:
            return NO_GRADIENT
        if any(edge.learns and edge.target.language.options.latent for edge in hops[:-1]):
            return (
                "it trains only the last hop, so nothing teaches an edge into a latent language; "
                "use `straight_through`"
            )
        return None


def _there_and_back(hops: Sequence[Edge]) -> bool:
    """Only here do two edges teach each other, and so confirm each other's mistakes."""
    closed = isinstance(hops[-1], RowEdge) or hops[0].source.language is hops[-1].target.language
    return len(hops) == 2 and hops[0].learns and closed
