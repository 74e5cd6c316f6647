"""What reaches a real MLflow store, and the UI on it."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, suppress
from itertools import permutations
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import Request, urlopen

import mlflow
import psutil
import pytest
from mlflow import MlflowClient
from servers import free_port, logged, serving
from toys import write_graph
from word_lists import word_list_config

import sigmagraph
from sigmagraph.experiment.tracking.keys import final_metrics
from sigmagraph.training.step.trainer import Trainer


def test_everything_is_logged(trained, store):
    client, run = logged(store, trained.path)
    records = [
        json.loads(line) for line in (trained.path / "metrics.jsonl").read_text().splitlines()
    ]
    routes = json.loads((trained.path / "run.json").read_text())["draws"]
    assert (run.info.status, len(routes)) == ("FINISHED", 20)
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


@pytest.mark.slow
def test_multi_source_routes_have_names_and_the_run_has_overall_metrics(store, tmp_path):
    config = word_list_config(tmp_path, 4) | {"routes": ["multi_source", "a+b-c"]}
    run = sigmagraph.train(write_graph(tmp_path, config), progress=False)
    metrics, scores = logged(store, run.path)[1].data.metrics, run.evaluate("valid")["routes"]
    assert {"train/loss", "share/a and b-c", "valid/chrf/all others-d"} <= metrics.keys()
    assert metrics["final_valid/edit_distance/a-b"] == scores["a-b"]["edit_distance"]
    together = [scores[f"*-{target}"] for target in "abcd"]
    expected = sum(each["sentence_accuracy"] + each["chrf"] / 100 for each in together) / 8
    assert metrics["final_valid/score"] == pytest.approx(expected)


def test_the_overall_score_takes_each_languages_most_direct_routes():
    exact = {"*-a": 1.0, "b-a": 0.0, "a-b": 0.2, "c-b": 0.4, "a-c-b": 0.0}
    routes = {name: {"sentence_accuracy": x, "chrf": 100 * x} for name, x in exact.items()}
    trips = {"c-a-c": {"sentence_accuracy": 0.9, "chrf": 70.0}}
    results = {"split": "test", "routes": routes, "round_trips": trips}
    assert final_metrics(results)["test/score"] == pytest.approx((1.0 + 0.3) / 2)
    assert final_metrics(results | {"routes": {}})["test/score"] == pytest.approx(0.8)


@pytest.mark.parametrize("key", ["test/score", "test/unseen_score"])
def test_the_overall_score_takes_the_routes_that_translate_would(key):
    def overall(grounded, **others):
        figures = {"a-c": 0.0, "b-c": 1.0, "a-b-c": 0.6} | others
        routes = {n: {"sentence_accuracy": x, "chrf": 100 * x} for n, x in figures.items()}
        routes = {name: scores | {"unseen": scores} for name, scores in routes.items()}
        routes["a-c"]["grounded"] = grounded
        return final_metrics({"split": "test", "routes": routes, "round_trips": {}})[key]

    assert overall(True) == pytest.approx(0.5)
    assert overall(False) == pytest.approx(0.8)
    assert overall(True, **{"a-*-c": 0.8}) == pytest.approx(0.9)


def test_a_large_graphs_final_scores_grow_with_its_languages():
    routes = {
        f"l{a}-l{b}": {"sentence_accuracy": 0.0, "chrf": a, "intervals": {}}
        for a, b in permutations(range(30), 2)
    }
    metrics = final_metrics({"split": "test", "routes": routes, "round_trips": {}})
    assert (len(metrics), metrics["test/chrf/one source-l0"]) == (2 + 2 * 30, 15)


def test_a_store_that_does_not_answer_costs_nothing_and_is_made_up_for(
    config, command, store, tmp_path, monkeypatch
):
    request = "train", write_graph(tmp_path, config), "routes=latin-digits", "out=run"
    with socket.socket() as closed, monkeypatch.context() as patch:  # ours, and not listening
        closed.bind(("127.0.0.1", 0))
        uri = f"http://ann:s3cr@t@127.0.0.1:{closed.getsockname()[1]}"
        patch.setenv("MLFLOW_TRACKING_URI", uri)
        result = command(*request)
    assert (result.code, "MLflow cannot log" in result.err) == (0, True)
    files = [each.read_bytes() for each in Path("run").rglob("*") if each.is_file()]
    assert not any(b"s3cr" in each for each in [*files, (result.out + result.err).encode()])
    assert command(*request, "--resume").code == 0
    client, run = logged(store, "run")
    history = client.get_metric_history(run.info.run_id, "loss/latin-digits")
    assert (run.info.status, [each.step for each in history]) == ("FINISHED", [1, 2, 3, 4, 5, 6])


@pytest.mark.slow
@pytest.mark.parametrize("fault", ["dead", "hung", "hung for good"])
def test_a_real_server_that_fails_neither_stalls_nor_ends_training(
    config, tmp_path, monkeypatch, fault
):
    port, step, times = free_port(), Trainer.step, []
    line = (
        "mlflow",
        "server",
        f"--port={port}",
        "--workers=1",
        f"--backend-store-uri=sqlite:///{tmp_path}/s.db",
    )
    monkeypatch.setenv("MLFLOW_TRACKING_URI", uri := f"http://127.0.0.1:{port}")
    monkeypatch.setattr("sigmagraph.experiment.tracking.tracker.SEND_EVERY", 0.1)
    graph, overrides = (
        write_graph(tmp_path, config),
        ["routes=latin-digits", "train.steps=20", "out=run"],
    )
    with ExitStack() as servers:
        server = servers.enter_context(serving(port, *line))

        def with_an_outage(trainer):
            if trainer.steps_done == 5:
                while "loss/latin-digits" not in delivered():
                    time.sleep(0.2)
                os.killpg(server.pid, signal.SIGKILL if fault == "dead" else signal.SIGSTOP)
            if trainer.steps_done == 15 and fault == "dead":
                servers.enter_context(serving(port, *line))
            if trainer.steps_done == 15 and fault == "hung":  # so no step has waited for it
                os.killpg(server.pid, signal.SIGCONT)
            times.append(time.sleep(0.1))
            return step(trainer)

        def delivered():
            with suppress(ValueError):
                return logged(uri, "run")[1].data.metrics
            return {}

        monkeypatch.setattr(Trainer, "step", with_an_outage)
        sigmagraph.train(graph, overrides)
        if fault == "hung for good":
            os.killpg(server.pid, signal.SIGCONT)
            sigmagraph.train(graph, overrides, resume=True)
        client, run = logged(uri, "run")
        steps = {
            each.step for each in client.get_metric_history(run.info.run_id, "loss/latin-digits")
        }
        assert (len(times), run.info.status, steps) == (20, "FINISHED", set(range(1, 21)))
        assert list(Path("run/samples").iterdir())  # but they quote rows, so no server gets them
        assert "samples" not in [each.path for each in client.list_artifacts(run.info.run_id)]
        assert str(Path.cwd()) not in str([run.data.params, run.data.tags])


@pytest.mark.slow
def test_a_logged_model_reads_several_sources(word_list):
    model = mlflow.pyfunc.load_model(sigmagraph.log_model(word_list.path))
    params = {"source": "East South", "target": "North"}
    assert model.predict(["p e s u\tp a t o", "\tm i t o"], params) == ["f i t o", "m i t o"]


@pytest.mark.slow
def test_a_logged_model_is_served(trained, command):
    uri, port = command("export", trained.path).out.strip(), free_port()

    def ask(lines, **params):
        body = json.dumps({"inputs": lines, "params": params}).encode()
        request = Request(
            f"http://127.0.0.1:{port}/invocations", body, {"Content-Type": "application/json"}
        )
        return json.load(urlopen(request))["predictions"]

    with serving(
        port, "mlflow", "models", "serve", "-m", uri, f"--port={port}", "--env-manager=local"
    ):
        assert ask(["cafe", "", "bad"], source="latin", target="greek") == ["γαζε", "", "βαδ"]
        assert ask(["3 1 2"], source="digits", target="greek", via="latin", beam=2) == ["γαβ"]
        with pytest.raises(HTTPError) as refusal:
            ask(["cafe"], source="latin", target="grek")
        assert b"did you mean" in refusal.value.read()
        with pytest.raises(HTTPError) as refusal:
            ask(["cafe", "caxe"], source="latin", target="greek")
        assert "line 2: ['x']" in json.load(refusal.value)["message"]
        known, odd = ask(["cafe", "caxe"], source="latin", target="greek", beam=3, details=True)
        assert (known["translation"], odd["unknown"]) == ("γαζε", ["x"]) and "unknown" not in known
        assert [other["score"] < known["score"] for other in known["alternatives"]] == [True] * 2


@pytest.mark.slow
def test_two_runs_make_the_default_store_at_once_and_the_ui_shows_them(
    config, tmp_path, monkeypatch
):
    monkeypatch.delenv("MLFLOW_TRACKING_URI")
    train = [sys.executable, "-m", "runners.train", str(write_graph(tmp_path, config))]
    assert [each.wait() for each in [subprocess.Popen(train), subprocess.Popen(train)]] == [0, 0]
    assert len(list(Path("runs/graph").glob("*/model.safetensors"))) == 2

    with serving(port := free_port(), "runners.ui", f"--port={port}") as ui:
        family = psutil.Process(ui.pid).children(recursive=True)
        listening = [c for p in family for c in p.net_connections() if c.status == "LISTEN"]
        assert {tuple(each.laddr) for each in listening} == {("127.0.0.1", port)}
        client = MlflowClient(f"http://127.0.0.1:{port}")
        runs = client.search_runs([client.get_experiment_by_name("graph").experiment_id])
        assert [run.info.status for run in runs] == ["FINISHED"] * 2
