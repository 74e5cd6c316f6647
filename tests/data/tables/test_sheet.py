"""A filled table differs from its input in the filled cells, and in nothing else."""

import csv
import datetime
import io
import os
from pathlib import Path

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from openpyxl.comments import Comment
from openpyxl.styles import Font

from sigmagraph import UserError
from sigmagraph.data.io.grid import Entry
from sigmagraph.data.tables.options import TableOptions
from sigmagraph.data.tables.sheet import Sheet, check_output
from sigmagraph.data.text.normalisation import clean

UNTIDY = """\
My list

id;Z;note;x
007; e\u0301 ;"two
lines";{}
;;;
id;Z;note;x
8;{};"needless";"a ""b"" c"
9;k{}
10;;;"""


def opened(name, content=None, columns=None, **options):
    if content is not None:
        Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return Sheet.open(Path(name), TableOptions(**options), columns or {}, ["x", "y", "z"])


def guesses(*cells):
    return {(row, language): Entry(text, 0.9, "note") for row, language, text in cells}


GUESSES = guesses((0, "x", "ŋa"), (1, "z", "p;q"), (2, "x", "end"))


def test_rows_and_places():
    sheet = opened("t.csv", UNTIDY.format("", "?", ""))
    assert sheet.languages == ["z", "x"]
    expected = [("e\u0301", ""), ("?", 'a "b" c'), ("k", ""), ("", "")]
    assert [(row["z"], row["x"]) for row in sheet.rows] == expected
    assert [sheet.place(row, "x") for row in range(4)] == [f"line {n}" for n in (4, 8, 9, 10)]
    assert opened("t.csv", columns={"y": ["Note"], "x": ["absent"]}).languages == ["z", "y"]
    sheet = opened("t.tsv", "Title\na\t\nb\tc\n", {"x": [1], "y": [2]}, header=False)
    assert sheet.rows == [{"x": "a", "y": ""}, {"x": "b", "y": "c"}]
    with pytest.raises(UserError, match="no header row"):
        opened("t.csv", "p,q\na,b\n")


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32"])
def test_only_the_filled_cells_change(end, encoding, capsysbinary):
    before, after = (
        UNTIDY.format(*cells).replace("\n", end).encode(encoding)
        for cells in (("", "?", ""), ("ŋa", '"p;q"', ";;end"))
    )
    sheet = opened("t.csv", before)
    sheet.save(Path("out.csv"), GUESSES, marked=False)
    sheet.save(None, GUESSES, marked=False)
    assert Path("out.csv").read_bytes() == capsysbinary.readouterr().out == after
    assert Path("t.csv").read_bytes() == before
    assert sorted(map(str, Path().iterdir())) == [".out.csv.sigmagraph", "out.csv", "t.csv"]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ('x\tz\n"open\t\n', '"open\ta"b\n'),
        ('"x"\t"z"\n"c"\t""\n', '"c"\t"a""b"\n'),
    ],
)
def test_a_tsv_keeps_its_quoting(before, after):
    opened("t.tsv", before).save(Path("out.tsv"), guesses((0, "z", 'a"b')), marked=False)
    assert Path("out.tsv").read_text().split("\n", 1)[1] == after
    assert opened("out.tsv").rows[0]["z"] == 'a"b'
    opened("t.tsv").save(Path("out.tsv"), guesses((0, "z", 'a"b')))
    assert opened("out.tsv").rows == opened("t.tsv").rows


def test_another_format_has_the_same_cells():
    sheet = opened("t.csv", UNTIDY.format("", "?", ""))
    expected = list(csv.reader(io.StringIO(UNTIDY.format("ŋa", '"p;q"', ";;end")), delimiter=";"))
    sheet.save(Path("out.tsv"), GUESSES, marked=False)
    with Path("out.tsv").open(newline="", encoding="utf-8") as file:
        assert list(csv.reader(file, "excel-tab")) == expected
    sheet.save(Path("out.xlsx"), GUESSES)
    page = openpyxl.load_workbook("out.xlsx").active
    assert [[c or "" for c in row] for row in page.values] == [(r + [""] * 4)[:4] for r in expected]
    assert [c.coordinate for row in page for c in row if c.comment] == ["D4", "B7", "D8"]
    assert page.freeze_panes == "A4"


TRICKY = ["=A1", "007", "1e3", "#N/A", "-an", "+ a", "@b", "'a", "a\x01b", "_x0041_", "_x0001_"]


