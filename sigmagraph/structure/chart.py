"""Sums over binary trees: the CKY chart, and the inside algorithm.

A table of spans is [rows, words, words, ...]. Its entry [i, w] is about the words i to i + w.
"""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional as F

from sigmagraph.structure.semirings import IMPOSSIBLE, LOG, Semiring


def fill(leaves: Tensor, merge: Callable[[Tensor, Tensor], Tensor]) -> Tensor:
    """A table of spans from [rows, words, ...] leaves, filled from the narrow to the wide.

    `merge` makes all spans of one width from their [rows, spans, splits, ...] left and right parts.
    """
    table, widest = [leaves], leaves
    left = right = leaves[:, :, None][:, :, :0]
    for width in range(1, leaves.shape[1]):
        left = torch.cat([left[:, :-1], widest[:, :-1, None]], 2)
        right = torch.cat([widest[:, 1:, None], right[:, 1:]], 2)
        widest = merge(left, right)
        table.append(torch.cat([widest, torch.zeros_like(leaves[:, :width])], 1))
    return torch.stack(table, 2)


def whole(table: Tensor, lengths: Tensor) -> Tensor:
    """Each row's entry for all of its words."""
    return table[torch.arange(len(lengths), device=lengths.device), 0, lengths - 1]


def inside(scores: Tensor, semiring: Semiring = LOG) -> Tensor:
    """For each span, the total of its trees, where a tree scores the sum of its spans' scores."""
    by_width = scores.unbind(2)

    def merge(left: Tensor, right: Tensor) -> Tensor:
        _, spans, width = left.shape
        return semiring.sum(left + right, 2) + by_width[width][:, :spans]

    return fill(by_width[0], merge)


def derivations(
    words: Tensor, rules: Tensor, splits: Tensor | None = None, semiring: Semiring = LOG
) -> Tensor:
    """For each span and symbol of a grammar in Chomsky normal form, the total of its derivations.

    `words` is [rows, words, symbols]. `rules` is [rows or 1, nonterminals, symbols, symbols], for
    the first of the symbols. `splits` is a table of spans with a score to add for each split, or
    one for all of them.
    """
    parents = rules.flatten(2).mT.squeeze(0)
    preterminals = words.shape[-1] - parents.shape[-1]

    by_width = () if splits is None else splits.unbind(2)

    def merge(left: Tensor, right: Tensor) -> Tensor:
        _, spans, width, _ = left.shape
        if by_width:
            left = left + by_width[width][:, :spans, :width, None]
        # Wide parts score far below narrow ones, so a product of each side's best would underflow.
        scale = right.detach().amax(-1, keepdim=True)
        children = semiring.matmul((left + scale).mT, right - scale)
        totals = semiring.matmul(children.flatten(2), parents)
        return F.pad(totals, (0, preterminals), value=IMPOSSIBLE)

    return fill(words, merge)
