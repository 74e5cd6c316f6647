"""Keeping a search to the outputs that something allows."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from sigmagraph.decoding.scorer import StepScorer

Allowed = Callable[[Tensor, int], Tensor]
"""From [rows, length] ids so far and the number of symbols, [rows, symbols]: which may follow."""


class Constrained:
    """A `StepScorer` that rules some of another's symbols out.

    The others keep their scores, or with `renormalise` share the whole probability.
    """

    def __init__(self, scorer: StepScorer, allowed: Allowed, renormalise: bool = False) -> None:
        self._scorer, self._allowed, self.limit = scorer, allowed, scorer.limit
        self._renormalise = renormalise

    def start(self, copies: int) -> tuple[Tensor, Any]:
        step, inner = self._scorer.start(copies)
        return self._next(step, inner, step.new_zeros(len(step), 0, dtype=torch.long))

    def step(self, state: Any, ids: Tensor) -> tuple[Tensor, Any]:
        inner, earlier = state
        return self._next(*self._scorer.step(inner, ids), torch.cat([earlier, ids[:, None]], 1))

    def select(self, state: Any, rows: Tensor) -> Any:
        return self._scorer.select(state[0], rows), state[1][rows]

    def _next(self, step: Tensor, inner: Any, ids: Tensor) -> tuple[Tensor, Any]:
        step = step.masked_fill(~self._allowed(ids, step.shape[1]), -torch.inf)
        return step.log_softmax(1) if self._renormalise else step, (inner, ids)
