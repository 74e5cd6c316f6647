"""Word lists with a row for each form, or for each language: read, filled and written back."""

import json
from pathlib import Path

import pandas
import pycldf
import pytest
import yaml
from openpyxl import Workbook, load_workbook
from toys import CHANGES, cognate_rows, write_table

import sigmagraph
from sigmagraph.data.loading import CorpusOptions, read_corpus

ROWS = cognate_rows(260)[200:212]  # which the run has not seen
GAPS = {(number, list(CHANGES)[number % 4]) for number in range(8)}
WANTED = {(f"c{row}", str(100 + row), name, ROWS[row][name]) for row, name in GAPS}
FORMS = [
    {"language": name, "concept": f"c{number}", "sounds": text, "set": str(100 + number)}
    for number, row in enumerate(ROWS)
    for name, text in row.items()
    if (number, name) not in GAPS
]


def lingpy_file(forms=FORMS, sets="COGID"):
    lines = ["# Wordlist", "@author: A. N.", "", f"ID\tDOCULECT\tCONCEPT\tIPA\tTOKENS\t{sets}", "#"]
    for number, form in enumerate(forms, 1):
        language, concept, sounds, cognates = form.values()
        lines.append(
            f"{number}\t{language}\t{concept}\t{sounds.replace(' ', '')}\t{sounds}\t{cognates}"
        )
    Path("list.tsv").write_text("\n".join(lines), encoding="utf-8")
    return Path("list.tsv")


def cldf_folder(forms=FORMS, slices=()):
    """Its headers are unusual, so that only their properties can tell."""
    dataset = pycldf.Wordlist.in_dir("cldf")
    for component in "LanguageTable", "ParameterTable", "CognateTable":
        dataset.add_component(component)
    dataset.rename_column("FormTable", "Segments", "Laute")
    dataset["FormTable", "Comment"].required = True
    dataset.write(
        LanguageTable=[{"ID": name} for name in CHANGES],
        ParameterTable=[{"ID": f"c{n}", "Name": f"meaning {n}"} for n in range(len(ROWS))],
        FormTable=[
            {"ID": f"f{n}", "Language_ID": form["language"], "Parameter_ID": form["concept"]}
            | {"Form": "spelled, twice", "Laute": form["sounds"].split(), "Comment": "=1+1"}
            for n, form in enumerate(forms)
        ],
        CognateTable=[
            {
                "ID": f"j{n}-{name}",
                "Form_ID": f"f{n}",
                "Cognateset_ID": name,
                "Segment_Slice": stretch,
            }
            for n, form in enumerate(forms)
            for name, stretch in zip(form["set"].split(), slices or [[]], strict=True)
        ],
    )
    return Path("cldf")


def rows_of(table, **keys):
    options = CorpusOptions(table=table, single_cells=True, **keys)
    return [row for corpus in read_corpus("main", options, list(CHANGES)) for row in corpus.rows()]


CLEAN = [{n: [t] for n, t in row.items() if (r, n) not in GAPS} for r, row in enumerate(ROWS)]


def test_every_long_format_gives_the_rows_of_the_wide_table(command):
    frame = pandas.DataFrame(FORMS).set_axis(["Language", "Gloss", "Form", "Cognate set"], axis=1)
    frame.to_csv("long.csv", index=False)
    frame.to_excel("long.xlsx", index=False)
    frame.to_json("long.jsonl", orient="records", lines=True)
    cldf = cldf_folder()
    tables = lingpy_file(), "long.csv", "long.xlsx", "long.jsonl", cldf, *cldf.glob("[fW]*")
    for table in tables:
        assert rows_of(table) == CLEAN
        assert command("init", table, "--out=graph.yaml").code == 0
        assert yaml.safe_load(Path("graph.yaml").read_text())["languages"].keys() == CHANGES.keys()
    [corpus] = read_corpus("main", CorpusOptions(rows=frame), list(CHANGES))
    assert list(corpus.rows()) == CLEAN and corpus.labels[3][:2] == ("c3", "103")


def test_unknown_headers_are_told_by_their_cells(command):
    rows = [
        {"Nr": str(4 * n + place), "Lengua": name, "Significado": f"cosa {n}", "Palabra": text}
        for n, row in enumerate(cognate_rows(30))
        for place, (name, text) in enumerate(row.items())
    ]
    assert command("init", write_table("lista.tsv", rows)).code == 0
    assert sigmagraph.dry_run("lista.yaml", ["train.hold_out=0"])["corpora"]["main"]["rows"] == 30


