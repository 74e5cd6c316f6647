"""Sweeps and their comparison."""

import csv
import json
import shutil
import statistics
from pathlib import Path

import numpy as np
import pytest
from servers import free_port, logged, serving
from toys import cipher_config, write_graph

import sigmagraph
from runners.cli import main
from sigmagraph.experiment.tracking.view import overall_page
from sigmagraph.reports.comparison import Comparison
from sigmagraph.reports.plot import plot
from sigmagraph.reports.settings import find_runs, settings_of


@pytest.fixture(scope="module")
def sweep(tmp_path_factory, store):
    folder = tmp_path_factory.mktemp("sweep")
    config = cipher_config(folder) | {"edges": "latin <-> digits", "routes": "supervised"}
    config["languages"].pop("greek")
    config["corpora"]["exam"]["files"].pop("greek")
    config["corpora"] = {name: config["corpora"][name] for name in ("exam", "stone")}
    graph = write_graph(folder, config).rename(folder / "swept.yaml")
    request = (
        "train.steps=30,90",
        "train.seed=0,1",
        "train.checkpoint_every=1.0",
        f"out={folder}/runs",
    )
    assert main(["train", str(graph), *request, "--multirun"]) == 0
    return folder / "runs"


def test_a_sweep_is_one_parent_with_children_named_by_what_differs(sweep, store):
    clients, runs = zip(*(logged(store, sweep / job) for job in "0123"), strict=True)
    assert [run.info.run_name for run in runs] == [
        f"train.steps={steps} train.seed={seed}" for steps in (30, 90) for seed in (0, 1)
    ]
    [parent] = {run.data.tags["mlflow.parentRunId"] for run in runs}
    assert clients[0].get_run(parent).info.run_name.startswith("swept train.steps=30,90")


@pytest.mark.slow
def test_the_mlflow_ui_names_a_sweeps_runs_groups_their_losses_and_compares(sweep, store, browser):
    """It comes before the tests that train, since the UI opens on the latest run."""
    runs = [logged(store, sweep / job)[1].info for job in "03"]
    experiment = runs[0].experiment_id
    with serving(port := free_port(), "runners.ui", f"--port={port}"):
        browser.goto(f"http://127.0.0.1:{port}/{overall_page()}")
        charts = browser.get_by_test_id("experiment-view-compare-runs-card")
        charts.first.wait_for()
        for place, key in enumerate(["train/loss", "valid/score"]):
            charts.nth(place).get_by_text(key).first.wait_for()
        charts.first.get_by_text(runs[1].run_name).first.wait_for()
        home = f"http://127.0.0.1:{port}/#"
        browser.goto("about:blank")
        browser.goto(f"{home}/experiments/{experiment}/runs")
        browser.get_by_text("swept train.steps=30,90").first.wait_for()
        browser.goto(f"{home}/experiments/{experiment}/runs/{runs[0].run_id}/model-metrics")
        browser.get_by_text("loss/latin-digits").first.wait_for()
        browser.get_by_text("loss", exact=True).first.wait_for()
        ids = json.dumps([each.run_id for each in runs])
        browser.goto(f'{home}/compare-runs?runs={ids}&experiments=["{experiment}"]')
        for each in runs:
            browser.get_by_text(each.run_name).first.wait_for()
        browser.get_by_text("Comparing 2 Runs").first.wait_for()


def test_compare_groups_seeds_and_pairs_rows(sweep, command):
    result = command("compare", sweep, "--baseline", "train.steps=90", "--metric=chrf", "--json")
    short, long = (c for c in json.loads(result.out)["cells"] if c["route"] == "latin-digits")
    scores = [
        sigmagraph.load(sweep / job).evaluate()["routes"]["latin-digits"]["chrf"] for job in "0123"
    ]
    assert (short["setting"], short["runs"], long["difference"]) == ("train.steps=30", 2, None)
    assert (short["mean"], short["spread"], short["difference"]) == pytest.approx(
        (
            np.mean(scores[:2]),
            statistics.stdev(scores[:2]),
            np.mean(scores[:2]) - np.mean(scores[2:]),
        )
    )
    assert short["low"] < short["difference"] < short["high"] < 0 < short["p_value"] < 0.05
    with Path("compare.csv").open() as file:
        assert float(next(csv.DictReader(file))["mean"]) == short["mean"]
    assert "| latin-digits | " in Path("compare.md").read_text()
    assert Path("compare.png").read_bytes().startswith(b"\x89PNG")
    assert "did you mean" in command("compare", sweep, "--baseline=train.steps=9").err


