"""Runs that are stopped, killed, damaged or starved of disk, and go on."""

import json
import math
import signal
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest
from servers import logged
from torch.testing import assert_close
from toys import at_step, disk_with_room, weights_of, write_graph

import sigmagraph
from sigmagraph.experiment.finishing import save_run
from sigmagraph.runs.checkpoints import load_checkpoint
from sigmagraph.runs.folder import RunFolder
from sigmagraph.runs.locking import locked
from sigmagraph.training.step.objective import Objective

EXACTLY = {"rtol": 0, "atol": 0}


@pytest.fixture
def graph(config, tmp_path):
    """Everything that has a state or draws: dropout, noise, a baseline, a watched schedule."""
    config["model"]["dropout"] = 0.1
    config["languages"]["latin"] = {"tokenizer": {"kind": "unigram", "size": 12}}
    config["corpora"]["exam"] = config["corpora"]["check"] | {"split": "test"}
    config["train"] |= {"steps": 24, "validate_every": 6, "checkpoint_every": 4, "keep": "average"}
    config["schedule"] = {"shift_at": "converged", "window": 3, "tolerance": 9}
    reinforce = {"kind": "reinforce", "baseline": "mean", "prior": 0.1}
    config["routes"] = ["supervised", "latin-latin", "digits-latin-digits"]
    config["routes"].append({"latin-digits-latin": {"estimator": reinforce}})
    config["bottleneck"] = "gumbel"
    return write_graph(tmp_path, config)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_saves_and_the_resumed_run_is_the_same(graph, command, store, monkeypatch, number):
    whole = sigmagraph.train(graph, ["out=whole"])
    with monkeypatch.context() as patch, pytest.raises((KeyboardInterrupt, SystemExit)):
        at_step(patch, 12, lambda _: signal.raise_signal(number))
        sigmagraph.train(graph, ["out=run"])
    assert len(sigmagraph.load("run").translate(["abc"], "latin", "digits")) == 1
    assert (RunFolder(Path("run")).info().steps, logged(store, "run")[1].info.status) == (
        13,
        "KILLED",
    )

    assert command("train", graph, "out=run", "--resume").code == 0
    assert_close(weights_of("run"), weights_of(whole.path), **EXACTLY)
    assert Path("run/run.json").read_text() == Path("whole/run.json").read_text()
    client, run = logged(store, "run")
    history = client.get_metric_history(run.info.run_id, "valid/score")
    assert (run.info.status, [each.step for each in history]) == ("FINISHED", [6, 12, 18, 24])


DYING = """
import os, signal, sys, safetensors.torch, runners.cli
from sigmagraph.training.step.trainer import Trainer
moment, at = sys.argv[1], int(sys.argv[2])
step, save, saves = Trainer.step, safetensors.torch.save_file, []
def die():
    os.kill(os.getpid(), signal.SIGKILL)
def dying_step(trainer):
    return die() if (moment, at) == ("step", trainer.steps_done) else step(trainer)
def dying_save(tensors, path, *more, **named):
    saves.append(save(tensors, path, *more, **named))
    if (moment, at) == ("save", len(saves)):
        os.truncate(path, os.path.getsize(path) // 2)
        die()
Trainer.step, safetensors.torch.save_file = dying_step, dying_save
runners.cli.main(sys.argv[3:])
"""


@pytest.mark.slow
def test_a_run_that_is_killed_again_and_again_ends_with_the_same_bits(graph, command):
    """Before any checkpoint, between two, inside the saving of one, and inside the model's."""
    request = "train", str(graph), "out=run", "--resume"
    for moment in ("step", "2"), ("step", "7"), ("save", "2"), ("step", "19"), ("save", "3"):
        ended = subprocess.run([sys.executable, "-c", DYING, *moment, *request], check=False)
        assert (ended.returncode, Path("run/run.json").exists()) == (-signal.SIGKILL, False)
    assert command(*request).code == command("train", graph, "out=whole").code == 0
    assert_close(weights_of("run"), weights_of("whole"), **EXACTLY)
    histories = (RunFolder(Path(name)).history() for name in ("run", "whole"))
    ours, theirs = (
        [
            {k: v for k, v in each.items() if not k.startswith(("time", "hidden/"))}
            for each in history
        ]
        for history in histories
    )
    assert ours == theirs


def test_a_finished_run_goes_on_unless_something_has_changed(graph, command, store, tmp_path):
    def refusal(*more):
        result = command("train", graph, "out=run", *more)
        assert (result.code, weights_of("run").keys()) == (2, before.keys())
        return result.err

    sigmagraph.train(graph, ["out=run", "train.steps=8"])
    before = weights_of("run")
    assert "add --resume" in refusal()
    assert "cannot be lower" in refusal("--resume", "train.steps=4")
    assert "model.width was 32 and is now 16" in refusal("--resume", "model.width=16")
    with locked(Path("run")):
        assert "another process" in refusal("--resume")
    text = (file := tmp_path / "greek.greek").read_text()
    file.write_text("α" + text)
    assert "corpus 'greek' has other rows" in refusal("--resume")
    assert_close(weights_of("run"), before, **EXACTLY)

    file.with_name("moved").write_text(text)
    assert (
        command("train", graph, "out=run", "--resume", "corpora.greek.files.greek=moved").code == 0
    )
    assert RunFolder(Path("run")).info().steps == 24
    assert logged(store, "run")[1].data.tags["resumed.train.steps"] == "24"
    for checkpoint in Path("run/checkpoints").iterdir():
        checkpoint.unlink()
    assert "start_from=" in refusal("--resume")


