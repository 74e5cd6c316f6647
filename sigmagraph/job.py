"""One training job, from the graph file to the scored run folder."""

import json
import logging
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import torch

from sigmagraph.config.compose import compose, find_graph
from sigmagraph.config.overrides import expand_sweep
from sigmagraph.errors import UserError
from sigmagraph.evaluation.report import Report
from sigmagraph.folder import Outcome, RunFolder, check_unused
from sigmagraph.graph.network import choose_device
from sigmagraph.neural.fixed import import_function
from sigmagraph.neural.models.base import Architecture
from sigmagraph.run import Run
from sigmagraph.tracking.picture import draw_graph
from sigmagraph.tracking.terminal import Progress
from sigmagraph.tracking.tracker import Tracker
from sigmagraph.training.experiment import GROUPS, Experiment
from sigmagraph.training.loop import Loop
from sigmagraph.training.plan import Plan

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Job:
    graph: str  # the graph file's name
    overrides: Sequence[str]
    experiment: Experiment

    @classmethod
    def of(cls, graph: str | Path, overrides: Sequence[str] = ()) -> "Job":
        if isinstance(overrides, str):
            raise UserError("expected a list of overrides, not one string")
        path = find_graph(graph)
        experiment = compose(path, overrides, Experiment, GROUPS)
        choose_device(experiment.train.device)
        for edge in experiment.edges.values():
            if edge.function:  # it may lie beside the graph file
                import_function(edge.function, path.parent.absolute())
        return cls(path.stem, overrides, experiment)

    @classmethod
    def sweep(cls, graph: str | Path, overrides: Sequence[str]) -> list["Job"]:
        """A job for each combination of values. With `out`, each gets a numbered folder in it."""
        jobs = [cls.of(graph, each) for each in expand_sweep(overrides)]
        if len({job.experiment.out for job in jobs}) == len(jobs):
            return jobs
        for number, job in enumerate(jobs):
            if out := job.experiment.out:
                moved = job.experiment.model_copy(update={"out": out / str(number)})
                jobs[number] = replace(job, experiment=moved)
        return jobs

    def plan(self) -> Plan:
        return Plan.of(self.experiment)

    def train(self, progress: bool = True) -> tuple[Run, Report]:
        """The run, and its scores on the test rows, or else on the validation rows."""
        if self.experiment.out:
            check_unused(self.experiment.out)
        plan, options = self.plan(), self.experiment.train
        with ExitStack() as stack:
            tracker = stack.enter_context(Tracker(self.graph, self._title()))
            folder = RunFolder.create(self.experiment.out, self.graph)
            config = self.experiment.model_dump(mode="json")
            folder.write("config.json", config)
            draw_graph(plan, folder.path / "graph.png")
            tracker.describe(folder.path, config, plan.data.unknown_rates)

            stack.enter_context(_own_torch(self.experiment))
            loop = Loop(plan)
            try:
                with (
                    Progress(plan, loop.trainer.network, progress) as terminal,
                    (folder.path / "metrics.jsonl").open("w", buffering=1) as history,
                ):
                    for record in loop.run():
                        print(json.dumps({"step": record.step, **record.metrics}), file=history)
                        terminal.observe(record)
                        tracker.observe(record)
            except KeyboardInterrupt:
                _save(loop, folder)
                log.warning(f"interrupted; what was learned so far is in {folder.path}")
                raise
            _save(loop, folder)

            run = Run(folder.path, options.device, trust_code=True)
            split = next((s for s in ("test", "valid") if folder.exam(s).rows), None)
            if not split:
                log.warning("there are no test or validation rows, so the run has no scores")
                return run, {}
            log.info(f"scoring the weights of step {max(loop.kept_steps):,} on the {split} rows")
            report = run.evaluate(split)
            folder.write("results.json", {"split": split, **report})
            tracker.conclude(folder.path, split, report, loop.trainer.steps_done)
            return run, report

    def _title(self) -> str:
        """What sets this run apart in MLflow: its overrides, without those that name places."""
        telling = [text for text in self.overrides if not text.startswith(("out=", "data_dir="))]
        return " ".join([self.graph, *telling])


def _save(loop: Loop, folder: RunFolder) -> None:
    validation = loop.finish()
    outcome = Outcome(
        steps=loop.trainer.steps_done,
        kept_steps=loop.kept_steps,
        draws=loop.draws,
        grounded=sorted(loop.grounded),
        trained=sorted(loop.trained),
        validation=validation.routes,
    )
    if loop.skipped:
        log.warning(f"{loop.skipped:,} steps had no finite loss; lower train.learning_rate")
    exams = {"valid": loop.exam, "test": loop.plan.data.exam("test")}
    folder.save(loop.trainer.network, exams, outcome)


@contextmanager
def _own_torch(experiment: Experiment) -> Iterator[None]:
    """Set threads and seeds for the job, and give the caller's back afterwards."""
    before = torch.get_num_threads()
    models = [experiment.model, *(edge.model for edge in experiment.edges.values() if edge.model)]
    # A narrow model's products are too small to share out.
    narrow = all(isinstance(model, Architecture) and model.width < 128 for model in models)
    torch.set_num_threads(experiment.train.threads or (1 if narrow else before))
    try:
        with torch.random.fork_rng([]), torch.enable_grad():
            yield
    finally:
        torch.set_num_threads(before)
