"""The loop around the training step: records, validation, early stopping and the final weights."""

import logging
import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from statistics import fmean

from sigmagraph.config.options import count_of
from sigmagraph.evaluation.report import pivot_routes
from sigmagraph.graph.grounding import grounded_by
from sigmagraph.graph.paths import Hop, Walk, hops_of
from sigmagraph.inference.translator import Translator
from sigmagraph.training.monitor import Monitor
from sigmagraph.training.plan import Plan
from sigmagraph.training.trainer import Step, Trainer
from sigmagraph.training.validation import BestWeights, Validation, judging_walks, validate

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Record:
    """What observers see of training."""

    step: int
    metrics: dict[str, float]
    validation: Validation = field(default_factory=Validation)


class Loop:
    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.options = options = plan.experiment.train
        self.trainer = Trainer(plan)
        self.exam = plan.data.exam("valid")
        self.best = BestWeights(options.average if options.keep == "average" else 1)
        self.first_drawn: dict[Walk, int] = {}
        self.draws: Counter[str] = Counter()
        self.monitor = Monitor()
        self.skipped = 0
        self.kept_steps: list[int] = []

    def run(self) -> Iterator[Record]:
        """Train, giving a record at every `log_every` steps and at every validation."""
        options, trainer = self.options, self.trainer
        taught = self._passed(self.plan.walks)
        walks = judging_walks(sorted(taught), self.exam)
        every = max(1, count_of(options.validate_every, options.steps))
        losses: dict[str, list[float]] = defaultdict(list)
        while trainer.steps_done < options.steps:
            route, loss, _ = taken = trainer.step()
            self._watch(taken)
            step = trainer.steps_done
            if math.isfinite(loss):
                losses[route.name].append(loss)
                self.draws[route.name] += 1
                self.first_drawn.setdefault(route.walk, step)
            else:
                self.skipped += 1
            due = step % every == 0 or step == options.steps
            if not due and step % options.log_every:
                continue
            validation = self._validate(walks) if due else Validation()
            yield Record(step, self._metrics(losses, validation), validation)
            losses.clear()
            if validation.routes and self._out_of_patience(validation.score):
                log.info(f"stopping at step {step:,}: no gain in {options.patience} validations")
                return

    def finish(self) -> Validation:
        """Put the chosen weights in place, and measure the routes that translation may take."""
        self.kept_steps = [self.trainer.steps_done]
        if self.best.kept and self.options.keep != "last":
            self.trainer.network.load_state_dict(self.best.average())
            self.kept_steps = self.best.steps
        grounded = sorted(self.grounded)
        return self._validate(
            [*grounded, *pivot_routes(Translator(self.trainer.network), grounded)]
        )

    @property
    def grounded(self) -> set[Hop]:
        """The edges that the kept weights have learned from pairs, or through such edges."""
        return grounded_by(self._learned(), self.plan.experiment.fixed)

    @property
    def trained(self) -> set[Hop]:
        return self._passed(self._learned())

    def _learned(self) -> Iterator[Walk]:
        return (walk for walk, step in self.first_drawn.items() if step <= max(self.kept_steps))

    @staticmethod
    def _passed(walks: Iterable[Walk]) -> set[Hop]:
        return {(a, b) for walk in walks for a, b in hops_of(walk) if a != b}

    def _watch(self, step: Step) -> None:
        walk, languages = step.route.walk, self.plan.data.languages
        for hop, stops in zip(hops_of(walk), pairwise(step.stops), strict=False):
            name = (
                step.route.name
                if len(walk) == 3 and not step.route.sampler
                else f"{step.route.name}.{hop[1]}"
            )
            self.monitor.observe(name, [languages[each] for each in hop], stops)

    def _validate(self, walks: list[Walk]) -> Validation:
        network = self.trainer.network.eval()
        try:
            return validate(Translator(network), self.exam, walks, self.options.validate_rows)
        finally:
            network.train()

    def _out_of_patience(self, score: float) -> bool:
        step = self.trainer.steps_done
        self.best.offer(score, step, self.trainer.network.state_dict())
        if not self.trainer.scheduler.settled(step):  # the later routes have not had their turn
            self.best.since_gain = 0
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
