"""The field's files: lexicons, exchange formats, workbooks, parts and ranges of verses."""

import bz2
import io
import json
import zipfile
from pathlib import Path

import openpyxl
import pandas
import pytest

from sigmagraph import UserError
from sigmagraph.data.loading import CorpusOptions, read_corpus

BY_POSITION = {"columns": {"en": 1, "fr": 2}, "header": False}


def read(options=None, **keys):
    """Each row as text, with `=` between its cells and `|` between a cell's answers."""
    [corpus] = read_corpus("c", options or CorpusOptions(**keys), ["en", "fr", "de"])
    rows = zip(*(texts.cells() for texts in corpus.texts.values()), strict=True)
    return ["=".join(map("|".join, row)) for row in rows]


def write(files):
    for name, content in files.items():
        Path(name).write_text(content, encoding="utf-8")


def table(name, content, **keys):
    write({name: content})
    return read(table=name, **keys)


def workbook(rows, merged=(), formats=()):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for cells in merged:
        book.active.merge_cells(cells)
    for cell, form in dict(formats).items():
        book.active[cell].number_format = form
    book.save("t.xlsx")
    return "t.xlsx"


@pytest.mark.parametrize(
    "content",
    [
        ";;; version 3\nlive  L IH V\nlive(2)  L AY V\n",
        "# a heading\n\nlive L IH V # a verb\nlive(1) L AY V\n",
        "live 1.0 L IH V\nlive 2e-05 L AY V\n",
        "live\t1\t0.1\t1.5\t0.9\tL IH V\nlive\t\tL AY V\n",
    ],
)
def test_pronouncing_dictionaries(content, caplog):
    expected = ["live=L IH V", "live=L AY V"]
    assert table("t.dict", content, **BY_POSITION) == expected
    assert table("t.txt", content, format="lexicon", **BY_POSITION) == expected
    assert not caplog.messages


def test_a_lexicon_keeps_what_only_looks_like_a_mark():
    content = "#HASH  H #1\n(2)  T UW\nfeu f 2\nice cream\tAY S\n"
    assert table("t.dict", content, **BY_POSITION) == [
        "#HASH=H #1",
        "(2)=T UW",
        "feu=f 2",
        "ice cream=AY S",
    ]
    assert table("t.dict", "en\tfr\tde\na\t\tc\n") == ["a==c"]


@pytest.mark.parametrize(
    ("content", "advice"),
    [
        ("# made\tby me\na\tA\n", 'comment: "#"'),
        ("a\tA B\na(2)\tB A\n", "format: lexicon"),
        ("a\t0.5\tA\nb\tB\n", "format: lexicon"),
    ],
)
def test_a_lexicon_that_is_read_as_a_table_gets_a_warning(content, advice, caplog):
    table("t.tsv", content, format="tsv", **BY_POSITION)
    assert not caplog.messages
    table("t.tsv", content, **BY_POSITION)
    assert advice in caplog.text


def test_comments_in_a_table(caplog):
    content = '% "open\nen,fr\n#,note\nC#,do # a note, or two\n'
    assert table("t.csv", content, comment=["#", "%"]) == ["C#=do"]
    assert not caplog.messages


