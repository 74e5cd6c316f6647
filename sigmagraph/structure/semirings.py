"""The ways to add up log-scores: all of them, or only the best (Goodman 1999)."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

IMPOSSIBLE = -1e9  # stands for minus infinity, whose gradients would be NaN

Product = Callable[[Tensor], Tensor]


class Semiring(NamedTuple):
    """A sum along a dimension, and the matrix product that goes with it. To multiply is to add."""

    sum: Callable[[Tensor, int], Tensor]
    running_sum: Callable[[Tensor, int], Tensor]
    times: Callable[[Tensor], Product]  # a right factor is prepared once, for many products

    def matmul(self, left: Tensor, right: Tensor) -> Tensor:
        return self.times(right)(left)


def _log_times(right: Tensor) -> Product:
    """By a plain product, which is many times faster than a sum of logarithms."""
    columns = right.detach().amax(-2, keepdim=True)
    factor = (right - columns).exp()
    tiny = torch.finfo(factor.dtype).tiny ** 0.75  # its reciprocal enters the gradient

    def product(left: Tensor) -> Tensor:
        rows = left.detach().amax(-1, keepdim=True)
        plain = (left - rows).exp() @ factor
        return plain.clamp_min(tiny).log().masked_fill(plain < tiny, IMPOSSIBLE) + rows + columns

    return product


def _max(scores: Tensor, dim: int) -> Tensor:
    return scores.max(dim).values  # unlike `amax`, it gives a tie's whole gradient to one side


def _max_times(right: Tensor) -> Product:
    return lambda left: _max(left[..., None] + right[..., None, :, :], -2)


LOG = Semiring(torch.logsumexp, torch.logcumsumexp, _log_times)
MAX = Semiring(_max, lambda scores, dim: scores.cummax(dim).values, _max_times)


def marginals(total: Callable[[Tensor], Tensor], scores: Tensor) -> Tensor:
    """The gradient of a total: how often each scored part is used (Eisner 2016).

    Under `LOG` these are the parts' probabilities, and under `MAX` they mark the best structure.
    """
    with torch.inference_mode(False), torch.enable_grad():
        scores = scores.detach().clone().requires_grad_()
        if not (summed := total(scores).sum()).requires_grad:  # one word has no parts
            return torch.zeros_like(scores)
        return torch.autograd.grad(summed, scores, materialize_grads=True)[0]


def possible(log_probs: Tensor) -> Tensor:
    """With a true minus infinity for what is impossible."""
    return log_probs.masked_fill(log_probs < IMPOSSIBLE / 2, -torch.inf)
