"""Sums over the ways to edit one sequence into another (Ristad and Yianilos 1998)."""

import torch
from torch import Tensor
from torch.nn import functional as F

from sigmagraph.structure.semirings import IMPOSSIBLE, LOG, Semiring

PAIR, DROP, ADD = range(3)  # a move reads a symbol and writes one, only reads, or only writes


def edits(moves: Tensor, read: Tensor, written: Tensor, semiring: Semiring = LOG) -> Tensor:
    """[rows]: the total of the paths that have `read` and `written` so many symbols.

    `moves` is [rows, read so far, written so far, 3], and finite. Any run of additions is a
    difference of running sums, so each source symbol takes one pass.
    """
    pairs, drops, adds = (kind.unbind(1) for kind in moves.unbind(-1))
    totals = [F.pad(moves.new_zeros(len(moves), 1), (0, moves.shape[2] - 1), value=IMPOSSIBLE)]
    for place, added in enumerate(adds):
        arrived = totals[-1]
        if place:
            paired = F.pad(arrived + pairs[place - 1], (1, -1), value=IMPOSSIBLE)
            arrived = semiring.sum(torch.stack([paired, arrived + drops[place - 1]], -1), -1)
        before = F.pad(added, (1, -1)).cumsum(1)
        totals.append(before + semiring.running_sum(arrived - before, 1))
    return torch.stack(totals[1:], 1)[torch.arange(len(moves)), read, written]
