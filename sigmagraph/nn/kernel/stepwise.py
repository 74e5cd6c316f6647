"""A transformer decoder's layers, a position at a time, in one call of the kernel in stepwise.c.

In plain torch a position costs a hundred small calls, copies the cache, and adds to every weight's
gradient. Here the cache and its gradient are written in place, and each weight's gradient is one
product at the end.
"""

import ctypes
from collections.abc import Sequence
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from sigmagraph.nn.kernel.compiler import GROUP, LANE_BYTES, bound, call
from sigmagraph.nn.positions import Positions

_WEIGHTS = "enter", "enter_bias", "leave", "leave_bias"
_KEPT = "kept_normed", "kept_scale", "kept_queries", "kept_mixed", "by_inner", "by_output"


class Kind(IntEnum):
    """What a sublayer does. The kernel has the same numbers."""

    FEED_FORWARD = 0
    ATTEND_TO_PAST = 1
    ATTEND_TO_SOURCE = 2
    OUTPUT = 3  # only enter(norm(x)), of the same width; it has no backward pass


class _Fields(ctypes.Structure):
    """The kernel's `Sublayer`."""

    _fields_ = [
        *(
            (name, ctypes.c_long)
            for name in ("kind", "rows", "width", "heads", "inner", "mixed", "length")
        ),
        ("eps", ctypes.c_double),
        *((name, ctypes.c_void_p) for name in (*_WEIGHTS, "enter_back", "leave_back", "rotations")),
        *(
            (name, ctypes.c_void_p)
            for name in ("keys", "values", "by_keys", "by_values", "bias", *_KEPT)
        ),
    ]


class Sublayer(NamedTuple):
    """x + leave(core(enter(norm(x)))), where the core is attention or a ReLU."""

    kind: Kind
    norm: nn.LayerNorm
    enter: Tensor  # for attention: scaled queries, and for the past also keys and values
    enter_bias: Tensor | None
    leave: nn.Linear
    source: tuple[Tensor, ...] = ()  # keys and values, [rows, heads, length, head width]


def _in_lanes(x: Tensor) -> Tensor:
    """[rows, ...] to [tiles of rows, ..., rows in a tile]."""
    lanes = LANE_BYTES // x.element_size()
    padded = F.pad(x.flatten(1), (0, 0, 0, -len(x) % lanes))
    return padded.unflatten(0, (-1, lanes)).mT.contiguous()


