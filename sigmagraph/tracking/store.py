"""Where MLflow keeps its runs, and opening that place safely."""

import logging
import os
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING

from filelock import FileLock

if TYPE_CHECKING:
    from mlflow import MlflowClient

DEFAULT_STORE = Path("runs", "mlflow.db")
_SQLITE = "sqlite:///"

ENVIRONMENT = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "1",  # as it comes, a dead server blocks a call for minutes
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "15",
    "MLFLOW_LOGGING_LEVEL": "WARNING",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
}
"""Defaults, which MLflow must see before it is imported. The user's own settings win."""


def tracking_uri() -> str:
    return os.environ.get("MLFLOW_TRACKING_URI") or f"{_SQLITE}{DEFAULT_STORE.absolute()}"


def sqlite_file(uri: str) -> Path | None:
    return Path(uri.removeprefix(_SQLITE)).absolute() if uri.startswith(_SQLITE) else None


def open_experiment(name: str) -> tuple["MlflowClient", str]:
    """A client, and the id of the experiment, which is made if need be."""
    for key, value in ENVIRONMENT.items():
        os.environ.setdefault(key, value)
    from mlflow import MlflowClient

    logging.getLogger("alembic").setLevel(logging.WARNING)
    uri = tracking_uri()
    if not (file := sqlite_file(uri)):
        client = MlflowClient(uri)
        return client, _experiment(client, name, None)
    file.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{file}.lock"):  # two processes that create one store at once both fail
        client = MlflowClient(uri)
        return client, _experiment(client, name, (file.parent / "mlflow-artifacts").as_uri())


def _experiment(client: "MlflowClient", name: str, artifacts: str | None) -> str:
    for number in count(1):  # an experiment that was deleted in the UI keeps its name
        title = name if number == 1 else f"{name} ({number})"
        found = client.get_experiment_by_name(title)
        if found is None or found.lifecycle_stage == "active":
            break
    return str(found.experiment_id if found else client.create_experiment(title, artifacts))
