"""Runs that an earlier release saved."""

import json
import shutil
from pathlib import Path

import mlflow
import numpy as np
import pytest
from surface import public_surface

import sigmagraph
from sigmagraph.data.text.language import Language, LanguageOptions
from sigmagraph.planning.config import Experiment
from sigmagraph.planning.plan import Conventions, Plan, Settled
from sigmagraph.runs import migrate
from sigmagraph.runs.checkpoints import load_checkpoint
from sigmagraph.runs.folder import RunFolder

VERSION_1 = Path(__file__).with_name("version_1")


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


def test_a_killed_version_1_run_with_pretrained_edges_resumes_twice(monkeypatch):
    """The second time, its habits come from a checkpoint of today."""
    monkeypatch.chdir(shutil.copytree(VERSION_1 / "pretrained", Path("old")))
    saved = json.loads(Path("answers.json").read_text())
    for steps in 151, 152:
        for name in "run.json", "pretrained.json", "languages.json", "model.safetensors":
            Path("run", name).unlink()
        overrides = [f"train.steps={steps}", "out=run"]
        run = sigmagraph.train("graph.yaml", overrides, progress=False, resume=True)
        assert run.translate(saved["sources"], "letters", "digits") == saved["outputs"]
        assert list(RunFolder(run.path).read("pretrained.json")) == [
            "letters-digits",
            "digits-letters",
        ]


def test_a_language_of_format_1_gives_the_tokens_that_it_gave():
    def language(kind, **options):
        states = {"x": {"tokenizer": {"kind": kind}, "tokens": [], "longest": 3}}
        state = RunFolder(Path()).saved.migrated("languages.json", states, 1)["x"]
        restored = Language.restore(LanguageOptions(**options), state)
        return Language.restore(restored.options, restored.state_dict())

    assert language("word", lowercase=True).split("İ\xa0e\u0301\nb") == ["i\u0307", "\xe9", "b"]
    assert language("char").split("a\r\nb") == [*"a b"]


def test_a_run_begun_in_format_1_keeps_its_division():
    """It dealt rows, though two of them have the same source."""
    conventions = Conventions(**load_checkpoint(RunFolder(VERSION_1 / "run"))["conventions"])
    rows = [{"x": str(n // 2), "y": str(n)} for n in range(50)]
    graph = {
        "languages": {"x": {}, "y": {}},
        "corpora": {"main": {"rows": rows, "divide": {"test": 10}}},
        "train": {"hold_out": 0},
    }
    plan = Plan.of(Experiment.model_validate(graph), Settled([], {}, conventions))
    first = sorted(np.random.default_rng(0).permutation(50)[:10])
    assert [int(row["y"][0]) for row in plan.data.evaluation_set("test").rows] == first
    assert conventions.corpora["main"]["merged"] is False


@pytest.mark.parametrize("finished", [True, False])
def test_a_step_is_taken_for_old_files_and_not_once_they_are_saved_anew(monkeypatch, finished):
    folder = RunFolder(shutil.copytree(VERSION_1, Path("old")) / "run")
    if not finished:
        (folder.path / "run.json").unlink()
    seen = []

    def noted(config, run):
        seen.append(run.version)
        return config

    step = migrate.Step("config.json", migrate.FORMAT_VERSION, noted)
    monkeypatch.setattr(migrate, "STEPS", [*migrate.STEPS, step])
    before = {file: file.read_bytes() for file in folder.path.glob("*.json")}
    folder.spec()
    assert seen == [1] and all(file.read_bytes() == saved for file, saved in before.items())
    sigmagraph.train("old/graph.yaml", [f"out={folder.path}"], progress=False, resume=True)
    seen.clear()
    folder.spec()
    (folder.path / "run.json").unlink()
    folder.spec()
    assert not seen
