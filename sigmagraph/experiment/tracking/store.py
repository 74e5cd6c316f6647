"""Where MLflow keeps its runs, and opening that place safely."""

import logging
import os
import re
from getpass import getuser
from importlib import import_module
from itertools import count
from pathlib import Path
from tempfile import gettempdir
from types import ModuleType
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote

from filelock import FileLock

from sigmagraph.experiment.tracking.sqlite import ensure_store, sqlite_file, sqlite_uri

if TYPE_CHECKING:
    from mlflow import MlflowClient

DEFAULT_STORE = Path("runs", "mlflow.db")
KEY = "sigmagraph.key"

ENVIRONMENT = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "1",  # as it comes, a dead server blocks a call for minutes
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "15",
    "MLFLOW_LOGGING_LEVEL": "WARNING",
    "MLFLOW_SQLALCHEMYSTORE_POOLCLASS": "NullPool",  # a kept connection outlives a replaced file
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
}
"""Defaults, which MLflow must see before it is imported. The user's own settings win."""


def tracking_uri() -> str:
    """The store that the environment names, or else the one in the working folder."""
    return os.environ.get("MLFLOW_TRACKING_URI") or sqlite_uri(DEFAULT_STORE.absolute())


def on_databricks(uri: str) -> bool:
    """Whether a tracking URI names a Databricks workspace."""
    return uri.partition(":")[0] == "databricks"


def trouble(error: Exception) -> str:
    """A store's error for users, without the SQL that it quotes."""
    reason = re.split(r"\n\[SQL|\n\(Background", str(error))[0]
    return masked(f"MLflow cannot log to {tracking_uri()}: {reason}")[:400]


def masked(text: str) -> str:
    """The text without the tracking URI's credentials, or any other address's.

    >>> masked("http://ann:secret@localhost:5000 is down")
    'http://***@localhost:5000 is down'
    """
    address = tracking_uri().partition("://")[2]
    login, query = address.rpartition("@")[0], address.partition("?")[2]
    for secret in login, query, login.partition(":")[2], unquote(login.partition(":")[2]):
        text = text.replace(secret, "***") if secret else text
    return re.sub(r"://[^/\s]*@", "://***@", text)


def load_mlflow() -> ModuleType:
    """The `mlflow` module, imported with the defaults of `ENVIRONMENT`."""
    for key, value in ENVIRONMENT.items():
        os.environ.setdefault(key, value)
    mlflow = import_module("mlflow")
    logging.getLogger("alembic").setLevel(logging.WARNING)
    # It would print the traceback of each error that it then raises.
    logging.getLogger("mlflow.store.db.utils").setLevel(logging.CRITICAL)
    return mlflow


class Store:
    """One experiment, which is made if need be."""

    def __init__(self, experiment: str) -> None:
        uri, artifacts = tracking_uri(), None
        if file := sqlite_file(uri):
            file.parent.mkdir(parents=True, exist_ok=True)
            artifacts = (file.parent / "mlflow-artifacts").as_uri()
        # Two processes that make one store, experiment or parent run at once would both fail.
        self._lock = FileLock(f"{file or Path(gettempdir(), f'sigmagraph-{getuser()}')}.lock")
        if on_databricks(uri) and not experiment.startswith("/"):
            experiment = f"/Shared/{experiment}"  # there a name is a path in the workspace
        with self._lock:
            connect = load_mlflow().MlflowClient
            if file:
                ensure_store(file, connect)
            self.client: MlflowClient = connect(uri)
            self.experiment_id = _experiment(self.client, experiment, artifacts)

    def run(self, key: str, name: str, tags: dict[str, str]) -> Any:
        """The run with this key, which is made if need be."""
        if not key.isalnum():
            raise ValueError(f"{key!r} is no key of a run")
        with self._lock:
            runs = self.client.search_runs([self.experiment_id], f"tags.`{KEY}` = '{key}'")
            if runs:
                return runs[0]
            return self.client.create_run(
                self.experiment_id, tags={KEY: key, **tags}, run_name=name[:250]
            )


def _experiment(client: "MlflowClient", name: str, artifacts: str | None) -> str:
    for number in count(1):  # an experiment that was deleted in the UI keeps its name
        title = name if number == 1 else f"{name} ({number})"
        known = client.get_experiment_by_name(title)
        if known is None or known.lifecycle_stage == "active":
            break
    tags = {"mlflow.experimentKind": "custom_model_development"}
    return str(known.experiment_id if known else client.create_experiment(title, artifacts, tags))
