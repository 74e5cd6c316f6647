"""A workbook reads as it is shown, and its copy differs only in the cells that were guessed."""

import datetime
import io
import re
import tempfile
import zipfile
from pathlib import Path
from xml.etree import ElementTree

import openpyxl
import pytest
from openpyxl.comments import Comment
from openpyxl.styles import Font, PatternFill
from openpyxl.worksheet.table import Table

from sigmagraph import UserError
from sigmagraph.data.io.formats.xlsx import reader as xlsx
from sigmagraph.data.io.formats.xlsx import writer as xlsx_writer
from sigmagraph.data.io.grid import Address, Entry, Guessed, ReaderOptions

MAIN = "http://schemas.openxmlformats.org/spreadsheetml/2006/main"
OFFICE = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
MICROSOFT = "http://schemas.microsoft.com/office/2017/10/relationships"
TYPE = "application/vnd.openxmlformats-officedocument.spreadsheetml"
SHEET = "xl/worksheets/s.xml"
B2, C2 = Address(2, 1), Address(2, 2)
MIZU = Entry("m i z u", 0.93, "93% likely.")
NOTE = "A guess: m i z u\n93% likely.\nIf it is right, delete this note."


def links(*targets):
    listed = (
        f'<Relationship Id="rId{n}" Type="{kind}" Target="{target}"/>'
        for n, (kind, target) in enumerate(targets, 1)
    )
    space = "http://schemas.openxmlformats.org/package/2006/relationships"
    return f'<Relationships xmlns="{space}">{"".join(listed)}</Relationships>'


def by_hand(rows, after="", strings="", settings="", book_links=(), **more):
    """The parts of a workbook of two sheets, which has no styles."""
    names = f'xmlns="{MAIN}" xmlns:r="{OFFICE}"'
    return {
        "[Content_Types].xml": (
            '<Types xmlns="http://schemas.openxmlformats.org/package/2006/content-types">'
            f'<Override PartName="/xl/workbook.xml" ContentType="{TYPE}.sheet.main+xml"/>'
            f'<Override PartName="/xl/strings.xml" ContentType="{TYPE}.sharedStrings+xml"/></Types>'
        ),
        "_rels/.rels": links((f"{OFFICE}/officeDocument", "xl/workbook.xml")),
        "xl/workbook.xml": (
            f'<workbook {names}><sheets><sheet name="Words" sheetId="1" r:id="rId1"/>'
            f'<sheet name="Sums" sheetId="2" r:id="rId2"/></sheets>{settings}</workbook>'
        ),
        "xl/_rels/workbook.xml.rels": links(
            (f"{OFFICE}/worksheet", "worksheets/s.xml"),
            (f"{OFFICE}/worksheet", "/xl/worksheets/sums.xml"),
            (f"{OFFICE}/sharedStrings", "strings.xml"),
            *book_links,
        ),
        "xl/strings.xml": f"<sst {names}>{strings}</sst>",
        SHEET: f"<worksheet {names}><sheetData>{rows}</sheetData>{after}</worksheet>",
        "xl/worksheets/sums.xml": (
            f'<worksheet {names}><sheetData><row r="1"><c r="A1"><f>COUNTA(Words!B2)</f><v>0</v>'
            "</c></row></sheetData></worksheet>"
        ),
        **more,
    }


def zipped(parts):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, text in parts.items():
            archive.writestr(name, text)
    return content.getvalue()


def parts_of(content):
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        return {name: archive.read(name).decode() for name in archive.namelist()}


def grid(book, sheet=1):
    """A sheet of a workbook that is given as bytes, as parts, or as a sheet of openpyxl's."""
    if isinstance(book, bytes | dict):
        Path("t.xlsx").write_bytes(zipped(book) if isinstance(book, dict) else book)
    else:
        book.parent.save("t.xlsx")
    return xlsx.read(Path("t.xlsx"), ReaderOptions(sheet=sheet))[0]


def cell(book, address=B2):
    return next(r for r in grid(book).records() if r.line == address.line).cell(address.place)


def filled(book, entries=None):
    return xlsx_writer.replaced(grid(book), entries or {B2: MIZU})


def loaded(content, **options):
    return openpyxl.load_workbook(io.BytesIO(content), **options).worksheets[0]


def words():
    page = openpyxl.Workbook().active
    page.append(["x", "y", "z"])
    page.append(["water", "?", "?"])
    return page


def run(text, font=""):
    properties = font and f"<rPr>{font}</rPr>"
    return f'<r>{properties}<t xml:space="preserve">{text}</t></r>'


