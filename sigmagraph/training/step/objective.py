"""A step's forward pass as one module, which is what data-parallel training wraps."""

from collections.abc import Iterable
from typing import cast

import torch
from torch import Tensor, nn

from sigmagraph.edges.base import Edge
from sigmagraph.edges.multi_source import MultiSourceEdge, RowEdge
from sigmagraph.edges.network import Network
from sigmagraph.estimators.base import Lesson
from sigmagraph.graph.paths import Walk
from sigmagraph.graph.routes import DrawnRoute, Route, RowCycle, UnpairedRoute
from sigmagraph.lm.lexical import LexicalModel
from sigmagraph.lm.ngram import NGramModel
from sigmagraph.nn.cells import Cells
from sigmagraph.nn.symbols import Symbols
from sigmagraph.planning.plan import MODELLED, Plan
from sigmagraph.training.counting import lexical_model


class Objective(nn.Module):
    """The loss of a batch on a route."""

    def __init__(self, plan: Plan, network: Network, teacher: Network) -> None:
        super().__init__()
        self.options, self.network = plan.experiment.train, network
        self._teachers, self._steady = teacher.along, teacher.edges  # and no module, to be saved
        self._estimators = plan.estimators
        unpaired = (route for route in plan.routes if isinstance(route, UnpairedRoute))
        self._imitated = {route.name: route.imitates for route in unpaired}
        # What training needs and translating does not: priors, and estimators' memories.
        self.aids = nn.ModuleDict(
            {f"prior:{name}": prior for name, prior in priors_of(plan).items()}
        )
        for route in plan.routes:
            if len(route.walk) > 2 and (memory := plan.estimators[route.name].memory()):
                self.aids[f"memory:{route.name}"] = memory
            if isinstance(route, RowCycle) and plan.estimators[route.name].needs_lexical:
                for name, sources in route.sources.items():
                    if model := lexical_model(plan, name, sources):
                        self.aids[f"lexical:{route.name}:{name}"] = model
        # Every rank must take part in the backward pass, even if none of its rows earned a reward.
        self.anchor = nn.Parameter(torch.zeros(()))

    def forward(
        self, route: str, walk: Walk, source: Symbols, target: Symbols, step: int
    ) -> tuple[Tensor, list[Symbols]]:
        """The loss, summed over the target's symbols, and the bare hidden sequences."""
        aids, progress = dict(self.aids.items()), step / self.options.steps
        priors = [cast(NGramModel | None, aids.get(f"prior:{name}")) for name in walk[1:-1]]
        hops: list[Edge]
        if imitated := self._imitated.get(route):
            [teacher], [student] = self._teachers(imitated), self.network.along(walk)
            with torch.no_grad():
                target = teacher.imitated(source, student)
        if isinstance(source, Cells) and isinstance(target, Cells):
            hops, teachers = (
                [
                    MultiSourceEdge.of(edges, source).tempered(progress),
                    RowEdge.of(edges, walk[1], target),
                ]
                for edges in (self.network.edges, self._steady)
            )
        elif isinstance(source, Cells):
            hops, teachers = [MultiSourceEdge.of(self.network.edges, source)], []
        else:
            hops, teachers = (
                [*(edge.tempered(progress) for edge in edges[:-1]), edges[-1]]
                for edges in (self.network.along(walk), self._teachers(walk))
            )
        lesson = Lesson(
            hops,
            source,
            target,
            self.options.label_smoothing,
            progress,
            {hop: prior for hop, prior in enumerate(priors) if prior},
            aids.get(f"memory:{route}"),
            teachers,
            cast(LexicalModel | None, aids.get(f"lexical:{route}:{walk[1]}")),
        )
        # A cached cast that was made while generating would carry no gradient later.
        device = source.ids.device.type
        with torch.autocast(device, torch.bfloat16, self._halved(device), cache_enabled=False):
            total, _, hidden = self._estimators[route].loss(lesson)
        return total + 0 * self.anchor, [Symbols(text.ids, text.mask) for text in hidden]

    def _halved(self, device: str) -> bool:
        if self.options.precision == "auto":
            return device == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
        return self.options.precision == "bfloat16"


def priors_of(plan: Plan) -> dict[str, NGramModel]:
    """Language models of the languages that an estimator asks about, from their training text."""
    asked = {
        name
        for route in plan.routes
        if plan.estimators[route.name].needs_prior and len(route.walk) > 2
        for name in _hidden(route, plan)
    }
    priors = {}
    for name in sorted(name for name in asked if (name, name) in plan.examples):
        text = (row for row, _ in plan.pairs((name, name), MODELLED))
        priors[name] = NGramModel(text, len(plan.data.languages[name].vocabulary))
    return priors


def _hidden(route: Route, plan: Plan) -> Iterable[str]:
    if isinstance(route, RowCycle):
        return route.sources
    return plan.data.languages if isinstance(route, DrawnRoute) else route.walk[1:-1]
