"""One training job, from the graph file to the scored run folder."""

import logging
import signal
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import torch

from sigmagraph.config.compose import compose, find_graph
from sigmagraph.config.flat import is_place
from sigmagraph.config.imports import check_arguments, import_function
from sigmagraph.edges.network import choose_device
from sigmagraph.errors import UserError
from sigmagraph.experiment.finishing import save_run, score_run
from sigmagraph.experiment.growth import warm_start_of, with_old_graph
from sigmagraph.experiment.recorder import Recorder
from sigmagraph.experiment.signals import ending, handling
from sigmagraph.experiment.tracking.tracker import RunName
from sigmagraph.inference.threads import batch_threads
from sigmagraph.nn.kernel.compiler import kernel
from sigmagraph.nn.kernel.linear import Linear
from sigmagraph.planning.choices import Choice, described
from sigmagraph.planning.config import GROUPS, Experiment
from sigmagraph.planning.defaults.presets import beside
from sigmagraph.planning.plan import Plan, Settled
from sigmagraph.runs.locking import check_unused, fresh_folder, locked
from sigmagraph.runs.resuming import check_same_data, saved_state
from sigmagraph.training.loop import Loop
from sigmagraph.training.race import raced
from sigmagraph.training.step.distributed import ProcessGroup
from sigmagraph.training.step.rehearsal import rehearse

log = logging.getLogger(__name__)

Graph = str | Path | Mapping[str, Any]


@dataclass(frozen=True)
class Job:
    """A checked graph file, ready to be planned or trained."""

    file: Path  # for a dictionary, where a graph file of it would lie
    experiment: Experiment
    label: RunName
    shared: Sequence[Choice] | None = None  # the choices that its sweep has made

    @classmethod
    def of(cls, graph: Graph, overrides: Sequence[str] = ()) -> "Job":
        """From a graph file, the name of a shipped graph, or a dictionary with a file's keys."""
        if not isinstance(graph, str | PathLike | Mapping):
            raise UserError(
                f"expected a graph file's path or a dictionary, not a {type(graph).__name__}"
            )
        if isinstance(overrides, str) or not isinstance(overrides, Iterable):
            raise UserError(f"expected a list of overrides, not {overrides!r:.60}")
        overrides = [text if isinstance(text, str) else repr(text) for text in overrides]
        source = graph if isinstance(graph, Mapping) else find_graph(graph)
        file = source if isinstance(source, Path) else Path("graph.yaml")
        experiment = compose(source, overrides, Experiment, GROUPS, with_old_graph)
        choose_device(experiment.train.device)
        if experiment.preset:
            presets = [beside(file, name) for name in experiment.preset]
            experiment = experiment.model_copy(update={"preset": presets})
        return cls(file, experiment, RunName.of(file.stem, title_of(file, overrides)))

    def plan(self, settled: Settled | None = None, race: bool = False) -> Plan:
        """Read the corpora and derive the routes."""
        for edge in self.experiment.edges.values():
            if edge.function:  # it may lie beside the graph file
                function = import_function(edge.function, self.file.parent.absolute())
                check_arguments(function, edge.function, edge.given)
        planned = partial(Plan.of, self.experiment, settled, warm_start_of(self.experiment))
        try:
            plan = planned(self.shared)
        except UserError as error:
            if self.shared is None:
                raise
            plan = planned()
            log.warning(f"this run makes its own choices, since the sweep's do not work: {error}")
        plan = raced(plan) if race else plan
        for line in described(
            choice for choice in plan.choices if choice not in (self.shared or ())
        ):
            log.info(line)
        for rival in plan.rivals:
            log.info(f"training will race that against {'+'.join(rival.experiment.preset or ())}")
        return plan

    def train(self, progress: bool = True, resume: bool = False) -> Path:
        """Train, score, and give the run's folder."""
        group = ProcessGroup.join(choose_device(self.experiment.train.device))
        with group.together(), _own_torch():
            return (
                self._as_main(group, progress, resume) if group.is_main else self._as_worker(group)
            )

    def _as_main(self, group: ProcessGroup, progress: bool, resume: bool) -> Path:
        out, settled, saved = self.experiment.out, None, None
        if resume and not out:
            raise UserError("--resume continues the run in `out`; name it with out=FOLDER")
        with ExitStack() as stack:
            if begun := out and resume and (out / "config.json").is_file():
                folder = stack.enter_context(locked(out))
                settled, saved = saved_state(folder, self.experiment)
            elif out:
                check_unused(out)
            plan = self.plan(settled, race=True)
            if saved:
                first = "" if folder.has("run.json") else "finish it with its old rows, and then "
                advice = (
                    f"when the run was saved. To go on from its weights with the new rows, {first}"
                    f"train into another folder with start_from={out}"
                )
                check_same_data(saved["data"], plan.data.digests, advice)
            if not begun:  # only now, so that a mistake leaves no folder behind
                folder = stack.enter_context(locked(out or fresh_folder(self.file.stem)))
                check_unused(folder.path)
            identity = plan.data.identity()
            missing = plan.experiment.missing
            settled = Settled(plan.choices, identity["languages"], plan.conventions, missing)
            group.broadcast((settled, identity["data"], saved))
            loop = stack.enter_context(_loop(plan, group, saved))  # it forks, so before any thread
            seconds = saved["seconds"] if saved else 0
            with (
                _stopping(loop) as signals,
                Recorder(folder, loop, self.label, progress, seconds) as recorder,
            ):
                for record in loop.run():
                    recorder.observe(record)
                recorder.close_progress()
                outcome = save_run(folder, loop, recorder.seconds)
                if loop.stopping or signals:
                    log.warning(f"stopped and saved; to go on, add out={folder.path} --resume")
                    raise _interruption(signals)
                with _abandoned_on_a_signal(folder.path):
                    score_run(folder, loop, outcome)
            if signals:  # it came while MLflow was given the scores
                log.warning(f"stopped, but {folder.path} is finished and scored")
                raise _interruption(signals)
        return group.broadcast(folder.path)

    def _as_worker(self, group: ProcessGroup) -> Path:
        logging.getLogger("sigmagraph").setLevel(logging.ERROR)  # the main process says it all
        settled, digests, saved = group.broadcast((None, {}, None))  # type: tuple[Any, Any, Any]
        plan = self.plan(settled)
        check_same_data(digests, plan.data.digests, "on the first machine")
        with _loop(plan, group, saved) as loop, _stopping(loop) as signals:
            for _ in loop.run():
                pass
        if loop.stopping:
            raise _interruption(signals)
        return group.broadcast(Path())


