"""Sums over sequences of hidden states: the forward algorithm."""

from collections.abc import Iterable, Iterator

from torch import Tensor

from sigmagraph.structure.semirings import LOG, Semiring


def forward(
    first: Tensor, transitions: Tensor, emissions: Iterable[Tensor], semiring: Semiring = LOG
) -> Iterator[Tensor]:
    """After each position, the total of the paths that end in each state. `MAX` makes it Viterbi.

    `first` and each position's emissions are [models, rows, states], and `transitions` is [models,
    from, to]. Where a state depends on the two before it, `transitions` is [models, last, the one
    before, to], and `first` and the totals are [models, last, rows, the one before].
    """
    totals, moved = first, semiring.times(transitions)
    for emitted in emissions:
        totals = moved(totals)
        if transitions.dim() == 3:
            totals = totals + emitted
        else:
            totals = (totals + emitted[:, None]).transpose(1, 3)
        yield totals