def test_all_else_keeps_its_bytes(caplog):
    lists = '<extLst><ext uri="{CCE6}"><d:list xmlns:d="x14" d:from="Sums!A1"/></ext></extLst>'
    spaced = f'<c r="A2" t="inlineStr"><is>{run("a", "<b/>")}{run(" ")}{run("b")}</is></c>'
    before = by_hand(
        f'<row r="2">{spaced}<c r="B2" t="s"><v>0</v></c></row>',
        after=f'<drawing r:id="rId1"/>{lists}',
        strings="<si><t>?</t></si>",
        settings='<calcPr calcId="124519"/>',
    )
    before["xl/worksheets/_rels/s.xml.rels"] = links((f"{OFFICE}/drawing", "../box.xml"))
    before["xl/box.xml"] = "<box  >a text box</box>"
    copy = filled(before)
    after = parts_of(copy)
    changed = {name for name in before if after[name] != before[name] and "rels" not in name}
    assert changed == {SHEET, "[Content_Types].xml", "xl/workbook.xml"}
    assert spaced in after[SHEET]
    assert after[SHEET].endswith(f'"rId1"/><legacyDrawing r:id="rId3"/>{lists}</worksheet>')
    assert 'fullCalcOnLoad="1"' in after["xl/workbook.xml"]
    assert grid(copy, "Sums").texts() == {1: ["0"]}
    assert not caplog.text


def test_a_result_that_nothing_worked_out_is_none_in_the_copy_too():
    before = by_hand("", settings='<calcPr calcId="124519" fullCalcOnLoad="1"/>')
    for book in before, filled(before):
        assert "not its result" in str(next(grid(book, "Sums").records()).cells[0])


@pytest.mark.parametrize("prefixed", [False, True])
def test_cells_and_rows_that_are_absent_or_unnumbered(prefixed):
    rows = '<row><c><v>1</v></c><c r="C1"><v>3</v></c><c><v>4</v></c></row><row r="3"/>'
    book = by_hand(f"{rows}<row><c><v>5</v></c></row>")
    book[SHEET] = book[SHEET].replace("<sheetData>", '<dimension ref="A1:D4"/><sheetData>')
    if prefixed:
        book[SHEET] = re.sub("<(/?)", r"<\1x:", book[SHEET]).replace("xmlns=", "xmlns:x=")
    places = [(5, 4), (1, 1), (2, 0), (3, 2)]
    copy = filled(book, {Address(*place): Entry("g", 1, "") for place in places})
    assert list(loaded(copy, read_only=True).values) == [
        (1, "g", 3, 4, None),
        ("g", None, None, None, None),
        (None, None, "g", None, None),
        (5, None, None, None, None),
        (None, None, None, None, "g"),
    ]
    order = re.findall(r' r="([A-Z]\d)"', parts_of(copy)[SHEET])
    assert order == ["A1", "B1", "C1", "D1", "A2", "C3", "E5"]


def test_a_new_cell_has_the_style_of_its_row_or_column():
    page = words()
    page.column_dimensions["D"].font = Font(name="Doulos SIL")
    page.row_dimensions[3].font = Font(name="Charis SIL")
    copy = loaded(filled(page, {Address(2, 3): MIZU, Address(3, 3): MIZU}))
    assert [copy["D2"].font.name, copy["D3"].font.name] == ["Doulos SIL", "Charis SIL"]


def test_a_formula_or_a_merged_cell_is_never_filled(caplog):
    rows = (
        '<row><c t="str"><f t="shared" ref="A1:C1" si="0">"?"</f><v>?</v></c><c/>'
        '<c t="str"><f t="shared" si="0"/><v>?</v></c></row>'
        '<row><c><f t="array" ref="A2:B2">{1,2}</f><v>1</v></c><c><v>2</v></c></row>'
    )
    book = by_hand(rows, '<mergeCells><mergeCell ref="A3:B3"/></mergeCells>')
    addresses = [Address(line, place) for line in (1, 2, 3) for place in range(3)]
    formula, merged = "holds a formula", "is merged into another cell"
    expected = [formula, None, formula, formula, formula, None, None, merged, None]
    assert list(map(grid(book).unfillable, addresses)) == expected
    copy = loaded(filled(book, dict.fromkeys(addresses, MIZU)))
    guessed = [c.coordinate for row in copy for c in row if c.value == MIZU.text]
    assert guessed == ["B1", "C2", "A3", "C3"]
    assert re.findall(r"cell (\w\d)", caplog.text) == ["A1", "C1", "A2", "B2", "B3"]