def title_of(file: Path, overrides: Sequence[str]) -> str:
    """A run's name in MLflow: its graph and its overrides, but those of paths."""
    return " ".join([file.stem, *(text for text in overrides if not is_place(text.split("=")[0]))])


@contextmanager
def _loop(plan: Plan, group: ProcessGroup, saved: Mapping[str, Any] | None) -> Iterator[Loop]:
    """The loop on its cores. With a lookahead they share whole steps, and else each product."""
    train = plan.experiment.train
    cores = train.threads or torch.get_num_threads()
    single = train.lookahead or (plan.experiment.is_narrow and not train.threads)
    torch.set_num_threads(1 if single else cores)
    loop = Loop(plan, group)
    if saved:
        loop.load_state_dict(saved["loop"])
    rehearse(plan, loop.trainer.teacher, loop.trainer.stages.end - loop.trainer.steps_done)
    on_cpu = loop.trainer.device.type == "cpu"
    if on_cpu and any(isinstance(module, Linear) for module in loop.trainer.network.modules()):
        kernel(torch.float32)  # once for all workers, and a missing compiler is told of at once
    if not (train.lookahead and cores > 1 and on_cpu):
        yield loop
        return
    with loop.trainer.with_workers(), batch_threads(cores):
        yield loop


@contextmanager
def _stopping(loop: Loop) -> Iterator[list[int]]:
    """A signal lets the step finish, so that it can be saved. A second Ctrl-C does not."""
    signals: list[int] = []

    def stop(number: int, _: object) -> None:
        if number == signal.SIGINT and number in signals:
            raise KeyboardInterrupt
        signals.append(number)
        loop.stop()

    with handling([signal.SIGINT, *ending()], stop):
        yield signals


@contextmanager
def _abandoned_on_a_signal(path: Path) -> Iterator[None]:
    """Around the scoring, which may be long, and which `--resume` does again."""

    def leave(number: int, _: object) -> None:
        log.warning(f"stopped and saved, but not scored; to score it, add out={path} --resume")
        raise _interruption([number])

    with handling([signal.SIGINT, *ending()], leave):
        yield


def _interruption(signals: Sequence[int]) -> BaseException:
    number = signals[0] if signals else signal.SIGTERM  # it may have reached only another rank
    return KeyboardInterrupt() if signal.SIGINT in signals else SystemExit(128 + number)


@contextmanager
def _own_torch() -> Iterator[None]:
    """Around a job: gives the caller's threads and seeds back afterwards."""
    before = torch.get_num_threads()
    # Once it has freed so large a block, glibc keeps smaller ones, and steps fault no new pages in.
    torch.empty(30 << 20, dtype=torch.uint8)
    torch.set_flush_denormal(True)  # the chances of unlikely alignments would slow the CPU down
    try:
        with torch.random.fork_rng([]), torch.enable_grad():
            yield
    finally:
        torch.set_num_threads(before)
        torch.set_flush_denormal(False)
