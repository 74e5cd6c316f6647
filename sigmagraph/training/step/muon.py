"""Muon (Jordan et al. 2024): momentum, with each matrix's update made nearly orthogonal."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import torch
from torch import Tensor, nn

MOMENTUM = 0.95
# Each odd quintic is the one nearest to 1 on the range that the one before leaves, as in Amsel et
# al. (2025). Together they take singular values from [0.004, 1] to [0.87, 1.13].
QUINTICS = (
    (8.341, -24.5974, 18.223),
    (3.9707, -2.9484, 0.5588),
    (3.3239, -2.4833, 0.5063),
    (2.3086, -1.6714, 0.4167),
)
LIKE_ADAM = 0.2  # the root mean square of an update, so that AdamW's rate and decay suit it too


class Muon(torch.optim.Optimizer):
    """Torch's own takes one matrix at a time and in bfloat16, which most CPUs do slowly."""

    def __init__(self, matrices: Iterable[Tensor], weight_decay: float) -> None:
        super().__init__([{"params": list(matrices)}], {"lr": 0.0, "weight_decay": weight_decay})

    def step(self) -> None:  # type: ignore[override]
        """Update the matrices that have a gradient. Gradients must not be recorded."""
        [group] = self.param_groups
        by_side = defaultdict(list)
        for matrix in (weight for weight in group["params"] if weight.grad is not None):
            if not (state := self.state[matrix]):
                state["momentum"] = torch.zeros_like(matrix)
            ahead = matrix.grad.lerp(state["momentum"].lerp_(matrix.grad, 1 - MOMENTUM), MOMENTUM)
            if len(matrix) > matrix.shape[1]:
                matrix, ahead = matrix.T, ahead.T
            by_side[len(matrix)].append((matrix, ahead))
        kept = 1 - group["lr"] * group["weight_decay"]
        for alike in by_side.values():
            factors = whitening([ahead for _, ahead in alike])
            for (matrix, ahead), factor in zip(alike, factors, strict=True):
                rate = group["lr"] * LIKE_ADAM * matrix.shape[1] ** 0.5
                matrix.addmm_(factor, ahead, beta=kept, alpha=-rate)


def matrices_of(network: nn.Module) -> list[Tensor]:
    """The weights that Muon suits. Embeddings are tables of rows, and not linear maps."""
    layers = (module for module in network.modules() if isinstance(module, nn.Linear | nn.RNNBase))
    return [weight for layer in layers for weight in layer.parameters() if weight.dim() == 2]


def whitening(matrices: Sequence[Tensor]) -> Tensor:
    """[count, rows, rows]: for each wide matrix, the factor that takes its singular values near 1.

    This is Newton and Schulz's iteration, on the small product of a matrix with its transpose.
    """
    gram = torch.stack([matrix @ matrix.T for matrix in matrices])
    # In double precision, since this sums fourth powers of gradients. Apple's GPUs have none.
    precise = (gram.cpu() if gram.device.type == "mps" else gram).double()
    size = torch.linalg.matrix_norm(precise, keepdim=True).clamp(min=1e-14).to(gram)
    gram, factor = gram / size, None
    for a, b, c in QUINTICS:
        polynomial = gram.baddbmm(gram, gram, beta=b, alpha=c)
        polynomial.diagonal(dim1=1, dim2=2).add_(a)
        factor = polynomial if factor is None else polynomial @ factor
        if (a, b, c) != QUINTICS[-1]:
            gram = polynomial @ gram @ polynomial
    return size.rsqrt() * factor
