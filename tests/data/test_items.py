"""Several right answers: all are trained on, any counts, and no division parts them."""

from itertools import combinations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sigmagraph.data.corpus import EvaluationSet
from sigmagraph.data.dataset import Dataset
from sigmagraph.data.hold_out import hold_out
from sigmagraph.data.items import Grouping
from sigmagraph.data.loading import CorpusOptions, read_corpus
from sigmagraph.data.text.language import LanguageOptions
from sigmagraph.evaluation.report import rows_for
from sigmagraph.graph import paths


def corpora(rows, grouping=None, **keys):
    """From rows of cells in x, y and z, or from a text such as `a=1 b=2`."""
    rows = [row.split("=") for row in rows.split()] if isinstance(rows, str) else rows
    named = [dict(zip("xyz", row, strict=False)) for row in rows]
    return read_corpus("c", CorpusOptions(rows=named, **keys), "xyz", grouping=grouping)


def items(rows, grouping=None, **keys):
    return corpora(rows, grouping, **keys)[0].items().tolist()


def scored(rows, source="x", target="y", **keys):
    return list(zip(*EvaluationSet.of(corpora(rows, **keys)).between(source, target), strict=True))


def test_every_answer_is_trained_on():
    options = {name: LanguageOptions() for name in "xy"}
    data = Dataset.of(options, corpora([(["a", "b"], ["1", "2"]), ("c", "3")]))
    [found], (x, y) = data.examples("x", "y"), data.languages.values()
    pairs = [x.decode(found.source[row]) + y.decode(found.target[row]) for row in found.rows]
    assert pairs == ["a1", "a2", "b1", "b2", "c3"]


def test_many_lists_in_a_row_are_not_multiplied_out():
    [corpus] = corpora([(list("abc"), list("123"), list("AB"))])
    rows = zip(*corpus.spelled_out().texts.values(), strict=True)
    assert list(map("".join, rows)) == ["a1A", "b2B", "c3A"]


def test_a_list_of_columns_for_the_source_may_be_a_second_input(caplog):
    corpora("go=went=PST", columns={"x": 1, "y": [2, 3]})
    assert "WARNING" not in caplog.text
    corpora("go=went=PST", columns={"x": [1, 3], "y": 2})
    assert "WARNING" in caplog.text and "x+features-y" in caplog.text


def test_an_item_is_scored_once_against_all_its_answers():
    rows = "a=1 b=2 a=3 c=2"
    assert scored(rows) == [("a", ["1", "3"]), ("b", ["2"]), ("c", ["2"])]
    assert scored(rows, "y", "x") == [("1", ["a"]), ("2", ["b", "c"]), ("3", ["a"])]
    assert len(scored(rows, group_by=[])) == 4
    caseless = Grouping(languages={"x": LanguageOptions(lowercase="turkish")})
    assert scored("I=1 ı=2 i=3", grouping=caseless) == [("I", ["1", "2"]), ("i", ["3"])]


def test_sources_that_are_read_together_must_all_be_the_same():
    rows = EvaluationSet.of(corpora("dream=PST=dreamt dream=PRS=dreams dream=PST=dreamed"))
    assert rows.references(["x", "y"], "z") == {0: ["dreamt", "dreamed"], 1: ["dreams"]}
    assert rows_for(paths.Path.named("x+y-z"), rows, {}) == (
        [(("x", "dream"), ("y", "PST")), (("x", "dream"), ("y", "PRS"))],
        [["dreamt", "dreamed"], ["dreams"]],
    )


def test_a_graph_tells_the_sources():
    languages = {name: LanguageOptions() for name in "xyz"}
    assert Grouping.of(languages, [("y", "x")], ["auto"]).sources == ["y"]
    together = Grouping.of(languages, [("x", "z"), ("y", "z")], ["x + y - z"])
    assert items("a=1=A a=2=B a=1=C", together) == [0, 1, 0]


def test_a_held_out_row_is_found_again_however_its_letters_are_spelled():
    rows = [(f"e\u0301{n}", f"a\u0303\n{n}") for n in range(20)]
    earlier = EvaluationSet([{"x": ["\xe97"], "y": ["\xe3 7"]}])
    _, held = hold_out(corpora(rows), 0.2, earlier)
    assert list(held.texts["x"]) == ["e\u03017"]


def test_running_tokens_count_by_their_frequency():
    rows = "jn=in vnd=und jn=in jn=ihn jn=in"
    assert [right for _, [right] in scored(rows)] == ["in", "und", "in", "ihn", "in"]
    assert items(rows) == [0, 1, 2, 3, 4]
    assert items(rows, group_by="x") == [0, 1, 0, 0, 0]


def test_which_rows_are_one_item():
    assert items("a=1 b=2 a=3 c=2") == [0, 1, 0, 1]
    assert items("a=1 b=2 a=3 c=2", Grouping(["x"])) == [0, 1, 0, 3]
    assert items("a=1 b=2 a=3 c=2", Grouping(["y"])) == [0, 1, 2, 1]
    assert items([(["a", "b"], "1"), ("c", "2"), ("b", "3")]) == [0, 1, 0]
    assert items("a=1=A b=1=B a=2=C =3=D =4=E") == [0, 1, 0, 3, 4]
    assert items("a=1=A a=2=B a=1=C", group_by="x+y") == [0, 1, 0]


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(("rows", "labels"), [(12, 2), (630, 30)])
def test_labels_join_no_rows_and_pool_no_answers(rows, labels, order):
    table = [(f"text {n}", f"label {n % labels}")[::order] for n in range(rows)]
    assert items(table) == list(range(rows))
    assert {len(right) for _, right in scored(table) + scored(table, "y", "x")} == {1}


def test_a_chain_of_shared_words_makes_no_giant_item():
    chain = [(f"x{n // 2}", f"y{(n + 1) // 2}") for n in range(40)]
    assert items(chain) == [n // 2 * 2 for n in range(40)]


lexicons = st.lists(st.integers(1, 4), min_size=8, max_size=20).flatmap(
    lambda sizes: st.permutations(
        [(f"w{word}", f"p{word}.{n}") for word, size in enumerate(sizes) for n in range(size)]
    )
)


@settings(max_examples=30)
@given(rows=lexicons, seed=st.integers(0, 99))
def test_no_source_is_in_two_parts(rows, seed):
    divide = {"test": 0.2, "valid": 1, "pairs": 0.5, "seed": seed}
    for parts in corpora(rows, divide=divide), list(hold_out(corpora(rows), 0.3)):
        words = [  # which the pronunciations tell too
            {text[1:].split(".")[0] for texts in part.texts.values() for text in texts}
            for part in parts
        ]
        assert not any(one & other for one, other in combinations(words, 2))
        assert sum(map(len, parts)) == len(rows)


def test_a_count_is_met_by_passing_over_items_that_are_too_large():
    for seed in range(5):
        test, _ = corpora("a=1 a=2 a=3 b=4 c=5", divide={"test": 2, "seed": seed})
        assert list(test.texts["x"]) == ["b", "c"]


def test_rows_that_share_no_source_are_dealt_in_the_order_of_the_shuffle():
    rows = [(str(n), f"label {n % 3}") for n in range(50)]
    first = sorted(np.random.default_rng(0).permutation(50)[:5])
    (test, _), (_, held) = corpora(rows, divide={"test": 5}), hold_out(corpora(rows), 0.1)
    assert list(test.texts["x"]) == list(held.texts["x"]) == list(map(str, first))
