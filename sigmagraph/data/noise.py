"""The damage that a denoising route, `x-x`, learns to undo."""

import numpy as np

from sigmagraph.data.vocabulary import UNK


def damage(ids: np.ndarray, rate: float, rng: np.random.Generator) -> np.ndarray:
    """Drop a `rate` of the tokens or hide them, half and half, and shuffle the rest locally."""
    fate, shift = rng.random((2, len(ids)))
    order = np.argsort(np.arange(len(ids)) + shift * 10 * rate)
    return np.where(fate < rate, UNK, ids)[order][fate[order] >= rate / 2]
