"""A guess that nobody has edited is a gap, wherever the filled table goes."""

import csv
from pathlib import Path

import openpyxl
import pandas as pd
import pytest
from toys import CHANGES, cognate_rows, write_table

import sigmagraph
from sigmagraph.data.io.guess_marks import HEADER, GuessMarks
from sigmagraph.data.loading import CorpusOptions, read_corpus

TRUE = cognate_rows(260)[200:212]
GAPPED = [row | {[*row][number % 4]: "?"} for number, row in enumerate(TRUE)]
KNOWN = [{name: text.strip("?") for name, text in row.items()} for row in GAPPED]


def read(**keys):
    [corpus] = read_corpus("main", CorpusOptions(**keys), CHANGES)
    rows = zip(*corpus.texts.values(), strict=True)
    return [dict(zip(corpus.texts, row, strict=True)) for row in rows]


@pytest.fixture
def fill(word_list, command):
    write_table("t.tsv", GAPPED)
    return lambda *more: command("fill", word_list.path, *more, "--missing=?")


@pytest.mark.parametrize("first", ["a.tsv", "a.csv", "a.xlsx"])
@pytest.mark.parametrize("second", ["b.tsv", "b.xlsx"])
def test_a_filled_table_reads_as_the_one_with_gaps_and_is_filled_again(fill, first, second):
    assert "filled 12 gaps" in fill("t.tsv", "--out", first).err
    assert "filled 12 gaps" in fill(first, "--out", second).err
    assert read(table=first) == read(table=second) == KNOWN


def test_an_edited_or_confirmed_guess_is_a_fact_also_after_sorting_and_moving_columns(fill):
    Path("a.tsv").write_text(fill("t.tsv").out, encoding="utf-8")
    frame = pd.read_csv("a.tsv", sep="\t")
    assert frame.iloc[0, 4] == f"guessed [North: {frame.North[0]}]"
    frame.loc[0, "North"], frame.iloc[1, 4] = "m i n e", None
    expected = [KNOWN[0] | {"North": "m i n e"}, KNOWN[1] | {"East": frame.East[1]}, *KNOWN[2:]]
    frame = frame.iloc[::-1, ::-1]
    frame.to_csv("b.csv", sep=";", quoting=csv.QUOTE_ALL)
    frame.to_excel("b.xlsx")
    assert read(table="b.csv") == read(table="b.xlsx") == read(rows=frame) == expected[::-1]
    assert "filled 10 gaps" in fill("b.csv", "--out=c.csv").err
    assert read(table="c.csv") == expected[::-1]

    frame.rename(columns={"East": "Orient"}).to_csv("d.csv")
    with pytest.raises(sigmagraph.UserError, match="line 4: a guess is listed under 'East'"):
        read(table="d.csv")


def test_a_table_without_a_header_and_with_comments(fill):
    lines = ["\t".join(row.values()) for row in GAPPED]
    Path("bare.tsv").write_text("\n".join([lines[0] + " # heard once", *lines[1:]]), "utf-8")
    columns = {name: place for place, name in enumerate(CHANGES, 1)}
    keys = [f"columns.{name}={place}" for name, place in columns.items()]
    assert fill("bare.tsv", *keys, "header=false", "comment='#'", "--out=a.tsv").code == 0
    assert "?" not in Path("a.tsv").read_text(encoding="utf-8")
    assert read(table="a.tsv", columns=columns, header=False, comment="#") == KNOWN


def test_a_spreadsheet_s_own_changes_are_no_edits():
    rows = [{"North": "a", "East": 7, HEADER: "guessed [East: 07]"}]
    rows += [{"North": "b", "East": "TRUE", HEADER: "guessed [East: true]"}]
    rows += [{"North": "c", "East": 8, HEADER: "guessed [East: 07]"}]
    assert read(rows=rows) == [{"North": "c", "East": "8"}]
    with pytest.raises(sigmagraph.UserError, match="stands in another column"):
        GuessMarks(()).as_gaps(["id 1", "a", "b", "guessed [column 2: b]"], "line 1")


