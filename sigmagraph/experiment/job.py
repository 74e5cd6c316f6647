"""One training job, from the graph file to the scored run folder."""

import logging
import signal
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from sigmagraph.config.compose import compose, find_graph
from sigmagraph.config.flat import is_place
from sigmagraph.data.text.language import Language
from sigmagraph.edges.function import import_function
from sigmagraph.edges.network import choose_device
from sigmagraph.errors import UserError
from sigmagraph.experiment.growth import warm_start_of, with_old_graph
from sigmagraph.experiment.recorder import Recorder
from sigmagraph.experiment.tracking.tracker import RunName
from sigmagraph.nn.models.base import Architecture
from sigmagraph.runs.checkpoints import load_checkpoint
from sigmagraph.runs.folder import RunFolder
from sigmagraph.runs.locking import (
    check_same_config,
    check_same_data,
    check_unused,
    fresh_folder,
    locked,
)
from sigmagraph.training.config import GROUPS, Experiment
from sigmagraph.training.distributed import ProcessGroup
from sigmagraph.training.loop import Loop
from sigmagraph.training.plan import Plan

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Job:
    file: Path
    experiment: Experiment
    label: RunName

    @classmethod
    def of(cls, graph: str | Path, overrides: Sequence[str] = ()) -> "Job":
        if isinstance(overrides, str):
            raise UserError("expected a list of overrides, not one string")
        file = find_graph(graph)
        experiment = compose(file, overrides, Experiment, GROUPS, with_old_graph)
        choose_device(experiment.train.device)
        return cls(file, experiment, RunName.of(file.stem, title_of(file, overrides)))

    def plan(self, languages: Mapping[str, Any] | None = None) -> Plan:
        """With `languages`, their saved states: tokenizers need not come out the same twice."""
        for edge in self.experiment.edges.values():
            if edge.function:  # it may lie beside the graph file
                import_function(edge.function, self.file.parent.absolute())
        options = self.experiment.languages
        known = {n: Language.restore(options[n], each) for n, each in (languages or {}).items()}
        return Plan.of(self.experiment, known, warm_start_of(self.experiment))

    def train(self, progress: bool = True, resume: bool = False) -> Path:
        """Train, score, and give the run's folder."""
        group = ProcessGroup.join()
        with group.together(), _own_torch(self.experiment):
            return self._lead(group, progress, resume) if group.is_main else self._follow(group)

    def _lead(self, group: ProcessGroup, progress: bool, resume: bool) -> Path:
        out, saved = self.experiment.out, None
        if resume and not out:
            raise UserError("--resume continues the run in `out`; name it with out=FOLDER")
        with ExitStack() as stack:
            if begun := out and resume and (out / "config.json").is_file():
                saved = self._saved(folder := stack.enter_context(locked(out)))
            elif out:
                check_unused(out)
            plan = self.plan(saved and saved["languages"])
            if saved:
                check_same_data(saved["data"], plan.data.digests, "when the run was saved")
            if not begun:  # only now, so that a mistake leaves no folder behind
                folder = stack.enter_context(locked(out or fresh_folder(self.file.stem)))
                check_unused(folder.path)
            group.share((plan.data.identity(), saved))
            loop = _loop(plan, group, saved)
            recorder = stack.enter_context(Recorder(folder, loop, self.label, progress))
            with _stopping(loop) as signals:
                for record in loop.run():
                    recorder.observe(record)
            recorder.save()
            if loop.stopping:
                log.warning(f"stopped and saved; to go on, add out={folder.path} --resume")
                raise _interruption(signals)
            recorder.score()
        return group.share(folder.path)

    def _follow(self, group: ProcessGroup) -> Path:
        logging.getLogger("sigmagraph").setLevel(logging.ERROR)  # the leader says it all
        identity, saved = group.share(({}, None))  # type: tuple[dict[str, Any], Any]
        plan = self.plan(identity["languages"])
        check_same_data(identity["data"], plan.data.digests, "on the first machine")
        loop = _loop(plan, group, saved)
        with _stopping(loop) as signals:
            for _ in loop.run():
                pass
        if loop.stopping:
            raise _interruption(signals)
        return group.share(Path())

    def _saved(self, folder: RunFolder) -> dict[str, Any] | None:
        check_same_config(folder, self.experiment)
        saved = load_checkpoint(folder)
        if not saved and folder.has("run.json"):
            raise UserError(
                f"{folder.path} is finished and has no checkpoints. To train its weights further, "
                f"train into another folder with start_from={folder.path}"
            )
        if saved and (done := saved["loop"]["trainer"]["steps_done"]) > self.experiment.train.steps:
            raise UserError(f"{folder.path} has done {done:,} steps; train.steps cannot be lower")
        return saved


def title_of(file: Path, overrides: Sequence[str]) -> str:
    """What sets a run apart in MLflow: its overrides, without those that name places."""
    return " ".join([file.stem, *(text for text in overrides if not is_place(text.split("=")[0]))])


def _loop(plan: Plan, group: ProcessGroup, saved: Mapping[str, Any] | None) -> Loop:
    loop = Loop(plan, group)
    if saved:
        loop.load_state_dict(saved["loop"])
    return loop


@contextmanager
def _stopping(loop: Loop) -> Iterator[list[int]]:
    """Ctrl-C and SIGTERM let the step finish, so that it can be saved. A second Ctrl-C does not."""
    signals: list[int] = []

    def stop(number: int, _: object) -> None:
        if number == signal.SIGINT and number in signals:
            raise KeyboardInterrupt
        signals.append(number)
        loop.stop()

    numbers = signal.SIGINT, signal.SIGTERM
    in_main = threading.current_thread() is threading.main_thread()
    before = {number: signal.signal(number, stop) for number in numbers if in_main}
    try:
        yield signals
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def _interruption(signals: Sequence[int]) -> BaseException:
    return KeyboardInterrupt() if signal.SIGINT in signals else SystemExit(128 + signal.SIGTERM)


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
