"""A trained graph that gains a language."""

import pytest
from torch.testing import assert_close
from toys import cipher_rows, weights_of, write_corpus, write_graph

import sigmagraph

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
        "train": {"steps": 500, "validate_every": 0.5, "batch_size": 16, "learning_rate": 0.01},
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
        ("languages.cyrillic.vocabulary=latin", "already trained"),
        ("routes=cyrillic-digits-latin-digits", "latin-digits, which is frozen"),
        ("start_from=null", "freeze"),
        ("start_from=gone", "no such folder"),
    ],
)
def test_what_cannot_grow_is_refused(grown, command, tmp_path, override, words):
    grown["languages"] |= {name: {} for name in OLD} if override == "start_from=null" else {}
    result = command("train", write_graph(tmp_path, grown), override)
    assert (result.code, words in result.err) == (2, True), result.err


def test_freezing_is_refused_where_one_model_serves_all(config, grown, command, tmp_path):
    (tmp_path / "old").mkdir()
    config["corpora"].pop("exam")
    old = sigmagraph.train(
        write_graph(tmp_path / "old", config), ["sharing=all", "routes=supervised"]
    )
    result = command("train", write_graph(tmp_path, grown), f"start_from={old.path}")
    assert (result.code, "sharing: all" in result.err) == (2, True)
