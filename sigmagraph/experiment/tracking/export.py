"""Logging a run as a model, under its run in MLflow."""

import logging
import re
import shutil
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from sigmagraph.errors import UserError
from sigmagraph.experiment.tracking.needs import needs_of
from sigmagraph.experiment.tracking.store import load_mlflow, trouble
from sigmagraph.experiment.tracking.tracker import open_run
from sigmagraph.runs.folder import RunFolder
from sigmagraph.runs.run import Run
from sigmagraph.runs.systems import ALONE, MODELS, PAIRS

log = logging.getLogger(__name__)

# No checkpoints, and no test rows: a served model is often shown more widely than its data.
NEEDED = "run.json", "config.json", "languages.json", "pretrained.json", "model.safetensors"


def log_model(run: Run, trust_code: bool) -> str:
    """Log the run as a pyfunc model, and give its URI.

    It goes through a client, since `pyfunc.log_model` obeys and changes the caller's own store,
    experiment and active run.
    """
    mlflow, folder = load_mlflow(), RunFolder(run.path)
    # MLflow warns of a missing example and type hint, although the signature is given.
    with TemporaryDirectory() as temporary, warnings.catch_warnings(record=True):
        (copy := Path(temporary, "run")).mkdir()
        for name in filter(folder.has, (*NEEDED, ALONE, MODELS, PAIRS)):
            shutil.copyfile(folder.inside(name), copy / name)
        if folder.has(PAIRS):
            log.info("the model carries the training pairs, to look them up (see train.lookup)")
        code, requirements = needs_of(folder, trust_code)
        try:
            store, logged = open_run(folder)
            client, run_id = store.client, logged.info.run_id
            model = client.create_logged_model(
                store.experiment_id, "translator", run_id, params=logged.data.params
            )
            mlflow.pyfunc.save_model(
                saved := str(Path(temporary, "model")),
                mlflow_model=mlflow.models.Model(
                    model.artifact_location, run_id, model_id=model.model_id
                ),
                python_model=str(Path(__file__).with_name("model.py")),
                artifacts={"run": copy.as_uri()},
                model_config={"trust_code": trust_code},
                signature=_signature(run),
                code_paths=code,
                pip_requirements=requirements,
            )
            client.log_model_artifacts(model.model_id, saved)
            client.log_outputs(run_id, [mlflow.entities.LoggedModelOutput(model.model_id, 0)])
            client.finalize_logged_model(model.model_id, "READY")
        except Exception as error:  # stores fail in their own ways: HTTP, SQL, files
            raise UserError(trouble(error)) from None
    if re.match(r"file:.*%25[0-9A-Fa-f]{2}", model.artifact_location):
        log.warning(
            "MLflow cannot load a model where it lies if that path has an escape such as %20. "
            f"First copy it out: mlflow artifacts download -u {model.model_uri} -d FOLDER"
        )
    return str(model.model_uri)


def _signature(run: Run) -> Any:
    from mlflow.models import ModelSignature
    from mlflow.types import ColSpec, ParamSchema, ParamSpec, Schema

    info, text = RunFolder(run.path).info(), Schema([ColSpec("string")])
    source, target = next(iter(info.grounded or info.trained), run.languages[:2])
    defaults = {"source": source, "target": target, "via": ""}
    params = [ParamSpec(name, "string", default) for name, default in defaults.items()]
    params += [ParamSpec("beam", "long", 1), ParamSpec("vote", "boolean", False)]
    return ModelSignature(text, text, ParamSchema(params))