PAIRS = [{"en": "one", "fr": "un"}, {"en": "two", "fr": "deux"}]
TMX = """<tmx><header srclang="en-US"/><body>
<tu><tuv xml:lang="en-US"><seg><bpt i="1">&lt;b></bpt>o<hi>n</hi>e<ept i="1">&lt;/b></ept></seg>
</tuv><tuv xml:lang="fr"><note>no</note><seg>un</seg></tuv></tu>
<tu><tuv lang="FR"><seg>deux</seg></tuv><tuv lang="EN-us"><seg>two</seg></tuv></tu></body></tmx>"""
XLIFF_1 = """<xliff xmlns="urn:oasis:names:tc:xliff:document:1.2">
<file source-language="en" target-language="fr-FR"><body><group>
<trans-unit><source>one<x id="1"/></source><target><g id="1">un</g></target>
<alt-trans><target>une</target></alt-trans></trans-unit></group>
<trans-unit><source>six</source><target state="needs-translation">six</target></trans-unit>
<trans-unit><source>two</source><target>deux</target></trans-unit></body></file></xliff>"""
XLIFF_2 = """<xliff xmlns="urn:oasis:names:tc:xliff:document:2.0" srcLang="en" trgLang="fr">
<file><unit><segment><source>one</source><target>un</target></segment>
<segment><source><pc id="1">two</pc></source><target>deux</target></segment></unit>
</file></xliff>"""


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("t.tmx", TMX),
        ("t.xlf", XLIFF_1),
        ("t.xliff", XLIFF_2),
        ("t.json", json.dumps(PAIRS)),
        ("t.json", json.dumps({"version": 1, "data": PAIRS}, indent=1)),
        ("t.json", json.dumps({"en": ["one", "two"], "fr": ["un", "deux"]})),
        ("t.json", "\n".join(map(json.dumps, PAIRS))),
    ],
    ids=lambda text: text[:8],
)
def test_exchange_formats(name, content):
    assert table(name, content) == ["one=un", "two=deux"]


@pytest.mark.parametrize("name", ["t.parquet", "t.parquet.gzip"])
def test_parquet(name):
    pandas.DataFrame([PAIRS[0] | {"fr": ["un", "une"]}]).to_parquet(name, compression="gzip")
    assert read(table=name) == ["one=un|une"]
    pandas.DataFrame({"translation": PAIRS}).to_parquet(name)
    nested = {language: f"translation.{language}" for language in ("en", "fr")}
    assert read(table=name, columns=nested) == ["one=un", "two=deux"]


def test_a_folder_of_parts_needs_a_pattern():
    Path("t.parquet").mkdir()
    with pytest.raises(UserError, match=r"is a folder.*\*"):
        read(table="t.parquet")


def test_a_workbook_without_a_sheet():
    path = Path(workbook([("en", "fr")]))
    with zipfile.ZipFile(io.BytesIO(path.read_bytes())) as old, zipfile.ZipFile(path, "w") as new:
        for name in (name for name in old.namelist() if "sheet1" not in name):
            new.writestr(name, old.read(name))
    with pytest.raises(UserError, match="has no sheet"):
        read(table=path)


def test_a_row_that_no_sheet_can_have():
    path = Path(workbook([("en", "fr"), ("one", "un")]))
    with zipfile.ZipFile(io.BytesIO(path.read_bytes())) as old, zipfile.ZipFile(path, "w") as new:
        for name in old.namelist():
            new.writestr(name, old.read(name).replace(b'<row r="2"', b'<row r="2000000"'))
    with pytest.raises(UserError, match="is damaged: it has a row beyond"):
        read(table=path)


def test_a_language_tag_may_be_named_in_full():
    for tag in "en-US", "en_us":
        assert table("t.tmx", TMX, columns={"de": tag, "fr": "fr"}) == ["one=un", "two=deux"]
    with pytest.raises(UserError, match="'en-us', 'fr', 'en-gb'"):
        table("t.tmx", TMX.replace("EN-us", "en-GB"), columns={"en": "en", "fr": "fr"})


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.tmx", "<tmx><tu>", "not readable XML"),
        ("t.json", '[{"en": "a"},\n{', "not JSON"),
        ("t.parquet", "en,fr\n", "not a readable Parquet"),
        ("t.po", 'msgid "a"', "po2tmx"),
        ("t.txt", "a  A\nb  B\n", "format: lexicon"),
    ],
)
def test_refusals_name_the_format(name, content, message):
    with pytest.raises(UserError, match=message):
        table(name, content, **BY_POSITION)


def test_a_merged_cell_is_in_every_row_and_column_that_it_covers():
    rows = [("en", "fr", "de"), ("Animals",), ("cat", "chat", "Katze"), (None, "minou"), ("a", "b")]
    path = workbook(rows, ["A2:C2", "A3:A4", "B5:C5"])
    assert read(table=path) == ["cat=chat=Katze", "cat=minou=", "a=b=b"]
    assert read(table=path, merged=False) == ["cat=chat=Katze", "a=b="]


