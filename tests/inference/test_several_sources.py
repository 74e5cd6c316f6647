"""Translating from several cells, by one multi-source hop or by a vote."""

import json
import math
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from rapidfuzz.distance import Levenshtein
from toys import assert_agreement, cipher_rows, cognate_rows, write_graph
from word_lists import word_list_config

import sigmagraph
from sigmagraph import Decoding, UserError
from sigmagraph.graph import paths
from sigmagraph.training.validation import Validation

UNSEEN = cognate_rows(260)[200:]
OTHERS = ["East", "South", "West"]


def accuracy(run, sources):
    found = run.translate([[row[name] for name in sources] for row in UNSEEN], sources, "North")
    return np.mean([text == row["North"] for text, row in zip(found, UNSEEN, strict=True)])


def test_more_sources_tell_what_one_cannot(word_list):
    alone = word_list.translate([row["West"] for row in UNSEEN], "West", "North")
    assert np.mean([a == row["North"] for a, row in zip(alone, UNSEEN, strict=True)]) < 0.8
    assert min(accuracy(word_list, OTHERS), accuracy(word_list, ["South", "West"])) > 0.9


def test_cells_come_as_tabs_lists_dictionaries_or_a_frame(word_list, command):
    rows = [{"East": "p e s u", "South": "p a t o"}, {"East": None, "South": "m i t o"}]
    expected = ["f i t o", "m i t o"]
    for lines in (
        rows,
        pd.DataFrame(rows),
        (list(row.values()) for row in rows),
        ["p e s u\tp a t o", "\tm i t o"],
    ):
        assert word_list.translate(lines, ["East", "South"], "North") == expected
    Path("in").write_text("p e s u\tp a t o\n\n\tm i t o\n\t\n")
    request = "translate", word_list.path, "--from=East", "--from=South", "--to=North", "--input=in"
    result = command(*request)
    assert (result.out, result.err) == ("f i t o\n\nm i t o\n\n", "route: East+South-North\n")
    pivoted = command(*request, "--via", "West", "--show-route").out.splitlines()[0]
    assert pivoted.split("\t")[0] == "b e t a"
    assert len(json.loads(command(*request, "--samples=3").out.split("\n")[0])["hypotheses"]) == 3


@pytest.mark.parametrize(
    ("lines", "sources", "words"),
    [
        (["p a"], ["East", "South"], "line 1 has 1 cells.*tabs"),
        (["a\tb\tc"], ["East", "South"], "3 cells"),
        (["a\tb"], ["East", "East"], "each once"),
        (["a\tb"], ["East", "North"], "both 'North'"),
        ([["a", 7]], ["East", "South"], "expected text"),
        ([7], "East", "expected text"),
        (7, "East", "list of lines"),
        (["a"], 7, "unknown language"),
        (["a"], [], "one or more"),
    ],
)
def test_mistaken_requests(word_list, lines, sources, words):
    with pytest.raises(UserError, match=words):
        word_list.translate(lines, sources, "North")


def test_without_multi_source_training_the_sources_vote(unsure):
    """Against a mixture and its risks, worked out from each source's own beam."""
    cells, wide = {"latin": "cafe", "greek": "γαζε"}, Decoding(beam=8, rerank=False, lookup=False)
    chances = {}
    for name, text in cells.items():
        for each in unsure.search([text], name, "digits", decoding=wide)[0]:
            chances[each.text] = chances.get(each.text, 0) + math.exp(each.log_prob) / 2
    risks = {
        text: sum(p * Levenshtein.distance(text.split(), y.split()) for y, p in chances.items())
        for text in chances
    }
    [found] = unsure.search([cells], list(cells), "digits", decoding=wide)
    assert [each.text for each in found] == sorted(risks, key=risks.get)[:8]
    assert math.exp(found[0].log_prob) == pytest.approx(chances[found[0].text])
    own = [unsure.score([text], ["3 1"], name, "digits")[0] for name, text in cells.items()]
    mixed = unsure.score([cells], ["3 1"], list(cells), "digits")
    assert mixed == pytest.approx([np.logaddexp(*own) - math.log(2)])
    [samples] = unsure.search([cells], list(cells), "digits", decoding=Decoding(samples=1500))
    drawn = Counter(sample.text for sample in samples)
    for text, count in drawn.most_common(3):
        [log_prob] = unsure.score([cells], [text], list(cells), "digits")
        assert count / 1500 == pytest.approx(math.exp(log_prob), abs=0.04)


