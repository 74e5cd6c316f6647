"""A trained graph that gains a language."""

import json
import shutil

import pytest
from torch.testing import assert_close
from toys import cipher_rows, weights_of, write_corpus, write_graph

import sigmagraph
from sigmagraph.experiment.job import Job

OLD = "latin", "digits", "greek"


@pytest.fixture
def grown(trained, tmp_path):
    """The file names only what is new: a language, its text, and pairs with one old language."""
    cyrillic = str.maketrans("abcdef", "абвгде")
    rows = [
        row | {"cyrillic": row["latin"].translate(cyrillic)} for row in cipher_rows(560, seed=1)
    ]
    corpora = {
        "pairs": write_corpus(tmp_path, "pairs", rows[:100], ["cyrillic", "digits"]),
        "text": write_corpus(tmp_path, "text", rows[100:500], ["cyrillic"]),
        "exam": write_corpus(tmp_path, "exam", rows[500:], ["cyrillic", *OLD], split="test"),
    }
    return {
        "start_from": str(trained.path),
        "freeze": True,
        "languages": {"cyrillic": {"tokenizer": "char"}},
        "corpora": corpora,
        "train": {"steps": 500, "batch_size": 16, "learning_rate": 0.01}
        | {"validate_every": 0.5, "checkpoint_every": 1.0},
    }


def test_a_new_language_reaches_all_the_old_and_they_do_not_change(trained, grown, tmp_path):
    run = sigmagraph.train(write_graph(tmp_path, grown), ["train.keep=average"])
    old, new = weights_of(trained.path), weights_of(run.path)
    assert_close({name: new[name] for name in old}, old, rtol=0, atol=0)
    lines = ["cafe", "abz", "ffffffff"]
    assert run.search(lines, "latin", "greek") == trained.search(lines, "latin", "greek")
    rows = cipher_rows(40, seed=2)
    sources = [row["latin"].translate(str.maketrans("abcdef", "абвгде")) for row in rows]
    for name in OLD:
        outputs = run.translate(sources, "cyrillic", name)
        assert sum(output == row[name] for output, row in zip(outputs, rows, strict=True)) >= 34


def test_without_freezing_the_old_weights_are_only_the_start(trained, grown, tmp_path):
    run = sigmagraph.train(
        write_graph(tmp_path, grown), ["freeze=false", "train.steps=6", "train.learning_rate=1e-4"]
    )
    name = "dictionary:digits.weight"
    assert 0 < (weights_of(run.path)[name] - weights_of(trained.path)[name]).abs().max() < 1e-2
    assert run.translate(["cafe"], "latin", "greek") == ["γαζε"]


@pytest.mark.parametrize(
    ("override", "words"),
    [
        ("model.width=16", "model must stay as in that run"),
        ("languages.latin.tokenizer=word", "languages.latin must stay"),
        ("languages.cyrillic.vocabulary=latin", "already trained and frozen"),
        ("routes=cyrillic-digits-latin-digits", "latin-digits, which is frozen"),
        ("start_from=null", "freeze"),
        ("start_from=gone", "no such folder"),
    ],
)
def test_what_cannot_grow_is_refused(grown, command, tmp_path, override, words):
    grown["languages"] |= {name: {} for name in OLD} if override == "start_from=null" else {}
    result = command("train", write_graph(tmp_path, grown), override)
    assert (result.code, words in result.err) == (2, True), result.err


def test_one_model_for_all_is_copied_so_that_it_can_be_frozen(config, grown, tmp_path):
    (tmp_path / "old").mkdir()
    config["corpora"].pop("exam")
    old = sigmagraph.train(write_graph(tmp_path / "old", config), ["sharing=all"])
    graph = write_graph(tmp_path, grown | {"start_from": str(old.path)})
    run = sigmagraph.train(graph, ["train.steps=20", "train.learning_rate=1e-4"])
    lines = ["cafe", "abz", "ffffffff"]
    for name in OLD[1:]:
        assert run.search(lines, "latin", name) == old.search(lines, "latin", name)
    shared, own = (
        {name.split(".", 1)[1]: w for name, w in weights_of(path).items() if name.startswith(part)}
        for path, part in [(old.path, "decoder:*."), (run.path, "decoder:cyrillic.")]
    )
    assert 0 < max((own[name] - shared[name]).abs().max() for name in shared) < 1e-2
    assert Job.of(graph, ["sharing=all"]).experiment.sharing == "language"
    assert Job.of(graph, ["freeze=no"]).experiment.sharing == "all"


def test_old_languages_that_become_connected_are_scored(config, tmp_path):
    text = write_corpus(tmp_path, "text", cipher_rows(60), ["greek"])
    corpora = {"pairs": write_corpus(tmp_path, "pairs", cipher_rows(60), OLD[:2]), "text": text}
    old = sigmagraph.train(write_graph(tmp_path, config | {"corpora": corpora}))
    growth = {
        "start_from": str(old.path),
        "freeze": True,
        "corpora": {"more": write_corpus(tmp_path, "more", cipher_rows(60), OLD[::2])},
        "train": config["train"],
    }
    run = sigmagraph.train(write_graph(tmp_path, growth))
    scored = json.loads((run.path / "run.json").read_text())["validation"]
    assert {"latin-digits", "latin-greek", "greek-latin"} <= scored.keys()


def test_a_new_edge_with_only_frozen_modules_is_refused(config, tmp_path, command):
    chain = config | {"edges": ["latin <-> digits", "digits <-> greek"]}
    old = sigmagraph.train(write_graph(tmp_path, chain), ["train.steps=40", "routes=supervised"])
    growth = config | {"start_from": str(old.path), "freeze": True, "edges": "latin -> greek"}
    result = command("train", write_graph(tmp_path, growth), "--dry-run")
    assert (result.code, "could not learn" in result.err) == (2, True), result.err


def test_listed_edges_longer_texts_and_idle_edges(trained, grown, tmp_path, caplog):
    grown["corpora"]["long"] = write_corpus(tmp_path, "long", [{"latin": "a" * 30}], ["latin"])
    graph = write_graph(tmp_path, grown | {"edges": "cyrillic <-> digits"})
    plan = Job.of(graph).plan()
    assert len(plan.experiment.graph().edges) == 6 + 2
    assert (plan.data.languages["latin"].limit, "latin is frozen" in caplog.text) == (8, True)
    assert Job.of(graph, ["freeze=false"]).plan().data.languages["latin"].limit > 30
    assert "they may get worse" in caplog.text


def test_a_function_is_not_inherited_unasked(trained, grown, command, tmp_path):
    file = shutil.copytree(trained.path, tmp_path / "copy") / "config.json"
    config = json.loads(file.read_text())
    config["edges"]["latin -> greek"] = {"function": "planted.call"}
    file.write_text(json.dumps(config))
    result = command("train", write_graph(tmp_path, grown), "start_from=copy", "--dry-run")
    assert (result.code, "If you trust it" in result.err) == (2, True)
