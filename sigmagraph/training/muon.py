"""Muon (Jordan et al. 2024): momentum, with each matrix's update made nearly orthogonal."""

from collections import defaultdict
from collections.abc import Iterable

import torch
from torch import Tensor, nn

MOMENTUM = 0.95
QUINTIC = 3.4445, -4.775, 2.0315
LIKE_ADAM = 0.2  # the root mean square of an update, so that AdamW's rate and decay suit it too


class Muon(torch.optim.Optimizer):
    """Torch's own takes one matrix at a time and in bfloat16, which most CPUs do slowly."""

    def __init__(self, matrices: Iterable[Tensor], weight_decay: float) -> None:
        super().__init__([{"params": list(matrices)}], {"lr": 0.0, "weight_decay": weight_decay})

    def step(self) -> None:  # type: ignore[override]
        """Update the matrices that have a gradient. Gradients must not be recorded."""
        [group] = self.param_groups
        by_shape = defaultdict(list)
        for matrix in (each for each in group["params"] if each.grad is not None):
            if not (state := self.state[matrix]):
                state["momentum"] = torch.zeros_like(matrix)
            ahead = matrix.grad.lerp(state["momentum"].lerp_(matrix.grad, 1 - MOMENTUM), MOMENTUM)
            if len(matrix) > matrix.shape[1]:
                matrix, ahead = matrix.T, ahead.T
            by_shape[matrix.shape].append((matrix, ahead))
        for (_, columns), own in by_shape.items():
            updates = orthogonal(torch.stack([ahead for _, ahead in own]))
            for (matrix, _), update in zip(own, updates, strict=True):
                matrix.mul_(1 - group["lr"] * group["weight_decay"])
                matrix.sub_(update, alpha=group["lr"] * LIKE_ADAM * columns**0.5)


def matrices_of(network: nn.Module) -> list[Tensor]:
    """The weights that Muon suits. Embeddings are tables of rows, and not linear maps."""
    layers = (each for each in network.modules() if isinstance(each, nn.Linear | nn.RNNBase))
    return [weight for layer in layers for weight in layer.parameters() if weight.dim() == 2]


def orthogonal(x: Tensor) -> Tensor:
    """[count, rows, columns] wide matrices with singular values near 1, by Newton and Schulz."""
    a, b, c = QUINTIC
    x = x / x.norm(dim=(1, 2), keepdim=True).clamp(min=1e-7)
    for _ in range(5):
        gram = x @ x.mT
        x = x.baddbmm(gram.baddbmm(gram, gram, beta=b, alpha=c), x, beta=a)
    return x
