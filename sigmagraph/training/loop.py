"""The loop around the training step: records, validation, early stopping and the final weights."""

import logging
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from statistics import fmean
from typing import Any

import networkx as nx

from sigmagraph.config.options import count_of
from sigmagraph.errors import Failure
from sigmagraph.evaluation.report import pivot_routes
from sigmagraph.graph.grounding import grounded_by
from sigmagraph.graph.paths import Hop, Walk, hops_of
from sigmagraph.inference.translator import Translator
from sigmagraph.training.distributed import ONE_PROCESS, ProcessGroup
from sigmagraph.training.monitor import Monitor
from sigmagraph.training.plan import Plan
from sigmagraph.training.trainer import Step, Trainer
from sigmagraph.training.validation import BestWeights, Validation, validate, validation_walks

log = logging.getLogger(__name__)

MOST_FAULTS = 5


@dataclass(frozen=True)
class Record:
    """What observers see of training."""

    step: int
    metrics: dict[str, float]
    validation: Validation = field(default_factory=Validation)
    checkpoint: bool = False  # whether one is due


class Loop:
    def __init__(self, plan: Plan, group: ProcessGroup = ONE_PROCESS) -> None:
        self.plan, self.group = plan, group
        self.options = options = plan.experiment.train
        self.trainer = Trainer(plan, group)
        self.evaluation_set = plan.data.evaluation_set("valid")
        self.best = BestWeights(options.average if options.keep == "average" else 1)
        self.monitor = Monitor()
        self.first_drawn: dict[Walk, int] = {}
        self.draws: dict[str, int] = {}
        self.faults: dict[str, int] = {}  # by route: its draws in a row without a finite loss
        self.skipped = 0
        self.kept_steps: list[int] = []
        self.stopping = self._asked_to_stop = False

    def stop(self) -> None:
        """Ask for the whole team to stop after this step, with a checkpoint."""
        self._asked_to_stop = True

    def run(self) -> Iterator[Record]:
        """Train, giving a record at every `log_every` steps, validation and checkpoint."""
        options, trainer = self.options, self.trainer
        walks = validation_walks(sorted(self._passed(self.plan.walks)), self.evaluation_set)
        losses: dict[str, list[float]] = defaultdict(list)
        while not (self.finished or self.stopping):
            self._take(trainer.step(), losses)
            self.stopping = bool(self.group.sum(self._asked_to_stop))
            validation = self._judge(walks) if self._due(options.validate_every) else Validation()
            save = self._due(options.checkpoint_every) or self.stopping or self._stalled
            if save or validation.routes or self._due(options.log_every):
                yield Record(
                    trainer.steps_done, self._metrics(losses, validation), validation, save
                )
                losses.clear()
        if self._stalled:
            log.info(
                f"stopped at step {trainer.steps_done:,}: no gain in {options.patience} validations"
            )

    def finish(self) -> dict[str, dict[str, float]]:
        """Give the teacher the chosen weights, and measure the routes that translation may take."""
        self.kept_steps = [self.trainer.steps_done]
        if self.best.kept and self.options.keep != "last":
            self.trainer.teacher.load_state_dict(self.best.average())
            self.kept_steps = self.best.steps
        grounded, warm_start = sorted(self.grounded), self.plan.warm_start
        walks = [*grounded, *pivot_routes(Translator(self.trainer.teacher), grounded)]
        if not (warm_start and self.plan.experiment.freeze):
            return self._validate(walks).routes
        # Where the frozen run could translate, the scores stay, and so do the default routes.
        reached = nx.transitive_closure(nx.DiGraph(list(warm_start.grounded)))
        new = [walk for walk in walks if not reached.has_edge(walk[0], walk[-1])]
        return warm_start.validation | self._validate(new).routes

    @property
    def finished(self) -> bool:
        return self.trainer.steps_done >= self.options.steps or self._stalled

    @property
    def grounded(self) -> set[Hop]:
        """The edges that the kept weights have learned from pairs, or through such edges."""
        return grounded_by([*self._learned(), *self.plan.inherited], self.plan.experiment.fixed)

    @property
    def trained(self) -> set[Hop]:
        warm_start = self.plan.warm_start
        return self._passed([*self._learned(), *(warm_start.trained if warm_start else [])])

    def state_dict(self) -> dict[str, Any]:
        counts = {key: getattr(self, key) for key in ("first_drawn", "draws", "faults", "skipped")}
        return {
            "trainer": self.trainer.state_dict(),
            "best": self.best.state_dict(),
            "counts": counts,
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.trainer.load_state_dict(state["trainer"])
        self.best.load_state_dict(state["best"])
        vars(self).update(state["counts"])

    def _learned(self) -> Iterator[Walk]:
        return (walk for walk, step in self.first_drawn.items() if step <= max(self.kept_steps))

    @staticmethod
    def _passed(walks: Iterable[Walk]) -> set[Hop]:
        return {(a, b) for walk in walks for a, b in hops_of(walk) if a != b}

    def _due(self, every: int | float) -> bool:
        step, steps = self.trainer.steps_done, self.options.steps
        return step == steps or step % max(1, count_of(every, steps)) == 0

    def _take(self, step: Step, losses: dict[str, list[float]]) -> None:
        name = step.route.name
        if math.isfinite(step.loss):
            losses[name].append(step.loss)
            self.draws[name] = self.draws.get(name, 0) + 1
            self.first_drawn.setdefault(step.route.walk, self.trainer.steps_done)
            self.faults.pop(name, None)
            self._watch(step)
            return
        self.skipped += 1
        self.faults[name] = self.faults.get(name, 0) + 1
        if self.faults[name] >= MOST_FAULTS:
            raise Failure(
                f"route {name} has had a non-finite loss {MOST_FAULTS} times in a row, at step "
                f"{self.trainer.steps_done:,}. Train again with a lower train.learning_rate."
            )

    def _watch(self, step: Step) -> None:
        walk, languages = step.route.walk, self.plan.data.languages
        for hop, sequences in zip(hops_of(walk), pairwise(step.sequences), strict=False):
            name = (
                step.route.name
                if len(walk) == 3 and not step.route.sampler
                else f"{step.route.name}.{hop[1]}"
            )
            self.monitor.observe(name, [languages[each] for each in hop], sequences)

    def _validate(self, walks: list[Walk]) -> Validation:
        translator = Translator(self.trainer.teacher)
        return validate(translator, self.evaluation_set, walks, self.options.validate_rows)

    def _judge(self, walks: list[Walk]) -> Validation:
        validation = self.group.share(self._validate(walks if self.group.is_main else []))
        if validation.routes:
            step = self.trainer.steps_done
            self.best.offer(validation.score, step, self.trainer.teacher.state_dict())
            if not self.trainer.scheduler.settled(step):  # the later routes have not had their turn
                self.best.since_gain = 0
        return validation

    @property
    def _stalled(self) -> bool:
        return self.best.since_gain >= (self.options.patience or math.inf)

    def _metrics(self, losses: dict[str, list[float]], validation: Validation) -> dict[str, float]:
        last = self.trainer.steps_done - 1
        shares = zip(self.plan.routes, self.trainer.scheduler.shares(last).tolist(), strict=True)
        metrics = {
            **{f"loss/{name}": fmean(each) for name, each in losses.items()},
            **{f"share/{route.name}": share for route, share in shares},
            **self.monitor.report(
                last / self.options.steps, everything=last + 1 == self.options.steps
            ),
            "train/learning_rate": self.options.rate_at(last),
            "train/skipped_steps": self.skipped,
        }
        if validation.routes:
            metrics["valid/score"] = validation.score
        for route, scores in validation.routes.items():
            metrics |= {
                f"valid/{name}/{route}": scores[name] for name in ("sentence_accuracy", "chrf")
            }
        return metrics