def test_sources_that_vote_can_go_through_a_pivot(unsure):
    cells, request = {"latin": "cafe", "greek": "γαζε"}, ("latin", "digits")
    assert unsure.route(list(cells), *request) == ("latin+greek", "digits", "latin")
    [[voted]] = unsure.search([cells], list(cells), *request)
    assert len(voted.intermediate) == 1
    alone = [unsure.score([text], ["cafe"], name, *request)[0] for name, text in cells.items()]
    mixed = unsure.score([cells], ["cafe"], list(cells), *request)
    assert mixed == pytest.approx([np.logaddexp(*alone) - math.log(2)])


@pytest.mark.parametrize("sources", [["West"], ["South", "West"], OTHERS])
def test_fill_translate_and_evaluate_agree_on_cells_that_are_read_together(word_list, sources):
    rows = [row | {"South": ""} if number % 3 else row for number, row in enumerate(UNSEEN)]
    assert_agreement(word_list, rows, sources, "North")


@pytest.mark.parametrize("sources", [["latin"], ["latin", "digits"]])
def test_fill_translate_and_evaluate_agree_on_pivots_and_votes(unsure, sources):
    assert_agreement(unsure, cipher_rows(30, 5), sources, "greek")


def test_of_many_relatives_the_seven_nearest_are_read(tmp_path):
    """Of these ten, e and i are the same as a, and d and h differ from it most."""
    graph = write_graph(tmp_path, word_list_config(tmp_path, 10, rows=60, steps=2))
    run = sigmagraph.train(graph, ["train.validate_every=1.0"], progress=False)

    def read(sources):
        [[best]] = run.search([["p a k u"] * len(sources)], list(sources), "a")
        return best.log_prob

    assert read("bcdefghij") == read("bcefgij") != read("bcefgi")
    assert read("bdefghij") == read("bdefgij") != read("befgij")


def test_the_routes_from_one_source_can_vote(trained, command):
    [[voted]] = trained.search(["cafe"], "latin", "greek", vote=True)
    routes = [
        trained.search(["cafe"], "latin", "greek", via, decoding=Decoding(beam=8))[0][0]
        for via in ([], "digits")
    ]
    assert voted.text == "γαζε"
    assert math.exp(voted.log_prob) == pytest.approx(
        np.mean([math.exp(e.log_prob) for e in routes])
    )
    Path("in").write_text("cafe\n")
    request = "translate", trained.path, "--from=latin", "--to=greek", "--input=in", "--vote"
    assert command(*request).out == "γαζε\n"


@pytest.mark.parametrize(
    ("better", "worse", "p_value"), [(7, 0, 2 / 128), (3, 1, 2 * 5 / 16), (0, 0, 1)]
)
def test_a_pivot_needs_a_sign_test_that_counts_its_rivals(better, worse, p_value):
    direct, pivot, other = (paths.Path.of(*walk) for walk in ("ab", "acb", "adb"))
    gains = np.array([0.1] * better + [-0.5] * worse + [0] * 3)
    by_row = {direct: gains * 0, pivot: gains, other: gains * 0}
    found = Validation({path.name: {"score": 0} for path in by_row}, {}, by_row)
    found.test_pivots()
    assert found.routes["a-c-b"]["p_value"] == pytest.approx(p_value)
    assert "p_value" not in found.routes["a-b"]


@pytest.mark.slow
def test_a_side_input_chooses_the_form():
    rng, endings = np.random.default_rng(0), {"V;PST": "ed", "V;PRS;3;SG": "s", "V;PTCP": "ing"}
    lemmas = list(dict.fromkeys("".join(rng.choice(list("abklmop"), 4)) for _ in range(150)))
    rows = [
        {"lemma": lemma, "features": tags, "form": lemma + ending}
        for lemma in lemmas
        for tags, ending in endings.items()
    ]
    letters = {"tokenizer": "char", "vocabulary": "letters"}
    graph = {
        "languages": {"lemma": letters, "features": {}, "form": letters},
        "corpora": {"main": {"rows": rows[60:]}},
        "routes": ["lemma+features-form"],
    }
    run = sigmagraph.train(graph, ["train.steps=500"])
    assert run.evaluate(rows[:60])["routes"]["lemma+features-form"]["sentence_accuracy"] > 0.9
