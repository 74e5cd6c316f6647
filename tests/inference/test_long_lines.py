"""No part of a long line is left out, and no word is translated twice."""

from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from toys import cipher_rows, toy_network, translator_of

from sigmagraph import UserError
from sigmagraph.graph import paths
from sigmagraph.inference.parts import parts_of
from sigmagraph.inference.text_edge import TextEdge

LANGUAGE = toy_network(limit=12).languages["x"]


def test_each_word_of_a_long_line_is_translated_and_only_once(trained, command, monkeypatch):
    words = [row["latin"] for row in cipher_rows(40)]
    alone = dict(zip(words, trained.translate(words, "latin", "greek", via=[]), strict=True))
    lines = [words * 300, *([word] for word in words), words[::-1]]
    Path("in").write_text("\n".join(map(" ".join, lines)))
    asked, write = [], TextEdge.write
    monkeypatch.setattr(TextEdge, "write", lambda *all: asked.extend(all[1]) or write(*all))
    monkeypatch.setattr("runners.translate.CHUNK", 2)
    done = command(
        "translate", trained.path, "--from=latin", "--to=greek", "--direct", "--input=in"
    )
    assert done.out.splitlines() == [" ".join(map(alone.get, line)) for line in lines]
    assert sorted(asked) == sorted(words)


def test_a_line_beyond_max_length_is_translated_in_pieces(trained):
    digits = " ".join(row["digits"] for row in cipher_rows(200))
    [[found]] = trained.search([digits], "digits", "latin", warn=False)
    assert found.flags.in_parts and not (found.flags.input_cut or found.flags.output_cut)
    assert len(found.text.replace(" ", "")) == pytest.approx(len(digits.split()), rel=0.05)


@pytest.mark.parametrize(
    ("text", "parts"),
    [
        ("Ab. Cd.", ["Ab. Cd."]),
        ('Ab 3.5 c. "Ef?!"  Gh', ["Ab 3.5 c.", '"Ef?!"', "Gh"]),
        ("很冷很冷很冷。「好吗？！」很冷很冷", ["很冷很冷很冷。", "「好吗？！」", "很冷很冷"]),
        ("ab cd ab cd ab cd. a", ["ab cd ab", "cd ab cd.", "a"]),
        ("a ? b . c. d . a ! b", ["a ? b . c.", "d . a ! b"]),
    ],
)
def test_a_paragraph_is_cut_between_its_sentences(text, parts):
    assert parts_of(text, LANGUAGE, 12) == parts


@given(st.text("ab .。”", min_size=1, max_size=80).filter(str.strip))
def test_the_parts_are_readable_and_hold_the_whole_line(text):
    parts = parts_of(text, LANGUAGE, 8)
    assert "".join("".join(parts).split()) == "".join(text.split())
    assert all(len(LANGUAGE.split(part)) <= 12 for part in parts)


def test_an_output_may_outgrow_the_training_texts_as_its_source_does():
    network = toy_network(limit=40)
    edge = network.edges["x", "z"]
    for name in "xz":
        network.languages[name] = replace(network.languages[name], longest=4)
    ends = [replace(end, language=network.languages["x"]) for end in (edge.source, edge.target)]

    class Endless(type(edge)):
        def decode(self, *arguments):
            decoded = super().decode(*arguments)
            decoded.logits[..., 3] += 50
            return decoded

    network.edges["x", "z"] = Endless(**vars(edge) | {"source": ends[0], "target": ends[1]})
    outputs = translator_of(network).best(["a" * 7, "a" * 16], paths.Path.of("x", "z"))
    assert list(map(len, outputs)) == [4 + 1 + 2, 16 + 4 + 2]


def test_what_cannot_be_cut_into_parts_is_refused(word_list):
    long = "m a " * 200
    with pytest.raises(UserError, match="line 2: its East text has 400 tokens"):
        word_list.translate([["m a", "m a"], [long, "m a"]], ["East", "West"], "North")
    with pytest.raises(UserError, match="line 1: its North text"):
        word_list.score(["m a"], [long], "East", "North")
