"""Sampling that gives a line the same result in any batch."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from sigmagraph.edges.base import Pick


def sampler(
    generators: Sequence[np.random.Generator], limit: int, temperature: float, top_k: int | None
) -> Pick:
    """Draws each row's symbols with that row's generator."""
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