class Tape:
    """All the memory that the kernel reads and writes for one batch."""

    def __init__(
        self, sublayers: Sequence[Sublayer], heads: int, table: Positions, visible: Tensor
    ) -> None:
        """The `table` has a row for each position, and `visible` is [rows, source length]."""
        rotations, self.waves = table.rotations, table.waves.unbind()
        like = torch.empty(0, dtype=sublayers[0].enter.dtype)
        self.shape = rows, _, width = len(visible), 1, sublayers[0].enter.shape[1]
        self.steps, self.keeps, self.like = len(rotations), torch.is_grad_enabled(), like
        self.fields = (_Fields * len(sublayers))()
        self.tensors: list[dict[str, Tensor]] = [{} for _ in sublayers]
        self.leaves: list[Tensor] = []
        self.slots: Tensor | None = None  # where the kernel has each row, once they have moved
        # Which slot each slot's source came from, and then its key and value at each position.
        self.origins = np.arange(rows)[:, None].repeat(1 + self.steps, 1)
        widest = max(len(sublayer.enter) + sublayer.leave.in_features for sublayer in sublayers)
        self.room = like.new_empty(GROUP, 2 * width + widest)
        self._stream = like.new_empty(self.shape)
        self._step = bound("step", like.dtype, self.fields, len(sublayers), self._stream, self.room)
        self.gives_output = sublayers[-1].kind == Kind.OUTPUT  # the decoder's output layer
        bias, turns = _in_lanes(visible.to(like).log()), torch.view_as_real(rotations)
        for place, (kind, norm, enter, enter_bias, leave, source) in enumerate(sublayers):
            inner, mixed = len(enter), leave.in_features
            length = visible.shape[1] if source else self.steps
            self.fields[place] = _Fields(kind, rows, width, heads, inner, mixed, length, norm.eps)
            shift = enter @ norm.bias.to(like)  # the norm's weights are folded into the next map
            leaves = {
                "enter": enter * norm.weight.to(like),
                "enter_bias": shift if enter_bias is None else shift + enter_bias,
                "leave": leave.weight,
                "leave_bias": like.new_zeros(width) if leave.bias is None else leave.bias,
            }
            if kind == Kind.ATTEND_TO_SOURCE:
                leaves["keys"], leaves["values"] = (
                    _in_lanes(x.transpose(1, 2).to(like)) for x in source
                )
                self._give(place, bias=bias.clone())
            elif kind == Kind.ATTEND_TO_PAST:
                keys, values = like.new_empty(2, len(bias), length * width, bias.shape[-1])
                self._give(place, keys=keys, values=values, rotations=turns)
            self._give(place, **leaves)
            self.leaves += leaves.values()
            sizes = zip(_KEPT, (width, 1, width, mixed, inner, width), strict=True)
            if self.keeps:  # pages that no position reaches are never touched, and cost nothing
                self._give(
                    place, **{n: like.new_empty(self.steps, rows, size) for n, size in sizes}
                )

    def _give(self, place: int, **tensors: Tensor) -> None:
        for name, tensor in tensors.items():
            self.tensors[place][name] = held = tensor.detach().to(self.like).contiguous()
            setattr(self.fields[place], name, held.data_ptr())

    def step(self, x: Tensor, position: int, backward: bool = False) -> Tensor:
        """Pass a position's [rows, 1, width] through the layers, or its gradient back.

        A small model's step costs less than a dozen of torch's calls, so here are as few as can be.
        """
        assert x.shape == self.shape and position < self.steps
        stream, slots = self._stream, self.slots
        if slots is None:
            stream.copy_(x)
        else:
            stream.index_copy_(0, slots, x.to(stream.dtype))
        self._step(ctypes.c_long(position), ctypes.c_long(backward))
        return torch.empty_like(x).copy_(stream if slots is None else stream.index_select(0, slots))

    def select(self, rows: Tensor, positions: int) -> None:
        """Keep these rows, no more than there were.

        A row stays in its slot if it can. The others take the free slots, by preference those of
        their own source: a beam's rows share most of their past, and only what differs is copied.
        """
        count, origins = len(rows), self.origins[:, : 1 + positions]
        assert not self.keeps and count <= self.shape[0]
        slots = (rows if self.slots is None else self.slots[rows]).numpy().copy()
        owners = np.full(self.shape[0], -1)
        owners[slots] = np.arange(count)
        [moving] = ((owners[slots] != np.arange(count)) | (slots >= count)).nonzero()
        [free] = (owners[:count] < 0).nonzero()
        moving = moving[origins[slots[moving], 0].argsort(kind="stable")]
        free, old = free[origins[free, 0].argsort(kind="stable")], slots[moving]
        agree = (origins[free] == origins[old]).cumprod(1).sum(1)
        moves, dtype = torch.from_numpy(np.stack([free, old, agree], 1)), self.like.dtype
        call("copy_rows", dtype, self.fields, len(self.fields), positions, moves.long(), len(moves))
        origins[free], slots[moving] = origins[old], free
        self.slots, self.shape = torch.from_numpy(slots), (count, *self.shape[1:])
        for fields in self.fields:
            fields.rows = count

    def rewind(self, positions: int) -> None:
        """Get ready to go back through this many positions."""
        assert self.keeps
        self.positions = positions
        for place, tensors in enumerate(self.tensors):
            self._give(place, enter_back=tensors["enter"].T, leave_back=tensors["leave"].T)
            if "keys" in tensors:
                by_keys, by_values = (torch.zeros_like(tensors["keys"]) for _ in range(2))
                self._give(place, by_keys=by_keys, by_values=by_values)

    def gradients(self) -> list[Tensor]:
        """Those of the leaves, once every position has been gone back through."""
        gradients = []
        for tensors in self.tensors:
            for by, kept in ("by_inner", "kept_normed"), ("by_output", "kept_mixed"):
                gradient, inputs = (
                    tensors[name][: self.positions].flatten(0, 1) for name in (by, kept)
                )
                gradients += [gradient.T @ inputs, gradient.sum(0)]
            gradients += [tensors["by_keys"], tensors["by_values"]] if "bias" in tensors else []
        return gradients


class KernelState(NamedTuple):
    """A tape at a position. It can be stepped once, since its cache is written in place."""

    tape: Tape
    position: int
    link: Tensor  # empty; it makes autograd go back through the positions in order

    @classmethod
    def of(cls, tape: Tape) -> "KernelState":
        return cls(tape, 0, _Weights.apply(tape, *tape.leaves))

    def step(self, x: Tensor) -> tuple[Tensor, "KernelState"]:
        """[rows, 1, width] to the same shape."""
        if self.tape.keeps:
            x, link = _Position.apply(self.tape, self.position, x, self.link)
        else:
            x, link = self.tape.step(x, self.position), self.link
        return x, KernelState(self.tape, self.position + 1, link)

    def select(self, rows: Tensor) -> "KernelState":
        self.tape.select(rows, self.position)
        return self


class _Weights(torch.autograd.Function):
    """Comes before the first position, so its backward pass runs after all of theirs."""

    @staticmethod
    def forward(ctx: Any, tape: Tape, *leaves: Tensor) -> Tensor:
        ctx.tape = tape
        return tape.like.new_empty(0)

    @staticmethod
    def backward(ctx: Any, link: Tensor) -> tuple[Tensor | None, ...]:
        return None, *ctx.tape.gradients()


class _Position(torch.autograd.Function):
    """One position, as autograd sees it."""

    @staticmethod
    def forward(
        ctx: Any, tape: Tape, position: int, x: Tensor, link: Tensor
    ) -> tuple[Tensor, Tensor]:
        ctx.tape, ctx.position = tape, position
        ctx.set_materialize_grads(False)
        return tape.step(x, position), link.clone()

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, gradient: Tensor | None, link: Tensor | None) -> tuple[Any, ...]:
        tape = ctx.tape
        if link is None:  # no later position took part, so a backward pass begins here
            tape.rewind(ctx.position + 1)
        gradient = tape.like.new_zeros(tape.shape) if gradient is None else gradient
        return None, None, tape.step(gradient, ctx.position, backward=True), tape.like.new_empty(0)
