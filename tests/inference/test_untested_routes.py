"""Directions that no row tests: their vote, the notice, and rows joined through a third."""

import json
import math
from functools import partial

import pytest
from toys import cipher_rows, plan_of, write_corpus, write_graph

import sigmagraph
from sigmagraph.data.corpus import EvaluationSet
from sigmagraph.graph.paths import Path
from sigmagraph.training.loop import Loop

# Longer than the training words, so that the routes err, and differ.
WORDS = [
    a["latin"] + b["latin"][:2] for a, b in zip(cipher_rows(80), cipher_rows(80, 1), strict=True)
]


def test_each_line_gets_the_answer_that_both_routes_together_find_likeliest(trained):
    assert trained.untested("latin", "greek") == [("latin", "greek"), ("latin", "digits", "greek")]
    assert trained.untested("latin", "digits") == []
    routes = [], ["digits"]
    direct, pivot = (trained.translate(WORDS, "latin", "greek", via) for via in routes)

    def merit(word, text):
        both = sum(trained.score([word], [text], "latin", "greek", v, beam=4)[0] for v in routes)
        [back] = trained.score([text], [word], "greek", "latin", []) if text else [-math.inf]
        return both / (len(text) + 1) + back / (len(word) + 1)

    agreed = [
        max(texts, key=partial(merit, word))
        for word, *texts in zip(WORDS, direct, pivot, strict=True)
    ]
    assert agreed not in (direct, pivot)
    assert trained.translate(WORDS, "latin", "greek") == agreed
    [line] = trained.translate([" ".join(WORDS[:9])], "latin", "greek")
    assert line.split() == " ".join(agreed[:9]).split()
    for beam in trained.search(WORDS, "latin", "greek", decoding=sigmagraph.Decoding(beam=3)):
        assert len({h.text for h in beam}) == len(beam) <= 3
        assert sum(h.probability for h in beam) < 1 + 1e-6
    guesses = trained.fill([{"latin": word, "greek": ""} for word in WORDS])
    assert all(text in (guess.text, "") for guess, text in zip(guesses, agreed, strict=True))
    rows = [{"latin": word, "greek": text} for word, text in zip(WORDS, agreed, strict=True)]
    scores = trained.evaluate(rows)["routes"]
    assert (
        scores["latin-*-greek"]["sentence_accuracy"]
        == 1
        > scores["latin-greek"]["sentence_accuracy"]
    )


def test_translate_says_when_a_route_is_untested(trained, command, tmp_path):
    (tmp_path / "in").write_text("cab\n\n")
    request = "translate", trained.path, "--input=in", "--from=latin"
    voted = command(*request, "--to=greek", "--json")
    assert "untested" in voted.err and "latin-greek and latin-digits-greek vote" in voted.err
    first, blank = map(json.loads, voted.out.splitlines())
    assert first["untested"] and first["translation"] == "γαβ" and blank["intermediate"] == []
    assert command(*request, "--to=greek", "--show-route").out == "γαβ\n\n"
    for flags in ["--to=digits"], ["--to=greek", "--direct"]:
        assert "untested" not in command(*request, *flags).err


def test_a_route_without_a_rival_is_untested_too(unsure):
    assert unsure.untested("latin", "greek") == [("latin", "digits", "greek")]


def test_rows_are_joined_through_texts_that_have_one_partner():
    pairs = [{"a": "1", "b": "one"}, {"b": "one", "c": "eins"}, {"a": "2", "b": "two"}]
    pairs += [{"b": "two", "c": "zwei"}, {"b": "two", "c": "zwo"}, {"b": "three", "c": "drei"}]
    rows = EvaluationSet([{name: [text] for name, text in row.items()} for row in pairs])
    assert rows.joined({("c", "a")}, 1).rows == [*rows.rows, {"a": ["1"], "c": ["eins"]}]
    assert rows.joined({("c", "a")}, 2).rows == rows.joined({("a", "b")}, 1).rows == rows.rows


def test_joined_rows_validate_a_direction_without_pairs(config, tmp_path):
    rows = cipher_rows(40, seed=3)
    for name, languages in ("check", ["latin", "digits"]), ("other", ["digits", "greek"]):
        config["corpora"][name] = write_corpus(tmp_path, name, rows, languages, split="valid")
    loop = Loop(plan_of(config))
    assert Path.of("latin", "greek") in loop.paths
    assert loop.evaluation_set.between("latin", "greek")[1] == [[row["greek"]] for row in rows]


def test_a_key_limits_the_scored_routes(config, tmp_path):
    graph = write_graph(tmp_path, config)

    def scored(value, name):
        run = sigmagraph.train(graph, [f"scored_routes={value}", f"out={name}"])
        results = json.loads((run.path / "results.json").read_text())
        return [*results["routes"], *results["round_trips"]]

    assert scored("[digits-latin,latin-digits-greek]", "named") == [
        "digits-latin",
        "latin-digits-greek",
    ]
    assert len(scored(2, "counted")) == 2
    for wrong, message in ("latin-grek", "greek"), ("0", "greater than 0"):
        with pytest.raises(sigmagraph.UserError, match=message):
            sigmagraph.dry_run(graph, [f"scored_routes={wrong}"])
