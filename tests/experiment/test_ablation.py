"""What helped: sweeps that share their choices, ablations, and what scores owe to the pairs."""

import json
from dataclasses import replace

import pytest
from toys import cipher_config, cipher_rows, write_corpus, write_graph

import sigmagraph
from sigmagraph.config.flat import flat
from sigmagraph.evaluation.report import evaluate
from sigmagraph.experiment.ablation import ablation
from sigmagraph.experiment.sweep import Sweep
from sigmagraph.experiment.tracking.keys import final_metrics
from sigmagraph.experiment.tracking.tracker import open_run
from sigmagraph.graph.paths import Path
from sigmagraph.inference.translator import Translator
from sigmagraph.runs.folder import RunFolder


@pytest.fixture
def bare(config, tmp_path):
    """With every setting left to the product."""
    return write_graph(tmp_path, {key: config[key] for key in ("languages", "corpora")})


def differing(jobs):
    configs = [dict(flat(job.plan().experiment.model_dump(mode="json"))) for job in jobs]
    return {
        key
        for config in configs
        for key in config
        if any(c.get(key) != config[key] for c in configs)
    }


@pytest.mark.parametrize("swept", ["routes=supervised,auto", "model.width=32,128"])
def test_the_runs_of_a_sweep_differ_only_in_the_swept_key(bare, swept):
    sweep, key = Sweep.of(bare, [swept]), swept.split("=")[0]
    assert any(not name.startswith(key) for name in differing(sweep.jobs))
    assert all(name.startswith(key) for name in differing(sweep.planned()))


def test_a_part_of_another_kind_takes_the_options_that_it_has(bare):
    names = differing(Sweep.of(bare, ["model=monotonic,gru"]).planned())
    assert "model.kind" in names and all(name.startswith("model.") for name in names)
    counted = Sweep.of(bare, ["model=monotonic,counts"]).planned()[1]
    assert counted.plan().experiment.train.steps == 0


def test_a_sweep_keeps_its_choices_when_it_gains_values(bare):
    _, [first] = Sweep.of(bare, ["routes=supervised", "preset=lexicon", "out=sweep"]).placed(False)
    _, [later] = Sweep.of(bare, ["routes=auto", "preset=lexicon", "out=sweep"]).placed(True)
    assert later.shared == first.shared


def test_an_ablation_is_one_command(config, tmp_path, command):
    graph = write_graph(tmp_path, config)
    done = command(
        "ablate", graph, "--seeds=1", "--json", "--estimators", "straight_through", "out=runs"
    )
    assert done.code == 0, done.err
    names = ["pairs alone", "with cycles", "with cycles by straight_through"]
    result = json.loads(done.out)
    assert [cell["setting"] for cell in result["means"]] == names and result["baseline"] == names[0]
    configs = [RunFolder(tmp_path / "runs" / str(n)).read("config.json") for n in range(3)]
    assert [list(c["routes"]) for c in configs] == [["supervised"], ["auto"], ["auto"]]
    assert configs[2]["estimator"]["kind"] == "straight_through"
    assert configs[0]["train"] == configs[1]["train"] == configs[2]["train"]
    assert (tmp_path / "runs" / "compare.md").is_file()
    assert command("ablate", "grammar").code == command("ablate", graph, "--metric=blue").code == 2


def test_a_word_list_is_ablated_by_the_cycle_through_its_gaps():
    alone, cycles = (job.plan().routes for job in ablation("word_list", [], [], 1).jobs)
    assert [[route.name for route in routes] for routes in (alone, cycles)] == [
        ["multi_source"],
        ["multi_source", "gaps"],
    ]


def test_scores_name_the_edges_that_fell_back(unsure):
    system = replace(unsure._system, pairs_alone={("digits", "greek"): unsure._system.network})
    paths = [Path.named(name) for name in ("latin-digits", "latin-digits-greek")]
    scored = evaluate(
        Translator(system, router=unsure._router), unsure._folder.evaluation_set("test"), paths
    )
    assert [scored[path].scores["fell_back"] for path in paths] == [[], ["digits-greek"]]


def test_scores_tell_looked_up_rows_from_the_others(tmp_path, command):
    config, rows = cipher_config(tmp_path), cipher_rows(80)
    config["languages"].pop("greek")
    config["corpora"] = {
        "pairs": write_corpus(tmp_path, "pairs", rows[:40], ["latin", "digits"]),
        "text": write_corpus(tmp_path, "text", rows[40:], ["latin"]),  # which gives no answer away
        "exam": write_corpus(tmp_path, "exam", rows[31:51], ["latin", "digits"], split="test"),
    }
    run = sigmagraph.train(write_graph(tmp_path, config), ["train.steps=2", "out=run"])
    route = (results := RunFolder(run.path).results())["routes"]["latin-digits"]
    assert route["sentence_accuracy"] == route["looked_up"] == route["seen"] == 0.45
    assert route["unseen"]["sentence_accuracy"] == 0
    asked = run.evaluate(decoding=sigmagraph.Decoding(lookup=False))["routes"]["latin-digits"]
    assert (asked["looked_up"], asked["seen"]) == (0, 0.45)
    assert (
        run.evaluate("valid")["routes"]["latin-digits"]["seen"] == 0
    )  # though it learned them last
    logged = open_run(RunFolder(run.path))[1].data.metrics
    assert logged["test/unseen_sentence_accuracy/latin-digits"] == 0
    assert logged["test/unseen_score"] < 0.2 < 0.45 <= logged["test/score"]
    assert "0.000 (45.0% were seen)" in command("compare", "run").out
    assert "looked up" in command("evaluate", "run").out

    route["fell_back"] = ["latin-digits"]
    RunFolder(run.path).write("results.json", results)
    assert "1 of 1 fell back" in command("compare", "run").out
    assert final_metrics(results)["test/fell_back/latin-digits"] == 1
