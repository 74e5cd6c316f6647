"""One training step: draw a route, draw its batches, take the loss, update."""

import logging
import math
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import cache, lru_cache
from typing import Any, NamedTuple, cast

import numpy as np
import torch

from sigmagraph.edges.function import FunctionEdge
from sigmagraph.edges.multi_source import MultiSourceEdge
from sigmagraph.edges.network import choose_device
from sigmagraph.edges.weights import fingerprint, fixed_weights, learned_weights, load_learned
from sigmagraph.errors import UserError
from sigmagraph.estimators.exact import Exact
from sigmagraph.graph.paths import Walk, hops_of
from sigmagraph.graph.routes import LIKELIHOOD, MULTI_SOURCE, MultiSourceRoute, Route
from sigmagraph.inference.threads import can_fork
from sigmagraph.nn.symbols import Symbols
from sigmagraph.planning.plan import Plan
from sigmagraph.planning.schedules import in_turn
from sigmagraph.training.step.averaging import MovingAverage
from sigmagraph.training.step.batching import Batches
from sigmagraph.training.step.distributed import ONE_PROCESS, ProcessGroup
from sigmagraph.training.step.muon import Muon, matrices_of
from sigmagraph.training.step.needs import Needs
from sigmagraph.training.step.objective import Objective
from sigmagraph.training.step.workers import Gradients, Worker, take_gradients

log = logging.getLogger(__name__)

Rows = list[list[int]]
_MODULES = "objective", "teacher"
MEASURED = 100, 3  # after every so many steps, so many batches show what is left to learn


class Step(NamedTuple):
    """What happened in a step."""

    route: Route
    walk: Walk
    loss: float  # per token; not finite if the step was skipped
    sequences: list[Rows]  # if any hop generated: a batch's source, and what each made of it


class Pass(NamedTuple):
    """What a forward and backward pass found, beside the gradients."""

    route: int
    walk: Walk
    loss: float
    sequences: list[Rows]


Ahead = Worker | tuple[Pass, Gradients]
"""A step that lacks only its update, or the worker that has it."""


