"""Training with no pair given, `translate --among`, and `cognates`."""

import csv
import json
from pathlib import Path

import pycldf
import pytest
from openpyxl import load_workbook
from sound_laws import by_concept, family, syllabic
from toys import cipher_rows, write_table

import sigmagraph
from benchmarks.matching import b_cubed

WORDS = list(dict.fromkeys(row["Proto"].replace(" ", "") for row in family(900, 0, skew=1)))
ROWS, SETS = by_concept(120, 0)
NAMES = list(SETS[0])
TRUE = [(number, row[name]) for number, row in enumerate(SETS) for name in NAMES]


def spelled(word):
    return " ".join(syllabic(word))


def lists(lost, known):
    corpora = {
        name: {"rows": [{name: t} for t in texts]}
        for name, texts in (("lost", lost), ("known", known))
    }
    return {"languages": dict.fromkeys(corpora), "corpora": corpora, "out": "run"}


def test_two_lists_get_a_corpus_of_pairs_unless_that_is_turned_off():
    graph = lists(map(spelled, WORDS[:300]), sorted(WORDS[:330]))
    plan = sigmagraph.dry_run(graph)
    found = plan["corpora"]["found.pairs"]
    assert (
        found["rows"] > 230 and spelled(found["first_row"]["known"]) == found["first_row"]["lost"]
    )
    assert (
        plan["corpora"]["known"]["rows"] < 70 and "should be right" in plan["choices"][0]["reason"]
    )
    assert len(sigmagraph.dry_run(graph, ["train.match=false"])["corpora"]) == 4


@pytest.mark.slow
def test_a_run_from_two_lists_links_them_translates_new_words_and_resumes():
    graph, keys = (
        lists(map(spelled, WORDS[:300]), sorted(WORDS[:300])),
        ["ensemble=1", "train.steps=60"],
    )
    run = sigmagraph.train(graph, keys)
    links = run.link(map(spelled, WORDS[:300]), WORDS[:300], "lost", "known")
    assert sum(link.text == word for link, word in zip(links, WORDS, strict=False)) > 270
    new = [word for word in WORDS[300:400] if len(word) % 2 == 0]
    assert sum(map(str.__eq__, run.translate(map(spelled, new), "lost", "known"), new)) > 0.7 * len(
        new
    )
    sigmagraph.train(graph, ["ensemble=1", "train.steps=70"], resume=True)


@pytest.mark.slow
def test_unrelated_lists_are_said_to_be_so_and_get_no_answers(caplog):
    lost, known = [*map(spelled, WORDS[:300])], WORDS[400:700]
    run = sigmagraph.train(lists(lost, known))
    assert "no relation was found" in caplog.text
    assert sum(link.probability > 0.5 for link in run.link(lost, known, "lost", "known")) < 10


@pytest.mark.parametrize("target", ["digits", "greek"])
def test_any_run_answers_with_a_line_of_the_file_or_with_none(trained, command, target):
    rows = [row for row in cipher_rows(400) if len(row["latin"]) > 3][-40:]
    Path("among.txt").write_text("\n".join(sorted(row[target] for row in rows[:30])) + "\n\n")
    Path("in.txt").write_text("\n".join([*(row["latin"] for row in rows), "", rows[0]["latin"]]))
    ends = "--from=latin", f"--to={target}", "--among=among.txt", "--input=in.txt"
    answers = list(
        map(json.loads, command("translate", trained.path, *ends, "--json").out.splitlines())
    )
    texts = [answer["translation"] for answer in answers]
    assert texts[:30] == [row[target] for row in rows[:30]] and texts[40:] == ["", texts[0]]
    assert min(a["probability"] for a in answers[:30]) > max(
        a["probability"] for a in answers[30:41]
    )
    assert texts[30:40].count("") >= 6
    assert command("translate", trained.path, *ends).out.splitlines() == texts
    [one] = trained.link([rows[3]["latin"]], [row[target] for row in rows], "latin", target)
    assert one.text == rows[3][target]
    Path("among.txt").write_text("\n")
    assert "no lines to choose" in command("translate", trained.path, *ends).err


@pytest.fixture(scope="module")
def concepts(tmp_path_factory, store):
    folder = tmp_path_factory.mktemp("concepts")
    corpora = {"main": {"table": str(write_table(folder / "words.tsv", ROWS))}}
    graph = {"languages": dict.fromkeys(NAMES), "corpora": corpora, "out": folder / "run"}
    return sigmagraph.train(graph, ["train.steps=150"], progress=False)


def read(path):
    return list(csv.DictReader(Path(path).read_text().splitlines(), delimiter="\t"))


