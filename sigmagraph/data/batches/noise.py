"""The damage that a denoising route, `x-x`, learns to undo."""

import numpy as np
from pydantic import NonNegativeFloat

from sigmagraph.config.options import Options, Share
from sigmagraph.data.text.vocabulary import UNK


class Noise(Options):
    """The damage done to a denoising route's source."""

    hide: Share = 0.25  # of the tokens become the unknown token
    drop: Share = 0  # of the tokens are left out
    shuffle: NonNegativeFloat = 0  # a token moves fewer places than this

    def damage(self, ids: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        hidden, dropped, shift = rng.random((3, len(ids)))
        order = np.argsort(np.arange(len(ids)) + shift * self.shuffle)
        return np.where(hidden < self.hide, UNK, ids)[order][dropped >= self.drop]
