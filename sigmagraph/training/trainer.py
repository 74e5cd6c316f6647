"""One training step: draw a route, draw its batches, take the loss, update."""

import math
from typing import Any, NamedTuple, cast

import numpy as np
import torch
from torch import nn

from sigmagraph.data.batches import draw_batch
from sigmagraph.estimators.base import Lesson, Loss
from sigmagraph.graph.network import Network, choose_device
from sigmagraph.graph.routes import Route
from sigmagraph.neural.prior import Prior
from sigmagraph.neural.symbols import Symbols
from sigmagraph.training.plan import Plan


class Step(NamedTuple):
    route: Route
    loss: float  # per token; not finite if the step was skipped
    stops: list[Symbols]  # a batch's source, and what each generated hop made of it


class Trainer:
    """Every draw follows from the seed, the step and the rank, so no generator needs saving."""

    def __init__(self, plan: Plan, rank: int = 0) -> None:
        self.plan = plan
        self.rank = rank
        self.options = options = plan.experiment.train
        self.device = choose_device(options.device)
        self.steps_done = 0
        self._seed_torch(np.random.default_rng(options.seed))
        self.network = Network(plan.experiment, plan.data.languages).to(self.device)
        self.scheduler = plan.experiment.schedule.start(plan.routes, options.steps)
        self.aids = self._aids().to(self.device)
        self._parameters = [*self.network.parameters(), *self.aids.parameters()]
        groups: list[dict[str, Any]] = [
            {"params": [p for p in self._parameters if p.dim() > 1]},
            {"params": [p for p in self._parameters if p.dim() <= 1], "weight_decay": 0.0},
        ]
        self.optimizer = torch.optim.AdamW(
            groups, betas=(0.9, 0.98), weight_decay=options.weight_decay, fused=True
        )

    def _aids(self) -> nn.ModuleDict:
        """What training needs and translating does not: priors, and estimators' memories."""
        aids = nn.ModuleDict()
        for route in self.plan.routes:
            if route.kind == "prior":
                aids[f"prior:{route.name}"] = Prior(self.plan.data.languages[route.name])
            elif len(route.walk) > 2 and route.estimator and (memory := route.estimator.memory()):
                aids[f"memory:{route.name}"] = memory
        return aids

    def step(self) -> Step:
        step, options = self.steps_done, self.options
        shared = np.random.default_rng([options.seed, step, 1])  # all ranks take the same route
        drawn = self.scheduler.draw(step, shared)
        route = self.plan.routes[drawn].drawn(shared)
        rng = np.random.default_rng([options.seed, step, 2, self.rank])
        self._seed_torch(rng)
        batches = [self._batch(route, rng) for _ in range(options.accumulate)]
        tokens = sum(int(target.mask.sum()) for _, target in batches)
        loss = 0.0
        for source, target in batches:
            total, _, hidden = self.loss(route, source, target)
            if total.requires_grad:  # or no candidate earned a reward
                (total / tokens).backward()
            loss += total.item() / tokens
        if self._update(step) and math.isfinite(loss):
            self.scheduler.observe(step, drawn, loss)
        else:
            loss = math.nan
        self.steps_done += 1
        return Step(route, loss, [source, *hidden])

    def loss(self, route: Route, source: Symbols, target: Symbols) -> Loss:
        assert route.estimator
        aids = dict(self.aids.items())
        priors = [cast(Prior | None, aids.get(f"prior:{name}")) for name in route.walk]
        lesson = Lesson(
            self.network.along(route.walk) or [cast(Prior, priors[0]).edge],
            source,
            target,
            self.options.label_smoothing,
            self.steps_done / self.options.steps,
            {hop: prior for hop, prior in enumerate(priors[1:-1]) if prior},
            aids.get(f"memory:{route.name}"),
        )
        return route.estimator.loss(lesson)

    def _batch(self, route: Route, rng: np.random.Generator) -> tuple[Symbols, Symbols]:
        options = self.options
        examples = self.plan.examples[route.ends]
        batch = draw_batch(examples, rng, options.batch_size, options.batch_tokens, options.buckets)
        sources = batch.sources
        if route.kind == "denoising":
            sources = [options.noise.damage(row, rng) for row in sources]
        elif route.kind == "prior":
            sources = [row[:0] for row in sources]
        return Symbols.of(sources, self.device), Symbols.of(batch.targets, self.device)

    def _update(self, step: int) -> bool:
        """Apply the gradients unless they are not finite. Unused weights have none, and rest."""
        used = [parameter for parameter in self._parameters if parameter.grad is not None]
        limit = self.options.clip_norm or math.inf
        finite = bool(torch.nn.utils.clip_grad_norm_(used, limit, foreach=True).isfinite())
        if finite:
            for group in self.optimizer.param_groups:
                group["lr"] = self.options.rate_at(step)
            self.optimizer.step()
        self.optimizer.zero_grad()
        return finite

    def _seed_torch(self, rng: np.random.Generator) -> None:
        seed = int(rng.integers(1 << 62))
        torch.default_generator.manual_seed(seed)
        if self.device.type == "cuda":
            torch.cuda.manual_seed_all(seed)

    def state_dict(self) -> dict[str, Any]:
        return {
            "steps_done": self.steps_done,
            "network": self.network.state_dict(),
            "aids": self.aids.state_dict(),
            "optimizer": self.optimizer.state_dict(),
            "scheduler": self.scheduler.state_dict(),
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.steps_done = state["steps_done"]
        self.network.load_state_dict(state["network"])
        self.aids.load_state_dict(state["aids"])
        self.optimizer.load_state_dict(state["optimizer"])
        self.scheduler.load_state_dict(state["scheduler"])
