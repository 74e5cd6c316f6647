"""Files as people save them read like clean ones, or are refused with the cause."""

import bz2
import csv
import datetime
import gzip
import html
import io
import json
import lzma
import zipfile
from pathlib import Path

import openpyxl
import pyarrow.parquet
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sigmagraph import UserError
from sigmagraph.data.io.lines import LINE_LIMIT, read_lines
from sigmagraph.data.loading import CorpusOptions, read_corpus
from sigmagraph.data.text.normalisation import trimmed

ROWS = [("007", "NA"), ("1e3", "é, ñ; ü"), ('5" tall', "null"), ("Привет", "=A1")]
HEADER = ("x", "z")


def read(**options):
    [corpus] = read_corpus("c", CorpusOptions(**options), "xyz")
    return list(zip(*corpus.texts.values(), strict=True))


def table(name, content, **options):
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return read(table=name, **options)


def aligned(x, z, **options):
    for name, content in ("x", x), ("z", z):
        Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return read(files={"x": "x", "z": "z"}, **options)


def as_csv(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n"} | dialect).writerows(rows)
    return text.getvalue()


def as_tsv(rows):
    return "".join("\t".join(row) + "\n" for row in rows)


def as_jsonl(rows):
    return "".join(
        json.dumps(dict(zip(rows[0], r, strict=True)), ensure_ascii=False) + "\n" for r in rows[1:]
    )


def as_xlsx(*sheets, formats=()):
    book, content = openpyxl.Workbook(), io.BytesIO()
    book.remove(book.active)
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
        for cell in (cell for row in sheet for cell in row if cell.data_type == "f"):
            cell.data_type = "s"
        for place, form in dict(formats).items():
            sheet[place].number_format = form
    book.save(content)
    return content.getvalue()


def zipped(text):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        archive.writestr("inner", text)
    return content.getvalue()


def as_json(rows):
    objects = [dict(zip(rows[0], row, strict=True)) for row in rows[1:]]
    return json.dumps(objects, indent=1) + "\n"


def as_parquet(rows):
    content = io.BytesIO()
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(json.loads(as_json(rows))), content)
    return content.getvalue()


def as_tmx(rows):
    variant = '<tuv xml:lang="{}"><seg>{}</seg></tuv>'.format
    units = ("".join(map(variant, rows[0], map(html.escape, row))) for row in rows[1:])
    return "<tmx><body>" + "".join(f"<tu>{unit}</tu>\n" for unit in units) + "</body></tmx>"


WRITERS = {
    "t.csv": as_csv,
    "t.tsv": as_tsv,
    "t.jsonl": as_jsonl,
    "t.json": as_json,
    "t.xlsx": as_xlsx,
    "t.parquet": as_parquet,
    "t.tmx": as_tmx,
}
SAVED = {
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "utf-16-be": lambda text: ("\ufeff" + text).encode("utf-16-be"),
    "utf-32": lambda text: text.encode("utf-32"),
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "utf-16-le": lambda text: text.encode("utf-16-le"),
    "no final newline": lambda text: text[:-1],
    "blank tail": lambda text: text + "\n \n",
    "gzip": lambda text: gzip.compress(text.encode("utf-16")),
    "bzip2": lambda text: bz2.compress(text.encode()),
    "xz": lambda text: lzma.compress(text.encode()),
    "zip": zipped,
}


@pytest.mark.parametrize("saved", SAVED)
def test_every_text_format_however_it_is_saved(saved):
    for name in "t.csv", "t.tsv", "t.jsonl", "t.json":
        assert table(name, SAVED[saved](WRITERS[name]([HEADER, *ROWS]))) == ROWS
    x, z = ("".join(row[side] + "\n" for row in ROWS) for side in (0, 1))
    assert aligned(x, SAVED[saved](z)) == ROWS


@pytest.mark.parametrize("marked", ["utf-8-sig", "utf-16"])
def test_a_stated_encoding_is_for_files_without_a_mark(marked):
    assert table("t.csv", '"x",z\né,ŋ\n'.encode(marked), encoding="cp1251") == [("é", "ŋ")]


