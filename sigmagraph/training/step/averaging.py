"""Averages of weights: a moving one, and the best that validation has seen."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from sigmagraph.edges.network import Network


class MovingAverage:
    """A copy of a network whose weights and buffers follow it slowly."""

    def __init__(self, network: Network) -> None:
        self.network = network.copy().eval()
        self._weights = list(zip(network.parameters(), self.network.parameters(), strict=True))
        modules = zip(network.children(), self.network.children(), strict=True)
        self._buffered = [(now, mean) for now, mean in modules if list(now.buffers())]

    @torch.no_grad()
    def update(self, kept: float) -> None:
        """Move what has a gradient, and its modules' buffers. The other weights rest."""
        pairs: list[tuple[Tensor, Tensor]] = [p for p in self._weights if p[0].grad is not None]
        for module, average in self._buffered:
            if any(weight.grad is not None for weight in module.parameters()):
                for now, mean in zip(module.buffers(), average.buffers(), strict=True):
                    if now.is_floating_point():
                        pairs.append((now, mean))
                    else:  # a count, such as BatchNorm's, has no mean
                        mean.copy_(now)
        if pairs:
            torch._foreach_lerp_([mean for _, mean in pairs], [now for now, _ in pairs], 1 - kept)


class BestWeights:
    """The weights of the best validations so far. Of equal scores, the later wins."""

    def __init__(self, count: int) -> None:
        self.count = count
        self.kept: list[tuple[float, int, dict[str, Tensor]]] = []  # score, step, weights

    @property
    def steps(self) -> list[int]:
        """The steps of the kept weights, the best first."""
        return [step for _, step, _ in self.kept]

    def offer(self, score: float, step: int, weights: Mapping[str, Tensor]) -> None:
        """Keep a copy of the weights, if they are among the best."""
        copies = {name: weight.detach().to("cpu", copy=True) for name, weight in weights.items()}
        ranked = sorted(
            [*self.kept, (score, step, copies)], key=lambda entry: entry[:2], reverse=True
        )
        self.kept = ranked[: self.count]

    def average(self) -> dict[str, Tensor]:
        """The mean of the kept weights."""
        kept = [weights for _, _, weights in self.kept]
        return {  # as an offset from the first, so that frozen weights stay exactly as they are
            name: first + torch.stack([weights[name] - first for weights in kept]).mean(0)
            if first.is_floating_point()
            else first
            for name, first in kept[0].items()
        }

    def state_dict(self) -> dict[str, Any]:
        return {"kept": self.kept}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.kept = state["kept"]
