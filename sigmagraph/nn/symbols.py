"""The record that hops pass on, and the end-of-sequence mask (eq. 16 to 19)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from sigmagraph.data.text.vocabulary import EOS, PAD


@dataclass(frozen=True)
class Symbols:
    """A batch of token sequences. Each row ends with EOS and is then padded."""

    ids: Tensor  # [rows, length]
    mask: Tensor  # [rows, length], true up to and including EOS
    log_prob: Tensor | None = None  # [rows], under the edge that generated them
    vectors: Tensor | None = None  # [rows, length, width], only when a gradient rides along
    scores: Tensor | None = None  # [rows, length, symbols], beside the vectors
    given: "Symbols | None" = None  # each row's second source, for an edge that has one

    @classmethod
    def of(
        cls, rows: Sequence[Sequence[int] | np.ndarray], device: torch.device | None = None
    ) -> "Symbols":
        """A batch from rows of ids, which have no EOS yet.

        >>> Symbols.of([[5, 6], [7]]).ids.tolist()
        [[5, 6, 1], [7, 1, 0]]
        """
        padded = np.full((len(rows), max(map(len, rows)) + 1), PAD, dtype=np.int64)
        for slot, row in zip(padded, rows, strict=True):
            slot[: len(row)] = row
            slot[len(row)] = EOS
        ids = torch.from_numpy(padded).to(device)
        return cls(ids, ids != PAD)

    def __len__(self) -> int:
        return len(self.ids)

    def rows(self) -> list[list[int]]:
        """The inverse of `of`."""
        return [row[: row.index(EOS)] for row in self.ids.tolist()]

    def select(self, rows: Tensor) -> "Symbols":
        """The bare symbols of these rows, without needless padding."""
        mask = self.mask[rows]
        longest = int(mask.sum(1).max())
        given = self.given and self.given.select(rows)
        return Symbols(self.ids[rows, :longest], mask[:, :longest], given=given)

    def with_rows(self, rows: Tensor, others: "Symbols") -> "Symbols":
        """The bare symbols, with `others` in the place of these rows."""
        length = max(self.ids.shape[1], others.ids.shape[1])
        old, new = (F.pad(s.ids, (0, length - s.ids.shape[1]), value=PAD) for s in (self, others))
        ids = old.index_put((rows,), new)
        return Symbols(ids, ids != PAD)

    def spread(self, values: Tensor) -> Tensor:
        """[rows, length, ...] from a value for each symbol, with 0 for padding."""
        return values.new_zeros(*self.ids.shape, *values.shape[1:]).index_put((self.mask,), values)

    def repeat(self, times: int) -> "Symbols":
        """The bare symbols, with each row that many times in succession."""
        ids, mask = (tensor.repeat_interleave(times, 0) for tensor in (self.ids, self.mask))
        return Symbols(ids, mask, given=self.given and self.given.repeat(times))

    def joined(self) -> "Symbols":
        """One sequence for each example. That of several cells has them end to end."""
        return self


def eos_mask(ids: Tensor) -> Tensor:
    """Eq. 16: true up to and including the first EOS."""
    ends = (ids == EOS).long()
    return ends.cumsum(-1) - ends == 0


def expected_eos_mask(eos_probability: Tensor) -> Tensor:
    """Eq. 17 and 18: the chance that no earlier position ended the sequence."""
    survives = (1 - eos_probability[..., :-1]).cumprod(-1)
    return torch.cat([torch.ones_like(eos_probability[..., :1]), survives], -1)


def straight_through(hard: Tensor, soft: Tensor) -> Tensor:
    """The value of `hard` with the gradient of `soft`. The brackets keep the value exact."""
    return hard + (soft - soft.detach())
