"""Leaving padding out of everything but attention, which needs rows side by side."""

from typing import NamedTuple

from torch import Tensor


class Packing(NamedTuple):
    """Between [rows, length, width] and [symbols, width]. The default does nothing."""

    places: Tensor | None = None  # of the symbols, in the flattened rows
    shape: tuple[int, ...] = ()

    @classmethod
    def of(cls, mask: Tensor) -> "Packing":
        """The packing of a mask, unless there is too little padding to be worth it."""
        places = mask.flatten().nonzero()[:, 0]
        return cls(places, tuple(mask.shape)) if len(places) < 0.9 * mask.numel() else cls()

    def pack(self, x: Tensor) -> Tensor:
        """Leave the padding out."""
        return x if self.places is None else x.flatten(0, 1).index_select(0, self.places)

    def pad(self, x: Tensor) -> Tensor:
        """Put it back."""
        if self.places is None:
            return x
        padded = x.new_zeros(self.shape[0] * self.shape[1], x.shape[1])
        return padded.index_copy_(0, self.places, x).unflatten(0, self.shape)


PADDED = Packing()
