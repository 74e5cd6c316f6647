"""A batch in which each example is several cells of a row."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from sigmagraph.data.text.vocabulary import EOS, PAD, UNK
from sigmagraph.nn.symbols import Symbols

Cell = tuple[str, tuple[int, ...]]
"""A language, and the ids of a text in it."""


@dataclass(frozen=True, kw_only=True)
class Cells(Symbols):
    """`ids` and `mask` have a row for each distinct cell, so that one which several examples read
    is encoded once.
    """

    languages: Sequence[str]  # of each cell
    picks: Tensor  # [examples, sources]: each example's cells, and -1 for none
    targets: Sequence[str]  # the language that each example is to be written in

    @classmethod
    def gather(
        cls,
        examples: Sequence[Sequence[Cell]],
        targets: Sequence[str],
        device: torch.device | None = None,
    ) -> "Cells":
        """A batch from each example's sources."""
        places: dict[Cell, int] = {}
        most = max(map(len, examples))
        picks = [
            [places.setdefault(cell, len(places)) for cell in cells] + [-1] * (most - len(cells))
            for cells in examples
        ]
        cells = Symbols.of([ids for _, ids in places], device)
        return cls(
            cells.ids,
            cells.mask,
            languages=[language for language, _ in places],
            picks=torch.tensor(picks, device=device),
            targets=targets,
        )

    def __len__(self) -> int:
        return len(self.picks)

    def select(self, rows: Tensor) -> "Cells":
        targets = [self.targets[row] for row in rows.tolist()]
        return replace(self, picks=self.picks[rows], targets=targets)

    def repeat(self, times: int) -> "Cells":
        return self.select(torch.arange(len(self)).to(self.picks).repeat_interleave(times))

    def without(self, language: str) -> tuple["Cells", Tensor]:
        """The batch less the cells of a language, and [examples, length]: their known ids.

        Examples then share no cell. One that has no other cell keeps that one.
        """
        aside = self.picks.new_tensor([name == language for name in self.languages]).bool()
        aside = aside[self.picks] & (present := self.picks >= 0)
        aside &= (present & ~aside).any(1, keepdim=True)
        ids = (self.ids[self.picks] * aside[..., None]).sum(1)
        kept, places = self.picks[present & ~aside], (present & ~aside).sum(1, keepdim=True)
        filled, bare = torch.arange(int(places.max())).to(places) < places, super().select(kept)
        cells = replace(
            self,
            ids=bare.ids,
            mask=bare.mask,
            vectors=None if self.vectors is None else self.vectors[kept, : bare.ids.shape[1]],
            languages=[self.languages[cell] for cell in kept.tolist()],
            picks=(filled.flatten().cumsum(0).view_as(filled) - 1).masked_fill(~filled, -1),
        )
        return cells, ids.masked_fill(ids <= UNK, PAD)

    def joined(self) -> Symbols:
        ids = self.ids[self.picks].masked_fill((self.picks < 0)[..., None], PAD).flatten(1)
        rows = [[n for n in row if n not in (PAD, EOS)] for row in ids.tolist()]
        return Symbols.of(rows, ids.device)

    def apart(self) -> tuple[Tensor, list[str], Symbols]:
        """For every cell of every example: the example's number, the language, and the text."""
        examples, places = (self.picks >= 0).nonzero(as_tuple=True)
        cells = self.picks[examples, places]
        return examples, [self.languages[n] for n in cells.tolist()], super().select(cells)
