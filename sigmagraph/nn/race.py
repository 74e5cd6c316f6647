"""Random restarts that train side by side, until the likeliest goes on alone."""

import torch
from torch import Tensor, nn


class Race(nn.Module):
    """Keeps the score of some restarts."""

    winner: Tensor
    steps: Tensor
    losses: Tensor

    def __init__(self, restarts: int, length: int, memory: float = 0.0) -> None:
        """It lasts `length` steps. At each, `memory` of the earlier losses is kept."""
        super().__init__()
        self.length, self.memory = length, memory
        # Its gradient gathers each restart's loss over all of a step's batches and processes.
        self.tally = nn.Parameter(torch.zeros(restarts))
        self.register_buffer("losses", torch.zeros(restarts))
        self.register_buffer("winner", torch.tensor(0))
        self.register_buffer("steps", torch.tensor(0))

    @property
    def left(self) -> float:
        """The share of it that is still to come."""
        return max(0.0, 1 - int(self.steps) / self.length)

    @property
    def best(self) -> slice:
        """The restart that leads."""
        return slice(int(self.winner), int(self.winner) + 1)

    @property
    def running(self) -> slice:
        """Those that still train."""
        return slice(None) if self.left else self.best

    def forward(self, log_likelihoods: Tensor) -> Tensor:
        """[rows] from [running, rows]: the value of the best, with the gradient of them all."""
        if not self.left:
            return log_likelihoods[0]
        every = log_likelihoods.sum(0) + (self.tally[:, None] * log_likelihoods.detach()).sum(0)
        return log_likelihoods[self.winner].detach() + (every - every.detach())

    @torch.no_grad()
    def update(self) -> None:
        """After a step, while the gradients are still there."""
        if self.left and self.tally.grad is not None:
            self.winner.copy_(self.losses.mul_(self.memory).add_(self.tally.grad).argmin())
        self.steps += 1