@pytest.mark.parametrize(
    "damage", [lambda data: data[:1000], lambda data: data[:-1] + bytes([data[-1] ^ 1])]
)
def test_a_damaged_checkpoint_is_named_and_the_one_before_is_used(graph, command, damage):
    before = weights_of(sigmagraph.train(graph, ["out=run", "train.steps=8"]).path)
    earlier, last = sorted(Path("run/checkpoints").iterdir())
    last.write_bytes(damage(last.read_bytes()))
    said = command("train", graph, "out=run", "train.steps=8", "--resume").err
    assert f"{last} is damaged" in said and earlier.name in said
    assert_close(weights_of("run"), before, **EXACTLY)


def test_a_full_disk_leaves_the_last_checkpoint_whole(graph, command, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "sqlite:///" + str(graph / "no place"))
    with ExitStack() as later:
        at_step(monkeypatch, 9, lambda _: later.enter_context(disk_with_room(200_000)))
        result = command("train", graph, "out=run")
    assert (result.code, "run cannot be written" in result.err) == (1, True)
    assert load_checkpoint(RunFolder(Path("run")))["loop"]["trainer"]["steps_done"] == 8
    assert not Path("run/.partial").exists()


@pytest.mark.parametrize("moment", ["training", "saving"])
def test_a_finished_run_stays_whole_if_the_disk_fills_as_it_is_extended(
    graph, command, monkeypatch, moment
):
    def finished():
        files = (
            file for file in Path("run").glob("*.*") if file.suffix in (".json", ".safetensors")
        )
        return {file.name: file.read_bytes() for file in files}

    def save(*arguments):
        with disk_with_room(50_000):
            return save_run(*arguments)

    monkeypatch.setenv("MLFLOW_TRACKING_URI", "sqlite:///" + str(graph / "no place"))
    sigmagraph.train(graph, ["out=run", "train.steps=4"])
    before, longer = finished(), ("train", graph, "out=run", "train.steps=8", "--resume")
    with ExitStack() as later, monkeypatch.context() as patch:
        if moment == "saving":
            patch.setattr("sigmagraph.experiment.job.save_run", save)
        else:
            at_step(patch, 5, lambda _: later.enter_context(disk_with_room(50_000)))
        assert command(*longer).code == 1
    assert finished() == before and "results.json" in before
    assert command(*longer).code == 0
    assert json.loads(finished()["config.json"])["train"]["steps"] == 8


def test_a_signal_during_the_scoring_is_told_of_and_closes_the_run(
    graph, store, monkeypatch, caplog
):
    sigmagraph.train(graph, ["out=run", "train.steps=4"])
    longer = graph, ["out=run", "train.steps=8"]
    with monkeypatch.context() as patch, pytest.raises(SystemExit) as ended:
        terminate = lambda *_, **__: signal.raise_signal(signal.SIGTERM)  # noqa: E731
        patch.setattr("sigmagraph.experiment.finishing.evaluate", terminate)
        sigmagraph.train(*longer, resume=True)
    assert (ended.value.code, logged(store, "run")[1].info.status) == (143, "KILLED")
    assert "saved, but not scored" in caplog.text
    folder = RunFolder(Path("run"))
    assert (folder.info().steps, folder.has("results.json")) == (8, False)  # they were step 4's
    sigmagraph.train(*longer, resume=True)
    assert (folder.results()["split"], logged(store, "run")[1].info.status) == ("test", "FINISHED")


def test_a_non_finite_loss_skips_the_step_and_ends_the_run_if_it_persists(
    graph, command, monkeypatch
):
    real, poisoned = Objective.forward, {2, 3}

    def forward(objective, route, walk, source, target, step):
        total, hidden = real(objective, route, walk, source, target, step)
        return total * (math.nan if step in poisoned else 1), hidden

    monkeypatch.setattr(Objective, "forward", forward)
    request = "train", graph, "routes=latin-digits", "train.checkpoint_every=2"
    assert command(*request, "train.steps=4", "out=run").code == 0
    last = json.loads(Path("run/metrics.jsonl").read_text().splitlines()[-1])
    after = load_checkpoint(folder := RunFolder(Path("run")))["loop"]["trainer"]
    max(Path("run/checkpoints").iterdir()).unlink()
    assert last["train/skipped_steps"] == 2
    assert_close(
        after["objective"], load_checkpoint(folder)["loop"]["trainer"]["objective"], **EXACTLY
    )

    poisoned.update(range(30))
    result = command(*request)
    assert (result.code, "route latin-digits has had a non-finite loss" in result.err) == (1, True)


def test_weights_that_diverge_are_never_saved(graph, command):
    result = command("train", graph, "out=run", "train.learning_rate=1e30", "train.steps=200")
    assert (result.code, "lower train.learning_rate" in result.err) == (1, True)
    for path in Path("run").rglob("*.safetensors"):
        assert all(each.isfinite().all() for each in weights_of(path).values())
