"""YAML is read as people mean it."""

import pytest

from sigmagraph import UserError
from sigmagraph.config.yaml import parse_yaml


@pytest.mark.parametrize(
    "text", ["007", "0x10", "no", "on", "1:30", "2024-05-01", ".inf", "=", "٣"]
)
def test_text_stays_text(text):
    assert parse_yaml(f"key: {text}", "f").value == {"key": text}


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("[1e-3, .5, 1_000, -2, '7', TRUE, ~]", [0.001, 0.5, 1000, -2, "7", True, None]),
        ("{1: a, true: b, null: c}", {"1": "a", "true": "b", "null": "c"}),
        ("{english:, german:{}}", {"english": None, "german": {}}),
        ("!!python/tuple [a, b]", ["a", "b"]),
        ("[&a {x: 1, y: 2}, {y: 3, <<: *a}]", [{"x": 1, "y": 2}, {"x": 1, "y": 3}]),
        ("# nothing", None),
    ],
)
def test_values(text, value):
    assert repr(parse_yaml(text, "f").value) == repr(value)


def test_an_alias_is_a_copy():
    value = parse_yaml("a: &a {x: 1}\nb: *a", "f").value
    value["b"]["x"] = 2
    assert value["a"] == {"x": 1}


def test_lines():
    document = parse_yaml("# title\na:\n  b:\n    - x\n    - y\nc: 1", "f")
    keys = ["a"], ["a", "b", 1], ["c", "absent"], ["absent"]
    assert [document.line_of(key) for key in keys] == [2, 5, 6, None]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a: &a {x: 1}\nb:\n  <<: *a\n  y: 1\n  y: 2", "line 5: the key 'y' is given twice"),
        ("a: 1\n[b]: 2", "line 2.*plain name"),
        ("a: 1\nb: {<<: 1}", "line 2.*mapping"),
        ("a: é".encode("cp1252"), "save it as UTF-8"),
    ],
)
def test_mistakes(content, message):
    with pytest.raises(UserError, match=message):
        parse_yaml(content, "f")