class Trainer:
    """The network with its optimizer and schedule.

    Every draw follows from the seed, the step and the rank, so no generator needs saving.
    With a lookahead, a step's gradient is taken before the updates of that many earlier steps.
    """

    def __init__(self, plan: Plan, group: ProcessGroup = ONE_PROCESS) -> None:
        self.plan, self.group = plan, group
        self.options = options = plan.experiment.train
        self.device = choose_device(options.device)
        self.steps_done = 0
        self._seed_torch(np.random.default_rng(options.seed))
        self.network = plan.network().to(self.device)
        # A moving average of the weights is as good as they will be once the learning rate has
        # decayed. It writes what back-translation learns from, and it is what a run keeps.
        self._average = MovingAverage(self.network)
        self.teacher = self._average.network
        self.stages = plan.stages()
        self.scheduler = self.stages.scheduler
        self.batches = Batches(plan, self.network, group)
        self.needs = Needs(plan)
        self._workers, self._ahead = list[Worker](), list[Ahead]()
        last_hops = [route.walk[::-1][:2] for route in plan.routes]
        self._by_last_hop = sorted(range(len(last_hops)), key=last_hops.__getitem__)
        self._weights_of = cache(lambda module: list(module.parameters()))
        self._modules_of = lru_cache(self._modules_for)
        self.objective = Objective(plan, self.network, self.teacher).to(self.device)
        self._together = group.parallel(self.objective)
        fixed = set(fixed_weights(self.network))
        self._fingerprint = fingerprint(self.network)
        every = *self.network.parameters(), *self.objective.aids.parameters()
        self._parameters = [weight for weight in every if weight not in fixed]
        backbones = self.network.backbones if options.pretrained_rate else ()
        gentle = {weight for backbone in backbones for weight in backbone.parameters()}
        matrices = matrices_of(self.network) if options.optimizer == "muon" else []
        matrices = [matrix for matrix in matrices if matrix not in fixed and matrix not in gentle]
        self.muon = Muon(dict.fromkeys(matrices), options.weight_decay)
        others = gentle.union(matrices)
        rest = [weight for weight in self._parameters if weight not in others]
        groups: list[dict[str, Any]] = [
            {"params": [weight for weight in rest if weight.dim() > 1]},
            {"params": [weight for weight in rest if weight.dim() <= 1], "weight_decay": 0.0},
        ]
        if options.pretrained_rate:
            pretrained = [weight for weight in self._parameters if weight in gentle]
            share = options.pretrained_rate / options.learning_rate
            groups.append({"params": pretrained, "weight_decay": 0.0, "share": share})
        self.optimizer = torch.optim.AdamW(
            groups, betas=(0.9, 0.98), weight_decay=options.weight_decay, fused=True
        )

    def step(self) -> Step:
        """Train on one batch of one route."""
        step, end = self.steps_done, self.stages.at(self.steps_done).end
        last = max(step, min(step + self.options.lookahead, end - 1))
        self._ahead.extend(map(self._begin, range(step + len(self._ahead), last + 1)))
        (drawn, walk, loss, sequences), gradients = _finished(self._ahead.pop(0))
        if math.isfinite(loss):
            self._update(step, gradients, self.plan.routes[drawn], walk)
            self.stages.at(step).scheduler.observe(step, drawn, loss)
        self.steps_done += 1
        if self.steps_done % MEASURED[0] == 0:
            self.needs.observe(self._losses())
        return Step(self.plan.routes[drawn], walk, loss, sequences)

    def _losses(self) -> Iterator[tuple[str, float]]:
        """Those of some hidden cells, each with its language. They are the same on every rank."""
        rng, size = (
            np.random.default_rng([self.options.seed, self.steps_done, 3]),
            self.options.batch_size,
        )
        for route in self.plan.routes * MEASURED[1]:
            if isinstance(route, MultiSourceRoute) and route.name == MULTI_SOURCE:
                cells, answers = self.batches.masked(route, rng, size, self.needs.odds)
                with torch.inference_mode():
                    edge = MultiSourceEdge.of(self.teacher.edges, cells)
                    losses = edge.loss(cells, Symbols.of(answers, self.device))
                yield from zip(cells.targets, losses.tolist(), strict=True)

    def forget_ahead(self) -> None:
        """Drop the steps that have begun, since the weights or the stage have changed."""
        for begun in self._ahead:
            _finished(begun)
        self._ahead.clear()

    @contextmanager
    def with_workers(self) -> Iterator[None]:
        """Have the steps of the lookahead taken side by side, where that changes no result."""
        remembers = any(name.startswith("memory:") for name in self.objective.aids)
        calls = any(isinstance(edge, FunctionEdge) for edge in self.network.edges.values())
        stateless = not (remembers or calls or list(self.network.buffers()))
        stateless &= not self.network.backbones  # each worker would need a copy
        read = [*self.network.parameters(), *self.teacher.parameters()]
        try:
            if stateless and can_fork():
                try:
                    for _ in range(1 + self.options.lookahead):
                        self._workers.append(Worker(self._pass, read, self._parameters))
                except OSError as error:
                    log.warning(f"workers cannot start, so one core trains: {error.strerror}")
                    self._dismiss()
            yield
        finally:
            self._dismiss()

    def _dismiss(self) -> None:
        while self._workers:
            self._workers.pop().close()

    def _begin(self, step: int) -> Ahead:
        """Start on a step's gradients, at the present weights."""
        rng = np.random.default_rng([self.options.seed, step, 1])  # the same on every rank
        stage, lanes = self.stages.at(step), 1 + self.options.lookahead
        scheduler = stage.scheduler
        if lanes == 1:
            drawn = int(scheduler.draw(step, rng))
        else:
            drawn = in_turn(scheduler.shares(step), self._by_last_hop, step % lanes, lanes, rng)
        walk = self.needs.walk(route := self.plan.routes[drawn], rng)
        task = step, drawn, walk, rng, stage.held_out, self.needs.odds
        if not self._workers:
            return self._pass(*task), take_gradients(self._parameters)
        names = self._modules_of(route if isinstance(route, MultiSourceRoute) else Route(walk))
        modules = (
            getattr(network, name) for network in (self.network, self.teacher) for name in names
        )
        worker = self._workers[step % len(self._workers)]
        worker.refresh([weight for module in modules for weight in self._weights_of(module)])
        worker.send(*task)
        return worker

    def _modules_for(self, route: Route) -> set[str]:
        hops = {hop for walk in route.walks for hop in hops_of(walk)}
        return {name for hop in hops for name in self.network.uses[hop]}

    def _pass(
        self,
        step: int,
        drawn: int,
        walk: Walk,
        rng: np.random.Generator,
        held_out: bool,
        needs: dict[str, float],
    ) -> Pass:
        route, options = self.plan.routes[drawn], self.options
        batches = self.batches.of_step(route, walk, rng, held_out, step, needs)
        self._seed_torch(np.random.default_rng([options.seed, step, 2, self.group.rank]))
        tokens, loss = sum(batch.tokens for batch in batches), 0.0
        for batch in batches:
            later = batch is not batches[-1]
            with getattr(self._together, "no_sync", nullcontext)() if later else nullcontext():
                total, hidden = self._together(route.name, walk, batch.source, batch.target, step)
                total = total * (batch.weight / tokens)
                total.backward()
            loss += total.item()
        loss = self.group.sum(loss) / self.group.size
        norm = torch.nn.utils.clip_grad_norm_(self._parameters, options.clip_norm or math.inf)
        sequences = [symbols.joined().rows() for symbols in (batch.source, *hidden) if hidden]
        return Pass(drawn, walk, loss if math.isfinite(loss + norm.item()) else math.nan, sequences)

    def rate_at(self, step: int) -> float:
        """The learning rate of a step."""
        stage = self.stages.at(step)
        return self.options.rate_at(step - stage.start, stage.steps) * stage.rate

    @torch.no_grad()
    def _update(self, step: int, gradients: Gradients, route: Route, walk: Walk) -> None:
        for number, gradient in gradients.items():
            self._parameters[number].grad = gradient.to(self.device)
        for optimizer in self.optimizer, self.muon:
            # The first group has the matrices, and only they decay.
            decay = self.options.weight_decay * self.stages.at(step).decay
            optimizer.param_groups[0]["weight_decay"] = decay
            for group in optimizer.param_groups:
                group["lr"] = self.rate_at(step) * group.get("share", 1)
            optimizer.step()
        kept = min(self.options.ema, step / (step + 30))  # the first weights are worth little
        if route.kind == LIKELIHOOD:
            cast(Exact, self.plan.estimators[route.name]).update(self.network.along(walk)[0])
            kept = 0  # an average would lag behind EM, whose steps have no noise
        self._average.update(kept)
        take_gradients(self._parameters)

    def _seed_torch(self, rng: np.random.Generator) -> None:
        seed = int(rng.integers(1 << 62))
        if self.device.type == "cpu":  # which is far quicker than seeding every kind of device
            torch.default_generator.manual_seed(seed)
        else:
            torch.manual_seed(seed)

    @property
    def _stateful(self) -> dict[str, Any]:
        names: tuple[str, ...] = "optimizer", "scheduler", "needs"
        names += ("muon",) * (self.options.optimizer == "muon")
        return {name: getattr(self, name) for name in names}

    def state_dict(self) -> dict[str, Any]:
        states = {name: part.state_dict() for name, part in self._stateful.items()}
        states |= {name: learned_weights(getattr(self, name)) for name in _MODULES}
        states["fingerprint"] = self._fingerprint
        self._ahead = list(map(_finished, self._ahead))
        states["ahead"] = list(self._ahead)  # they cannot be taken again: their weights are gone
        return {"steps_done": self.steps_done, "stages": self.stages.state_dict(), **states}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        if not math.isclose(state["fingerprint"], self._fingerprint):
            raise UserError(
                "the pretrained model has other weights than when this run began, and a checkpoint "
                "has only its adapters. Put the old model back, or train a new run."
            )
        self.steps_done = state["steps_done"]
        self._ahead = [(Pass(*taken), gradients) for taken, gradients in state["ahead"]]
        self.stages.load_state_dict(state["stages"], self.steps_done)
        for name, part in self._stateful.items():
            part.load_state_dict(state[name])
        for name in _MODULES:
            load_learned(getattr(self, name), state[name])


def _finished(ahead: Ahead) -> tuple[Pass, Gradients]:
    taken, gradients = ahead.receive() if isinstance(ahead, Worker) else ahead
    return taken, gradients if math.isfinite(taken.loss) else {}
