"""A closed terminal, full devices, and a store that is half made, locked or deleted."""

import os
import shutil
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, suppress
from pathlib import Path

import mlflow
import pytest
from servers import logged
from toys import write_graph

import sigmagraph
from sigmagraph.experiment.signals import ending, handling
from sigmagraph.experiment.tracking.sqlite import sqlite_file
from sigmagraph.experiment.tracking.store import Store, tracking_uri
from sigmagraph.runs.folder import RunFolder
from sigmagraph.runs.locking import locked
from sigmagraph.training.step.trainer import Trainer

TRAIN = sys.executable, "-m", "runners.train"


@pytest.fixture
def graph(config, tmp_path):
    return write_graph(tmp_path, config | {"routes": "latin-digits", "edges": "latin -> digits"})


@pytest.fixture
def config(config):
    del config["languages"]["greek"]
    return config | {"corpora": {name: config["corpora"][name] for name in ("stone", "check")}}


@pytest.mark.slow
def test_closing_the_terminal_saves_the_run(graph, store):
    ours, theirs = os.openpty()
    line = "setsid", "--ctty", *TRAIN, graph, "out=run", "train.steps=100000"
    if not shutil.which("setsid"):
        pytest.skip("no setsid, which gives the process its terminal")
    with subprocess.Popen(line, stdin=theirs, stdout=theirs, stderr=theirs) as training:
        os.close(theirs)
        while b"loss" not in os.read(ours, 10_000):
            pass
        os.close(ours)
        assert training.wait(120) == 128 + signal.SIGHUP
    assert 0 < RunFolder(Path("run")).info().steps < 100_000
    assert logged(store, "run")[1].info.status == "KILLED"


def test_nohup_is_obeyed():
    with handling([signal.SIGHUP], signal.SIG_IGN):
        assert ending() == [signal.SIGTERM]


@pytest.mark.slow
def test_the_default_store_is_whole_or_absent_and_a_half_made_one_is_replaced(
    graph, command, tmp_path, monkeypatch
):
    (home := tmp_path / "a%20b? #1").mkdir()
    monkeypatch.chdir(home)
    monkeypatch.delenv("MLFLOW_TRACKING_URI")
    with subprocess.Popen([*TRAIN, graph]) as first:
        while not (begun := [f for f in home.glob("runs/.*/*") if has_tables(f)]):
            assert first.poll() is None
            time.sleep(0.05)
        first.kill()
    assert not Path("runs/mlflow.db").exists()

    shutil.copy(begun[0], "runs/mlflow.db")
    assert "was half made" in command("train", graph, "out=run").err
    assert logged(tracking_uri(), "run")[1].info.status == "FINISHED"
    assert not list(home.glob("runs/.*"))

    exported = command("export", "run")
    assert "MLFLOW_TRACKING_URI" not in os.environ and "artifacts download" in exported.err
    assert {each.name for each in home.iterdir()} == {"run", "runs"}
    monkeypatch.setenv("MLFLOW_TRACKING_URI", tracking_uri())
    copy = mlflow.artifacts.download_artifacts(exported.out.strip(), dst_path=str(tmp_path / "m"))
    assert len(mlflow.pyfunc.load_model(copy).predict(["abc"])) == 1


def has_tables(file):
    with suppress(OSError):  # a journal comes and goes
        return "-journal" not in file.name and file.stat().st_size > 50_000


def test_a_database_that_is_no_store_is_left_alone(monkeypatch):
    Path("notes.db").write_text("These are my notes, and no database.")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "sqlite:///notes.db")
    with pytest.raises(sqlite3.DatabaseError):
        Store("any")
    assert Path("notes.db").read_text().startswith("These")


@pytest.mark.slow
def test_a_deleted_store_is_made_again_and_a_locked_one_is_named(
    graph, store, tmp_path, monkeypatch, capfd, caplog
):
    Store("any")
    file, step = shutil.copy(sqlite_file(store), tmp_path / "own.db"), Trainer.step
    monkeypatch.setenv("MLFLOW_TRACKING_URI", uri := f"sqlite:///{file}")
    monkeypatch.setattr("sigmagraph.experiment.tracking.tracker.SEND_EVERY", 0.1)

    def deleting(trainer):
        while trainer.steps_done == 2 and "loss/latin-digits" not in delivered():
            time.sleep(0.1)
        if trainer.steps_done == 2:
            file.unlink()
        while trainer.steps_done == 4 and "cannot log" not in caplog.text:
            time.sleep(0.1)
        return step(trainer)

    def delivered():
        with suppress(ValueError):
            return logged(uri, "run")[1].data.metrics
        return {}

    monkeypatch.setattr(Trainer, "step", deleting)
    sigmagraph.train(graph, ["out=run"])
    client, run = logged(uri, "run")
    assert len(client.get_metric_history(run.info.run_id, "loss/latin-digits")) == 6
    with closing(sqlite3.connect(file)) as other:
        other.execute("BEGIN EXCLUSIVE")
        with pytest.raises(sigmagraph.UserError, match="database is locked"):
            sigmagraph.log_model("run")
    assert "Traceback" not in capfd.readouterr().err


def test_an_experiment_on_databricks_is_a_path(store, monkeypatch):
    client = Store("any").client
    monkeypatch.setattr(mlflow, "MlflowClient", lambda _: client)  # in place of a workspace
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "databricks://profile")
    for name, path in ("scan", "/Shared/scan"), ("/Users/ann/scan", "/Users/ann/scan"):
        assert client.get_experiment(Store(name).experiment_id).name == path


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="no device that is always full")
def test_full_output_ends_with_one_line(tmp_path):
    program = "import sys, runners.cli as cli; sys.exit(cli.exit_code(lambda: print('x' * {})))"
    for size in 1, 100_000:
        with Path("/dev/full").open("w") as full:
            line = sys.executable, "-c", program.format(size)
            ended = subprocess.run(line, stdout=full, stderr=subprocess.PIPE, text=True)
        [said] = ended.stderr.splitlines()
        assert (ended.returncode, said.startswith("error: No space left")) == (1, True)


def test_what_a_killed_save_left_is_removed_by_the_next_process():
    Path("run").mkdir()
    for name in ".partial", ".tmpAb3xYz", ".tmp-notes-of-mine":
        Path("run", name).touch()
    with locked(Path("run")):
        assert {each.name for each in Path("run").iterdir()} == {".lock", ".tmp-notes-of-mine"}
