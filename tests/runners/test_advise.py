"""Which pairs to collect next."""

import json
import math
import random

import numpy as np
import openpyxl
import pytest
from toys import cipher_rows, write_corpus, write_graph

import sigmagraph
from sigmagraph.evaluation.forecast import EXPONENT, Forecast
from sigmagraph.inference.asking import most_telling, worth_translating


def test_the_lazy_choice_equals_the_plain_one():
    rng = np.random.default_rng(0)
    tells, chances, weights = (
        rng.random((30, 20)) * (rng.random((30, 20)) < 0.3),
        rng.random(20) / 2,
        rng.random(20),
    )
    asked, left, known = most_telling(tells, chances, weights, 30), list(range(30)), chances
    for question in asked:
        gains = (tells[left] - known).clip(min=0) @ weights
        assert question == (left.pop(gains.argmax()), pytest.approx(gains.max()))
        known = np.maximum(known, tells[question.number])
    assert not left


def test_texts_are_chosen_for_what_is_common_doubtful_and_new():
    texts = ["abab", "xyxy", "xyx", "yxy", "qq", "abq"]
    assert [n for n, _ in worth_translating(texts, [1] * 6, ["abab", "ab"], 2)] == [1, 5]
    assert worth_translating(texts, [1, 0, 0, 0, 1, 1], ["abab", "ab"], 1)[0].number == 5


def both_ways(values):
    return values | {hop[::-1]: value for hop, value in values.items()}


def test_a_forecast_agrees_with_a_hand_worked_one():
    rows = both_ways({("a", "b"): 100, ("b", "c"): 100, ("a", "c"): 0})
    scores = both_ways({("a", "b"): 0.9, ("b", "c"): 0.5})
    ab, bc, power = 0.896, 0.5, 2**-EXPONENT  # the scores, smoothed
    gains = {item.languages: item.gain for item in Forecast("abc", rows, scores).ranked(100)}
    assert list(gains) == [("b", "c"), ("a", "c"), ("a", "b")]
    assert gains["b", "c"] == pytest.approx((bc**power - bc) * (1 + ab) / 3)
    assert gains["a", "c"] == pytest.approx(((ab * bc) ** power - ab * bc) / 3)
    [best, *others] = Forecast("abc", rows, scores).ranked(100, [("a", "b")])
    assert best.languages == ("a", "b") and [item.gain for item in others] == [0, 0]


def test_a_language_without_any_pairs_comes_first():
    rows = both_ways({("a", "b"): 100, ("b", "c"): 0, ("a", "c"): 0})
    advice = Forecast("abc", rows, both_ways({("a", "b"): 0.8})).ranked(100)
    assert advice[-1].languages == ("a", "b") and all(map(math.isfinite, (a.gain for a in advice)))


def test_the_command_ranks_pairs_of_languages(unsure, command):
    ranked = json.loads(command("advise", unsure.path, "--json").out)
    assert len({tuple(item["languages"]) for item in ranked}) == 3
    assert [item["gain"] for item in ranked] == sorted(
        (item["gain"] for item in ranked), reverse=True
    )
    [best, *_] = json.loads(command("advise", unsure.path, "--json", "--for", "greek-digits").out)
    assert best["languages"] == ["digits", "greek"]
    assert "--from" in command("advise", unsure.path).out
    for flags in ["--for", "greek-latn"], ["--for", "greek"], ["--rows=0"], ["--from=latin"]:
        assert command("advise", unsure.path, *flags).code == 2


def test_the_sheet_has_unpaired_texts_and_trains_once_it_is_filled(unsure, command, tmp_path):
    request = "advise", unsure.path, "--from=latin", "--to=digits", "--rows=20"
    assert command(*request, "--out=ask.xlsx").code == 0
    book = openpyxl.load_workbook("ask.xlsx")
    header, *cells = book.active.rows
    words = [word.value for word, _ in cells]
    assert [cell.value for cell in header] == ["latin", "digits"] and len(set(words)) == 20
    assert set(words) <= set((unsure.path.parent / "latin.latin").read_text().split())
    assert command(*request).out == "latin\tdigits\n" + "".join(f"{word}\t\n" for word in words)
    for word, answer in cells[:15]:
        answer.value = " ".join(word.value.translate(str.maketrans("abcdef", "123456")))
    book.save("ask.xlsx")
    plan = sigmagraph.dry_run(
        unsure.path.parent / "graph.yaml", [f"corpora.new.table={tmp_path}/ask.xlsx"]
    )
    assert plan["routes"]["latin-digits"]["rows"] == 60 + 15
    assert command(*request, "--out=ask.xlsx").code == 2  # the answers are never written over


def test_no_text_of_a_pair_or_an_exam_is_asked_for(unsure, command, tmp_path):
    files = ("stone", "exam", "check")
    known = [(unsure.path.parent / f"{name}.latin").read_text().split()[0] for name in files]
    (tmp_path / "in").write_text("\n".join([*known, "=ffffff", "", "=ffffff"]))
    asked = command("advise", unsure.path, "--from=latin", "--to=digits", "--input=in")
    assert asked.out == "latin\tdigits\n =ffffff\t\n"


def test_the_advice_finds_the_letters_that_no_pair_has(tmp_path):
    rows = cipher_rows(900)
    plain = [row for row in rows if "f" not in row["latin"]]
    pool = plain[60:] + [row for row in rows if "f" in row["latin"]][:5]
    random.Random(0).shuffle(pool)
    corpora = {
        "pairs": write_corpus(tmp_path, "pairs", plain[:60], ["latin", "greek"]),
        "text": write_corpus(tmp_path, "text", pool, ["latin"]),
    }
    graph = {"languages": {"latin": {}, "greek": {}}, "corpora": corpora, "model": "counts"}
    run = sigmagraph.train(write_graph(tmp_path, graph))
    assert all("f" in text for text, _ in run.to_translate("latin", "greek", 2))
    (tmp_path / "text.latin").unlink()
    with pytest.raises(sigmagraph.UserError, match="--input"):
        run.to_translate("latin", "greek")