def test_a_sheet_gets_codes_and_keeps_those_that_it_has(concepts, command):
    assert (
        command("cognates", concepts.path, write_table("in.tsv", ROWS), "--out=sets.tsv").code == 0
    )
    rows = read("sets.tsv")
    found = [(number, row[f"{name} set"]) for number, row in enumerate(rows) for name in NAMES]
    assert b_cubed(TRUE, found) > 0.97 and all(
        a.items() <= b.items() for a, b in zip(ROWS, rows, strict=True)
    )
    rows[0] |= {"Proto set": "7", "Bajo set": "L", "Alto set": ""}
    command("cognates", concepts.path, write_table("edited.tsv", rows), "--out=again.xlsx")
    header, first, *_ = load_workbook("again.xlsx").active.values
    again = dict(zip(header, first, strict=True))
    assert header == tuple(rows[0]) and (again["Proto set"], again["Bajo set"]) == ("7", "L")
    assert (again["Alto set"] == "7") == (SETS[0]["Alto"] == 0) and again["Alto set"]


def test_a_long_list_gets_a_column_and_cldf_a_table(concepts, command):
    forms = [
        {
            "ID": str(5 * number + place + 1),
            "Language_ID": name,
            "Parameter_ID": f"c{number}",
            "Form": row[name],
        }
        for number, row in enumerate(ROWS)
        for place, name in enumerate(NAMES)
    ]
    command("cognates", concepts.path, write_table("long.tsv", forms), "--out=sets.tsv")
    assert b_cubed(TRUE, [row["COGID"] for row in read("sets.tsv")]) > 0.97
    marked = [row | {"COGID": "1" * (n in (3, 4))} for n, row in enumerate(read("sets.tsv"))]
    command("cognates", concepts.path, write_table("marked.tsv", marked), "--out=again.tsv")
    again = [row["COGID"] for row in read("again.tsv")]
    assert again[3:5] == ["1", "1"] and "1" not in again[5:] and b_cubed(TRUE, again) > 0.97
    pycldf.Wordlist.in_dir("cldf").write(FormTable=forms)
    assert command("cognates", concepts.path, "cldf", "--out=out").code == 0
    dataset = pycldf.Dataset.from_metadata("out/Wordlist-metadata.json")
    sets = {row["Form_ID"]: row["Cognateset_ID"] for row in dataset["CognateTable"]}
    assert dataset.validate() and b_cubed(TRUE, [sets[form["ID"]] for form in forms]) > 0.97


def test_a_gap_is_filled_from_its_likeliest_set_and_a_loan_is_told_from_a_slip(concepts):
    rows, sets = by_concept(160, 0)
    hidden = [row | {"Duna": ""} if n >= 120 else row for n, row in enumerate(rows)]
    guesses = concepts.fill(write_table("gaps.tsv", hidden))
    apart = [guess for guess in guesses if sets[guess.row]["Duna"]]  # only Cabo has their word
    assert len(apart) > 10 and all(guess.has_cognate > 0.7 for guess in apart)
    assert sum(guess.text == rows[guess.row]["Duna"] for guess in apart) > 0.5 * len(apart)
    [evidence] = concepts.explain("gaps.tsv", apart[:1])
    assert list(evidence.alignment) == ["Duna", "Cabo"]
    first, second = [n for n, row in enumerate(sets) if not any(row.values())][:2]
    rows[first]["Bajo"], rows[second]["Bajo"] = "m a m i m a m i", "t" + rows[second]["Bajo"][1:]
    verdicts = {
        (d.row, d.language): d.verdict for d in concepts.check(write_table("odd.tsv", rows))
    }
    assert (verdicts[first, "Bajo"], verdicts[second, "Bajo"]) == ("unrelated", "typing mistake")


def test_a_language_with_no_cognates_keeps_its_words_and_test_rows_stay_whole():
    rows = [row | {"Other": " ".join(word.upper())} for row, word in zip(ROWS, WORDS, strict=False)]
    corpora = {"main": {"table": write_table("main.tsv", rows[:100])}}
    corpora["exam"] = {"table": write_table("exam.tsv", rows[100:]), "split": "test"}
    plan = sigmagraph.dry_run({"languages": dict.fromkeys([*NAMES, "Other"]), "corpora": corpora})
    assert plan["profile"]["texts"][-1] == 100 < plan["profile"]["rows"]
    assert plan["corpora"]["exam"]["rows"] == 20


def test_three_lists_are_joined_into_rows():
    graph = lists(map(spelled, WORDS[:150]), sorted(WORDS[:150]))
    graph["languages"]["third"] = None
    graph["corpora"]["third"] = {"rows": [{"third": word.upper()} for word in WORDS[149::-1]]}
    row = sigmagraph.dry_run(graph)["corpora"]["found.pairs"]["first_row"]
    assert row == {
        "lost": spelled(row["known"]),
        "known": row["known"],
        "third": row["known"].upper(),
    }
