"""Multi-head attention with rotary positions, and with keys and values that can be kept.

Shapes: inputs [rows, length, width]; queries, keys and values [rows, heads, length, head width].
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from sigmagraph.nn.kernel.linear import Linear
from sigmagraph.nn.packing import PADDED, Packing


class KeysValues(NamedTuple):
    """What attention keeps of the positions that it can attend to."""

    keys: Tensor
    values: Tensor

    def select(self, rows: Tensor) -> "KeysValues":
        return KeysValues(self.keys.index_select(0, rows), self.values.index_select(0, rows))


def _rotate(x: Tensor, rotation: Tensor) -> Tensor:
    if x.dtype == torch.bfloat16:  # which has no complex form
        return _rotate(x.float(), rotation).bfloat16()
    pairs = torch.view_as_complex(x.unflatten(-1, (-1, 2)))
    return torch.view_as_real(pairs * rotation).flatten(-2)


def _split(x: Tensor, parts: int, heads: int) -> tuple[Tensor, ...]:
    """[rows, length, parts * width] to parts of [rows, length, heads, head width].

    Heads move to the front only afterwards, so that the parts' gradients join without a copy.
    """
    return x.unflatten(-1, (parts, heads, -1)).unbind(2)


class SelfAttention(nn.Module):
    """Attention within a sequence, with rotary positions."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.project = Linear(width, 3 * width, bias=False)
        self.output = Linear(width, width, bias=False)

    def forward(
        self,
        x: Tensor,
        rotation: Tensor,
        visible: Tensor | None,
        past: KeysValues | None,
        packing: Packing = PADDED,
    ) -> tuple[Tensor, KeysValues]:
        queries, keys, values = _split(packing.pad(self.project(x)), 3, self.heads)
        rotation = torch.stack([rotation] * self.heads, -2)  # broadcasting it would be slower
        turned = _rotate(queries, rotation), _rotate(keys, rotation), values
        queries, keys, values = (each.transpose(1, 2) for each in turned)
        if past is not None:  # concatenated, not written in place, so gradients flow through
            keys, values = torch.cat([past.keys, keys], 2), torch.cat([past.values, values], 2)
        mixed = F.scaled_dot_product_attention(queries, keys, values, visible)
        return self.output(packing.pack(mixed.transpose(1, 2).flatten(2))), KeysValues(keys, values)


class CrossAttention(nn.Module):
    """The decoder's attention to the source."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.query = Linear(width, width, bias=False)
        self.project = Linear(width, 2 * width, bias=False)
        self.output = Linear(width, width, bias=False)

    def read(self, memory: Tensor) -> KeysValues:
        return KeysValues(*(x.transpose(1, 2) for x in _split(self.project(memory), 2, self.heads)))

    def forward(
        self, x: Tensor, source: KeysValues, visible: Tensor, packing: Packing = PADDED
    ) -> Tensor:
        queries = packing.pad(self.query(x)).unflatten(-1, (self.heads, -1)).transpose(1, 2)
        mixed = F.scaled_dot_product_attention(queries, source.keys, source.values, visible)
        return self.output(packing.pack(mixed.transpose(1, 2).flatten(2)))
