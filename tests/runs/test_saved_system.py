"""A run that is opened again translates and scores as it did when training ended."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from toys import assert_agreement, cognate_rows, write_table

import sigmagraph
from sigmagraph import Decoding
from sigmagraph.graph import paths
from sigmagraph.inference.system import System
from sigmagraph.inference.translator import Translator
from sigmagraph.reports.scored import ScoredRun
from sigmagraph.runs.folder import RunFolder
from sigmagraph.runs.systems import VALIDATED, open_system, save_system
from sigmagraph.training.outcome import Outcome

ROWS = [{name: row[name] for name in ("North", "South")} for row in cognate_rows(700)]
LINES = [*(row["South"] for row in ROWS[295:305]), "", "m", "Q a", "P A " * 9]  # seen, new and odd


@pytest.fixture(scope="module")
def staged(tmp_path_factory, store):
    """Every stage, so briefly that mistakes are left for reranking."""
    graph = {
        "languages": {"North": {}, "South": {}},
        "corpora": {
            "pairs": {"rows": ROWS[:300]},
            "test": {"rows": ROWS[300:340], "split": "test"},
            "text": {"rows": [{"South": row["South"]} for row in ROWS[340:]]},
        },
        "train": {"steps": 40, "hold_out": 0.3, "validate_every": 1.0, "checkpoint_every": 1.0},
        "out": str(tmp_path_factory.mktemp("staged") / "run"),
    }
    return sigmagraph.train(graph, progress=False)


def test_the_opened_run_gives_the_scores_that_were_stored(staged):
    folder = RunFolder(staged.path)
    info = folder.info()
    assert info.refitted and info.looks_up and info.rerankers
    for split, stored in ("test", folder.results()["routes"]), ("valid", info.validation):
        for name, scores in staged.evaluate(split)["routes"].items():
            assert scores["chrf"] == pytest.approx(stored[name]["chrf"])


def test_fill_translate_and_evaluate_agree_on_known_and_new_rows(staged):
    rows = [*ROWS[:20], *ROWS[300:340]]
    for source, target in ("South", "North"), ("North", "South"):
        assert_agreement(staged, rows, [source], target)
    guesses = staged.fill([row | {"North": ""} for row in ROWS[:20]])
    assert all(guess.alternatives for guess in guesses)


def test_held_out_rows_are_looked_up_but_not_when_they_are_scored(staged):
    held = RunFolder(staged.path).evaluation_set("valid").between("South", "North")[0]
    assert all(beam[0].looked_up for beam in staged.search(held, "South", "North"))
    with_lookup, without = (
        staged.evaluate("valid", decoding=Decoding(lookup=lookup))["routes"]["South-North"]["chrf"]
        for lookup in (True, False)
    )
    assert with_lookup == without


@settings(max_examples=5)
@given(lines=st.lists(st.sampled_from(LINES), min_size=2, max_size=5), beam=st.sampled_from([1, 3]))
def test_a_batch_gives_what_its_lines_give_one_by_one(staged, lines, beam):
    def translate(texts):
        return staged.translate(texts, "South", "North", beam=beam)

    assert translate(lines) == [translate([line])[0] for line in lines]


def test_an_edge_keeps_the_weights_that_it_had_from_pairs_alone(staged):
    folder, hop = RunFolder(shutil.copytree(staged.path, Path("copy"))), ("South", "North")
    final = System(folder.network(False))
    earlier = System(folder.with_weights(final.network, VALIDATED))
    system = replace(final, pairs_alone={hop: earlier.network})
    save_system(folder, Outcome(system, system, folder.router(), {}, {}))
    folder.write("run.json", folder.read("run.json") | {"kept_alone": [hop]})

    def scores(system, hop):
        translator = Translator(system.for_inference(torch.device("cpu")))
        return translator.score([ROWS[0][hop[0]]], [ROWS[0][hop[1]]], paths.Path.of(*hop))

    opened = open_system(folder, False)
    assert scores(opened, hop) == scores(earlier, hop) != scores(final, hop)
    assert scores(opened, hop[::-1]) == scores(final, hop[::-1])


def lexicon_run(rows, **keys):
    """A run that knows its test rows by heart, so that only the counting is in question."""
    table = str(write_table(Path("all.tsv"), [dict(zip("xy", r, strict=True)) for r in rows]))
    corpora = {split: {"table": table, "split": split, **keys} for split in ("train", "test")}
    graph = {
        "languages": {"x": {"lowercase": True}, "y": {}},
        "corpora": corpora,
        "edges": ["x -> y"],
        "routes": "supervised",
        "train": {"steps": 1, "hold_out": 0, "lookup": True},
    }
    return sigmagraph.train(graph, ["model=tiny", "out=run"], progress=False)


def counted(report):
    scores = report["routes"]["x-y"]
    return scores["rows"], scores["sentence_accuracy"]


def test_rows_with_one_source_pool_their_answers_in_a_saved_run(command):
    run = lexicon_run([("read", "reed"), ("lead", "led"), ("Read", "red"), ("lead", "leed")])
    folder = RunFolder(run.path)
    assert counted(folder.results()) == counted(run.evaluate()) == (2, 1)
    assert counted(run.evaluate({"table": "all.tsv"})) == (2, 1)
    assert counted(run.evaluate({"table": "all.tsv", "group_by": []})) == (4, 0.5)
    assert ScoredRun(folder).places(paths.Path.of("x", "y")) == [0, 1]
    copy = shutil.copytree(run.path, Path("copy"))
    assert command("inspect", copy).code == command("compare", run.path, copy).code == 0

    exams = folder.read("exams.json")
    (copy / "exams.json").write_text(json.dumps({key: exams[key] for key in ("valid", "test")}))
    (copy / "run.json").write_text(json.dumps(folder.read("run.json") | {"format_version": 1}))
    assert counted(sigmagraph.load(copy).evaluate()) == (4, 0.5)


def test_group_by_pools_a_source_that_would_pass_for_a_label():
    run = lexicon_run([("yes", answer) for answer in "abcde"], group_by="x")
    assert counted(RunFolder(run.path).results()) == counted(run.evaluate()) == (1, 1)


def test_running_tokens_count_by_frequency_in_a_saved_run():
    run = lexicon_run([("jn", "in"), ("vnd", "und"), ("jn", "in"), ("jn", "ihn"), ("jn", "in")])
    assert counted(RunFolder(run.path).results()) == counted(run.evaluate()) == (5, 0.8)
    too_few_to_tell = [{"x": "jn", "y": "in"}, {"x": "jn", "y": "ihn"}]
    assert counted(run.evaluate(too_few_to_tell)) == (2, 0.5)


def test_new_rows_are_read_with_the_marks_of_training():
    run = lexicon_run([("read", "reed; red"), ("lead", "led")], answer_separator=";")
    write_table("exam1", [{"x": "read", "y": "rad; reed"}])
    write_table("exam2", [{"x": "lead", "y": "led;lid"}])
    assert counted(run.evaluate({"table": ["exam1", "exam2"]})) == (2, 1)
