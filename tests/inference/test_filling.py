"""Filling a table's gaps."""

import json
import shutil
from pathlib import Path

import numpy as np
import openpyxl
import pytest
from scipy.special import expit, logit
from toys import cognate_rows, write_table

import sigmagraph
from sigmagraph.config.compose import SHIPPED
from sigmagraph.graph import paths
from sigmagraph.inference.calibration import Curve, fitted_curves
from sigmagraph.inference.regularity import Regularity
from sigmagraph.runs.folder import RunFolder

UNSEEN = cognate_rows(260)[200:]
TABLE = "ID,West,note,North,East\n7,b e t a,=A1,?,p e s u\n\n8,m i n a,,,m i n a\n9,?,x,?,\n"


def test_calibration_recovers_a_known_distortion():
    rng = np.random.default_rng(0)
    stated = rng.uniform(0.02, 0.98, 20_000)
    right = rng.random(len(stated)) < expit(0.5 * logit(stated) - 1)
    fitted = Curve().fitted(list(zip(stated, right, strict=True)))
    assert fitted == pytest.approx((0.5, -1, 20_000), abs=0.05)
    assert Curve().fitted([]) == (1, 0, 0)


def test_a_path_has_its_own_curve_as_far_as_its_rows_tell():
    def trials(right, wrong):
        return [(0.5, True)] * right + [(0.5, False)] * wrong

    rows = {"a-b": trials(900, 100), "b-a": trials(100, 900), "a-c": trials(2, 0)}
    curves = fitted_curves({paths.Path.named(name): rows[name] for name in rows})
    assert [curves[name](0.5) for name in rows] == pytest.approx([0.9, 0.1, 0.5], abs=0.03)


def test_the_calibration_is_saved_and_a_run_without_one_fits_it_once(word_list, monkeypatch):
    rows = [row | {"North": ""} for row in UNSEEN]
    folder = RunFolder(shutil.copytree(word_list.path, Path("run")))
    fits, calibrate = [], sigmagraph.runs.run.calibrate
    monkeypatch.setattr("sigmagraph.runs.run.calibrate", lambda *a: fits.append(1) or calibrate(*a))
    saved = [guess.probability for guess in sigmagraph.load("run").fill(rows)]
    info = folder.read("run.json")
    del info["calibration"]
    folder.write("run.json", info)
    older = sigmagraph.load("run")
    older.translate(["m a"], "East", "North")
    assert not fits
    for _ in range(2):
        assert [guess.probability for guess in older.fill(rows)] == pytest.approx(saved, abs=0.01)
    assert len(fits) == 1


def test_translations_are_right_about_as_often_as_they_say(word_list, command):
    """From West alone a vowel is often in doubt, and from all the others it is not."""
    rows = cognate_rows(600)[200:]
    for sources in ["West"], ["East", "South", "West"]:
        Path("in").write_text("".join("\t".join(map(row.get, sources)) + "\n" for row in rows))
        request = *(f"--from={name}" for name in sources), "--to=North", "--input=in", "--json"
        records = list(
            map(json.loads, command("translate", word_list.path, *request).out.splitlines())
        )
        right = [r["translation"] == row["North"] for r, row in zip(records, rows, strict=True)]
        assert np.mean([r["probability"] for r in records]) == pytest.approx(
            np.mean(right), abs=0.1
        )


def test_only_the_marked_cells_change_or_else_the_empty_ones(word_list, command):
    Path("t.csv").write_text(TABLE)
    marked = command("fill", word_list.path, "t.csv", "--missing", "?", "--no-marks")
    assert marked.out == TABLE.replace("=A1,?", "=A1,f i t o")
    assert "2 gaps stay" in marked.err
    empty = command("fill", word_list.path, "t.csv", "--out", "out.csv", "--no-marks")
    assert Path("out.csv").read_text() == TABLE.replace(",,,", ",,m i n a,")
    assert (empty.out, "'?' are neither read nor filled" in empty.err) == ("", True)
    refused = command("fill", word_list.path, "t.csv", "--out", "./t.csv")
    assert (refused.code, Path("t.csv").read_text()) == (2, TABLE)


def test_a_workbook_has_tints_and_notes(word_list, command):
    Path("t.csv").write_text(TABLE)
    assert command("fill", word_list.path, "t.csv", "--missing=?", "--out=t.xlsx").code == 0
    sheet = openpyxl.load_workbook("t.xlsx").active
    assert (sheet["D2"].value, sheet["C2"].value, sheet["C2"].data_type) == ("f i t o", "=A1", "s")
    assert "% likely" in sheet["D2"].comment.text and sheet["D2"].fill.fill_type
    assert not sheet["B2"].comment and not sheet["B2"].fill.fill_type


