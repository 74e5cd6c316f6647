"""Runs that someone else, or an earlier release, saved."""

import json
import shutil
import sys
from pathlib import Path

import mlflow
import pytest
from surface import public_surface

import sigmagraph
from sigmagraph import UserError

VERSION_1 = Path(__file__).with_name("version_1")


def test_a_run_holds_only_json_text_images_and_safetensors(trained):
    kinds = {each.suffix for each in trained.path.rglob("[!.]*") if each.is_file()}
    assert kinds == {".json", ".jsonl", ".txt", ".png", ".safetensors"}


def test_a_version_1_run_opens_whole(command):
    """Never make this fixture again: a later format reads it, or migrates it."""
    folder = shutil.copytree(VERSION_1, Path("old"))
    run, saved = (
        sigmagraph.load(folder / "run"),
        json.loads((folder / "run/results.json").read_text()),
    )
    assert run.translate(["abc", "cab"], "letters", "digits") == ["1 2 3", "3 1 2"]
    for route, scores in run.evaluate()["routes"].items():
        assert scores["chrf"] == pytest.approx(saved["routes"][route]["chrf"])
    assert command("inspect", run.path).code == command("compare", run.path).code == 0
    resumed = command(
        "train", folder / "graph.yaml", f"out={run.path}", "train.steps=410", "--resume"
    )
    assert (resumed.code, "step_000000400" in resumed.err) == (0, True), resumed.err


def test_a_later_format_is_refused(trained):
    file = shutil.copytree(trained.path, Path("copy")) / "run.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | {"format_version": 99}))
    with pytest.raises(UserError, match="version 99"):
        sigmagraph.load("copy")


@pytest.mark.parametrize(
    "name", ["languages.json", "model.safetensors", "metrics.jsonl", "inspect.html"]
)
def test_a_link_out_of_the_run_is_not_followed(trained, command, name):
    file = shutil.copytree(trained.path, Path("copy")) / name
    file.touch()
    file.symlink_to(file.rename("outside").absolute())
    result = command("inspect", "copy")
    reason = "is left as it is" if name == "inspect.html" else "leads out of the run"
    assert (result.code, reason in result.err) == (2, True)


def test_what_a_config_names_is_not_imported_read_or_resolved(trained, monkeypatch):
    Path("planted.py").write_text("def call(text): return text")
    monkeypatch.syspath_prepend(Path.cwd())
    file = shutil.copytree(trained.path, Path("copy")) / "config.json"
    config = json.loads(file.read_text())
    config["edges"]["latin -> greek"] = {"function": "planted.call"}
    config["languages"]["latin"]["tokenizer"] = {"kind": "huggingface", "file": "${oc.env:UNSET}"}
    file.write_text(json.dumps(config))
    assert sigmagraph.load("copy").translate(["cafe"], "latin", "digits") == ["3 1 6 5"]
    file.write_text(json.dumps(config | {"model": {"_target_": "planted.call"}}))
    with pytest.raises(UserError, match="_target_"):
        sigmagraph.load("copy")
    assert "planted" not in sys.modules


def test_a_model_that_version_1_exported_still_answers():
    """`exported` has what MLflow stored beside the run: its description, and the code it runs."""
    model = shutil.copytree(VERSION_1 / "exported", Path("model"))
    (model / "model.txt").rename(model / "model.py")
    shutil.copytree(VERSION_1 / "run", model / "artifacts/run")
    served = mlflow.pyfunc.load_model(str(model))
    params = {"source": "letters", "target": "digits", "beam": 2}
    assert served.predict(["abc", "cab"], params) == ["1 2 3", "3 1 2"]


def test_the_public_names_and_arguments_of_version_1_remain():
    """`public.json` was written by that release, from the same function."""
    released, now = json.loads((VERSION_1 / "public.json").read_text()), public_surface()
    assert released.keys() <= now.keys()
    for name, own in released.items():
        in_order = now[name][: len(own)] == own
        assert in_order if name.endswith("()") else set(own) <= set(now[name]), name


def test_a_version_1_run_with_pretrained_edges_answers_as_it_did_and_resumes(monkeypatch):
    """Its edges have a model each, and its languages copies of the embeddings."""
    monkeypatch.chdir(shutil.copytree(VERSION_1 / "pretrained", Path("old")))
    saved, run = json.loads(Path("answers.json").read_text()), sigmagraph.load("run")
    sources, outputs = saved["sources"], saved["outputs"]
    assert run.translate(sources, "letters", "digits") == outputs
    assert run.score(sources, outputs, "letters", "digits") == pytest.approx(saved["scores"], 1e-4)
    assert run.score(outputs, sources, "digits", "letters") == pytest.approx(saved["back"], 1e-4)
    for again in (
        sigmagraph.train("graph.yaml", ["train.steps=151", "out=run"], progress=False, resume=True),
        sigmagraph.train("graph.yaml", ["~languages", "start_from=run", "train.steps=0"]),
    ):
        assert again.translate(sources, "letters", "digits") == outputs
