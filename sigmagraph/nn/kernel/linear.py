"""A linear map whose result for a row does not depend on the rest of the batch."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from sigmagraph.nn.kernel.compiler import GROUP, call


class Linear(nn.Linear):
    """In a network of doubles its weights may stay single. It then takes no gradient.

    BLAS rounds differently for each shape of batch, and the kernel does not.
    """

    def forward(self, x: Tensor) -> Tensor:
        weight = self.weight
        if x.dtype != torch.float64 or weight.dtype != torch.float32:
            return F.linear(x, weight, self.bias)
        assert x.is_cpu and x.shape[-1] == self.in_features and weight.is_contiguous()
        given = x.to(weight.dtype, memory_format=torch.contiguous_format)
        y = given.new_empty(*x.shape[:-1], len(weight))
        room = given.new_empty(GROUP, sum(weight.shape))
        rows = y.numel() // len(weight)
        call("linear", weight.dtype, y, weight, self.bias, given, rows, *weight.shape, room)
        return y.double()
