"""One training step: draw a route, draw its batches, take the loss, update."""

import copy
import math
from contextlib import nullcontext
from typing import Any, NamedTuple

import numpy as np
import torch

from sigmagraph.data.batches import draw_batch
from sigmagraph.edges.network import choose_device
from sigmagraph.graph.routes import Route
from sigmagraph.nn.symbols import Symbols
from sigmagraph.training.distributed import ONE_PROCESS, ProcessGroup
from sigmagraph.training.objective import Objective
from sigmagraph.training.plan import Plan


class Step(NamedTuple):
    route: Route
    loss: float  # per token; not finite if the step was skipped
    sequences: list[Symbols]  # a batch's source, and what each generated hop made of it


class Batch(NamedTuple):
    source: Symbols
    target: Symbols
    weight: float = 1.0  # makes the mean over the team's parts the sum over the whole batch
    tokens: int = 0  # of the whole batch's targets


class Trainer:
    """Every draw follows from the seed, the step and the rank, so no generator needs saving."""

    def __init__(self, plan: Plan, group: ProcessGroup = ONE_PROCESS) -> None:
        self.plan, self.group = plan, group
        self.options = options = plan.experiment.train
        self.device = choose_device(options.device)
        self.steps_done = 0
        self._seed_torch(np.random.default_rng(options.seed))
        self.network = plan.network().to(self.device)
        # A moving average of the weights is as good as they will be once the learning rate has
        # decayed. It writes what back-translation learns from, and it is what a run keeps.
        shared = {id(each): each for each in self.network.languages.values()}
        self.teacher = copy.deepcopy(self.network, shared).eval()
        self._averages = dict(
            zip(self.network.parameters(), self.teacher.parameters(), strict=True)
        )
        self.scheduler = plan.experiment.schedule.start(plan.routes, options.steps)
        self.objective = Objective(plan, self.network, self.teacher).to(self.device)
        self._together = group.parallel(self.objective)
        self._parameters = [*self.network.parameters(), *self.objective.aids.parameters()]
        groups: list[dict[str, Any]] = [
            {"params": [p for p in self._parameters if p.dim() > 1]},
            {"params": [p for p in self._parameters if p.dim() <= 1], "weight_decay": 0.0},
        ]
        self.optimizer = torch.optim.AdamW(
            groups, betas=(0.9, 0.98), weight_decay=options.weight_decay, fused=True
        )

    def step(self) -> Step:
        step, options = self.steps_done, self.options
        rng = np.random.default_rng([options.seed, step, 1])  # the same on every rank
        drawn = self.scheduler.draw(step, rng)
        route = self.plan.routes[drawn].drawn(rng)
        batches = [self._batch(route, rng) for _ in range(options.accumulate)]
        self._seed_torch(np.random.default_rng([options.seed, step, 2, self.group.rank]))
        tokens, loss = sum(each.tokens for each in batches), 0.0
        for batch in batches:
            later = batch is not batches[-1]
            with getattr(self._together, "no_sync", nullcontext)() if later else nullcontext():
                total, hidden = self._together(route, batch.source, batch.target, step)
                total = total * (batch.weight / tokens)
                total.backward()
            loss += total.item()
        loss = self.group.sum(loss) / self.group.size
        if math.isfinite(loss) and self._update(step):
            self.scheduler.observe(step, drawn, loss)
        else:
            loss = math.nan
        self.optimizer.zero_grad()
        self.steps_done += 1
        return Step(route, loss, [batch.source, *hidden])

    def _batch(self, route: Route, rng: np.random.Generator) -> Batch:
        """This rank's part of a batch that is drawn for the whole team."""
        options, group = self.options, self.group
        sizes = (
            options.batch_size * group.size,
            options.batch_tokens and options.batch_tokens * group.size,
        )
        whole = draw_batch(self.plan.examples[route.ends], rng, *sizes, options.buckets)
        sources = whole.sources
        if route.kind == "denoising":
            sources = [options.noise.damage(row, rng) for row in sources]
        source, target = (
            Symbols.of(group.part(rows), self.device) for rows in (sources, whole.targets)
        )
        weight = group.size if len(sources) >= group.size else 1
        return Batch(source, target, weight, sum(map(len, whole.targets)) + len(sources))

    @torch.no_grad()
    def _update(self, step: int) -> bool:
        """Apply the gradients unless they are not finite. Unused weights have none, and rest."""
        used = [parameter for parameter in self._parameters if parameter.grad is not None]
        limit = self.options.clip_norm or math.inf
        if not torch.nn.utils.clip_grad_norm_(used, limit, foreach=True).isfinite():
            return False
        for group in self.optimizer.param_groups:
            group["lr"] = self.options.rate_at(step)
        self.optimizer.step()
        if moved := [each for each in used if each in self._averages]:
            kept = min(self.options.ema, step / (step + 30))  # the first weights are worth little
            torch._foreach_lerp_([self._averages[each] for each in moved], [*moved], 1 - kept)
        return True

    def _seed_torch(self, rng: np.random.Generator) -> None:
        seed = int(rng.integers(1 << 62))
        torch.default_generator.manual_seed(seed)
        if self.device.type == "cuda":
            torch.cuda.manual_seed_all(seed)

    @property
    def _stateful(self) -> dict[str, Any]:
        names = "objective", "teacher", "optimizer", "scheduler"
        return {name: getattr(self, name) for name in names}

    def state_dict(self) -> dict[str, Any]:
        states = {name: part.state_dict() for name, part in self._stateful.items()}
        return {"steps_done": self.steps_done, **states}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.steps_done = state["steps_done"]
        for name, part in self._stateful.items():
            part.load_state_dict(state[name])
