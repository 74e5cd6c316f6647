"""Linear maps through the kernel, which rounds every row alike and is quick for few rows."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from sigmagraph.nn.kernel.compiler import GROUP, call, kernel

FEW_ROWS = 32


class Linear(nn.Linear):
    """In a network of doubles its weights may stay single. It then takes no gradient.

    BLAS rounds differently for each shape of batch, and the kernel does not.
    """

    def forward(self, x: Tensor) -> Tensor:
        if x.dtype != torch.float64 or self.weight.dtype != torch.float32:
            return F.linear(x, self.weight, self.bias)
        return _through_kernel(self, x).double()


class WideLinear(nn.Linear):
    """For a step's few rows, BLAS on one or two threads spends its time repacking weights."""

    def forward(self, x: Tensor) -> Tensor:
        plain = x.is_cpu and x.dtype == self.weight.dtype and not torch.is_autocast_enabled("cpu")
        few = 0 < x.numel() <= FEW_ROWS * self.in_features and torch.get_num_threads() <= 2
        if plain and few and not torch.is_grad_enabled() and kernel(x.dtype):
            return _through_kernel(self, x)
        return F.linear(x, self.weight, self.bias)


def _through_kernel(linear: nn.Linear, x: Tensor) -> Tensor:
    weight = linear.weight.contiguous()
    assert x.is_cpu and x.shape[-1] == linear.in_features
    given = x.to(weight.dtype).contiguous()
    y = given.new_empty(*x.shape[:-1], len(weight))
    room = given.new_empty(GROUP, sum(weight.shape))
    rows = y.numel() // len(weight)
    call("linear", weight.dtype, y, weight, linear.bias, given, rows, *weight.shape, room)
    return y