def test_a_merged_header_covers_several_answers():
    rows = [("en", "fr"), (None, "usual", "familiar"), ("cat", "chat", "minou")]
    assert read(table=workbook(rows, ["A1:A2", "B1:C1"])) == ["cat=chat|minou"]


def test_numbers_are_rounded_as_a_sheet_rounds_them():
    rows = [("en", "fr"), (2.5, 2.675), (-0.001, 0.00001), (-7, 100)]
    path = workbook(rows, formats={"A2": "0", "B2": "0.00", "A3": "0.0", "A4": "000"})
    assert read(table=path) == ["3=2.68", "0.0=0.00001", "-007=100"]


def test_a_formula_needs_its_result():
    path = Path(workbook([("en", "fr", "sum"), ("two", "=1+1", "=2+2")]))
    with pytest.raises(UserError, match="cell B2: the file holds a formula, but not its result"):
        read(table=path)
    with zipfile.ZipFile(io.BytesIO(path.read_bytes())) as old, zipfile.ZipFile(path, "w") as new:
        for name in old.namelist():
            new.writestr(name, old.read(name).replace(b"1+1</f>", b"1+1</f><v>2</v>"))
    assert read(table=path) == ["two=2"]


def test_answers_in_one_cell():
    content = "en\tfr\na; b\tun ; une|?\nc\tn|a\n"
    found = table("t.tsv", content, answer_separator={"fr": [";", "|"]}, missing=["?", "n|a"])
    assert found == ["a; b=un|une"]
    assert read(table="t.tsv", answer_separator=";")[0] == "a|b=un|une|?"
    with pytest.raises(UserError, match="unknown language 'frr'"):
        read(table="t.tsv", answer_separator={"frr": ";"})


def test_files_are_parts_if_every_language_has_as_many():
    write({"1.en": "a\nb\n", "2.en": "c\nd\n", "1.fr": "A\nB\n", "2.fr": "C\nD"})
    files = {"en": ["1.en", "2.en"], "fr": ["1.fr", "2.fr"]}
    assert read(files=files) == ["a=A", "b=B", "c=C", "d=D"]
    assert read(files={"en": "*.en", "fr": "*.fr"}) == read(files=files)
    assert read(files=files, parts=False) == ["a|c=A|C", "b|d=B|D"]
    assert read(files=files | {"en": "1.en"}) == ["a=A|C", "b=B|D"]
    write({"1.en": "a\n", "2.en": "b\nc\nd\n"})  # the totals agree, but the parts do not
    with pytest.raises(UserError, match=r"1\.en has 1, 1\.fr has 2"):
        read(files=files)


def test_a_table_in_parts():
    write({"p1.csv": "en,fr\na,A\n", "p2.csv": "fr,en\nB,b\n"})
    assert read(table=["p1.csv", "p2.csv"]) == read(table="p*.csv") == ["a=A", "b=B"]


def test_a_range_of_verses_is_one_row():
    write({"en": "a\nb\nc\nd\ne\n", "fr": "ABC\n<range>\n<range>\nD\nE\n", "de": "1\n\n3\n4\n5\n"})
    assert read(files={name: name for name in ("en", "fr", "de")}) == [
        "a b c=ABC=",  # one of its verses is missing in German
        "d=D=4",
        "e=E=5",
    ]
    assert table("t.csv", "en,fr\n<range>,A\nb,B\nc,^\n", range_marker="^")[1] == "b c=B"
    assert read(table="t.csv") == ["b=B", "c=^"]


@pytest.mark.parametrize("start", ["BZh", "BZh91AY&SY"])
def test_text_may_begin_like_a_packed_file(start):
    content = f"{start}\tun\ntwo\tdeux\n"
    Path("packed.tsv").write_bytes(bz2.compress(content.encode()))
    rows = [f"{start}=un", "two=deux"]
    assert table("t.tsv", content, **BY_POSITION) == read(table="packed.tsv", **BY_POSITION) == rows
