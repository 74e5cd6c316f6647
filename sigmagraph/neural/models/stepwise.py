"""A transformer decoder's layers, a position at a time, with a hand-written backward pass.

Left to autograd, each position would copy the cache and add to every weight's gradient. Here the
cache and its gradient are written in place, and each weight's gradient is one product at the end.

Inside a sublayer, rows come last: [features, rows]. Attention with one query is then a product and
a sum over long runs of memory, which on a CPU is faster than many tiny matrix products.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn


class Core:
    """What a sublayer does between its two linear maps. This one is the feed-forward net's."""

    def forward(self, inputs: Tensor, position: int) -> Tensor:
        return inputs.relu_()

    def backward(self, gradient: Tensor, inputs: Tensor, position: int) -> Tensor:
        return gradient.mul_(inputs.sign())

    def rewind(self, positions: int) -> None:
        """Get ready to go back through this many positions."""

    def leaves(self) -> list[Tensor]:
        """What it was given that needs a gradient."""
        return []

    def gradients(self) -> list[Tensor]:
        return []


class Attending(Core):
    """Keys and values are [length, heads, head width, rows], and queries come scaled."""

    by_key: Tensor  # the gradients, once rewound
    by_value: Tensor

    def __init__(self, keys: Tensor, values: Tensor, bias: Tensor | None = None) -> None:
        self.keys, self.values, self.bias = keys, values, bias

    def _shares(self, queries: Tensor, keys: Tensor) -> Tensor:
        scores = (keys * queries).sum(2, keepdim=True)
        return (scores if self.bias is None else scores.add_(self.bias)).softmax(0)

    def attend(self, queries: Tensor, seen: int) -> Tensor:
        return (self.values[:seen] * self._shares(queries, self.keys[:seen])).sum(0).flatten(0, 1)

    def attend_backward(self, gradient: Tensor, queries: Tensor, seen: int) -> Tensor:
        """The shares are worked out again: keeping them would take memory quadratic in length."""
        keys, gradient = self.keys[:seen], gradient.view_as(queries)
        shares = self._shares(queries, keys)
        by_score = (self.values[:seen] * gradient).sum(2, keepdim=True).mul_(shares)
        by_score.addcmul_(shares, by_score.sum(0), value=-1)
        self.by_key[:seen].addcmul_(by_score, queries)
        self.by_value[:seen].addcmul_(shares, gradient)
        return (keys * by_score).sum(0)


class AttendingToSource(Attending):
    def forward(self, inputs: Tensor, position: int) -> Tensor:
        return self.attend(inputs.view(self.keys.shape[1:]), len(self.keys))

    def backward(self, gradient: Tensor, inputs: Tensor, position: int) -> Tensor:
        queries = inputs.view(self.keys.shape[1:])
        return self.attend_backward(gradient, queries, len(self.keys)).flatten(0, 1)

    def rewind(self, positions: int) -> None:
        self.by_key, self.by_value = torch.zeros_like(self.keys), torch.zeros_like(self.values)

    def leaves(self) -> list[Tensor]:
        return [self.keys, self.values]

    def gradients(self) -> list[Tensor]:
        return [self.by_key, self.by_value]


class AttendingToPast(Attending):
    def __init__(self, rotations: Tensor, heads: int, rows: int) -> None:
        steps, pairs = rotations.shape
        super().__init__(*rotations.real.new_empty(2, steps, heads, 2 * pairs, rows))
        self.cosines = rotations.real[..., None, None]
        self.sines = torch.stack([-rotations.imag, rotations.imag], -1)[..., None]

    def _rotate(self, parts: Tensor, position: int, sense: int) -> None:
        pairs = parts[:2].unflatten(2, (-1, 2))  # of the queries and the keys
        swapped = pairs.flip(3)
        pairs.mul_(self.cosines[position]).addcmul_(swapped, self.sines[position], value=sense)

    def forward(self, inputs: Tensor, position: int) -> Tensor:
        parts = inputs.view(3, *self.keys.shape[1:])
        self._rotate(parts, position, 1)
        queries, self.keys[position], self.values[position] = parts.unbind()
        return self.attend(queries, position + 1)

    def backward(self, gradient: Tensor, inputs: Tensor, position: int) -> Tensor:
        queries = inputs.view(3, *self.keys.shape[1:])[0]
        by_query = self.attend_backward(gradient, queries, position + 1)
        # Every later position has added its part to this one's key and value by now.
        parts = torch.stack([by_query, self.by_key[position], self.by_value[position]])
        self._rotate(parts, position, -1)
        return parts.view_as(inputs)

    def rewind(self, positions: int) -> None:
        self.by_key, self.by_value = self.keys.new_zeros(2, positions, *self.keys.shape[1:])


class _Kept(NamedTuple):
    x: Tensor
    normed: Tensor
    mean: Tensor
    scale: Tensor
    inner: Tensor
    mixed: Tensor