def test_the_mean_row_averages_the_routes_and_the_time_is_the_runs(sweep, command):
    found = json.loads(command("compare", sweep, "--metric=edit_distance", "--json").out)
    own = [cell for cell in found["cells"] if cell["setting"] == "train.steps=90"]
    mean = found["means"][1]
    seconds = [json.loads((sweep / job / "time.json").read_text())["seconds"] for job in "23"]
    assert (mean["route"], mean["seconds"]) == ("mean", pytest.approx(np.mean(seconds)))
    own = [cell for cell in own if len(set(walk := cell["route"].split("-"))) == len(walk)]
    for key in "mean", "difference":
        assert mean[key] == pytest.approx(np.mean([cell[key] for cell in own]))
    assert "| mean | " in (table := Path("compare.md").read_text())
    assert "| training time | " in table


def variants(run, changes):
    """Copies of a run, each with some keys of its config changed."""
    for number, change in enumerate(changes):
        file = shutil.copytree(run, Path("variants", str(number))) / "config.json"
        file.write_text(json.dumps(json.loads(file.read_text()) | change))
    return Path("variants")


@pytest.mark.parametrize(
    ("changes", "key", "lines"),
    [
        ([{"max_hops": n} for n in (5, 2, 3)], "max_hops", [[2, 3, 5]]),
        ([{"sharing": s} for s in ("all", "edge")], "sharing", [[0, 1]]),
        (  # the run's name says that the user set train.steps, and so the other key follows it
            [{"max_hops": n, "train": {"steps": s}} for n, s in ((2, "few"), (3, "many"))],
            "train.steps",
            [[0, 1]],
        ),
        (
            [{"sharing": s, "max_hops": n} for s in ("all", "edge", "language") for n in (2, 3)],
            "max_hops",
            [[2, 3]] * 3,
        ),
    ],
)
def test_the_plot_has_the_varied_key_along_its_axis(sweep, changes, key, lines):
    settings = settings_of(find_runs([variants(sweep / "0", changes)]))
    panel = plot(Comparison.of(settings, settings[0], "chrf")).axes[0]
    assert (panel.get_title(), panel.get_xlabel()) == ("mean", key)
    assert [list(each.lines[0].get_xdata()) for each in panel.containers] == lines


@pytest.mark.slow
def test_a_large_graph_is_summarised_and_its_routes_share_their_rows(word_list, command):
    """The other run is wrong in one row on every route. That is one piece of evidence, not 81."""
    folder = variants(word_list.path, [{}, {"max_hops": 2}])
    for run, wrong in ("0", "x"), ("1", "x " * 20):
        outputs, results = (folder / run / name for name in ("translations.json", "results.json"))
        texts, scores = json.loads(outputs.read_text()), json.loads(results.read_text())
        outputs.write_text(json.dumps({name: [wrong, *own[1:]] for name, own in texts.items()}))
        for each in scores["routes"].values():
            del each["edit_distance"]  # as in format 1, so that it is measured from the outputs
        results.write_text(json.dumps(scores))
    request = "compare", folder, "--metric=edit_distance"
    short, whole = command(*request).out, command(*request, "--all").out
    assert "*-a" in short and "mean of edges" in short and "a-b" not in short and "a-b" in whole
    mean = json.loads(command(*request, "--json").out)["means"][-1]
    assert mean["difference"] > 1 and mean["p_value"] > 0.3


def test_other_data_is_no_seed_and_a_sweep_keeps_its_keys(sweep, command):
    file = shutil.copytree(sweep / "1", Path("other")) / "run.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | {"data": "0" * 64}))
    assert "data=00000000" in command("compare", sweep / "0", "other").out
    request = "train", sweep.with_name("swept.yaml"), "bottleneck=vq,gumbel", f"out={sweep}"
    assert "a sweep over other keys" in command(*request, "--multirun", "--resume").err


def test_settings_stay_text_and_other_rows_are_not_paired(sweep, command):
    for job, key in ("0", "a"), ("1", "$\\b|<b>$"):
        config = json.loads((shutil.copytree(sweep / job, Path(job)) / "config.json").read_text())
        Path(job, "config.json").write_text(json.dumps(config | {"=1+1": key}))
    exams = json.loads(Path("1/exams.json").read_text())
    Path("1/exams.json").write_text(json.dumps(exams | {"test": exams["test"][::-1]}))
    result = command("compare", "0", "1")
    assert (result.code, "has no paired test" in result.err) == (0, True)
    with Path("compare.csv").open() as file:
        assert next(csv.DictReader(file))["setting"] == "'=1+1=a"
    assert "\\|\\<b\\>" in Path("compare.md").read_text()