@pytest.mark.parametrize("out", ["out.csv", "out.tsv", "out.xlsx"])
def test_text_stays_text(out):
    sheet = opened("t.csv", "x,z\n" + "a,\n" * len(TRICKY))
    sheet.save(Path(out), guesses(*((row, "z", text) for row, text in enumerate(TRICKY))))
    assert [record.cell(1).guess for record in opened(out)._records] == TRICKY
    if out == "out.xlsx":
        assert {c.data_type for row in openpyxl.load_workbook(out).active for c in row} == {"s"}
    else:
        assert not {line[2] for line in Path(out).read_text().splitlines()[1:]} & set("=+-@")


texts = st.text("a ,;\"'=-é\t[]:\\", max_size=4)


@given(st.lists(st.tuples(texts, texts, texts), min_size=1, max_size=4), texts)
def test_a_csv_reader_finds_just_the_guess_changed(rows, guess):
    rows = [["id", "x", "z"], *([f"#{note}", x, z] for note, x, z in rows)]
    content = io.StringIO()
    csv.writer(content).writerows(rows)
    opened("t.csv", content.getvalue(), quotes=True).save(Path("o.csv"), guesses((0, "x", guess)))
    with Path("o.csv").open(newline="", encoding="utf-8") as file:
        found = list(csv.reader(file))
    assert clean(found[1][1]) == clean(guess)
    found[1][1] = rows[1][1]
    assert [row[:3] for row in found] == rows
    assert [bool(mark) for *_, mark in found] == [True, True] + [False] * (len(rows) - 2)
    assert (0, "x") in opened("o.csv", quotes=True).guesses()


def test_a_workbook_keeps_all_else(caplog):
    book = openpyxl.Workbook()
    page = book.active
    for row in ["day", "x", "z", "n"], [datetime.date(2020, 1, 2), "=a", "?", "=1+1"]:
        page.append(row)
    for row in [None, "b"], [None, "c"], [None, "both"]:
        page.append(row)
    page["B2"].data_type = "s"
    page["C2"].font, page["C2"].comment = Font(italic=True), Comment("mine", "me")
    page.merge_cells("B5:C5")
    book.create_sheet("other")["A1"] = 3.5
    book.save("t.xlsx")
    sheet = opened("t.xlsx")
    assert sheet.place(0, "z") == "cell C2"
    entries = {(row, "z"): Entry("g", p, "or h") for row, p in enumerate([0.9, 0.6, 0.1, 0.9])}
    sheet.save(Path("out.xlsx"), entries)
    copy = openpyxl.load_workbook("out.xlsx")
    page, note = copy.active, "mine\n\nA guess: g\nor h\nIf it is right, delete this note."
    assert [cell.value for cell in page[2]] == [datetime.datetime(2020, 1, 2), "=a", "g", "=1+1"]
    assert [cell.data_type for cell in page[2]] == ["d", "s", "s", "f"]
    assert (page["C2"].font.italic, page["C2"].comment.text) == (True, note)
    assert len({page[cell].fill.fgColor.rgb for cell in ("B2", "C2", "C3", "C4")}) == 4
    assert copy["other"]["A1"].value == 3.5
    assert "C5" in caplog.text
    sheet.save(Path("out.tsv"), entries, marked=False)
    assert Path("out.tsv").read_text().splitlines()[1] == "2020-01-02\t =a\tg\t"


def test_the_input_is_never_written_over():
    sheet = opened("t.csv", "x,z\na,\n")
    Path("folder.csv").mkdir()
    Path("soft.csv").symlink_to("t.csv")
    os.link("t.csv", "hard.csv")
    for out in "t.csv", "folder.csv/../t.csv", "soft.csv", "hard.csv":
        with pytest.raises(UserError, match="the table itself"):
            sheet.save(Path(out), guesses((0, "z", "b")))
    assert Path("t.csv").read_text() == "x,z\na,\n"
    for out in "folder.csv", "absent/o.csv", "t.csv/o.csv", "o.pdf":
        with pytest.raises(UserError, match=r"cannot be written|must end in"):
            check_output(Path("t.csv"), Path(out))


def test_refusals():
    with pytest.raises(UserError, match="jsonl file cannot be filled"):
        opened("t.jsonl", '{"x": "a"}')
    sheet = opened("t.tsv", "x\tz\né\t\n".encode("cp1252"), encoding="cp1252")
    for text, message in ("ŋ", "line 2.*cp1252"), ("a\tb", "delimiter"):
        with pytest.raises(UserError, match=message):
            sheet.save(Path("out.tsv"), guesses((0, "z", text)))
    assert not Path("out.tsv").exists()
