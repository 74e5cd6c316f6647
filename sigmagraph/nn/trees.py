"""Composing vectors along binary trees: one tree, or soft choices among many.

A tree over n words is the heights of its n - 1 gaps, which say in what order they are closed.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from sigmagraph.nn.models.base import Encoder
from sigmagraph.structure.chart import fill, whole


class Cell(nn.Module):
    """Makes a parent of two children, from products of their features.

    It is a tensor network (Socher et al. 2013) of low rank. On ListOps it learns sums in half the
    steps of a gated cell.
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        self.left, self.right = nn.Linear(width, 2 * width), nn.Linear(width, 2 * width)
        self.output, self.norm = nn.Linear(2 * width, width), nn.LayerNorm(width)
        for side in self.left, self.right:  # so that each child also counts by itself
            nn.init.ones_(side.bias)

    def forward(self, left: Tensor, right: Tensor) -> Tensor:
        return self.norm(left.lerp(right, 0.5) + self.output(self.left(left) * self.right(right)))


class RecursiveEncoder(Encoder):
    """A recursive network. As an encoder it gives the leaves, and its methods give the root."""

    def __init__(self, dictionary_width: int, width: int) -> None:
        super().__init__()
        self.leaves = nn.Sequential(nn.Linear(dictionary_width, width), nn.LayerNorm(width))
        self.cell = Cell(width)

    def forward(self, vectors: Tensor, mask: Tensor | None = None) -> Tensor:
        return self.leaves(vectors)

    def along(self, leaves: Tensor, trees: Sequence[tuple[list[int], list[int]]]) -> Tensor:
        """[rows, width]: the roots of trees, given as places in [leaves, width] and as heights.

        All nodes of one depth are made at once, and a subtree that recurs is made once.
        """
        depths, nodes, roots = [0] * len(leaves), dict[tuple[int, int], int](), []
        for row, heights in trees:
            stack, waiting = [row[0]], list[int]()
            for word, height in zip([*row[1:], -1], [*heights, 1 << 30], strict=True):
                while waiting and waiting[-1] < height:
                    waiting.pop()
                    right, left = stack.pop(), stack.pop()
                    if (left, right) not in nodes:
                        nodes[left, right] = len(depths)
                        depths.append(1 + max(depths[left], depths[right]))
                    stack.append(nodes[left, right])
                stack.append(word)
                waiting.append(height)
            roots.append(stack[0])
        depth = torch.tensor(depths, device=leaves.device)
        order = depth.argsort(stable=True)
        places = order.argsort()
        children = places[order.new_tensor(list(nodes)).view(-1, 2)]
        table = leaves
        for level in order.split(depth.bincount().tolist())[1:]:
            both = F.embedding(children[level - len(leaves)], table)
            table = torch.cat([table, self.cell(*both.unbind(1))])
        return table[places[roots]]

    def merged(self, leaves: Tensor, heights: Tensor, choices: Tensor) -> Tensor:
        """The same from [rows, steps, gaps] soft choices of the gap to close (Choi et al. 2018)."""
        nodes = leaves
        for step in range(heights.shape[1]):
            chosen = choices[:, step][heights >= step].view(len(nodes), -1, 1)
            before = chosen.cumsum(1)
            left, right = nodes[:, :-1], nodes[:, 1:]
            nodes = (
                (1 - before) * left + chosen * self.cell(left, right) + (before - chosen) * right
            )
        return nodes[:, 0]

    def charted(self, leaves: Tensor, lengths: Tensor, choices: Tensor) -> Tensor:
        """The same from a table of each span's soft choice of a split (Maillard et al. 2019)."""
        by_width = choices.unbind(2)

        def merge(left: Tensor, right: Tensor) -> Tensor:
            _, spans, width, _ = left.shape
            return (by_width[width][:, :spans, :width, None] * self.cell(left, right)).sum(2)

        return whole(fill(leaves, merge), lengths)