def test_sets_split_a_concept_whether_they_are_numbered_in_it_or_throughout():
    def forms(*sets):
        cells = zip(["North", "East", "South", "West"] * 2, "11112222", sets, strict=True)
        return [
            dict(enumerate([name, c, f"w {'aeiouyæø'[n]}", s]))
            for n, (name, c, s) in enumerate(cells)
        ]

    wanted = [["North", "East"], ["South", "West"], ["North", "East", "South"], ["West"]]
    for sets in "11221112", "11223334", "11223330", [*"1122333", "NA"], [*"1122333", ""]:
        assert list(map(list, rows_of(lingpy_file(forms(*sets))))) == wanted
    assert list(map(list, rows_of(lingpy_file(forms(*"1122333", "-3"))))) == wanted[:3]  # a loan


@pytest.mark.parametrize("slices", [None, (["1"], ["2"]), (["1:4"], ["6:7"])])
def test_partial_cognates_are_rows_of_morphemes(slices):
    forms = [f | {"sounds": f["sounds"] + " + m a", "set": f["set"] + " 7"} for f in FORMS[:11]]
    rows = rows_of(cldf_folder(forms, slices) if slices else lingpy_file(forms, "COGIDS"))
    assert [row for row in rows if ["m a"] not in row.values()][:3] == CLEAN[:3]
    assert {name: ["m a"] for name in CHANGES} in rows


def test_a_boundary_is_no_sound_and_a_slash_has_the_sound_after_it():
    forms = [f | {"sounds": f["sounds"].replace(" ", " + ", 1).replace("a", "á/a")} for f in FORMS]
    assert rows_of(lingpy_file(forms)) == CLEAN


def test_a_filled_cldf_is_valid_has_the_users_forms_and_is_no_fact(word_list, command):
    before = list(
        pycldf.Dataset.from_metadata(cldf_folder() / "Wordlist-metadata.json")["FormTable"]
    )
    for source, out in ("cldf", "once"), ("once", "twice"):
        assert command("fill", word_list.path, source, "--out", out).code == 0
        filled = pycldf.Dataset.from_metadata(f"{out}/Wordlist-metadata.json")
        forms = list(filled["FormTable"])
        sets = {row["Form_ID"]: row["Cognateset_ID"] for row in filled["CognateTable"]}
        assert filled.validate() and len(forms) == len(sets) == len(FORMS) + len(GAPS)
        assert all(old.items() <= new.items() for old, new in zip(before, forms, strict=False))
        new = forms[len(FORMS) :]
        found = {
            (f["Parameter_ID"], sets[f["ID"]], f["Language_ID"], " ".join(f["Laute"])) for f in new
        }
        assert found == WANTED and all(f["Form"] == "".join(f["Laute"]) for f in new)
        assert all(
            0 < float(f["Guess_Probability"]) <= 1 and f["Guessed_By_Sigmagraph"] for f in new
        )
        assert rows_of(out) == CLEAN


@pytest.mark.parametrize(
    ("out", "problem"),
    [
        ([], "--out FOLDER"),
        (["--out=x.tsv"], "--out FOLDER"),
        (["--out=cldf", "--force"], "itself"),
        (["--out=mine"], "did not write"),
    ],
)
def test_a_cldf_goes_only_to_a_folder_of_its_own(word_list, command, out, problem):
    cldf_folder().rename("mine")
    done = command("fill", word_list.path, cldf_folder(), *out)
    assert done.code == 2 and problem in done.err


@pytest.mark.parametrize(
    ("file", "old", "new", "problem"),
    [
        ("Wordlist-metadata.json", '"url": "cognates.csv"', '"url": "../cognates.csv"', "outside"),
        ("Wordlist-metadata.json", '"tables"', "tables", "no valid CLDF"),
        ("forms.csv", "f1,", "f0,", "twice"),
    ],
)
def test_a_broken_cldf_gets_a_message(command, file, old, new, problem):
    path = cldf_folder() / file
    path.write_text(path.read_text().replace(old, new))
    done = command("init", "cldf")
    assert done.code == 2 and problem in done.err


def test_lingpy_opens_a_filled_list_and_an_edited_guess_becomes_a_fact(word_list, command):
    lingpy = pytest.importorskip("lingpy")
    original = lingpy_file().read_text().splitlines()
    assert command("fill", word_list.path, "list.tsv", "--out=filled.tsv").code == 0
    lines = Path("filled.tsv").read_text().splitlines()
    assert all(new.startswith(old) for old, new in zip(original, lines, strict=False))
    words = lingpy.Wordlist("filled.tsv")
    columns = "concept", "cogid", "doculect", "tokens"
    guessed = [n for n in words if words[n, "guessed_by_sigmagraph"]]
    assert {tuple(str(words[n, column]) for column in columns) for n in guessed} == WANTED
    assert len(words) == len(FORMS) + len(GAPS) and rows_of("filled.tsv") == CLEAN
    cells = lines[-1].split("\t")
    noted = [
        line + "\tNOTE" * (n == 3) + "\task" * (line == lines[-1]) for n, line in enumerate(lines)
    ]
    Path("noted.tsv").write_text("\n".join(noted))
    again = command("fill", word_list.path, "noted.tsv").out.splitlines()[-1].split("\t")
    assert (again[:7], again[-1]) == (cells[:7], "ask")
    Path("filled.tsv").write_text(
        "\n".join([*lines[:-1], "\t".join([*cells[:3], "tiki", *cells[4:]])])
    )
    assert rows_of("filled.tsv")[7][cells[1]] == ["t i k i"]
    assert command("fill", word_list.path, "filled.tsv").out.count("\n") == len(lines)


