"""Carrying what a run's folder holds to MLflow, in a thread of its own.

Training never waits for it. The folder is the record and MLflow's copy says how far it has got,
so whatever a dead server missed is delivered when it is back, or when the run is resumed.
"""

import logging
import os
import threading
import time
import uuid
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self

from sigmagraph.config.flat import flat, is_place
from sigmagraph.experiment.tracking.keys import fallen_back, final_metrics, legal
from sigmagraph.experiment.tracking.sqlite import sqlite_file
from sigmagraph.experiment.tracking.store import Store, load_mlflow, tracking_uri, trouble
from sigmagraph.runs.folder import RunFolder

log = logging.getLogger(__name__)

SEND_EVERY = 10  # seconds; a call costs as much as a training step, however little it carries
PATIENCE = 10  # seconds that the end of training waits for a silent server
DELIVERED = "sigmagraph.delivered_step"


@dataclass(frozen=True)
class RunName:
    """`mlflow.json`: what a run is called in MLflow, and the key that finds it again there."""

    experiment: str
    name: str
    key: str = field(default_factory=lambda: uuid.uuid4().hex)
    sweep: dict[str, str] | None = None  # the `name` and `key` of its parent

    @classmethod
    def of(cls, graph: str, name: str) -> "RunName":
        """A new run's name, in the experiment of its graph unless the environment names one."""
        return cls(os.environ.get("MLFLOW_EXPERIMENT_NAME") or graph, name)


def open_run(folder: RunFolder) -> tuple[Store, Any]:
    """The store, and the folder's run in it, which is made if need be."""
    label = RunName(**folder.read("mlflow.json"))
    store, tags = Store(label.experiment), {}
    if label.sweep:
        parent = store.run(label.sweep["key"], label.sweep["name"], {})
        store.client.set_terminated(parent.info.run_id)
        tags["mlflow.parentRunId"] = parent.info.run_id
    return store, store.run(label.key, label.name, tags)


class Tracker:
    """A context in which a run's new records are sent to MLflow, and at its end the scores."""

    def __init__(self, folder: RunFolder, config: Mapping[str, Any]) -> None:
        self._folder, self._config = folder, config
        self._status = ""  # set when training has ended
        self._wake, self._delivered = threading.Event(), threading.Event()
        self._heard_at = time.monotonic()
        self._run_id, self._step, self._failed = "", -1, False
        self._read = 0  # records that are delivered, and need not be parsed again
        self._thread = threading.Thread(target=self._keep_delivering, daemon=True)

    def __enter__(self) -> Self:
        load_mlflow()  # here, since two threads that import at once can trip over each other
        self._thread.start()
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        stopped = kind in (KeyboardInterrupt, SystemExit)
        self._status = "KILLED" if stopped else "FAILED" if kind else "FINISHED"
        self._heard_at = time.monotonic()
        self._wake.set()
        patience = 120 if sqlite_file(tracking_uri()) else PATIENCE  # making a store takes long
        while self._thread.is_alive() and time.monotonic() - self._heard_at < patience:
            self._thread.join(0.1)
        if not self._delivered.is_set():
            log.warning(
                f"MLflow has not got all of this run, but {self._folder.path} has. To deliver it, "
                f"repeat the command with out={self._folder.path} --resume"
            )

    def _keep_delivering(self) -> None:
        while True:
            status = self._status
            try:
                self._deliver(status)
                if status:
                    self._delivered.set()
            except Exception as error:  # stores fail in their own ways: HTTP, SQL, files
                if not self._failed:
                    log.warning(f"{trouble(error)}\nTraining goes on, and MLflow is tried again.")
                # The store may have been deleted, so the next try asks how much it has.
                self._run_id, self._read, self._failed = "", 0, True
            if status:
                return
            self._wake.wait(SEND_EVERY)

    def _deliver(self, status: str) -> None:
        if not self._run_id:
            self._open()
        client, run_id = self._client, self._run_id
        fresh = self._folder.history(skip=self._read)
        waiting = [record for record in fresh if record["step"] > self._step]
        for first in range(0, len(waiting), 50):
            records = waiting[first : first + 50]
            for record in records if self._sends_samples else ():
                if self._folder.has(name := f"samples/step_{record['step']:07}.txt"):
                    self._send(name, "samples")
            self._log(records)
            client.set_tag(run_id, DELIVERED, records[-1]["step"])
            self._step = records[-1]["step"]
        self._read += len(fresh)
        if status == "FINISHED" and (results := self._folder.results())["split"]:
            last = self._folder.history()[-1]
            self._log([{"step": last["step"], "time": last["time"], **final_metrics(results)}])
            client.set_tag(run_id, "fell_back", ", ".join(fallen_back(results))[:5000] or "none")
            self._send("results.json")
        if status:
            client.set_terminated(run_id, status)

    def _open(self) -> None:
        from mlflow.entities import Param, RunTag

        store, run = open_run(self._folder)
        self._client, logged = store.client, run.data.params
        self._heard_at = time.monotonic()
        # Samples quote validation rows. Neither they nor paths may leave this machine unasked.
        local = self._sends_samples = run.info.artifact_uri.startswith(("file:", "/"))
        settings = {
            legal(key): str(value)[:6000]
            for key, value in flat(self._config)
            if key != "out"  # it differs for every run, and would crowd the UI's comparisons
            if local or not (is_place(key) or ".yaml" in str(value))  # as a preset's file
        }
        # MLflow never lets a param change, so what a resumed run changed becomes a tag.
        tags = {f"resumed.{k}": v for k, v in settings.items() if logged.get(k, v) != v}
        folder = self._folder.path.absolute()
        tags["run_folder"] = str(folder) if local else folder.name
        if local:
            store.client.log_dict(run.info.run_id, dict(self._config), "config.json")
        store.client.log_batch(
            run.info.run_id,
            params=[Param(key, value) for key, value in settings.items() if key not in logged],
            tags=[RunTag(*tag) for tag in tags.items()],
        )
        store.client.log_artifact(run.info.run_id, str(self._folder.inside("graph.png")))
        store.client.update_run(run.info.run_id, status="RUNNING")
        self._run_id, self._step = run.info.run_id, int(run.data.tags.get(DELIVERED, -1))

    def _send(self, name: str, place: str | None = None) -> None:
        self._client.log_artifact(self._run_id, str(self._folder.inside(name)), place)
        self._heard_at = time.monotonic()

    def _log(self, records: list[dict[str, Any]]) -> None:
        from mlflow.entities import Metric

        metrics = [
            Metric(legal(name), value, int(record["time"] * 1000), record["step"])
            for record in records
            for name, value in record.items()
            if "/" in name
        ]
        self._client.log_batch(self._run_id, metrics)
        self._heard_at = time.monotonic()
