"""The loop around the training step: records, validation, early stopping and the final weights."""

import logging
import math
import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, pairwise, takewhile
from statistics import fmean
from typing import Any, TypeVar

from torch import Tensor

from sigmagraph.config.options import count_of
from sigmagraph.edges.weights import learned_weights, load_learned
from sigmagraph.errors import Failure
from sigmagraph.graph.budget import OFTEN, Budget
from sigmagraph.graph.paths import Path, hops_of, passed
from sigmagraph.graph.routes import GAPS, DrawnRoute, MultiSourceRoute
from sigmagraph.inference.routing import Router
from sigmagraph.inference.system import System
from sigmagraph.inference.translator import Translator
from sigmagraph.planning.plan import Plan
from sigmagraph.planning.stages import MAIN, PAIRS, Plateau, Stage
from sigmagraph.training.coverage import Coverage, read_together
from sigmagraph.training.monitor import Monitor, copies
from sigmagraph.training.step.averaging import BestWeights
from sigmagraph.training.step.distributed import ONE_PROCESS, ProcessGroup
from sigmagraph.training.step.trainer import Step, Trainer
from sigmagraph.training.validation import Validation, validate, validation_paths

log = logging.getLogger(__name__)

T = TypeVar("T")

MOST_FAULTS = 5
FEW_CELLS = 30  # for the languages of `focus` to be validated alone, or joined rows to count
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
        self.evaluation_set = plan.data.evaluation_set("valid").joined(
            plan.experiment.graph().edges, FEW_CELLS
        )
        self.best = BestWeights(options.average if options.keep == "average" else 1)
        self.monitor, self.coverage = Monitor(partial(copies, plan)), Coverage(plan)
        self.faults: dict[str, int] = {}  # by route: its draws in a row without a finite loss
        self.skipped = 0
        self.plateau = Plateau()
        self.kept: dict[str, dict[str, Tensor]] = {}  # the weights of each stage that is over
        self.kept_steps: list[int] = []
        self.stopping = False
        self._deadline = math.inf
        together = read_together(plan, plan.routes)
        self._planned = Router(plan.experiment, (), (), together, nearest=self.coverage.nearest)
        single = (route for route in plan.routes if not isinstance(route, MultiSourceRoute))
        self.single = sorted(passed(walk for route in single for walk in route.walks))  # edges
        paths = validation_paths(self.single, self.evaluation_set)
        paths += self._planned.through_latent(route.name for route in plan.routes)
        # A hidden language's labels must not choose the weights, unless training has some too.
        latent = plan.experiment.languages.keys() - plan.experiment.written
        paths = [path for path in paths if not latent & {*path.ends} or plan.rows(*path.ends)]
        paths = [path for path in paths if path.walk not in plan.experiment.teachers]
        paths = [p for p in self._planned.multi_source_paths if p.target not in latent] + paths
        cells = Counter(name for row in self.evaluation_set.rows for name in row)
        focused = [path for path in paths if path.target in plan.experiment.focus]
        enough = sum(cells[name] for name in plan.experiment.focus) >= FEW_CELLS
        self.paths = list(map(self._planned.whole, focused if focused and enough else paths))

    def stop(self) -> None:
        """Ask for all the processes to stop after this step, with a checkpoint."""
        self._deadline = min(self._deadline, time.monotonic() + HURRY)

    def run(self) -> Iterator[Record]:
        """Train, giving a record at every `log_every` steps, validation and checkpoint."""
        options, trainer = self.options, self.trainer
        losses: dict[str, list[float]] = defaultdict(list)
        while not (self.finished or self.stopping):
            if trainer.steps_done == self._stage.end:
                self._turn()
            self._take(trainer.step(), losses)
            validation = self._judge() if self._validates else Validation()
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
        """Give the teacher the chosen weights, and say what they can translate."""
        if self.stopping:  # saving the checkpoint has used the time up
            self._deadline = time.monotonic() + HURRY
        self.kept_steps, weights = self._chosen()
        load_learned(self.trainer.teacher, weights)
        return self.coverage.router(max(self.kept_steps))

    def in_time(self, work: Iterable[T]) -> Iterator[T]:
        """As much of it as the user, who may have asked to stop, will wait for."""
        return takewhile(lambda _: time.monotonic() < self._deadline, work)

    def validate(
        self,
        translator: Translator,
        paths: Iterable[Path],
        loss: bool = False,
        budget: Budget = OFTEN,
    ) -> Validation:
        """Score as many of the paths as there is time for."""
        rows, most = self.evaluation_set, self.options.validate_rows
        return validate(translator, rows, self.in_time(paths), most, loss, budget)

    @property
    def finished(self) -> bool:
        """Whether all the steps are done, or patience has run out."""
        return self.trainer.steps_done >= self.trainer.stages.end or self._stalled

    def state_dict(self) -> dict[str, Any]:
        """All that a checkpoint needs of training."""
        counts = {"first_drawn": self.coverage.first_drawn, "draws": self.coverage.draws}
        return {
            "trainer": self.trainer.state_dict(),
            "best": self.best.state_dict(),
            "kept": self.kept,
            "plateau": vars(self.plateau),
            "counts": counts | {"faults": self.faults, "skipped": self.skipped},
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Go on from a checkpoint."""
        counts = state["counts"]
        self.trainer.load_state_dict(state["trainer"])
        self.best.load_state_dict(state["best"])
        self.kept, self.plateau = state["kept"], Plateau(**state["plateau"])
        if MAIN in self.kept and self._stage.name == MAIN:  # more steps have reopened that stage
            self._go_on_from(self.kept.pop(MAIN))
            self.trainer.forget_ahead()
        self.coverage.restore(counts["draws"], counts["first_drawn"])
        self.faults, self.skipped = counts["faults"], counts["skipped"]

    @property
    def _stage(self) -> Stage:
        """That of the last step."""
        return self.trainer.stages.at(self.trainer.steps_done - 1)

    def _due(self, every: int | float) -> bool:
        step = self.trainer.steps_done
        return step == self._stage.end or step % max(1, count_of(every, self.options.steps)) == 0

    @property
    def _validates(self) -> bool:
        return not self._stage.held_out and self._due(self.options.validate_every)

    def _chosen(self) -> tuple[list[int], Mapping[str, Tensor]]:
        """The weights that the stage has come to, and their steps."""
        if self.best.kept and self.options.keep != "last":
            return self.best.steps, self.best.average()
        return [self.trainer.steps_done], learned_weights(self.trainer.teacher)

    def _turn(self) -> None:
        """Keep what a stage has come to, as the next one begins."""
        trainer, (_, weights) = self.trainer, self._chosen()
        self.kept[self._stage.name] = {
            name: weight.cpu().clone() for name, weight in weights.items()
        }
        if trainer.stages.at(trainer.steps_done).held_out:
            self._go_on_from(weights)
        self.best, self.plateau = BestWeights(self.best.count), Plateau()
        trainer.forget_ahead()  # a stage may end sooner than planned

    def _go_on_from(self, weights: Mapping[str, Tensor]) -> None:
        for network in self.trainer.network, self.trainer.teacher:
            load_learned(network, weights)

    def _take(self, step: Step, losses: dict[str, list[float]]) -> None:
        name = step.route.name
        if math.isfinite(step.loss):
            losses[name].append(step.loss)
            if self.coverage.note(step.route, step.walk, self.trainer.steps_done):
                # Earlier weights lack this edge.
                self.best, self.plateau = BestWeights(self.best.count), Plateau()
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
                if len(walk) == 3
                and not (isinstance(step.route, DrawnRoute) or step.route.name == GAPS)
                else f"{step.route.name}.{hop[1]}"
            )
            self.monitor.observe(name, (languages.get(hop[0]), languages[hop[1]]), sequences, hop)

    def _judge(self) -> Validation:
        paths = self.paths if self.group.is_main else []
        if self._stage.name == PAIRS:
            paths = [
                p for p in paths if p.is_multi_source or (p.is_edge and self.plan.rows(*p.ends))
            ]
        translator = Translator(System(self.trainer.teacher), router=self._planned)
        validation = self.validate(translator, paths, bool(self.options.plateau))
        if time.monotonic() >= self._deadline:  # cut short, so not to be compared with the others
            validation = Validation()
        validation = self.group.broadcast(validation)
        if validation.routes:
            step = self.trainer.steps_done
            self.best.offer(validation.score, step, learned_weights(self.trainer.teacher))
            # Until the schedule has settled, the later routes have not had their turn.
            if not self._stage.scheduler.settled(step):
                self.plateau = Plateau()
            self.plateau.observe(validation.score, validation.log_likelihood)
            if self.plateau.length == self.options.plateau and self.trainer.stages.wind_down(step):
                log.info(f"no gain in {self.plateau.length} validations, so this stage ends early")
        return validation

    @property
    def _stalled(self) -> bool:
        return self.plateau.length >= self._stage.patience

    def _metrics(self, losses: dict[str, list[float]], validation: Validation) -> dict[str, float]:
        last = self.trainer.steps_done - 1
        chances = self._stage.scheduler.shares(last).tolist()
        shares = zip(self.plan.routes, chances, strict=True)
        logs_shares = len(self.plan.routes) <= OFTEN.routes or self._validates
        metrics = {
            **{f"loss/{name}": fmean(recent) for name, recent in losses.items()},
            **{f"share/{route.name}": share for route, share in shares if logs_shares},
            **self.monitor.report(last / self.options.steps, last + 1 == self.trainer.stages.end),
            "train/learning_rate": self.trainer.rate_at(last),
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
