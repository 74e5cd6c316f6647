"""Multi-head attention with rotary positions, and with keys and values that can be kept.

Shapes: inputs [rows, length, width]; queries, keys and values [rows, heads, length, head width].
"""

from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from sigmagraph.nn.kernel.linear import Linear
from sigmagraph.nn.packing import PADDED, Packing


class _Room:
    """Memory that a growing cache fills in place."""

    def __init__(self, held: Tensor, length: int) -> None:
        rows, heads, self.filled, width = held.shape
        self.memory = held.new_empty(rows, heads, length, width)
        self.memory[:, :, : self.filled] = held.detach()


class _Append(torch.autograd.Function):
    """`cat`, but the results share their memory. Autograd keeps every one, and copies would grow
    with the square of the length."""

    @staticmethod
    def forward(ctx: Any, past: Tensor, new: Tensor, room: _Room) -> Tensor:
        ctx.start, room.filled = room.filled, room.filled + new.shape[2]
        whole = room.memory.data[:, :, : room.filled]  # `data`, since no earlier result changes
        whole[:, :, ctx.start :] = new
        return whole

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None]:
        return gradient[:, :, : ctx.start], gradient[:, :, ctx.start :], None


class KeysValues(NamedTuple):
    """What attention keeps of the positions that it can attend to."""

    keys: Tensor
    values: Tensor
    rooms: tuple[_Room, ...] = ()

    def extended(self, keys: Tensor, values: Tensor) -> "KeysValues":
        """With further positions. Gradients flow through."""
        if not keys.requires_grad:
            return KeysValues(torch.cat([self.keys, keys], 2), torch.cat([self.values, values], 2))
        start, rooms = self.keys.shape[2], self.rooms
        end = start + keys.shape[2]
        if not rooms or rooms[0].filled != start or rooms[0].memory.shape[2] < end:
            rooms = _Room(self.keys, 2 * end), _Room(self.values, 2 * end)
        keys = _Append.apply(self.keys, keys, rooms[0])
        return KeysValues(keys, _Append.apply(self.values, values, rooms[1]), rooms)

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
        queries, keys, values = (tensor.transpose(1, 2) for tensor in turned)
        seen = KeysValues(keys, values) if past is None else past.extended(keys, values)
        mixed = F.scaled_dot_product_attention(queries, seen.keys, seen.values, visible)
        return self.output(packing.pack(mixed.transpose(1, 2).flatten(2))), seen


class CrossAttention(nn.Module):
    """The decoder's attention to the source."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.query = Linear(width, width, bias=False)
        self.project = Linear(width, 2 * width, bias=False)
        self.output = Linear(width, width, bias=False)

    def read(self, memory: Tensor) -> KeysValues:
        keys, values = _split(self.project(memory), 2, self.heads)
        return KeysValues(keys.transpose(1, 2), values.transpose(1, 2))

    def forward(
        self, x: Tensor, source: KeysValues, visible: Tensor, packing: Packing = PADDED
    ) -> Tensor:
        queries = packing.pad(self.query(x)).unflatten(-1, (self.heads, -1)).transpose(1, 2)
        mixed = F.scaled_dot_product_attention(queries, source.keys, source.values, visible)
        return self.output(packing.pack(mixed.transpose(1, 2).flatten(2)))
