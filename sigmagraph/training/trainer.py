"""One training step: draw a route, draw its batches, take the loss, update."""

import math
from contextlib import nullcontext
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import torch

from sigmagraph.data.batches import by_weight, draw_batch
from sigmagraph.data.masking import MaskedRows
from sigmagraph.data.renaming import interchangeable, renamed
from sigmagraph.edges.multi_source import Cells, written_together
from sigmagraph.edges.network import choose_device
from sigmagraph.graph.paths import Hop, Walk
from sigmagraph.graph.routes import DENOISING, SUPERVISED, MultiSourceRoute, Route
from sigmagraph.nn.symbols import Symbols
from sigmagraph.training.averaging import MovingAverage
from sigmagraph.training.distributed import ONE_PROCESS, ProcessGroup
from sigmagraph.training.muon import Muon, matrices_of
from sigmagraph.training.objective import Objective
from sigmagraph.training.plan import Plan
from sigmagraph.training.schedules import Scheduler, supervised_only
from sigmagraph.training.stages import PAIRS, REFIT

RENAMED_FROM = 20_000  # pairs, at most, show which tokens are only copied


class Step(NamedTuple):
    """What happened in a step."""

    route: Route
    walk: Walk
    loss: float  # per token; not finite if the step was skipped
    sequences: list[Symbols]  # a batch's source, and what each generated hop made of it


class Batch(NamedTuple):
    """One process's share of a batch."""

    source: Symbols
    target: Symbols
    weight: float = 1.0  # makes the mean over the processes' shares the sum over the whole batch
    tokens: int = 0  # of the whole batch's targets