@pytest.mark.parametrize("name", ["t.csv", "t.tsv", "t.xlsx"])
@pytest.mark.parametrize(
    "rows",
    [
        [("My word list",), (), HEADER, *ROWS],
        [("x", ""), HEADER, *ROWS],
        [(" X ", "Z\u00a0"), *ROWS],
        [HEADER, ("", ""), *ROWS[:2], (), HEADER, *ROWS[2:], ("only one side", "")],
        [("id", "z", "", "x"), *(("1", z, "", x) for x, z in ROWS)],
    ],
)
def test_untidy_tables(name, rows):
    assert table(name, WRITERS[name](rows)) == ROWS


@pytest.mark.parametrize("delimiter", ",;\t|")
@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
def test_delimiters_and_quoting(delimiter, quoting):
    content = as_csv([HEADER, *ROWS], delimiter=delimiter, quoting=quoting)
    assert table("t.csv", content) == table("t.tsv", f"{content}") == ROWS


cells = st.text(st.sampled_from("ab ,;\"'\\é\u0301\u2028\x85|7") | st.characters(categories=["L"]))
tables = st.lists(st.tuples(cells, cells).filter(lambda r: all(map(trimmed, r))), min_size=1)


@pytest.mark.parametrize("name", WRITERS)
@settings(max_examples=25)
@given(rows=tables)
def test_what_a_writer_wrote_is_read(name, rows):
    options = {"quotes": False} if name == "t.tsv" else {}
    found = table(
        name, WRITERS[name]([("one", "two"), *rows]), columns={"x": "one", "z": "two"}, **options
    )
    assert found == [tuple(map(trimmed, row)) for row in rows]


@given(rows=st.lists(st.tuples(*[st.text("ab \r\f\v\x1c\x85\u2028\u2029")] * 2)))
def test_aligned_files_stay_aligned(rows):
    rows = [*rows, ("last", "row")]
    x, z = ("".join(row[side] + "\n" for row in rows) for side in (0, 1))
    expected = [tuple(text.split() for text in row) for row in rows if all(map(str.split, row))]
    assert [tuple(text.split() for text in row) for row in aligned(x, z)] == expected


@pytest.mark.parametrize(
    "rows",
    [
        [('"open', "a"), ("b", "c"), ('close"', "d")],
        [("a", '"open'), ("b", 'close"')],
        [('"Hello"', "a"), ("b", "c")],
        [('"Hello," he said', '"'), ("b", "c")],
    ],
)
def test_a_bare_quote_in_a_tsv_swallows_nothing(rows):
    assert table("t.tsv", as_tsv([HEADER, *rows])) == rows


def test_cells_keep_their_line_breaks_and_their_spelling():
    rows = [("a \n  b", "c\u2028d"), ("e\u0301", "f")]
    assert table("t.csv", as_csv([HEADER, *rows])) == rows
    assert table("t.xlsx", as_xlsx([HEADER, *rows])) == rows
    assert table("t.tsv", as_csv([HEADER, *rows], delimiter="\t"), quotes=True) == rows
    assert table("t.csv", "x,z\na\rb,c\n") == [("a b", "c")]


def test_a_comma_in_a_text_shifts_no_cell_silently(caplog):
    with pytest.raises(UserError, match="line 2: 4 cells, but line 1 has 3"):
        table("t.csv", "x,y,z\nDoe, Jane,Доу,\n")
    assert table("t.csv", 'x,z\n"a, b",c,\nd,e,\n') == [("a, b", "c"), ("d", "e")]
    assert table("t.tsv", "x\tz\na\t b\t\nc\td\n") == [("a", "b"), ("c", "d")]
    assert not caplog.messages
    table("t.csv", "x,y,z\na,b,c\nDoe,Jane,Доу,\n")
    assert "1 rows, the first on line 3, have more cells" in caplog.text


def test_columns_by_position(caplog):
    columns = {"x": 1, "z": 2}
    for name in "t.csv", "t.tsv", "t.xlsx":
        write = WRITERS[name]
        assert table(name, write([("Title",), *ROWS]), columns=columns, header=False) == ROWS
        assert (
            table(name, write([("Title",), ("a", "b"), *ROWS]), columns=columns, header=True)
            == ROWS
        )
        assert table(name, write([HEADER, *ROWS]), columns=columns) == ROWS
    assert table("t.jsonl", "\n".join(map(json.dumps, ROWS)), columns=columns) == ROWS
    assert "header: true" not in caplog.text
    assert table("t.tsv", as_tsv(ROWS), columns=columns) == ROWS
    assert "header: true" in caplog.text


