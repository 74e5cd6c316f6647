"""Writing a run's folder as it trains, and showing its progress."""

import json
import logging
import time
from contextlib import ExitStack, suppress
from dataclasses import asdict
from typing import Any, Self

from sigmagraph.config.flat import flat
from sigmagraph.errors import Failure
from sigmagraph.experiment.picture import draw_graph
from sigmagraph.experiment.progress import Progress
from sigmagraph.experiment.tracking.tracker import RunName, Tracker
from sigmagraph.runs.checkpoints import save_checkpoint
from sigmagraph.runs.folder import RunFolder
from sigmagraph.training.loop import Loop, Record
from sigmagraph.training.validation import Validation

log = logging.getLogger(__name__)


class Recorder:
    """Around a training loop: writes its records and checkpoints, and has MLflow told of them."""

    def __init__(
        self, folder: RunFolder, loop: Loop, label: RunName, progress: bool, seconds: float = 0
    ) -> None:
        self._began = time.monotonic() - seconds
        self.folder, self.loop, self._label, self._shown = folder, loop, label, progress
        self._config = loop.plan.experiment.model_dump(mode="json")
        self._stack = ExitStack()

    def __enter__(self) -> Self:
        try:
            self._begin()
        except OSError as error:
            raise self._unwritable(error) from None
        self._stack.enter_context(Tracker(self.folder, self._config))
        self._terminal = self._stack.enter_context(Progress(self.loop, self._shown))
        return self

    def __exit__(self, kind: Any, error: BaseException | None, trace: Any) -> None:
        self._stack.__exit__(kind, error, trace)
        if isinstance(error, OSError) and not isinstance(error, BrokenPipeError):
            raise self._unwritable(error) from None

    def _begin(self) -> None:
        folder, plan, done = self.folder, self.loop.plan, self.loop.trainer.steps_done
        if not folder.has("run.json"):  # or else they describe the saved model, while that stays
            with folder.staging() as stage:
                stage.describe(self._config, plan.choices)
        if not folder.has("mlflow.json"):
            folder.write("mlflow.json", asdict(self._label))
        with folder.replacing("graph.png") as path:
            draw_graph(plan, path)
        # What came after the checkpoint is about to happen again.
        kept = [record for record in folder.history() if record["step"] <= done] if done else []
        folder.write_text("metrics.jsonl", "".join(json.dumps(record) + "\n" for record in kept))
        if not done:
            self._note(0, dict(flat({"unknown_rate": plan.data.unknown_rates}, "/")))

    def observe(self, record: Record) -> None:
        """Write a record down, with a checkpoint if one is due."""
        if record.validation.samples:
            self.folder.write_text(
                f"samples/step_{record.step:07}.txt", _samples(record.validation)
            )
        self._note(record.step, record.metrics)
        if not self.loop.stopping:
            with suppress(OSError):  # the terminal may be closed before its SIGHUP arrives
                self._terminal.observe(record)
        if record.checkpoint:
            state = {"loop": self.loop.state_dict(), **self.loop.plan.data.identity()}
            state |= {"seconds": self.seconds, "conventions": self.loop.plan.conventions._asdict()}
            save_checkpoint(self.folder, record.step, state)

    def close_progress(self) -> None:
        """Take the progress bar away, since the steps are done."""
        self._terminal.close()

    @property
    def seconds(self) -> float:
        """How long the run has trained, in this process and before it was resumed."""
        return round(time.monotonic() - self._began, 1)

    def _note(self, step: int, metrics: dict[str, float]) -> None:
        with self.folder.inside("metrics.jsonl").open("a") as history:
            print(
                json.dumps({"step": step, "time": round(time.time(), 3), **metrics}), file=history
            )

    def _unwritable(self, error: OSError) -> Failure:
        return Failure(
            f"{self.folder.path} cannot be written: {error.strerror or error}. Its last checkpoint "
            f"is whole: make room, then add out={self.folder.path} --resume"
        )


def _samples(validation: Validation) -> str:
    lines = []
    for route, samples in validation.samples.items():
        lines += [f"== {route} ==", ""]
        for sample in samples:
            lines += [f"source:    {sample.source}"]
            lines += [f"through:   {text}" for text in sample.intermediate]
            lines += [f"output:    {sample.output}", f"reference: {sample.reference}", ""]
    return "\n".join(lines)