class Trainer:
    """The network with its optimizer and schedule.

    Every draw follows from the seed, the step and the rank, so no generator needs saving.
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
        self._pairs_first = supervised_only(plan.routes)
        self.scheduler = plan.experiment.schedule.start(plan.routes, options.steps)
        self._masked_rows, self._renamed = cache(self._tables_of), cache(self._interchangeable)
        self.objective = Objective(plan, self.network, self.teacher).to(self.device)
        self._together = group.parallel(self.objective)
        self._parameters = [*self.network.parameters(), *self.objective.aids.parameters()]
        matrices = dict.fromkeys(matrices_of(self.network) if options.optimizer == "muon" else ())
        self.muon = Muon(matrices, options.weight_decay)
        groups: list[dict[str, Any]] = [
            {"params": [p for p in self._parameters if p.dim() > 1 and p not in matrices]},
            {"params": [p for p in self._parameters if p.dim() <= 1], "weight_decay": 0.0},
        ]
        self.optimizer = torch.optim.AdamW(
            groups, betas=(0.9, 0.98), weight_decay=options.weight_decay, fused=True
        )

    def step(self) -> Step:
        """Train on one batch of one route."""
        step, options = self.steps_done, self.options
        rng = np.random.default_rng([options.seed, step, 1])  # the same on every rank
        drawn = self.scheduler_at(step).draw(step, rng)
        walk = (route := self.plan.routes[drawn]).drawn(rng)
        batches = [self._batch(route, walk, rng) for _ in range(options.accumulate)]
        self._seed_torch(np.random.default_rng([options.seed, step, 2, self.group.rank]))
        tokens, loss = sum(each.tokens for each in batches), 0.0
        for batch in batches:
            later = batch is not batches[-1]
            with getattr(self._together, "no_sync", nullcontext)() if later else nullcontext():
                total, hidden = self._together(route.name, walk, batch.source, batch.target, step)
                total = total * (batch.weight / tokens)
                total.backward()
            loss += total.item()
        loss = self.group.sum(loss) / self.group.size
        if math.isfinite(loss) and self._update(step):
            self.scheduler_at(step).observe(step, drawn, loss)
        else:
            loss = math.nan
        self.optimizer.zero_grad()
        self.muon.zero_grad()
        self.steps_done += 1
        return Step(route, walk, loss, [batch.source, *hidden])

    def scheduler_at(self, step: int) -> Scheduler:
        """The scheduler that draws this step's route."""
        return self._pairs_first if self.stages.at(step).name == PAIRS else self.scheduler

    def rate_at(self, step: int) -> float:
        """The learning rate of a step. Refitting is not validated, so it goes gently."""
        stage = self.stages.at(step)
        rate = self.options.rate_at(step - stage.start, stage.steps) * self._scale_at(step)
        return rate / (1 + (stage.name == REFIT))

    def _scale_at(self, step: int) -> float:
        return self.options.after_pairs if step >= self.stages.lengths.get(PAIRS, math.inf) else 1

    def _batch(self, route: Route, walk: Walk, rng: np.random.Generator) -> Batch:
        """This rank's share of a batch that is drawn for the whole group."""
        options, group = self.options, self.group
        size, tokens = options.batch_size * group.size, options.batch_tokens
        held_out = self.stages.at(self.steps_done).name == REFIT
        source: Symbols
        if isinstance(route, MultiSourceRoute):
            tables = self._masked_rows(route, held_out)
            table = by_weight(tables, [each.weight for each in tables], rng)
            examples = table.draw(rng, size, options.buckets)
            own, targets = group.shard(examples), [each.answer for each in examples]
            source = Cells.gather([e.sources for e in own], [e.target for e in own], self.device)
        else:
            ends, data = (walk[0], walk[-1]), self.plan.data
            rows = data.examples(*ends, held_out) if held_out else self.plan.examples[ends]
            whole = draw_batch(rows, rng, size, tokens and tokens * group.size, options.buckets)
            if route.kind == SUPERVISED and (ids := self._renamed(ends)):
                whole = renamed(whole, ids, len(data.languages[walk[0]].vocabulary), rng)
            sources, targets = whole.sources, whole.targets
            if route.kind == DENOISING:
                sources = [options.noise.damage(row, rng) for row in sources]
            source = Symbols.of(group.shard(sources), self.device)
        weight = group.size if len(targets) >= group.size else 1
        target = Symbols.of(group.shard(targets), self.device)
        return Batch(source, target, weight, sum(map(len, targets)) + len(targets))

    def _tables_of(self, route: MultiSourceRoute, held_out: bool) -> list[MaskedRows]:
        data, hops = self.plan.data, set(route.hops)
        return [
            MaskedRows(data.ids[corpus.name], corpus.weight, hops, targets)
            for targets in written_together(self.network.edges, route.hops)
            for corpus in data.corpora
            if corpus.split == "train" or (held_out and corpus.held_out)
            if len(corpus.texts) > 1
        ]

    def _interchangeable(self, hop: Hop) -> list[int]:
        edge = self.network.edges[hop]
        if not self.options.rename or edge.source.dictionary is not edge.target.dictionary:
            return []
        return interchangeable(self.plan.pairs(hop, RENAMED_FROM))

    @torch.no_grad()
    def _update(self, step: int) -> bool:
        """Apply the gradients unless they are not finite. Unused weights have none, and rest."""
        used = [parameter for parameter in self._parameters if parameter.grad is not None]
        limit = self.options.clip_norm or math.inf
        if not torch.nn.utils.clip_grad_norm_(used, limit).isfinite():
            return False
        for optimizer in self.optimizer, self.muon:
            # The first group has the matrices, and only they decay.
            decay = self.options.weight_decay * self._scale_at(step)
            optimizer.param_groups[0]["weight_decay"] = decay
            for group in optimizer.param_groups:
                group["lr"] = self.rate_at(step)
            optimizer.step()
        # The first weights are worth little.
        self._average.update(kept=min(self.options.ema, step / (step + 30)))
        return True

    def _seed_torch(self, rng: np.random.Generator) -> None:
        seed = int(rng.integers(1 << 62))
        torch.default_generator.manual_seed(seed)
        if self.device.type == "cuda":
            torch.cuda.manual_seed_all(seed)

    @property
    def _stateful(self) -> dict[str, Any]:
        names: tuple[str, ...] = "objective", "teacher", "optimizer", "scheduler"
        names += ("muon",) * (self.options.optimizer == "muon")
        return {name: getattr(self, name) for name in names}

    def state_dict(self) -> dict[str, Any]:
        states = {name: part.state_dict() for name, part in self._stateful.items()}
        return {"steps_done": self.steps_done, "stages": self.stages.state_dict(), **states}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.steps_done = state["steps_done"]
        if "stages" in state:  # format 1 has only one
            self.stages.load_state_dict(state["stages"], self.steps_done)
        for name, part in self._stateful.items():
            part.load_state_dict(state[name])
