"""Positions as sines and cosines. They have no weights, so no length is out of range."""

from functools import lru_cache
from typing import NamedTuple

import torch
from torch import Tensor


class Positions(NamedTuple):
    """Tables of position encodings."""

    waves: Tensor  # [length or more, width], to add to vectors
    rotations: Tensor  # [length or more, width / 2], complex: rotary positions (Su et al. 2021)


def positions(length: int, width: int, like: Tensor) -> Positions:
    """Tables for at least `length` positions, on the device of `like` and as precise."""
    dtype = torch.promote_types(like.dtype, torch.float32)
    return _tables(max(256, 1 << length.bit_length()), width, like.device, dtype)


@lru_cache(64)
@torch.inference_mode(False)  # a table made while translating must serve training too
def _tables(length: int, width: int, device: torch.device, dtype: torch.dtype) -> Positions:
    frequencies = 1000.0 ** -(torch.arange(0, width, 2, device=device, dtype=dtype) / width)
    angles = torch.arange(length, device=device)[:, None] * frequencies
    sines, cosines = angles.sin(), angles.cos()
    return Positions(torch.cat([sines, cosines], -1), torch.complex(cosines, sines))
