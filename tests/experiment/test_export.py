"""What an exported model carries, and what it requires."""

import os
import shutil
import site
import subprocess
import sys
from pathlib import Path

import mlflow
import pytest
from servers import logged
from toys import write_graph

import sigmagraph
from sigmagraph.experiment.tracking.needs import needs_of
from sigmagraph.parts import BOTTLENECKS
from sigmagraph.runs.folder import RunFolder

PLUGIN = """
from sigmagraph import parts

@parts.BOTTLENECKS.add
class Carried(parts.Softmax):
    kind: str = "carried"
"""
SERVE = """
import sys, mlflow
model = mlflow.pyfunc.load_model(sys.argv[1])
print(*model.predict(["abc"], {"source": "latin", "target": "greek"}))
print(sys.modules["sigmagraph"].__file__)
"""


@pytest.mark.slow
def test_a_model_answers_from_the_code_that_it_carries(config, store, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path[:])
    monkeypatch.setattr(BOTTLENECKS, "_parts", dict(BOTTLENECKS._parts))
    Path("carried_parts.py").write_text(PLUGIN)
    Path("carried_edge.py").write_text("def write(text): return 'γβα'", encoding="utf-8")
    config |= {"plugins": "carried_parts", "bottleneck": "carried", "routes": "latin-digits"}
    config["edges"] = ["latin -> digits", {"latin -> greek": {"function": "carried_edge.write"}}]
    run = sigmagraph.train(write_graph(tmp_path, config), ["out=a%20b?"])

    monkeypatch.setattr(mlflow.tracking.fluent, "_active_experiment_id", None)  # restored later
    monkeypatch.setenv("MLFLOW_EXPERIMENT_ID", "0")
    own = mlflow.set_experiment("the caller's own")
    with mlflow.start_run() as active:
        uri = sigmagraph.log_model(run.path, trust_code=True)
        assert (mlflow.active_run(), active.info.experiment_id) == (active, own.experiment_id)
    client, trained = logged(store, run.path)
    model = client.get_logged_model(uri.removeprefix("models:/"))
    assert (model.source_run_id, trained.info.status) == (trained.info.run_id, "FINISHED")

    folder = Path(mlflow.artifacts.download_artifacts(uri, dst_path=str(tmp_path / "model")))
    assert "sigmagraph" not in (folder / "requirements.txt").read_text()
    for name in "carried_parts.py", "carried_edge.py":
        Path(name).unlink()
    # With -S the packages are there, but not the path that an editable installation adds.
    packages = {"PYTHONPATH": os.pathsep.join(site.getsitepackages()), "PYTHONUTF8": "1"}
    line = sys.executable, "-S", "-c", SERVE, folder
    said = subprocess.check_output(line, env=os.environ | packages, encoding="utf-8")
    assert said.splitlines() == ["γβα", str(folder / "code/sigmagraph/__init__.py")]


def test_requirements_are_pinned_to_what_an_index_has(unsure):
    folder = RunFolder(shutil.copytree(unsure.path, Path("run")))
    code, plain = needs_of(folder, trust_code=False)
    assert code == list(sigmagraph.__path__)
    assert {"torch", "mlflow"} <= {each.partition("==")[0] for each in plain}
    assert not [each for each in plain if "+" in each or each.startswith(("sigmagraph", "trans"))]

    folder.write("pretrained.json", {})
    config = folder.read("config.json")
    config["edges"]["latin -> greek"] = {"function": "idna.encode"}
    config["edges"]["greek -> latin"] = {"function": "json.dumps"}
    folder.write("config.json", config)
    more_code, more = needs_of(folder, trust_code=True)
    added = {each.partition("==")[0] for each in {*more} - {*plain}}
    assert (more_code, added) == (code, {"transformers", "peft", "sentencepiece", "idna"})
