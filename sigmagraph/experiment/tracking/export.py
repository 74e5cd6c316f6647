"""Logging a run as a model, under its run in MLflow."""

import logging
import re
import warnings
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory
from typing import Any

from sigmagraph.config.flat import flat
from sigmagraph.errors import UserError
from sigmagraph.evaluation.metrics import overall_of
from sigmagraph.evaluation.report import covered_by, evaluate
from sigmagraph.experiment.tracking.keys import legal
from sigmagraph.experiment.tracking.needs import needs_of
from sigmagraph.experiment.tracking.store import load_mlflow, trouble
from sigmagraph.experiment.tracking.tracker import open_run
from sigmagraph.graph.budget import some_of
from sigmagraph.inference.system import System
from sigmagraph.inference.translator import Translator
from sigmagraph.runs.folder import RunFolder
from sigmagraph.runs.portable import check_vocabularies, save_portable, without_data
from sigmagraph.runs.run import Run

log = logging.getLogger(__name__)

SCORED_ROUTES = 20  # at most, since the score only tells what the data is worth


def log_model(run: Run, trust_code: bool, with_data: bool) -> str:
    """Log the run as a pyfunc model, and give its URI.

    It goes through a client, since `pyfunc.log_model` obeys and changes the caller's own store,
    experiment and active run.
    """
    mlflow, folder = load_mlflow(), RunFolder(run.path)
    if not with_data:
        check_vocabularies(folder)
    stripped = without_data(folder, run.validated)
    # MLflow warns of a missing example and type hint, although the signature is given.
    with TemporaryDirectory() as temporary, warnings.catch_warnings(record=True):
        (copy := RunFolder(Path(temporary, "run"))).path.mkdir()
        save_portable(folder, copy, run.calibrated if with_data else stripped, with_data)
        params = {legal(key): str(value)[:6000] for key, value in flat(copy.read("config.json"))}
        code, requirements = needs_of(folder, trust_code)
        try:
            store, logged = open_run(folder)
            client, run_id = store.client, logged.info.run_id
            model = client.create_logged_model(
                store.experiment_id, "translator", run_id, params=params
            )
            mlflow.pyfunc.save_model(
                saved := str(Path(temporary, "model")),
                mlflow_model=(about := mlflow.models.Model(None, run_id, model_id=model.model_id)),
                python_model=str(Path(__file__).with_name("model.py")),
                artifacts={"run": copy.path.as_uri()},
                model_config={"trust_code": trust_code},
                signature=_signature(run),
                code_paths=code,
                pip_requirements=requirements,
            )
            flavor = about.flavors["python_function"]  # it notes where these two came from
            flavor["model_code_path"], flavor["artifacts"]["run"]["uri"] = "model.py", "run"
            about.save(str(Path(saved, "MLmodel")))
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
    _report(folder, run.validated, stripped, with_data)
    return str(model.model_uri)


def _report(folder: RunFolder, whole: System, stripped: System, with_data: bool) -> None:
    """Say what the model holds, and what the data is worth on the validation rows."""
    router, rows = folder.router(), folder.evaluation_set("valid")
    paths = [path for path in router.scored_paths(covered_by(rows)) if not path.is_round_trip]
    paths = some_of(router.multi_source_paths or paths, SCORED_ROUTES)

    def score(system: System) -> str:
        scored = evaluate(Translator(system, router=router), rows, paths).values()
        return f"{fmean(overall_of(route.scores) for route in scored):.3f}" if scored else ""

    has_data = bool(folder.info().looks_up or whole.language_models)
    if without := score(stripped):
        log.info(
            f"validation score: {without} without the data, "
            f"and {score(whole) if has_data else without} with it"
        )
    else:
        log.info("the run has no validation rows to score the model on")
    if with_data and has_data:
        log.info("the model holds the run's rows, and whoever has it can list them")
    else:
        log.info(
            "the model holds its weights and its vocabulary, and no rows"
            + "; --with-data adds them" * has_data
        )


def _signature(run: Run) -> Any:
    from mlflow.models import ModelSignature
    from mlflow.types import ColSpec, ParamSchema, ParamSpec, Schema
    from mlflow.types.schema import AnyType

    router = RunFolder(run.path).router()
    hops = sorted(router.grounded or router.trained, key=router.spec.fixed.__contains__)
    source, target = next(iter(hops), run.languages[:2])
    source = " ".join([source, *router.spec.given_on([(source, target)])])
    for inflection in filter(None, map(router.inflection, run.languages)):
        source, target = " ".join([inflection.lemma, *inflection.bundles]), inflection.form
    defaults = {"source": source, "target": target, "via": ""}
    params = [ParamSpec(name, "string", default) for name, default in defaults.items()]
    params += [ParamSpec("beam", "long", 1)]
    params += [ParamSpec(name, "boolean", False) for name in ("vote", "details")]
    answers = Schema([ColSpec(AnyType())])  # texts, or with `details` objects
    return ModelSignature(Schema([ColSpec("string")]), answers, ParamSchema(params))