def test_a_row_with_one_empty_cell_serves_the_other_two(caplog):
    assert table("t.csv", "x,y,z\na,b,c\nd,,f\n,h,\n,,\n") == [("a", "b", "c"), ("d", "", "f")]
    assert "dropped 2 of 4 rows as blank (1 wholly, 1 on one side)" in caplog.text


def test_numbers_keep_their_spelling():
    rows = [HEADER, (7, 342.0), (0.1 + 0.2, True), (3.5, "x")]
    book = as_xlsx(rows, formats={"A2": "000", "A4": "0.00"})
    assert table("t.xlsx", book) == [("007", "342"), ("0.3", "TRUE"), ("3.50", "x")]
    line = '{"t": {"en": 1e3, "de": 1.50}}'
    assert table("t.jsonl", line, columns={"x": "t.en", "z": "t.de"}) == [("1e3", "1.50")]


@pytest.mark.parametrize(
    ("name", "content", "message", "settled_by"),
    [
        ("t.csv", "x,z\na,b\né,ü\n".encode("cp1252"), "line 3.*encoding", {"encoding": "cp1252"}),
        ("t.csv", "語,x,z\nc,a,b\n".encode("utf-16-le"), "utf-16-le", {"encoding": "utf-16-le"}),
        ("t.csv", 'x,z\n"a,b\nc,d\n', "line 2.*quotes: false", {"quotes": False}),
        ("t.csv", 'x,z\n"a,b\nc",d\n', "line 2.*quotes: false", {"quotes": False}),
        ("t.tsv", 'x\tz\n"a\nb"\tc\n', "quotes: true", {"quotes": True}),
        ("t.tsv", 'x\tz\n"a, b"\tc\n', "quotes: true", {"quotes": True}),
        ("t.xlsx", as_xlsx([HEADER, *ROWS], [HEADER, *ROWS]), "sheet: Sheet1", {"sheet": 2}),
        ("t.csv", "one,two\na,b\n", "'one', 'two'.*columns", {"columns": {"x": "One", "z": 2}}),
        ("t.csv", "x,z\na,b,c\n", "line 2: 3 cells", None),
        ("t.csv", "x,z,X\na,b,c\n", "Rename", None),
        ("t.csv", "", "empty", None),
        ("t.csv", "x,z\n", "empty", None),
        ("t.csv.gz", gzip.compress(b"x,z\na,b\n" * 99)[:-9], "cannot be read", None),
        ("t.xlsx", "x,z\n", "not a readable", None),
        ("t.xlsx", as_xlsx([HEADER, ("a", datetime.date(2020, 1, 2))]), "cell B2", None),
        ("t.jsonl", '{"x": "a", "z": "b"}\n{"x": ', "line 2: not JSON", None),
        ("t.jsonl", '{"x": "a", "z": {"b": 1}}', "not text", None),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals_name_the_cause_and_the_option(name, content, message, settled_by):
    with pytest.raises(UserError, match=message):
        table(name, content)
    if settled_by:
        assert table(name, content, **settled_by)


def test_an_ambiguous_delimiter_is_asked_for():
    options = {"columns": {"x": 1, "z": 2}, "header": False}
    with pytest.raises(UserError, match="delimiter"):
        table("t.csv", "1,5;2\n3,5;4\n", **options)
    assert table("t.csv", "1,5;2\n", delimiter=";", **options) == [("1,5", "2")]


def test_unequal_files():
    with pytest.raises(UserError, match="x has 3, z has 2"):
        aligned("a\nb\nc\n", "a\nb\n")


def test_the_limit_on_a_line():
    Path("x").write_text("a\n" + "b" * 3 * LINE_LIMIT + "\nc\n")
    with pytest.raises(UserError, match=r"line 2.*1,000,000"):
        list(read_lines(Path("x")))
    assert [line[0] for line in read_lines(Path("x"), cut=True)] == ["a", "b", "c"]


def test_content_tells_the_packing_whatever_the_name():
    text = as_csv([HEADER, *ROWS])
    assert table("t.csv.gz", text) == table("t.csv.gz", lzma.compress(text.encode())) == ROWS