def test_deleting_its_note_confirms_a_guess_that_came_from_a_text_table(fill):
    fill("t.tsv", "--out=a.tsv")
    pd.read_csv("a.tsv", sep="\t").to_excel("a.xlsx", index=False)
    fill("a.xlsx", "--out=b.xlsx")
    cell = (book := openpyxl.load_workbook("b.xlsx")).active["A2"]
    cell.comment = None
    book.save("c.xlsx")
    assert read(table="c.xlsx") == [KNOWN[0] | {"North": cell.value}, *KNOWN[1:]]


def test_remarks_among_the_marks_outlast_another_fill(fill):
    fill("t.tsv", "--out=a.tsv")
    Path("b.tsv").write_text(Path("a.tsv").read_text("utf-8").replace("]\n", "] ask\n", 1), "utf-8")
    assert fill("b.tsv").out == Path("b.tsv").read_text("utf-8")
    fill("t.tsv", "--out=a.xlsx")
    note = (book := openpyxl.load_workbook("a.xlsx")).active["A2"].comment
    note.text = note.text.replace("likely.", "likely. Hardly!")
    book.save("b.xlsx")
    fill("b.xlsx", "--out=c.xlsx")
    assert openpyxl.load_workbook("c.xlsx").active["A2"].comment.text.count("Hardly!") == 1
    assert read(table="c.xlsx") == KNOWN


def test_what_a_copy_cannot_hold_is_named_or_refused(fill, command):
    page = (book := openpyxl.Workbook()).active
    for row in [*CHANGES, "note"], ["m a", "m a", "?", "m a", "wrong"]:
        page.append(row)
    page["E2"].font = openpyxl.styles.Font(strike=True)
    book.save("t.xlsx")
    assert "as the workbook stores them: E2" in fill("t.xlsx", "--out=a.csv").err
    write_table("long.tsv", [GAPPED[0] | {"East": "m a " * 200}])
    assert "its East text has 400 tokens" in fill("long.tsv").err
    assert "is the table itself" in command("init", "t.tsv", "--out=t.tsv", "--force").err


def test_new_rows_have_no_marks_if_training_had_none():
    rows = [{"North": "a", "East": "-"}, {"North": "b", "East": "c"}] * 3
    graph = {"languages": dict.fromkeys(rows[0]), "corpora": {"c": {"rows": rows, "missing": []}}}
    run = sigmagraph.train(graph, ["train.steps=1"], progress=False)
    assert run.evaluate(rows)["routes"]["North-East"]["rows"] == 6


def test_init_takes_the_marks_for_no_language(fill, command):
    fill("t.tsv", "--out=a.tsv")
    assert "4 languages" in command("init", "a.tsv").err


def test_gaps_that_cannot_be_filled_are_named_and_not_counted(fill):
    page = (book := openpyxl.Workbook()).active
    for row in [*CHANGES], ["m a", "m a", "?"], ["m i", "?", "m i", "m i"]:
        page.append(row)
    page.merge_cells("C2:D2")
    book.save("t.xlsx")
    said = fill("t.xlsx", "--out=a.xlsx").err
    assert "filled 2 gaps" in said and "merged into another cell is not filled: cell D2" in said
    Path("head.csv").write_text(",".join(CHANGES))
    assert "head.csv has a header, but no rows" in fill("head.csv").err


def test_a_graph_file_needs_no_mark_for_its_gaps_also_to_resume():
    corpora = {"main": {"table": write_table("t.tsv", GAPPED)}}
    graph = {"languages": dict.fromkeys(CHANGES), "corpora": corpora, "out": "run"}
    for steps in 2, 4:
        run = sigmagraph.train(graph, [f"train.steps={steps}"], progress=False, resume=True)
        assert "?" not in run.network.languages["North"].vocabulary.tokens
    marked, empty = ([[gap, "m a"]] for gap in ("?", ""))
    assert run.search(marked, ["North", "East"], "West") == run.search(
        empty, ["North", "East"], "West"
    )
