"""Filling and checking a table as people type it, and again once it has grown."""

import json
from pathlib import Path

import pytest
from toys import cognate_rows, write_table

import sigmagraph
from sigmagraph.inference.filling import CENTRAL, _guess
from sigmagraph.inference.hypothesis import Hypothesis

ROWS = cognate_rows(260)[200:230]


@pytest.mark.parametrize("typed", ["no data", "{} (old)", "{}, t a k a t a", "joined", "12"])
def test_one_odd_cell_does_not_spoil_its_row(word_list, typed):
    def cell(word):
        return word.replace(" ", "") if typed == "joined" else typed.format(word)

    guesses = word_list.fill([row | {"South": cell(row["South"]), "West": ""} for row in ROWS])
    clean = [
        row | {"West": ""} | ({"South": "?"} if typed in ("no data", "12") else {}) for row in ROWS
    ]
    assert guesses == word_list.fill(clean) and len(guesses) == len(ROWS)


def test_a_footer_gets_no_guesses(word_list):
    blank = dict.fromkeys(ROWS[0], "")
    footer = [
        blank | {"North": "Total", "East": "12 words"},
        blank | {"North": "Collected by A. Kim"},
    ]
    assert word_list.fill([*ROWS, *footer]) == []


def test_a_cell_is_not_corrected_to_one_of_its_own_answers(word_list):
    rows = [dict(row) for row in ROWS]
    for row in rows[:2]:
        row["East"] = ("n" if row["East"][0] != "n" else "m") + row["East"][1:]
    rows[1]["East"] += f", {ROWS[1]['East']}"
    doubts = word_list.check(rows)
    assert (doubts[0].row, doubts[0].language, doubts[0].text) == (0, "East", ROWS[0]["East"])
    assert (1, "East") not in [(doubt.row, doubt.language) for doubt in doubts]


def test_a_likelier_alternative_comes_with_a_note():
    beam = [Hypothesis("a", probability=0.3), Hypothesis("b", probability=0.4)]
    assert _guess((0, "x"), beam, CENTRAL).note.startswith("b is likelier")
    assert not _guess((0, "x"), beam[::-1], CENTRAL).note


@pytest.mark.slow
def test_one_command_learns_new_words_and_lists_the_guesses_that_changed(command):
    rows = [{"Concept": f"c{n}", **row} for n, row in enumerate(cognate_rows(260))]
    late = [row for row in rows if "k" in row["North"]]  # only these show the South's tʃ
    gaps = [row | {"South": ""} for row in late[:10]]
    early = [row for row in rows if row not in late]
    write_table("words.tsv", [*early, *gaps])
    command("init", "words.tsv")
    command("train", "words.yaml", "out=first", "train.steps=250")
    command("fill", "first", "words.tsv", "--out=filled.tsv")
    before = [line.split("\t")[3] for line in Path("filled.tsv").read_text().splitlines()[-10:]]
    write_table("words.tsv", [*late[10:], *early, *gaps])
    done = command("fill", "first", "words.tsv", "--retrain=second", "--out=filled.tsv", "--json")
    listed = [
        (g["concept"], g["earlier"], g["text"]) for g in map(json.loads, done.out.splitlines())
    ]
    assert listed == [
        (row["Concept"], old, row["South"]) for row, old in zip(late, before, strict=False)
    ]
    assert json.loads(Path("second/config.json").read_text())["train"]["steps"] == 250
    assert len(sigmagraph.load("second").fill("filled.tsv")) == 10
