"""The built-in sources, on samples in the publishers' layouts. The data itself is not shipped."""

import gzip
import hashlib
import json
from collections import Counter
from pathlib import Path

import pytest

import sigmagraph
from languages.numerals import Numerals
from languages.pcfg_set import GeneratedPcfgSet, interpret
from languages.scan import Scan, every_pair
from sigmagraph import UserError
from sigmagraph.data.sources import SOURCES
from sigmagraph.experiment.job import Job


def rows_of(files, **source):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes((gzip.compress if name.endswith(".gz") else bytes)(text.encode()))
    return [tuple(row.values()) for row in SOURCES.parse(source).rows(Path())]


def test_numerals_are_spelled_as_people_spell_them():
    rows = {row["digits"]: row for row in Numerals(count=1000, below=1000).rows(None)}
    assert set(rows) == set(map(str, range(1000)))
    assert rows["342"]["english"] == "three hundred forty-two"
    assert rows["342"]["german"] == "dreihundertzweiundvierzig"
    assert rows["101"]["german"] == "einhunderteins"


@pytest.mark.parametrize(("count", "below"), [(1, 1), (1050, 1050), (1500, 1_000_000), (900, 1001)])
def test_numerals_are_distinct_and_as_many_as_asked(count, below):
    numbers = set(Numerals(count=count, below=below).numbers())
    assert len(numbers) == count
    assert max(numbers) < below


def test_the_flagship_keeps_to_its_protocol():
    plan = Job.of("rosetta_three").plan()
    assert Counter((c.split, *c.texts, len(c)) for c in plan.data.corpora) == Counter(
        [
            ("test", "english", "digits", "german", 1000),
            *(("valid", "english", "digits", 50), ("valid", "digits", "german", 50)),
            *(("train", "english", "digits", 100), ("train", "digits", "german", 100)),
            *(("train", name, 4000) for name in ("english", "digits", "german")),
        ]
    )
    rows = list(plan.experiment.corpora["numbers"].source.rows(None))
    number = {text: row["digits"] for row in rows for text in row.values()}
    used = [
        number[text] for corpus in plan.data.corpora for text in next(iter(corpus.texts.values()))
    ]
    assert len(used) == len(set(used))
    for name, language in plan.data.languages.items():
        assert all(language.tokenizer.join(language.split(row[name])) == row[name] for row in rows)


def test_generated_scan_is_the_public_set():
    """The digest is of the two public files' lines, sorted."""
    lines = sorted(f"IN: {command} OUT: {actions}\n" for command, actions in every_pair())
    digest = "6be4b39bc8bf3a20be810b6991250d0493e608560609db6765dd679e1ed1c98e"
    assert hashlib.sha256("".join(lines).encode()).hexdigest() == digest
    train, test = ({row["commands"] for row in Scan(part=p).rows(None)} for p in ("train", "test"))
    assert (len(train), len(test), train & test) == (16_728, 4_182, set())


@pytest.mark.parametrize(
    ("program", "result"),
    [
        ("swap_first_last shift reverse copy A1 B1 C1 D1", "D1 B1 A1 C1"),
        ("prepend repeat A1 B1 , echo C1 D1", "C1 D1 D1 A1 B1 A1 B1"),
        ("append remove_first A1 , B1 C1 , remove_second D1 , E1", "B1 C1 D1"),
    ],
)
def test_pcfg_set_by_hand(program, result):
    assert interpret(program) == result


def test_generated_pcfg_set_is_distinct_and_repeatable():
    rows = list(GeneratedPcfgSet(count=300).rows(None))
    assert len({row["program"] for row in rows}) == 300
    assert rows == list(GeneratedPcfgSet(count=300).rows(None))


def test_publishers_layouts():
    scan = {"simple_split/tasks_train_simple.txt": "IN: jump twice OUT: I_JUMP I_JUMP\n"}
    assert rows_of(scan, kind="scan") == [("jump twice", "I_JUMP I_JUMP")]
    cogs = {"cogs/dev.tsv": "A b .\tb ( x )\tcase\n", "variable_free/dev.tsv": "A b .\tb\tcase\n"}
    assert rows_of(cogs, kind="cogs_three", part="dev") == [("A b .", "b ( x )", "b")]
    with pytest.raises(UserError, match="row 1"):
        rows_of({"variable_free/dev.tsv": "Other\tb\tcase\n"}, kind="cogs_three", part="dev")
    pcfg = {"data/pcfgset/pcfgset/dev.src": "copy A1\n", "data/pcfgset/pcfgset/dev.tgt": "A1\n"}
    assert rows_of(pcfg, kind="pcfg_set", part="dev") == [(["copy A1"], ["A1"])]
    captions = {f"data/task1/raw/val.{code}.gz": f"{code}\tx\n" for code in ("en", "de", "fr")}
    assert rows_of(captions, kind="multi30k", part="val") == [(["en\tx"], ["de\tx"], ["fr\tx"])]


def test_both_layouts_of_cfq():
    entries = [
        {
            "questionPatternModEntities": f"Is M{n}'s",
            "sparqlPatternModEntities": "{\nns:m.1\n}",
            "tree": {},
        }
        for n in range(3)
    ]
    archive = {"cfq/dataset.json": json.dumps(entries), "cfq/splits/mcd1.json": '{"devIdxs": [2]}'}
    assert rows_of(archive, kind="cfq", part="dev") == [("Is M2 ' s", "{ m_1 }")]
    text = {"test_encode.txt.gz": "Who\n", "test_decode.txt.gz": "SELECT\n"}
    assert rows_of(text, kind="cfq", part="test") == [(["Who"], ["SELECT"])]


def test_names_are_joined_across_the_publishers_splits():
    files = {f"data/wd_{s}_{n}": "" for s in ("russian", "katakana") for n in (16, 20, 64)}
    files["data/wd_russian_64"] = "anna\tа н а\t1\nbob\tб о б\t5\n"
    files["data/wd_russian_16"] = "anna\tа н н а\t3\n"
    files["data/wd_katakana_20"] = "anna\tア ン ナ\t1\n"
    assert rows_of(files, kind="names") == [("anna", "анна", "アンナ")]


@pytest.mark.parametrize(
    "graph", ["cogs", "cogs_three", "cfq", "names_three", "multi30k_three", "pcfg_set"]
)
def test_without_the_data_the_message_says_where_to_get_it(graph):
    fewer = ["corpora.main.source.count=100"] if graph == "pcfg_set" else []
    for folder in [], ["data_dir=."]:
        with pytest.raises(UserError, match="Get it from https://"):
            sigmagraph.dry_run(graph, folder + fewer)
