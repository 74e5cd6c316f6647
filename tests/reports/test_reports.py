"""Sweeps, their comparison, and a run's page."""

import csv
import json
import shutil
import statistics
from pathlib import Path

import numpy as np
import pytest
from scipy.stats import binom
from servers import free_port, logged, serving
from toys import cipher_config, write_graph

import sigmagraph
from runners.cli import main
from sigmagraph.evaluation.bootstrap import paired_difference
from sigmagraph.evaluation.metrics import Statistics

MARKUP = "<img/src=x/onerror=document.title=1><b>bold</b>"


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
    assert short["low"] < short["difference"] < short["high"] < 0 < short["p_value"] < 0.01
    with Path("compare.csv").open() as file:
        assert float(next(csv.DictReader(file))["mean"]) == short["mean"]
    assert "| latin-digits | " in Path("compare.md").read_text()
    assert Path("compare.png").read_bytes().startswith(b"\x89PNG")
    assert "did you mean" in command("compare", sweep, "--baseline=train.steps=9").err


def test_other_data_is_no_seed_and_a_sweep_keeps_its_keys(sweep, command):
    file = shutil.copytree(sweep / "1", Path("other")) / "run.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | {"data": "0" * 64}))
    assert "data=00000000" in command("compare", sweep / "0", "other").out
    request = "train", sweep.with_name("swept.yaml"), "bottleneck=vq,gumbel", f"out={sweep}"
    assert "a sweep over other keys" in command(*request, "--multirun", "--resume").err


def test_the_paired_bootstrap_follows_the_binomial():
    """One system is right wherever the other is, and on 10 of the 200 rows besides."""
    worse, better = (
        Statistics(np.array([(row < right, 1) for row in range(200)])) for right in (100, 110)
    )
    found = paired_difference([better], [worse])
    assert found["difference"] == pytest.approx(0.05)
    expected = binom(200, 0.05).ppf([0.025, 0.975]) / 200
    assert [found["low"], found["high"]] == pytest.approx(expected, abs=0.006)
    assert paired_difference([worse], [worse]) == {
        "difference": 0,
        "low": 0,
        "high": 0,
        "p_value": 1,
    }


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


@pytest.fixture
def page_with_markup(trained, command):
    copy = shutil.copytree(trained.path, Path("copy"))
    exams = json.loads((copy / "exams.json").read_text())
    exams["test"][0]["latin"] = [MARKUP]
    (copy / "exams.json").write_text(json.dumps(exams))
    return Path(command("inspect", copy).out.strip())


def test_the_page_has_the_scores_and_needs_nothing_else(trained, page_with_markup):
    page = page_with_markup.read_text()
    score = trained.evaluate()["routes"]["latin-digits-greek"]["sentence_accuracy"]
    assert f"{score:.3f} via digits" in page
    assert MARKUP not in page and "&lt;b&gt;bold" in page
    assert page.count('src="') == page.count('src="data:') > 4 and "href" not in page


@pytest.fixture
def browser():
    from playwright.sync_api import sync_playwright

    # Without a Chromium of the system's, this takes Playwright's: `playwright install chromium`.
    program = shutil.which("chromium") or shutil.which("google-chrome")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=program).new_page(
            viewport={"width": 1500, "height": 900}
        )
        page.set_default_timeout(90_000)
        page.route(
            lambda url: url.startswith("http") and "//127.0.0.1:" not in url,
            lambda route: route.abort(),
        )
        yield page


@pytest.mark.slow
def test_a_browser_shows_the_page_with_text_as_text(page_with_markup, browser):
    browser.goto(page_with_markup.absolute().as_uri())
    assert browser.get_by_text(MARKUP).count() == 2
    assert browser.evaluate("[...document.images].every(image => image.naturalWidth > 0)")


@pytest.mark.slow
def test_the_mlflow_ui_names_a_sweeps_runs_groups_their_losses_and_compares(sweep, store, browser):
    runs = [logged(store, sweep / job)[1].info for job in "03"]
    experiment = runs[0].experiment_id
    with serving(port := free_port(), "runners.ui", f"--port={port}"):
        home = f"http://127.0.0.1:{port}/#"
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
