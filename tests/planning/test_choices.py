"""What is chosen from the data, how a run records it, and continuing with other rows."""

import json
import logging
from pathlib import Path

import numpy as np
import pytest
from torch.testing import assert_close
from toys import CHANGES, cipher_rows, cognate_rows, weights_of, write_graph, write_table

import sigmagraph
from sigmagraph.data.corpus import Corpus, EvaluationSet
from sigmagraph.data.hold_out import hold_out
from sigmagraph.experiment.job import Job
from sigmagraph.runs.folder import RunFolder


def graph_of(rows, **keys):
    return {"languages": dict.fromkeys(rows[0]), "corpora": {"main": {"rows": rows}}, **keys}


def chosen(graph, *overrides):
    found = sigmagraph.dry_run(graph, overrides)["choices"]
    return {key: each["value"] for each in found for key in each["keys"]}


def test_a_word_list_is_recognised_however_its_symbols_are_parted():
    rows = cognate_rows(40)
    for row in rows:
        row["West"] = row["West"].replace(" ", "")
    found = chosen(graph_of(rows))
    assert (found["model.kind"], found["routes"]) == ("aligner", {"multi_source": {}})
    assert [found[f"languages.{name}.tokenizer"] for name in CHANGES] == [*["word"] * 3, "char"]


def test_other_tables_gain_the_multi_source_route_and_no_aligner():
    sentences = [dict.fromkeys("abc", f"the number {n} is written out here") for n in range(20)]
    for rows in sentences, cipher_rows(40):  # the second has words, but not related ones
        found = chosen(graph_of(rows))
        assert found["routes"] == {"supervised": {}, "multi_source": {}}
        assert found.get("model.kind") != "aligner"


def test_a_key_that_is_set_keeps_its_meaning():
    graph = graph_of(cognate_rows(40))
    found = chosen(graph, "train.steps=7", "languages.East.tokenizer=word", "sharing=language")
    assert not found.keys() & {"train.steps", "languages.East.tokenizer", "sharing"}
    assert not chosen(graph, "model=transformer", "routes=auto").keys() & {"model.kind", "routes"}
    assert chosen(graph, "routes=[multi_source]")["train.steps"] == chosen(graph)["train.steps"]


def test_rows_of_two_words_are_a_word_list_too_and_a_lone_word_is_not_held_out():
    rows = [dict(list(row.items())[n % 3 :][:2]) for n, row in enumerate(cognate_rows(60))]
    rows[np.random.default_rng(0).permutation(60)[0]]["Rare"] = "m a"
    found = sigmagraph.dry_run(graph_of(rows) | {"languages": dict.fromkeys([*CHANGES, "Rare"])})
    assert (list(found["routes"]), found["corpora"]["main.held_out"]["rows"]) == (
        ["multi_source"],
        5,
    )


def test_a_shared_label_does_not_make_a_row_an_old_validation_row(caplog):
    corpus = Corpus.of(
        "new", [{"text": f"new {n}", "label": "ab"[n % 2]} for n in range(100)], ["text", "label"]
    )
    earlier = EvaluationSet([{"text": [f"old {n}"], "label": ["ab"[n % 2]]} for n in range(10)])
    _, held = hold_out([corpus], 0.1, earlier, ["text", "label"])
    assert (len(held), "scores will be too good" in caplog.text) == (10, True)


def test_unpaired_words_make_round_trips_beside_the_table():
    graph = graph_of(cognate_rows(100)[:40])
    graph["corpora"]["more"] = {"rows": [{"East": row["East"]} for row in cognate_rows(100)[40:]]}
    run = sigmagraph.train(graph, ["train.steps=60", "train.validate_every=1.0"], progress=False)
    assert RunFolder(run.path).info().draws.keys() == {"multi_source", "random_walks"}


def test_a_run_resumes_with_its_choices_and_its_config_trains_again(config, tmp_path):
    config["languages"]["code"] = {"latent": {"symbols": 4, "max_length": 3}}
    config |= {
        "edges": ["latin <-> code", "latin <-> digits", "digits -> greek"],
        "schedule": "joint",
    }
    graph = write_graph(tmp_path, config)
    first = sigmagraph.train(graph, ["out=first"])
    saved = json.loads(Path("first/config.json").read_text())
    assert saved["routes"]["latin-code-latin"]["estimator"]["kind"] == "straight_through"
    again = sigmagraph.train("first/config.json", ["out=again"])
    assert_close(weights_of(again.path), weights_of(first.path), rtol=0, atol=0)
    sigmagraph.train(graph, ["out=first", "train.steps=8"], resume=True)
    assert json.loads(Path("first/config.json").read_text())["routes"] == saved["routes"]


@pytest.mark.slow
def test_corrected_and_added_rows_continue_a_run(word_list, command, caplog):
    lines = (word_list.path.parent / "words.tsv").read_text(encoding="utf-8").splitlines()
    rows = [dict(zip(CHANGES, line.split("\t"), strict=True)) for line in lines[1:]]
    held = RunFolder(word_list.path).evaluation_set("valid").rows
    first = next(row for row in rows if held[0] == {n: [t] for n, t in row.items() if t})
    corrected = next(name for name in CHANGES if first[name])
    first[corrected], held[0][corrected] = "m a m a", ["m a m a"]
    added = [{name: f"ʔ {text}" for name, text in row.items()} for row in cognate_rows(260)[200:]]
    corpora = {"main": {"table": str(write_table("words.tsv", [*added[10:], *rows[::-1]]))}}
    graph = write_graph(Path(), {"languages": dict.fromkeys(CHANGES), "corpora": corpora})

    start = f"start_from={word_list.path}"
    with caplog.at_level(logging.INFO):
        plan = Job.of(graph, [start]).plan()
    assert sorted(map(str, plan.data.evaluation_set("valid").rows)) == sorted(map(str, held))
    assert plan.experiment.train.steps == Job.of(graph).plan().experiment.train.steps // 4
    assert "new tokens join the vocabulary: ['ʔ']" in caplog.text
    run = sigmagraph.train(graph, [start])
    found = run.translate(added[:10], ["East", "South", "West"], "North")
    assert sum(text == row["North"] for text, row in zip(found, added, strict=False)) >= 8

    refused = command("train", graph, f"out={word_list.path}", "train.steps=300", "--resume")
    assert (refused.code, start in refused.err) == (2, True), refused.err


@pytest.mark.parametrize("freeze", [False, True])
def test_new_tokens_are_learned_or_else_named(trained, caplog, freeze):
    rows = [{"latin": "zab", "other": "x"}, {"latin": "baz", "other": "y"}]
    graph = graph_of(rows, start_from=trained.path, freeze=freeze)
    language = Job.of(graph).plan().data.languages["latin"]
    assert language.vocabulary.tokens[:6] == trained.network.languages["latin"].vocabulary.tokens
    assert ("z" in language.vocabulary.tokens) != freeze
    assert ("stay unknown because latin is frozen" in caplog.text) == freeze
