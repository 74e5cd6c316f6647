"""Logging a run as a model, under its run in MLflow."""

import os
import shutil
import warnings
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory

from sigmagraph.errors import UserError
from sigmagraph.folder import RunFolder
from sigmagraph.run import Run
from sigmagraph.tracking.store import load_mlflow, masked, tracking_uri
from sigmagraph.tracking.tracker import open_run

# No checkpoints, and no test rows: a served model is often shown more widely than its data.
NEEDED = "run.json", "config.json", "languages.json", "pretrained.json", "model.safetensors"


def log_model(run: Run, trust_code: bool) -> str:
    mlflow = load_mlflow()
    from mlflow.models import ModelSignature
    from mlflow.types import ColSpec, ParamSchema, ParamSpec, Schema

    folder, text = RunFolder(run.path), Schema([ColSpec("string")])
    outcome = folder.outcome()
    source, target = next(iter(outcome.grounded or outcome.trained), run.languages[:2])
    defaults = {"source": source, "target": target, "via": ""}
    params = [ParamSpec(name, "string", default) for name, default in defaults.items()]
    signature = ModelSignature(text, text, ParamSchema([*params, ParamSpec("beam", "long", 1)]))
    uri = tracking_uri()
    before, variable = mlflow.get_tracking_uri(), os.environ.get("MLFLOW_TRACKING_URI")
    with TemporaryDirectory() as temporary, warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*type hint")  # the signature is given
        (copy := Path(temporary, "run")).mkdir()
        for name in filter(folder.has, NEEDED):
            shutil.copyfile(folder.inside(name), copy / name)
        try:
            store, logged = open_run(folder)
            mlflow.set_tracking_uri(uri)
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
        finally:
            mlflow.set_tracking_uri(before)
            if variable is None:  # MLflow has set it, which would move later runs to another store
                os.environ.pop("MLFLOW_TRACKING_URI", None)
    return str(model.model_uri)