def test_a_table_keeps_its_header_and_totals():
    page = words()
    page.add_table(Table(displayName="Words", ref="A1:C3", totalsRowCount=1))
    assert [bool(grid(page).unfillable(Address(n, 1))) for n in (1, 2, 3)] == [True, False, True]
    xml = parts_of(filled(page))["xl/worksheets/sheet1.xml"]
    assert xml.index("<legacyDrawing") < xml.index("<tableParts")


def test_macros_are_named_when_they_are_lost(caplog):
    book = by_hand("", book_links=[(f"{MICROSOFT}/vbaProject", "vbaProject.bin")])
    types = book["[Content_Types].xml"]
    macros = "application/vnd.ms-excel.sheet.macroEnabled"
    book["[Content_Types].xml"] = types.replace(f"{TYPE}.sheet", macros)
    assert "macroEnabled" not in parts_of(filled(book))["[Content_Types].xml"]
    assert not caplog.text
    assert "vbaProject" not in str(parts_of(filled(book | {"xl/vbaProject.bin": "code"})))
    assert "macros" in caplog.text


def test_no_temporary_file_is_needed(monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", "absent")
    new = xlsx_writer.write([["x", "y"], ["007", ""]], 1, {B2: MIZU})
    page = loaded(filled(new, {C2: MIZU}))
    assert list(page.values) == [("x", "y", None), ("007", "m i z u", "m i z u")]
    assert (page["A1"].font.b, page["A2"].font.b, page.freeze_panes) == (True, False, "A2")
    assert (page["B2"].comment.text, page["B2"].fill.fgColor.rgb) == (NOTE, "FFDDEBF7")
    assert page["B2"].number_format == page["A2"].number_format == "@"


def test_far_cells_cost_nothing():
    page = words()
    page["XFD1048576"].font = page["XFD2"].font = Font(bold=True)
    expected = {1: ["x", "y", "z"], 2: ["water", "m i z u", "?"]}
    assert grid(filled(page)).texts() == expected
    page["A4"], page["A1000000"] = "near", "far"
    rows = grid(page).texts()
    assert (rows[3], rows[1_000_000], len(rows)) == ([], ["far"], 105)


def test_a_guess_is_a_gap_until_it_is_edited():
    page = words()
    page["B2"].comment = Comment("ask again", "AK")
    page["C2"].font = Font(vertAlign="superscript", strike=True)
    copy = filled(page, {B2: MIZU, C2: Entry("k\na\x01", 0.5, "")})
    assert [(c, c.guess) for c in (cell(copy), cell(copy, C2))] == [
        ("", MIZU.text),
        ("", "k\na\x01"),
    ]
    page = loaded(copy)
    page.insert_rows(1)
    page.insert_cols(1)
    assert isinstance(cell(page, Address(3, 2)), Guessed)
    page["C3"] = "m i z"
    assert cell(page, Address(3, 2)) == "m i z"
    page["C3"], page["C3"].comment = "m i z u", None
    assert cell(page, Address(3, 2)) == "m i z u"


def test_a_second_guess_replaces_ours_and_keeps_what_is_the_users():
    page = words()
    page["B2"].comment = Comment("A guess: ask her", "AK")
    page["B2"].fill = PatternFill("solid", fgColor="FFDDEBF8")
    first = filled(page, {B2: MIZU, C2: MIZU})
    assert filled(first, {B2: MIZU, C2: MIZU}) == first
    page = loaded(first)
    page["C2"].comment.text += " No!"
    page = loaded(filled(page, dict.fromkeys([B2, C2], Entry("k a", 0.1, "10%"))))
    note = "A guess: k a\n10%\nIf it is right, delete this note."
    assert [(c.comment.author, c.comment.text, c.fill.fgColor.rgb) for c in page[2][1:]] == [
        ("AK", f"A guess: ask her\n\n{note}", "FFDDEBF8"),
        ("sigmagraph", f" No!\n\n{note}", "FFF9BE8C"),
    ]


def test_the_users_rich_comment_box_and_thread_stay():
    mine, box = run("AK:", "<b/>"), '<v:shape id="_x0000_s2049" style="width:9pt"><br></v:shape>'
    thread = (
        '<threadedComment ref="B2" personId="{AK}" id="{1}"><text>why?</text></threadedComment>'
    )
    book = by_hand(
        "", '<legacyDrawing r:id="rId2"/>', book_links=[(f"{MICROSOFT}/person", "p.xml")]
    )
    book |= {
        "xl/worksheets/_rels/s.xml.rels": links(
            (f"{OFFICE}/comments", "../c.xml"),
            (f"{OFFICE}/vmlDrawing", "../d.vml"),
            (f"{MICROSOFT}/threadedComment", "../t.xml"),
        ),
        "xl/c.xml": f'<comments xmlns="{MAIN}"><authors><author>AK</author></authors><commentList>'
        f'<comment ref="B2" authorId="0"><text>{mine}</text></comment></commentList></comments>',
        "xl/d.vml": f"<xml>{box}</xml>",
        "xl/t.xml": f"<ThreadedComments>{thread}</ThreadedComments>",
        "xl/p.xml": '<personList><person id="{AK}"/></personList>',
    }
    after = parts_of(filled(filled(book), {B2: MIZU, C2: MIZU}))
    assert f'authorId="0"><text>{mine}' in after["xl/c.xml"]
    assert after["xl/d.vml"].startswith(f"<xml>{box}")
    assert re.findall(r"_s(\d+)", after["xl/d.vml"]) == ["2049", "2050"]
    assert thread in after["xl/t.xml"]
    _, reply = ElementTree.fromstring(after["xl/t.xml"])
    _, us = ElementTree.fromstring(after["xl/p.xml"])
    assert (reply.get("parentId"), reply.get("personId")) == ("{1}", us.get("id"))
    assert reply.findtext("text") == NOTE


def test_a_note_that_does_not_record_its_guess():
    page = words()
    page["B2"] = "m i z u"
    page["B2"].comment = Comment("mine\n\nA guess, 93% likely.\nOr:\nm i z o  (4%)", "sigmagraph")
    assert isinstance(cell(page), UserError)
    assert re.search("cell B2.*Delete the note.*clear the cell", str(cell(page)))
    page["B2"] = None
    assert cell(page) == ""
    assert loaded(filled(page))["B2"].comment.text == f"mine\n\n{NOTE}"


UP, DOWN = '<vertAlign val="superscript"/>', '<vertAlign val="subscript"/>'


def with_string(string, shared=True):
    stored = '<c r="B2" t="s"><v>0</v></c>'
    inline = f'<c r="B2" t="inlineStr"><is>{string}</is></c>'
    return by_hand(f'<row r="2">{stored if shared else inline}</row>', strings=f"<si>{string}</si>")


@pytest.mark.parametrize("shared", [True, False])
@pytest.mark.parametrize(
    ("string", "shown"),
    [
        (run("t") + run("h", UP) + run("al", '<b/><strike val="0"/>'), "tʰal"),
        (run("aonwjɣʕʔʰ", UP), "ᵃᵒⁿʷʲˠˤˀʰ"),
        (run("ma") + run("35-21 ", UP) + run("h") + run("2", DOWN), "ma³⁵⁻²¹ h₂"),
        (run("Tokyo") + run("†é", UP), "Tokyo†ᵉ\u0301"),
        (run("h", '<vertAlign val="baseline"/>'), "h"),
        ('<t>水</t><rPh sb="0" eb="1"><t>みず</t></rPh><phoneticPr fontId="0"/>', "水"),
    ],
)
def test_raised_and_lowered_text(string, shown, shared):
    assert cell(with_string(string, shared)) == shown


@pytest.mark.parametrize(("font", "why"), [(UP, "super"), (DOWN, "sub"), ("<strike/>", "struck")])
def test_formatting_that_no_text_can_show(font, why):
    book = with_string(run("a") + run("ß", font))
    assert isinstance(cell(book), UserError)
    assert re.search(f"cell B2: 'ß' .*{why}", str(cell(book)))
    assert grid(book).texts()[2] == ["", "aß"]


def test_a_whole_cell_may_be_raised():
    page = words()
    page["B2"], page["C2"] = 55, "h"
    page["B2"].font = page["C2"].font = Font(vertAlign="superscript")
    assert grid(page).texts()[2] == ["water", "⁵⁵", "ʰ"]


def test_what_is_not_text_is_copied_as_it_is_stored():
    page = words()
    page.append([datetime.date(2020, 1, 2), 0.25, "#N/A"])
    page["B3"].number_format = "0%"
    assert all(isinstance(cell(page, Address(3, place)), UserError) for place in range(3))
    assert grid(page).texts()[3] == ["2020-01-02", "0.25", "#N/A"]
