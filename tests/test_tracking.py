"""What reaches a real MLflow store, and the UI on it."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path
from urllib.request import urlopen

import psutil
import pytest
from mlflow import MlflowClient
from toys import write_graph

import sigmagraph
from sigmagraph.training.trainer import Trainer


def logged(uri, folder):
    client = MlflowClient(uri)
    runs = client.search_runs([each.experiment_id for each in client.search_experiments()])
    [run] = [run for run in runs if run.data.tags.get("run_folder") == str(Path(folder).absolute())]
    return client, run


def test_everything_is_logged(trained, store):
    client, run = logged(store, trained.path)
    records = [
        json.loads(line) for line in (trained.path / "metrics.jsonl").read_text().splitlines()
    ]
    routes = json.loads((trained.path / "run.json").read_text())["draws"]
    assert (run.info.status, len(routes)) == ("FINISHED", 23)
    for name in (
        *(f"{group}/{route}" for group in ("loss", "share") for route in routes),
        "valid/score",
    ):
        history = client.get_metric_history(run.info.run_id, name)
        assert {m.step: m.value for m in history} == {
            r["step"]: r[name] for r in records if name in r
        }
        assert history
    assert run.data.metrics["test/sentence_accuracy/latin-greek"] > 0.9
    assert (run.data.params["train.steps"], run.data.params["routes"]) == ("1200", "auto")
    artifacts = Path(client.download_artifacts(run.info.run_id, "", "."))
    assert (artifacts / "graph.png").read_bytes().startswith(b"\x89PNG")
    assert "== latin-digits ==" in (artifacts / "samples/step_0001200.txt").read_text()


def test_names_that_mlflow_forbids_lose_nothing(config, store, tmp_path):
    config["corpora"]["стела (1)"] = config["corpora"].pop("stone")
    config["edges"] = ["all", {"latin -> digits": {"bottleneck": "vq"}}]
    run = sigmagraph.train(write_graph(tmp_path, config), ["routes=latin-digits"], progress=False)
    assert logged(store, run.path)[1].data.params["edges.latin -_ digits.bottleneck.kind"] == "vq"


def test_an_interrupted_run_keeps_what_it_learned(config, store, command, tmp_path, monkeypatch):
    step = Trainer.step

    def interrupted(trainer):
        if trainer.steps_done == 4:
            signal.raise_signal(signal.SIGINT)
        return step(trainer)

    monkeypatch.setattr(Trainer, "step", interrupted)
    assert (
        command("train", write_graph(tmp_path, config), "routes=latin-digits", "out=run").code
        == 130
    )
    assert len(sigmagraph.load("run").translate(["abc"], "latin", "digits")) == 1
    assert logged(store, "run")[1].info.status == "KILLED"


def test_a_store_that_does_not_answer_is_named_without_its_password(
    config, command, tmp_path, monkeypatch
):
    with socket.socket() as closed:  # ours, and not listening
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setenv(
            "MLFLOW_TRACKING_URI", f"http://ann:secret@127.0.0.1:{closed.getsockname()[1]}"
        )
        result = command("train", write_graph(tmp_path, config))
    assert (result.code, "MLflow cannot log" in result.err, "secret" in result.err) == (
        2,
        True,
        False,
    )


@pytest.mark.slow
def test_two_runs_make_the_default_store_at_once_and_the_ui_shows_them(
    config, tmp_path, monkeypatch
):
    monkeypatch.delenv("MLFLOW_TRACKING_URI")
    train = [sys.executable, "-m", "runners.train", str(write_graph(tmp_path, config))]
    assert [each.wait() for each in [subprocess.Popen(train), subprocess.Popen(train)]] == [0, 0]
    assert len(list(Path("runs/graph").glob("*/model.safetensors"))) == 2

    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    ui = subprocess.Popen(
        [sys.executable, "-m", "runners.ui", f"--port={port}"], start_new_session=True
    )
    try:
        for _ in range(120):
            family = psutil.Process(ui.pid).children(recursive=True)
            if listening := [
                c for p in family for c in p.net_connections() if c.status == "LISTEN"
            ]:
                break
            time.sleep(1)
        assert {tuple(each.laddr) for each in listening} == {("127.0.0.1", port)}
        assert b"MLflow" in urlopen(f"http://127.0.0.1:{port}").read()
        client = MlflowClient(f"http://127.0.0.1:{port}")
        runs = client.search_runs([client.get_experiment_by_name("graph").experiment_id])
        assert [run.info.status for run in runs] == ["FINISHED"] * 2
    finally:
        os.killpg(ui.pid, signal.SIGTERM)
        ui.wait()
