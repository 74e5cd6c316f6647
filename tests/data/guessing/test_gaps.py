"""Marks for a gap, rows in one language, and columns that training does not read."""

import pytest

from sigmagraph.data.loading import CorpusOptions, read_corpus


def read(*lines, **options):
    rows = [dict(zip("xyz", line.split("|"), strict=False)) for line in lines]
    corpora = read_corpus("c", CorpusOptions(rows=rows, **options), "xyz")
    return {
        each.name: ["|".join(row) for row in zip(*each.texts.values(), strict=True)]
        for each in corpora
    }


def test_a_mark_is_a_gap_only_as_a_whole_cell(caplog):
    assert read("a| ? |b?", "c|d|?", missing="?") == {"c": ["a||b?", "c|d|"]}
    assert read("a|-99|b", "NA|c|d", missing=[-99, "NA"]) == {"c": ["a||b", "|c|d"]}
    assert "missing" not in caplog.text


@pytest.mark.parametrize("mark", ["?", "-", "--", "—", "NA", "n/a", "Ø"])
def test_a_usual_mark_is_a_gap_unless_the_marks_are_named(mark, caplog):
    lines = ["a|b|c", f"{mark}|c|d", f"{mark}|d|e", f"e|{mark}|f"]
    assert read(*lines, missing=[]) == {"c": lines}
    assert not caplog.messages
    assert read(*lines, missing="!") == {"c": lines}
    [warning] = caplog.messages
    assert "3 cells" in warning and f'`missing: ["!", "{mark}"]`' in warning
    assert read(*lines) == {"c": ["a|b|c", "|c|d", "|d|e", "e||f"]}


def test_a_rare_mark_is_a_gap_and_is_not_cut_into_answers():
    assert read("?|a|b", *["c|d|e"] * 300)["c"][0] == "|a|b"
    assert read("n/a|a|b", "n/a|c/d|e", answer_separator="/") == {"c": ["|a|b", "|c|e"]}


@pytest.mark.parametrize(
    "lines",
    [
        ["who|PRON", "?|PUNCT", "me|PRON", ",|PUNCT", "?|PUNCT", "yes|INTJ", ".|PUNCT"],
        ["null|0", "null|0", "na|on", "na|at"],
        ["NA|a", "NA|b", *["c|d"] * 300],
    ],
)
def test_plausible_text_gets_no_warning(lines, caplog):
    assert read(*lines) == {"c": lines}
    assert "WARNING" not in caplog.text


def test_a_mark_is_found_beside_a_stray_symbol_and_among_answers():
    assert read("?|a|b", "？|c|d", "…|e|f") == {"c": ["|a|b", "|c|d", "…|e|f"]}
    [corpus] = read_corpus("c", CorpusOptions(rows=[{"x": "a / ?"}], answer_separator="/"), "x")
    assert list(corpus.texts["x"].cells()) == [["a"]]


def test_a_mark_in_one_column_takes_no_running_token_from_another():
    lines = ["?|QUESTION", ",|COMMA", ".|STOP", "who|?"]
    assert read(*lines) == {"c": lines}


def test_single_cells_are_kept_only_when_asked_for(caplog):
    lines = "a|b|", "c||", "?||d", "e|f|g", "h||"
    aligned = {"c": ["a|b|", "e|f|g"]}
    kept = read(*lines, missing="?", single_cells=True)
    assert list(kept.items()) == [*aligned.items(), ("c.x", ["c", "h"]), ("c.z", ["d"])]
    assert "3 rows have text in only one language" in caplog.text
    assert "dropped" not in caplog.text
    assert read(*lines, missing="?") == aligned
    assert read(*lines, missing="?", single_cells=True, split="test") == aligned
    assert "acts only on training rows" in caplog.text
    assert read("a|", "|b", single_cells=True) == {"c.x": ["a"], "c.y": ["b"]}


def test_a_second_column_is_said_not_to_be_trained_on(caplog):
    columns = {"lemma": [1, 3], "form": 2}
    read("hop|hopped|V;PST", columns=columns, split="test")
    assert not caplog.messages
    assert read("hop|hopped|V;PST", columns=columns) == {"c": ["hop|hopped"]}
    assert "route lemma+features-form" in caplog.text
