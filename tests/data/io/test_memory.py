"""Rows in memory read as the same rows in a file would."""

import json
import pickle
from collections import namedtuple
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from sigmagraph import UserError
from sigmagraph.config.options import checked
from sigmagraph.data.loading import CorpusOptions, read_corpus

ROWS = [
    {"x": "007", "y": 7, "z": "a"},
    {"x": "NA", "y": None, "z": "b"},
    {"x": None, "y": 12, "z": "c"},
]
CELLS = {"x": [["007"], ["NA"], [""]], "y": [["7"], [""], ["12"]], "z": [["a"], ["b"], ["c"]]}


def cells(options):
    [corpus] = read_corpus("c", options, "xyz")
    return {language: list(texts.cells()) for language, texts in corpus.texts.items()}


def read(rows, **options):
    return cells(checked(CorpusOptions, {"rows": rows, **options}))


@pytest.mark.parametrize(
    "given",
    [
        list,
        iter,
        pd.DataFrame,
        lambda rows: pd.DataFrame(rows).convert_dtypes(),
        lambda rows: pd.DataFrame(rows).astype("category"),
        lambda rows: pd.DataFrame(rows).assign(when=pd.Timestamp(0), image=lambda _: [print] * 3),
        lambda rows: pd.DataFrame(rows).to_dict("records"),
        lambda rows: [namedtuple("Row", "x y z")(**row) for row in rows],
    ],
)
def test_every_kind_of_rows_can_be_pickled_and_read_twice(given):
    options = CorpusOptions(rows=given(ROWS))
    assert cells(options) == cells(options) == cells(pickle.loads(pickle.dumps(options))) == CELLS


def test_numbers_lists_and_nested_keys():
    frame = pd.DataFrame({"x": np.float32([0.1, 2]), "z": [np.array(["a", "b"]), (True, None)]})
    assert read(frame) == {"x": [["0.1"], ["2"]], "z": [["a", "b"], ["true"]]}
    nested = [{"translation": {"en": "one", "de": "eins"}}]
    columns = {"x": "translation.en", "z": "translation.de"}
    assert read(nested, columns=columns) == {"x": [["one"]], "z": [["eins"]]}


def test_columns_by_header_and_by_position():
    frame = pd.DataFrame({"First one": ["a"], "other": ["b"]})
    for rows in frame, frame.to_dict("records"):
        assert read(rows, columns={"x": 2, "z": "first_one"}) == {"x": [["b"]], "z": [["a"]]}
    assert read([("a", "b")], columns={"x": 2, "z": 1}) == {"x": [["b"]], "z": [["a"]]}


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (7, "expected a list of dictionaries.*not 7"),
        ("words.csv", "as `table`"),
        (Path("words.csv"), "as `table`"),
        ({"x": ["a"], "z": ["b"]}, "pandas.DataFrame"),
        (["a", "b"], "row 1 is of type str"),
        ([{"x": "a"}, None], "row 2 is of type NoneType"),
        ([], "empty"),
        (pd.DataFrame(), "empty"),
        ([{"q": "a"}], r"its keys are \['q'\]"),
        ([{"x": "a"}, {"x": b"b"}], "row 2: 'x' holds b'b', not text"),
        (pd.DataFrame([["a", "b"]], columns=["x", "x"]), "several columns"),
    ],
)
def test_anything_else_is_refused(rows, message):
    with pytest.raises(UserError, match=message):
        read(rows)


def test_saved_settings_hold_no_rows():
    saved = CorpusOptions(rows=[{"x": "a secret"}]).model_dump(mode="json")
    assert "secret" not in json.dumps(saved)
    reopened = CorpusOptions(**saved)
    assert reopened.model_dump(mode="json") == saved
    with pytest.raises(UserError, match="not saved"):
        cells(reopened)
