"""`init` writes a graph file from which training reads the table's languages."""

import csv
import json
from pathlib import Path

import openpyxl
import pytest

from sigmagraph.data.loading import read_corpus
from sigmagraph.experiment.job import Job

PHONES = [["m i z u", "m i dz ɨ"], ["i s i", "ʔ i ɕ i"], ["k a", "h aː"]]


def write(name, rows, delimiter=","):
    Path(name).parent.mkdir(exist_ok=True)
    if name.endswith(".xlsx"):
        book = openpyxl.Workbook()
        book.active.append(["About", "this list"])
        sheet = book.create_sheet("2024")
        for row in rows:
            sheet.append(row)
        book.save(name)
    else:
        with Path(name).open("w", newline="", encoding="utf-8") as file:
            csv.writer(file, delimiter=delimiter).writerows(rows)
    return name


def columns(graph):
    """The texts that training reads, by corpus and language."""
    experiment = Job.of(graph).experiment
    corpora = read_corpus("main", experiment.corpora["main"], experiment.languages)
    return {each.name: {k: list(texts) for k, texts in each.texts.items()} for each in corpora}


@pytest.mark.parametrize(
    ("name", "delimiter"), [("t.csv", ","), ("t.csv", ";"), ("t.tsv", "\t"), ("t.xlsx", "")]
)
def test_an_untidy_word_list(command, name, delimiter):
    rows = [
        ["Word list, second draft"],
        [],
        ["", "Concept", "English", "Tokyo", "Miyako (Ōgami)", "Notes"],
        ["1", "WATER", "water", *PHONES[0], "rare, old"],
        ["2", "STONE", "stone", *PHONES[1], ""],
        ["3", "SKIN", "the skin", "k a w a", "?", ""],
    ]
    result = command("init", write(f"my data/{name}", rows, delimiter))
    assert (result.code, result.out) == (0, "sigmagraph train t.yaml\n")
    assert columns("t.yaml") == {
        "main": {"Tokyo": ["m i z u", "i s i"], "Miyako_Ogami": ["m i dz ɨ", "ʔ i ɕ i"]},
        "main.Tokyo": {"Tokyo": ["k a w a"]},
    }
    for left_out in "Concept", "English", "Notes":
        assert f"left out column '{left_out}'" in result.err
        assert f"# {left_out}: {{}}  # left out" in Path("t.yaml").read_text()
    assert "'?' is taken for a gap" in result.err
    restored = Path("t.yaml").read_text().replace("# English:", "English:")
    Path("t.yaml").write_text(restored)
    assert columns("t.yaml")["main"]["English"] == ["water", "stone", "the skin"]


def test_headers_of_any_spelling(command):
    names = {
        "pt_BR": "pt_BR",
        "pt-BR": "pt_BR_2",
        "Русский": "Russkiy",
        "1st: a #b": "lang_1st_a_b",
        "null": "null",
        "on": "on",
        "${x}": "x",
        "\\${y}": "y",
        "???": "column_9",
        "K'iche' \"old\"": "Kiche_old",
        "Twin": "Twin",
        "twin": "twin_2",
    }
    cells = [f"word{letter}" for letter in "abcdefghijkl"]
    Path("graphs").mkdir()
    table = write("${data}/007: t.csv", [list(names), cells])
    assert command("init", table, "--out", "graphs/g.yaml").code == 0
    expected = {name: [cell] for name, cell in zip(names.values(), cells, strict=True)}
    assert columns("graphs/g.yaml") == {"main": expected}


@pytest.mark.parametrize(
    ("rows", "languages"),
    [
        (["en,id,no", "one,satu,en", "two,dua,to"], "en id no"),
        (["id,en,no", "7a,one,en", "3b,two,to"], "en no"),
        (["number,english", "1,one", "2,two"], "number english"),
        (["n,digits,en,de", "1,1,one,eins", "2,2,two,zwei"], "digits en de"),
        (["ID,gloss,Ainu", "1,water,wakka", "2,fire,ape"], "gloss Ainu"),
        (["source,target,pivot", "a,b,c"], "source target pivot"),
        (["Ido,Ainu,Source", "aquo,wakka,Batchelor"], "Ido Ainu"),
        (["english,dutch,german", "s t əʊ n,s t eː n,ʃ t ai n"], "english dutch german"),
    ],
)
def test_which_columns_are_languages(command, rows, languages):
    Path("t.csv").write_text("\n".join(rows), encoding="utf-8")
    assert command("init", "t.csv").code == 0
    assert list(columns("t.yaml")["main"]) == languages.split()


def test_json_lines_and_tables_without_a_header(command):
    lines = [{"id": n, "translation": {"en": a, "de": b}} for n, (a, b) in enumerate(PHONES)]
    Path("a.jsonl").write_text("\n".join(map(json.dumps, lines)))
    command("init", "a.jsonl")
    command("init", write("b.csv", PHONES), "--no-header")
    left, right = map(list, zip(*PHONES, strict=True))
    assert columns("a.yaml") == {"main": {"translation_en": left, "translation_de": right}}
    assert columns("b.yaml") == {"main": {"column_1": left, "column_2": right}}
    assert "--no-header" in command("init", "b.csv", "--out", "c.yaml").err


def test_thousands_of_columns_with_one_header_get_names(command):
    write("t.csv", [["a"] * 2000, [f"x{n}" for n in range(2000)]])
    assert command("init", "t.csv").code == 0
    assert "a_2000: 2000" in Path("t.yaml").read_text()


def test_a_mark_of_ones_own(command):
    command("init", write("t.csv", [[*"xyz"], ["a", "no data", "b"]]), "--missing", "no data")
    assert columns("t.yaml") == {"main": {"x": ["a"], "z": ["b"]}}


def test_refusals_write_nothing(command):
    Path("t.yaml").write_text("mine")
    good, narrow = write("t.csv", [["x", "z"], *PHONES]), write("n.csv", [["ID", "x"], [1, "a"]])
    for arguments, words in [
        ([good], "t.yaml is left as it is"),
        ([good, "--out", "absent/g.yaml"], "cannot be written"),
        ([narrow], "two languages"),
        (["gone.csv"], "no such file"),
    ]:
        result = command("init", *arguments)
        assert (result.code, words in result.err) == (2, True)
    assert {file.name: file.read_text() for file in Path().glob("*.yaml")} == {"t.yaml": "mine"}


def test_it_needs_no_torch(process, monkeypatch):
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")
    result = process("runners.init", write("t.csv", [["x", "z"], *PHONES]))
    assert result.stdout == "python -m runners.train t.yaml\n"
    assert "sigmagraph.data.tables.starter" in result.stderr and "torch" not in result.stderr


def test_a_pronouncing_dictionary_has_no_header(command):
    Path("t.dict").write_text(";;; two words\nan  AE N\nan(2)  AH N\nat  AE T\n")
    assert command("init", "t.dict").code == 0
    assert columns("t.yaml") == {
        "main": {"word": ["an", "an", "at"], "phones": ["AE N", "AH N", "AE T"]}
    }
