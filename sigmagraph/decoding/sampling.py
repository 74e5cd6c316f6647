"""Ways to pick the next symbol: the likeliest, or a sample."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor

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
    uniform = torch.from_numpy(np.stack([each.random(limit + 1) for each in generators]))

    def pick(logits: Tensor, position: int) -> Tensor:
        nonlocal uniform
        uniform = uniform.to(logits)  # copies to the device once
        if top_k and top_k < logits.shape[-1]:
            logits = logits.masked_fill(logits < logits.topk(top_k).values[:, -1:], -torch.inf)
        cumulative = (logits / temperature).softmax(-1).cumsum(-1)
        point = (1 - uniform[:, position, None]) * cumulative[:, -1:]
        return (cumulative < point).sum(-1)

    return pick
