"""Logging a run to MLflow. It only observes: once training has begun, no failure here ends it."""

import logging
import os
import re
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

from sigmagraph.errors import UserError
from sigmagraph.evaluation.report import Report
from sigmagraph.tracking.store import open_experiment, tracking_uri
from sigmagraph.training.loop import Record
from sigmagraph.training.validation import Validation

log = logging.getLogger(__name__)

SEND_EVERY = 10  # seconds; a call costs as much as a training step, however little it carries


class Tracker:
    def __init__(self, graph: str, title: str) -> None:
        try:
            experiment = os.environ.get("MLFLOW_EXPERIMENT_NAME") or graph
            self._client, experiment_id = open_experiment(experiment)
            self._run = self._client.create_run(experiment_id, run_name=title[:250]).info.run_id
        except Exception as error:  # stores fail in their own ways: HTTP, SQL, files
            raise UserError(
                _masked(f"MLflow cannot log to {tracking_uri()}: {str(error)[:300]}\n")
                + "Set MLFLOW_TRACKING_URI to a store that works, or unset it for runs/mlflow.db."
            ) from None
        self._waiting: list[tuple[str, float, int, int]] = []
        self._sent_at = time.monotonic()
        self._failed = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        self._send()
        status = "KILLED" if kind is KeyboardInterrupt else "FAILED" if kind else "FINISHED"
        with self._tolerated():
            self._client.set_terminated(self._run, status)

    def describe(
        self, folder: Path, config: Mapping[str, Any], unknown_rates: Mapping[str, Any]
    ) -> None:
        from mlflow.entities import Param, RunTag

        legal = {
            re.sub(r"[^\w./ -]", "_", key, flags=re.ASCII)[:250]: v for key, v in _flat(config)
        }
        params = [Param(key, str(value)[:6000]) for key, value in legal.items()]
        tags = [RunTag("run_folder", str(folder.absolute()))]
        self._add(dict(_flat({"unknown_rate": unknown_rates}, "/")), 0)
        with self._tolerated():
            self._client.log_artifact(self._run, str(folder / "config.json"))
            self._client.log_artifact(self._run, str(folder / "graph.png"))
            self._client.log_batch(self._run, params=params, tags=tags)

    def observe(self, record: Record) -> None:
        self._add(record.metrics, record.step)
        if record.validation.samples:
            with self._tolerated():
                name = f"samples/step_{record.step:07}.txt"
                self._client.log_text(self._run, _samples(record.validation), name)
        if time.monotonic() - self._sent_at > SEND_EVERY:
            self._send()

    def conclude(self, folder: Path, split: str, report: Report, step: int) -> None:
        prefix = "test" if split == "test" else "final_valid"
        for route, scores in (report["routes"] | report["round_trips"]).items():
            self._add(
                {f"{prefix}/{name}/{route}": scores[name] for name in scores["intervals"]}, step
            )
        with self._tolerated():
            self._client.log_artifact(self._run, str(folder / "results.json"))

    def _add(self, metrics: Mapping[str, float], step: int) -> None:
        now = int(time.time() * 1000)
        self._waiting += [(name[:250], value, now, step) for name, value in metrics.items()]

    def _send(self) -> None:
        from mlflow.entities import Metric

        with self._tolerated():
            self._client.log_batch(self._run, [Metric(*each) for each in self._waiting])
            self._waiting.clear()
        self._sent_at = time.monotonic()

    @contextmanager
    def _tolerated(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if not self._failed:
                log.warning(_masked(f"MLflow failed; metrics.jsonl has every metric: {error}"))
            self._failed = True


def _masked(text: str) -> str:
    """
    >>> _masked("http://ann:secret@localhost:5000 is down")
    'http://***@localhost:5000 is down'
    """
    return re.sub(r"://[^/\s]*@", "://***@", text)


def _flat(block: Mapping[str, Any], joint: str = ".") -> Iterator[tuple[str, Any]]:
    """Every value that is set, under its full key."""
    for key, value in block.items():
        if not isinstance(value, Mapping):
            yield from [] if value is None else [(key, value)]
        elif key in ("routes", "edges"):  # what matters most is which are named
            yield key, ", ".join(value)
        if isinstance(value, Mapping):
            yield from ((f"{key}{joint}{inner}", leaf) for inner, leaf in _flat(value, joint))


def _samples(validation: Validation) -> str:
    lines = []
    for route, samples in validation.samples.items():
        lines += [f"== {route} ==", ""]
        for sample in samples:
            lines += [f"source:    {sample.source}"]
            lines += [f"through:   {text}" for text in sample.intermediate]
            lines += [f"output:    {sample.output}", f"reference: {sample.reference}", ""]
    return "\n".join(lines)
