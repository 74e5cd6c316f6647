"""Logging a run as a model, under its run in MLflow."""

import os
import shutil
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory

from sigmagraph.errors import UserError
from sigmagraph.experiment.tracking.store import load_mlflow, masked, tracking_uri
from sigmagraph.experiment.tracking.tracker import open_run
from sigmagraph.runs.folder import RunFolder
from sigmagraph.runs.run import Run

# No checkpoints, and no test rows: a served model is often shown more widely than its data.
NEEDED = "run.json", "config.json", "languages.json", "pretrained.json", "model.safetensors"


def log_model(run: Run, trust_code: bool) -> str:
    """Log the run as a pyfunc model, and give its URI."""
    mlflow = load_mlflow()
    from mlflow.models import ModelSignature
    from mlflow.types import ColSpec, ParamSchema, ParamSpec, Schema

    folder, text = RunFolder(run.path), Schema([ColSpec("string")])
    info = folder.info()
    source, target = next(iter(info.grounded or info.trained), run.languages[:2])
    defaults = {"source": source, "target": target, "via": ""}
    params = [ParamSpec(name, "string", default) for name, default in defaults.items()]
    params += [ParamSpec("beam", "long", 1), ParamSpec("vote", "boolean", False)]
    signature = ModelSignature(text, text, ParamSchema(params))
    uri = tracking_uri()
    # MLflow warns of a missing example and type hint, although the signature is given.
    with TemporaryDirectory() as temporary, _logging_to(uri), warnings.catch_warnings(record=True):
        (copy := Path(temporary, "run")).mkdir()
        for name in filter(folder.has, NEEDED):
            shutil.copyfile(folder.inside(name), copy / name)
        try:
            store, logged = open_run(folder)
            with mlflow.start_run(logged.info.run_id, logged.info.experiment_id, nested=True):
                model = mlflow.pyfunc.log_model(
                    name="translator",
                    python_model=str(Path(__file__).with_name("model.py")),
                    artifacts={"run": str(copy)},
                    model_config={"trust_code": trust_code},
                    signature=signature,
                    pip_requirements=[f"sigmagraph=={version('sigmagraph')}"],
                )
            store.client.update_run(logged.info.run_id, status=logged.info.status)
        except Exception as error:  # stores fail in their own ways: HTTP, SQL, files
            raise UserError(masked(f"MLflow cannot log to {uri}: {error}")[:400]) from None
    return str(model.model_uri)


@contextmanager
def _logging_to(uri: str) -> Iterator[None]:
    """Setting MLflow's store also sets the variable, which would move later runs elsewhere."""
    mlflow, variable = load_mlflow(), os.environ.pop("MLFLOW_TRACKING_URI", None)
    before = mlflow.get_tracking_uri() if mlflow.is_tracking_uri_set() else None
    mlflow.set_tracking_uri(uri)
    try:
        yield
    finally:
        mlflow.set_tracking_uri(before)
        os.environ.pop("MLFLOW_TRACKING_URI", None)
        os.environ.update({} if variable is None else {"MLFLOW_TRACKING_URI": variable})