def test_python_fills_a_long_frame_and_a_path(word_list):
    frame = pandas.DataFrame(FORMS).set_axis(["doculect", "concept", "tokens", "cogid"], axis=1)
    for table in frame, lingpy_file():
        guesses = word_list.fill(table)
        assert {(g.concept, g.cognate_set, g.language, g.text) for g in guesses} == WANTED
    [evidence] = word_list.explain(frame, guesses[:1])
    assert " ".join(evidence.alignment[guesses[0].language]) == guesses[0].text


def test_lists_name_the_concept_the_set_and_each_language(word_list, command):
    table = cldf_folder()
    [asked] = map(
        json.loads, command("fill", word_list.path, table, "--ask=1", "--json").out.splitlines()
    )
    row = asked["row"]
    assert (asked["concept"], asked["cognate_set"]) == (f"meaning {row}", str(100 + row))
    assert asked["others"] == {name: text for name, [text] in CLEAN[row].items()}
    shown = command("fill", word_list.path, table, "--ask=1").out
    assert f"meaning {row}  {100 + row}" in shown
    assert all(f"{name}: {text}" in shown for name, text in asked["others"].items())
    explained = command("fill", word_list.path, table, "--explain", "meaning 1").out
    assert explained.startswith(f"meaning 1 (set 101), East: {ROWS[1]['East']}")
    assert explained.count("sets for") == 4 and "+ meaning" in explained
    assert "unknown name" in command("fill", word_list.path, table, "--explain", "moon").err


@pytest.mark.parametrize("suffix", ["tsv", "xlsx"])
def test_a_sheet_with_its_languages_in_rows_is_filled_as_it_stands(word_list, command, suffix):
    lines = [["", *(f"c{n}" for n in range(len(ROWS)))]]
    lines += [[name, *("".join(row.get(name, "")) for row in CLEAN)] for name in CHANGES]
    Path("turned.tsv").write_text("\n".join(map("\t".join, lines)))
    book = Workbook()
    for line in lines:
        book.active.append(line)
    book.save("turned.xlsx")
    assert "4 languages: North" in command("init", f"turned.{suffix}").err
    assert command("fill", word_list.path, f"turned.{suffix}", f"--out=filled.{suffix}").code == 0
    if suffix == "tsv":
        filled = [line.split("\t") for line in Path("filled.tsv").read_text().splitlines()]
    else:
        filled = list(map(list, load_workbook("filled.xlsx").active.values))
    assert [line[1:13] for line in filled[1:]] == [[row[name] for row in ROWS] for name in CHANGES]
    assert rows_of(f"turned.{suffix}") == rows_of(f"filled.{suffix}") == CLEAN


def test_a_form_whose_morphemes_do_not_match_its_sets_is_in_none(caplog):
    forms = [FORMS[0] | {"sounds": "m a + n i"}, *FORMS[1:]]
    assert {"East": ["m a n i"]} in rows_of(lingpy_file(forms, "COGIDS"))
    assert "line 6: 1 sets for 2 morphemes" in caplog.text


def test_a_lexicon_with_a_column_of_languages_is_no_long_list(command):
    rows = [
        {"word": row["North"].replace(" ", ""), "ipa": row["East"], "dialect": "AB"[n % 2]}
        for n, row in enumerate(cognate_rows(40))
    ]
    for shared, flags in (1, []), (2, ["--no-long"]):
        write_table(
            "lexicon.tsv", [row | {"gloss": f"g{n // shared}"} for n, row in enumerate(rows)]
        )
        assert "languages: word, ipa" in command("init", "lexicon.tsv", *flags).err


@pytest.mark.parametrize("written", ["1,{}", "1\u202f{}", "1{}.0", "１{}"])
def test_a_sets_number_is_one_however_a_spreadsheet_writes_it(written):
    forms = [
        f | {"set": (written if n % 2 else "1{}").format(f["set"])} for n, f in enumerate(FORMS)
    ]
    assert rows_of(lingpy_file(forms)) == CLEAN
