"""SparseMAP (Niculae et al. 2018): a distribution over a few structures, by an active set."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional as F

TOLERANCE = 1e-5


def sparsemap(scores: Tensor, best: Callable[[Tensor], Tensor], most: int) -> tuple[Tensor, Tensor]:
    """[rows, most, parts] structures, and their [rows, most] probabilities, which have a gradient.

    The structures' mean is the point of their hull that is nearest to the [rows, parts] scores.
    `best` marks the parts of the best structure under some scores. Each round tries one more
    structure, so the result is exact if `most` rounds are enough, and else the nearest so far.
    """
    fixed = scores.detach().double()
    structures = F.pad(best(fixed)[:, None], (0, 0, 0, most - 1))
    chances = F.pad(fixed.new_ones(len(fixed), 1), (0, most - 1))
    active = chances > 0
    for place in range(1, most):
        mean = (chances[:, None] @ structures)[:, 0]
        structures[:, place] = new = best(fixed - mean)
        active[:, place] = ((new - mean) * (fixed - mean)).sum(1) > TOLERANCE
        if not active[:, place].any():
            break
        # Go towards the optimum of these structures, and drop any whose probability reaches 0.
        while (negative := (optimum := _optimum(fixed, structures, active)) < 0).any():
            reach, blocking = (chances / (chances - optimum)).where(negative, 1).min(1, True)
            chances = chances.lerp(optimum, reach)
            active &= ~(F.one_hot(blocking[:, 0], most).bool() & negative)
        chances = optimum
    return structures.to(scores), _optimum(scores.double(), structures, active).to(scores)


def _optimum(scores: Tensor, structures: Tensor, active: Tensor) -> Tensor:
    """The weights, which add up to 1, that bring the active structures nearest to the scores."""
    used = active.to(scores)
    structures = structures * used[..., None]
    system = F.pad(structures @ structures.mT + (1 - used).diag_embed(), (0, 1, 0, 1))
    system[:, -1, :-1] = system[:, :-1, -1] = used
    wanted = F.pad((structures @ scores[..., None])[..., 0], (0, 1), value=1)
    return torch.linalg.solve(system, wanted)[:, :-1] * used