def test_new_tables_are_read_with_trainings_headers_and_a_rare_language_is_unsure(command, caplog):
    rows = [{"Северный": row["North"], "東": row["East"], "W": "?"} for row in cognate_rows(40)]
    for row in rows[:2]:
        row["W"] = row["東"]
    columns = {"north": "Северный", "east": "東", "west": "W"}
    corpus = {"table": write_table("t.tsv", rows), "columns": columns, "missing": "?"}
    graph = {"languages": dict.fromkeys(columns), "corpora": {"main": corpus}}
    run = sigmagraph.train(graph, ["train.steps=30"], progress=False)
    guesses = run.fill(rows, "?")
    assert len(guesses) == 38 and max(each.probability for each in guesses) < 0.5
    assert "west has only 2 training words" in caplog.text
    write_table("other.tsv", rows)
    for new in rows, {"table": "other.tsv"}:
        scores = run.evaluate(new, routes=["north-east", "east-west"])["routes"]
        assert [each["rows"] for each in scores.values()] == [40, 2]
    assert run.translate([["?", "m a"]], ["west", "east"], "north") == run.translate(
        [["", "m a"]], ["west", "east"], "north"
    )
    write_table("typo.tsv", [{"Северный": "m a", "東": "", "X": ""}])
    assert "no column for west" in command("fill", run.path, "typo.tsv").err


def test_an_ambiguous_gap_is_less_sure_and_is_asked_about_first(word_list, command):
    """West's `a` comes from `a` and from `o`, which East keeps apart."""
    rows = [{"North": "", "East": "m u n u", "West": "m a n a"}, {"East": "", "West": "m a n a"}]
    rows[1] = {"North": "", **rows[1]}
    sure, unsure, _ = word_list.fill(rows)
    assert (sure.text, unsure.row, unsure.language) == ("m o n o", 1, "North")
    assert unsure.probability < 0.7 < sure.probability
    assert len(unsure.alternatives) == 3
    assert unsure.probability + sum(chance for _, chance in unsure.alternatives) <= 1
    listed = command("fill", word_list.path, write_table("t.tsv", rows), "--ask=2", "--json").out
    assert [json.loads(line)["place"] for line in listed.splitlines()] == ["line 3"] * 2


def test_a_typing_mistake_is_found_first(word_list, command):
    rows = [dict(row) for row in UNSEEN[:30]]
    right = rows[11]["East"]
    rows[11]["East"] = ("n" if right[0] != "n" else "m") + right[1:]
    doubts = word_list.check(rows)
    assert doubts[0].row == 11
    assert (11, "East", right) in [(each.row, each.language, each.text) for each in doubts[:2]]
    assert "line 13" in command("fill", word_list.path, write_table("t.tsv", rows), "--check=1").out


def test_any_run_fills_by_its_routes_and_other_headers_can_be_named(trained, command):
    Path("t.tsv").write_text("Word\tgreek\ncafe\t\n")
    assert command("fill", trained.path, "t.tsv", "columns.latin=Word").out.endswith(
        "\tγαζε\tguessed [greek: γαζε]\n"
    )
    assert "only one of the run's languages" in command("fill", trained.path, "t.tsv").err


def test_regularity_by_hand(word_list):
    """Without the last row, East's `s` goes with North's `t` twice, and `a` with `a` twice."""
    rows = [{"East": "s a", "North": text} for text in ("t a", "t a", "k a")]
    regular = Regularity(rows, "North", word_list.network.languages)
    assert np.exp(regular.log_prob(rows[2], "t a")) == pytest.approx(2.05 / 4 * 2.5 / 4)
    assert np.exp(regular.log_prob(rows[2], "k a")) == pytest.approx(0.05 / 4 * 2.5 / 4)


@pytest.mark.slow
def test_the_shipped_word_list_is_filled_and_its_learned_mistake_is_found(command):
    run, table = sigmagraph.train("word_list"), SHIPPED / "word_list.tsv"
    listed = command(
        "fill", run.path, table, "--missing=?", "--check=2", "--json", "--out=f.tsv"
    ).out
    assert "?" not in Path("f.tsv").read_text(encoding="utf-8")
    assert ("n u w u", "m u w u") in [
        (g["cell"], g["text"]) for g in map(json.loads, listed.splitlines())
    ]
