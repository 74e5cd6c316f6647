"""A step's forward pass as one module, which is what data-parallel training wraps."""

from typing import cast

import torch
from torch import Tensor, nn

from sigmagraph.edges.network import Network
from sigmagraph.estimators.base import Lesson
from sigmagraph.graph.routes import Route
from sigmagraph.lm.ngram import NGramModel
from sigmagraph.nn.symbols import Symbols
from sigmagraph.training.plan import Plan


class Objective(nn.Module):
    def __init__(self, plan: Plan, network: Network, teacher: Network) -> None:
        super().__init__()
        self.options, self.network, self._teachers = plan.experiment.train, network, teacher.along
        # What training needs and translating does not: priors, and estimators' memories.
        self.aids = nn.ModuleDict({f"prior:{name}": each for name, each in plan.priors().items()})
        for route in plan.routes:
            if len(route.walk) > 2 and route.estimator and (memory := route.estimator.memory()):
                self.aids[f"memory:{route.name}"] = memory
        # Every rank must take part in the backward pass, even if none of its rows earned a reward.
        self.anchor = nn.Parameter(torch.zeros(()))

    def forward(
        self, route: Route, source: Symbols, target: Symbols, step: int
    ) -> tuple[Tensor, list[Symbols]]:
        """The loss, summed over the target's symbols, and the bare hidden sequences."""
        assert route.estimator
        aids = dict(self.aids.items())
        priors = [cast(NGramModel | None, aids.get(f"prior:{name}")) for name in route.walk[1:-1]]
        lesson = Lesson(
            self.network.along(route.walk),
            source,
            target,
            self.options.label_smoothing,
            step / self.options.steps,
            {hop: prior for hop, prior in enumerate(priors) if prior},
            aids.get(f"memory:{route.name}"),
            self._teachers(route.walk),
        )
        # A cached cast that was made while generating would carry no gradient later.
        device = source.ids.device.type
        with torch.autocast(device, torch.bfloat16, self._halved(device), cache_enabled=False):
            total, _, hidden = route.estimator.loss(lesson)
        return total + 0 * self.anchor, [Symbols(each.ids, each.mask) for each in hidden]

    def _halved(self, device: str) -> bool:
        if self.options.precision == "auto":
            return device == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
        return self.options.precision == "bfloat16"