class Sublayer:
    """x + leave(core(enter(norm(x)))). The norm's weights are folded into `enter`."""

    def __init__(
        self, norm: nn.LayerNorm, enter: Tensor, bias: Tensor | None, core: Core, leave: nn.Linear
    ) -> None:
        self.core, self.shape, self.eps = core, norm.normalized_shape, norm.eps
        self.enter = enter * norm.weight
        self.enter_bias = (enter @ norm.bias + (0 if bias is None else bias))[:, None]
        self.leave = leave.weight.T
        self.leave_bias = enter.new_zeros(self.shape) if leave.bias is None else leave.bias
        self.kept: list[_Kept] = []

    def forward(self, x: Tensor, position: int, keep: bool) -> Tensor:
        normed, mean, scale = torch.native_layer_norm(x, self.shape, None, None, self.eps)
        inner = torch.addmm(self.enter_bias, self.enter, normed.T)
        mixed = self.core.forward(inner, position)
        if keep:
            self.kept.append(_Kept(x, normed, mean, scale, inner, mixed))
        return (x + self.leave_bias).addmm_(mixed.T, self.leave)

    def backward(self, gradient: Tensor, position: int) -> Tensor:
        x, _, mean, scale, inner, _ = self.kept[position]
        by_inner = self.core.backward(self.leave @ gradient.T, inner, position)
        self.passed.append((by_inner, gradient))
        by_x, *_ = torch.ops.aten.native_layer_norm_backward.default(
            by_inner.T @ self.enter, x, self.shape, mean, scale, None, None, (True, False, False)
        )
        return by_x.add_(gradient)

    def rewind(self, positions: int) -> None:
        self.passed: list[tuple[Tensor, Tensor]] = []
        self.core.rewind(positions)

    def leaves(self) -> list[Tensor]:
        return [self.enter, self.enter_bias, self.leave, self.leave_bias, *self.core.leaves()]

    def gradients(self) -> list[Tensor]:
        kept, (by_inners, by_outputs) = (
            self.kept[: len(self.passed)],
            zip(*self.passed[::-1], strict=True),
        )
        by_inner, by_output = torch.cat(by_inners, 1), torch.cat(by_outputs)
        self.passed.clear()
        return [
            by_inner @ torch.cat([each.normed for each in kept]),
            by_inner.sum(1, keepdim=True),
            torch.cat([each.mixed for each in kept], 1) @ by_output,
            by_output.sum(0),
            *self.core.gradients(),
        ]


class Stepper(NamedTuple):
    """Sublayers at a position. It can be stepped once, since its cache is written in place."""

    sublayers: Sequence[Sublayer]
    position: int
    link: Tensor  # empty; it makes autograd go back through the positions in order

    @classmethod
    def of(cls, sublayers: Sequence[Sublayer]) -> "Stepper":
        leaves = [leaf for each in sublayers for leaf in each.leaves()]
        return cls(sublayers, 0, _Weights.apply(sublayers, *leaves))

    def step(self, x: Tensor) -> tuple[Tensor, "Stepper"]:
        """[rows, width] to [rows, width]."""
        if torch.is_grad_enabled():
            x, link = _Position.apply(self.sublayers, self.position, x, self.link)
        else:
            x, link = _through(self.sublayers, self.position, x, keep=False), self.link
        return x, Stepper(self.sublayers, self.position + 1, link)

    def select(self, rows: Tensor) -> "Stepper":
        raise TypeError("a stepper keeps its rows")


def _through(sublayers: Sequence[Sublayer], position: int, x: Tensor, keep: bool) -> Tensor:
    for each in sublayers:
        x = each.forward(x, position, keep)
    return x


class _Weights(torch.autograd.Function):
    """Comes before the first position, so its backward pass runs after all of theirs."""

    @staticmethod
    def forward(ctx: Any, sublayers: Sequence[Sublayer], *leaves: Tensor) -> Tensor:
        ctx.sublayers = sublayers
        return leaves[0].new_empty(0)

    @staticmethod
    def backward(ctx: Any, link: Tensor) -> tuple[Tensor | None, ...]:
        return None, *(gradient for each in ctx.sublayers for gradient in each.gradients())


class _Position(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, sublayers: Sequence[Sublayer], position: int, x: Tensor, link: Tensor
    ) -> tuple[Tensor, Tensor]:
        ctx.sublayers, ctx.position = sublayers, position
        ctx.set_materialize_grads(False)
        return _through(sublayers, position, x.detach(), keep=True), link.clone()

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, gradient: Tensor | None, link: Tensor | None) -> tuple[Any, ...]:
        like = ctx.sublayers[0].kept[ctx.position].x
        gradient = torch.zeros_like(like) if gradient is None else gradient
        for each in reversed(ctx.sublayers):
            if link is None:  # no later position took part, so a backward pass begins here
                each.rewind(ctx.position + 1)
            gradient = each.backward(gradient, ctx.position)
        return None, None, gradient, like.new_empty(0)
