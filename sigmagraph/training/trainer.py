"""One training step: draw a route, draw its batches, take the loss, update."""

import math
from typing import Any, NamedTuple

import numpy as np
import torch

from sigmagraph.data.batches import draw_batch
from sigmagraph.data.noise import damage
from sigmagraph.graph.network import Network, choose_device
from sigmagraph.graph.routes import Route
from sigmagraph.neural.estimators import Loss
from sigmagraph.neural.symbols import Symbols
from sigmagraph.training.plan import Plan


class Step(NamedTuple):
    route: Route
    loss: float  # per token; not finite if the step was skipped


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
        self._parameters = list(self.network.parameters())
        groups: list[dict[str, Any]] = [
            {"params": [p for p in self._parameters if p.dim() > 1]},
            {"params": [p for p in self._parameters if p.dim() <= 1], "weight_decay": 0.0},
        ]
        self.optimizer = torch.optim.AdamW(
            groups, betas=(0.9, 0.98), weight_decay=options.weight_decay, fused=True
        )

    def step(self) -> Step:
        step, options = self.steps_done, self.options
        drawn = self.scheduler.draw(step, np.random.default_rng([options.seed, step, 1]))
        route = self.plan.routes[drawn]
        rng = np.random.default_rng([options.seed, step, 2, self.rank])
        self._seed_torch(rng)
        batches = [self._batch(route, rng) for _ in range(options.accumulate)]
        tokens = sum(int(target.mask.sum()) for _, target in batches)
        loss = 0.0
        for source, target in batches:
            share = self.loss(route, source, target).total / tokens
            share.backward()
            loss += share.item()
        if self._update(step) and math.isfinite(loss):
            self.scheduler.observe(step, drawn, loss)
        else:
            loss = math.nan
        self.steps_done += 1
        return Step(route, loss)

    def loss(self, route: Route, source: Symbols, target: Symbols) -> Loss:
        estimator = route.estimator or self.plan.experiment.estimator
        hops = self.network.along(route.walk)
        return estimator.loss(hops, source, target, self.options.label_smoothing)

    def _batch(self, route: Route, rng: np.random.Generator) -> tuple[Symbols, Symbols]:
        options = self.options
        examples = self.plan.examples[route.ends]
        batch = draw_batch(examples, rng, options.batch_size, options.batch_tokens)
        sources = batch.sources
        if route.kind == "denoising":
            sources = [damage(row, options.noise, rng) for row in sources]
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
            "optimizer": self.optimizer.state_dict(),
            "scheduler": self.scheduler.state_dict(),
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.steps_done = state["steps_done"]
        self.network.load_state_dict(state["network"])
        self.optimizer.load_state_dict(state["optimizer"])
        self.scheduler.load_state_dict(state["scheduler"])
