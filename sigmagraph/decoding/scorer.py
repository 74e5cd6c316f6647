"""What a search sees of a model."""

from typing import Any, Protocol

import torch
from torch import Tensor


class StepScorer(Protocol):
    """Scores the next symbol of a batch of hypotheses. Its state means nothing to the search."""

    @property
    def limit(self) -> int:
        """The most symbols that may come before EOS."""

    def start(self, copies: int) -> tuple[Tensor, Any]:
        """[rows * copies, symbols]: the first symbol's log-probabilities, and a state."""

    def step(self, state: Any, ids: Tensor) -> tuple[Tensor, Any]:
        """The same for the next symbol, once each hypothesis has gained one of `ids`."""

    def select(self, state: Any, rows: Tensor) -> Any:
        """The state of these hypotheses, in this order. One may be named more than once."""


def checks_for_end(position: int, device: torch.device) -> bool:
    """Whether to see if rows have ended. On a GPU that waits for all the work that is queued."""
    return device.type == "cpu" or position % 8 == 7
