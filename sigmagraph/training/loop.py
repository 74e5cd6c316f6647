"""The loop around the training step: records, validation, early stopping and the final weights."""

import logging
import math
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import chain, pairwise, takewhile
from statistics import fmean
from typing import Any

from sigmagraph.config.options import count_of
from sigmagraph.errors import Failure
from sigmagraph.graph.paths import Walk, hops_of
from sigmagraph.graph.routes import DrawnRoute, MultiSourceRoute
from sigmagraph.inference.routing import Router
from sigmagraph.inference.translator import Translator
from sigmagraph.progress import announced
from sigmagraph.training.averaging import BestWeights
from sigmagraph.training.coverage import Coverage, passed, read_together
from sigmagraph.training.distributed import ONE_PROCESS, ProcessGroup
from sigmagraph.training.monitor import Monitor
from sigmagraph.training.plan import Plan
from sigmagraph.training.trainer import Step, Trainer
from sigmagraph.training.validation import Validation, validate, validation_walks

log = logging.getLogger(__name__)

MOST_FAULTS = 5
MANY_ROUTES = 100  # beyond this, their shares are logged only with validations
HURRY = 2  # seconds for which validation goes on once the user has asked to stop


@dataclass(frozen=True)
class Record:
    """What observers see of training."""

    step: int
    metrics: dict[str, float]
    validation: Validation = field(default_factory=Validation)
    checkpoint: bool = False  # whether one is due


class Loop:
    """Takes the trainer's steps, validates, and chooses the weights to keep."""

    def __init__(self, plan: Plan, group: ProcessGroup = ONE_PROCESS) -> None:
        self.plan, self.group = plan, group
        self.options = options = plan.experiment.train
        self.trainer = Trainer(plan, group)
        self.evaluation_set = plan.data.evaluation_set("valid")
        self.best = BestWeights(options.average if options.keep == "average" else 1)
        self.monitor, self.coverage = Monitor(), Coverage(plan)
        self.faults: dict[str, int] = {}  # by route: its draws in a row without a finite loss
        self.skipped = 0
        self.kept_steps: list[int] = []
        self.stopping = False
        self._deadline = math.inf
        self._planned = Router(plan.experiment, (), (), read_together(plan, plan.routes))
        single = (route for route in plan.routes if not isinstance(route, MultiSourceRoute))
        hops = sorted(passed(walk for route in single for walk in route.walks))
        self._walks = self._planned.multi_source_walks + validation_walks(hops, self.evaluation_set)

    def stop(self) -> None:
        """Ask for all the processes to stop after this step, with a checkpoint."""
        self._deadline = min(self._deadline, time.monotonic() + HURRY)

    def run(self) -> Iterator[Record]:
        """Train, giving a record at every `log_every` steps, validation and checkpoint."""
        options, trainer = self.options, self.trainer
        losses: dict[str, list[float]] = defaultdict(list)
        while not (self.finished or self.stopping):
            self._take(trainer.step(), losses)
            validation = self._judge() if self._due(options.validate_every) else Validation()
            self.stopping = bool(self.group.sum(self._deadline < math.inf))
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

    def finish(self) -> Router:
        """Give the teacher the chosen weights, and measure the routes that translation may take."""
        if self.stopping:  # saving the checkpoint has used the time up
            self._deadline = time.monotonic() + HURRY
        self.kept_steps = [self.trainer.steps_done]
        if self.best.kept and self.options.keep != "last":
            self.trainer.teacher.load_state_dict(self.best.average())
            self.kept_steps = self.best.steps
        router = self.coverage.router(max(self.kept_steps))
        walks = self._walks
        if not self.plan.experiment.is_large:  # or else the shortest route is taken untried
            walks = [*router.multi_source_walks, *router.grounded, *router.pivot_walks]
        kept: dict[str, Any] = {}
        if self.plan.warm_start and self.plan.experiment.freeze:
            # Where the frozen run could translate, the scores stay, and so do the default routes.
            earlier = self.plan.warm_start.router
            walks = [walk for walk in walks if not earlier.reaches(walk[0], walk[-1])]
            kept |= earlier.validation
        validation = self._validate(announced(walks, "routes validated"))
        validation.test_pivots()
        return replace(router, validation=kept | validation.routes)

    @property
    def finished(self) -> bool:
        """Whether all the steps are done, or patience has run out."""
        return self.trainer.steps_done >= self.options.steps or self._stalled

    def state_dict(self) -> dict[str, Any]:
        """All that a checkpoint needs of training."""
        counts = {"first_drawn": self.coverage.first_drawn, "draws": self.coverage.draws}
        return {
            "trainer": self.trainer.state_dict(),
            "best": self.best.state_dict(),
            "counts": counts | {"faults": self.faults, "skipped": self.skipped},
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Go on from a checkpoint."""
        counts = state["counts"]
        self.trainer.load_state_dict(state["trainer"])
        self.best.load_state_dict(state["best"])
        self.coverage.restore(counts["draws"], counts["first_drawn"])
        self.faults, self.skipped = counts["faults"], counts["skipped"]

    def _due(self, every: int | float) -> bool:
        step, steps = self.trainer.steps_done, self.options.steps
        return step == steps or step % max(1, count_of(every, steps)) == 0

    def _take(self, step: Step, losses: dict[str, list[float]]) -> None:
        name = step.route.name
        if math.isfinite(step.loss):
            losses[name].append(step.loss)
            if self.coverage.note(step.route, step.walk, self.trainer.steps_done):
                self.best = BestWeights(self.best.count)  # earlier weights lack this edge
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
        walk, languages = step.walk, self.plan.data.languages
        for hop, sequences in zip(hops_of(walk), pairwise(step.sequences), strict=False):
            name = (
                step.route.name
                if len(walk) == 3 and not isinstance(step.route, DrawnRoute)
                else f"{step.route.name}.{hop[1]}"
            )
            self.monitor.observe(name, [languages[each] for each in hop], sequences)

    def _validate(self, walks: Iterable[Walk]) -> Validation:
        in_time = takewhile(lambda _: time.monotonic() < self._deadline, walks)
        translator, most = Translator(self.trainer.teacher), self.options.validate_rows
        return validate(translator, self.evaluation_set, in_time, most, self._planned.multi_source)

    def _judge(self) -> Validation:
        validation = self._validate(self._walks if self.group.is_main else [])
        if time.monotonic() >= self._deadline:  # cut short, so not to be compared with the others
            validation = Validation()
        validation = self.group.broadcast(validation)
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
        logs_shares = len(self.plan.routes) <= MANY_ROUTES or self._due(self.options.validate_every)
        metrics = {
            **{f"loss/{name}": fmean(each) for name, each in losses.items()},
            **{f"share/{route.name}": share for route, share in shares if logs_shares},
            **self.monitor.report(
                last / self.options.steps, everything=last + 1 == self.options.steps
            ),
            "train/learning_rate": self.options.rate_at(last),
            "train/skipped_steps": self.skipped,
        }
        if losses:
            metrics["train/loss"] = fmean(chain(*losses.values()))
        if validation.routes:
            metrics["valid/score"] = validation.score
        for route, scores in validation.routes.items():
            metrics |= {
                f"valid/{name}/{route}": scores[name] for name in ("sentence_accuracy", "chrf")
            }
        return metrics
