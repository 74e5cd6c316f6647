"""Ways to pick the next symbol, the likeliest or a sample, and following them to the end."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor

from sigmagraph.data.text.vocabulary import PAD
from sigmagraph.decoding.scorer import StepScorer
from sigmagraph.nn.symbols import Symbols, eos_mask

Pick = Callable[[Tensor, int], Tensor]
"""Chooses [rows] ids from the [rows, symbols] log-probabilities at a position."""


def greedy(log_probs: Tensor, position: int) -> Tensor:
    """The likeliest symbol."""
    return log_probs.argmax(-1)


def sample(log_probs: Tensor, position: int) -> Tensor:
    """A sample, by a race of exponential clocks: `multinomial` would wait for the device."""
    clocks = torch.empty_like(log_probs).exponential_().clamp_min_(1e-30)
    return (log_probs.exp() / clocks).argmax(-1)


def sampler(
    generators: Sequence[np.random.Generator], limit: int, temperature: float, top_k: int | None
) -> Pick:
    """Sampling with a generator for each row, so that a line gets the same result in any batch."""
    uniform = torch.from_numpy(np.stack([generator.random(limit + 1) for generator in generators]))

    def pick(logits: Tensor, position: int) -> Tensor:
        nonlocal uniform
        uniform = uniform.to(logits)  # copies to the device once
        if top_k and top_k < logits.shape[-1]:
            logits = logits.masked_fill(logits < logits.topk(top_k).values[:, -1:], -torch.inf)
        cumulative = (logits / temperature).softmax(-1).cumsum(-1)
        point = (1 - uniform[:, position, None]) * cumulative[:, -1:]
        return (cumulative < point).sum(-1)

    return pick


def roll_out(scorer: StepScorer, pick: Pick) -> Symbols:
    """One output for each row, with its log-probability, from a scorer that ends by its limit."""
    (step, state), chosen, log_probs = scorer.start(1), list[Tensor](), []
    for position in range(scorer.limit + 1):
        if position:
            step, state = scorer.step(state, chosen[-1])
        chosen.append(pick(step, position))
        log_probs.append(step.gather(1, chosen[-1][:, None]))
    mask = eos_mask(ids := torch.stack(chosen, 1))
    return Symbols(ids.masked_fill(~mask, PAD), mask, torch.cat(log_probs, 1).where(mask, 0).sum(1))
