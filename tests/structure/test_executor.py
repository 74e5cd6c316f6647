"""Questions about tables: a second source, the neural executor, and its start for programs."""

import json
import sqlite3
from dataclasses import replace

import pytest
import torch

import sigmagraph
from sigmagraph.config.imports import import_function
from sigmagraph.data.sources import SOURCES
from sigmagraph.experiment.job import Job

SMALL = [
    "corpora.games.source.count=400",
    "corpora.games.divide.test=20",
    "corpora.games.divide.valid={question-table-answer:20}",
]
TABLE = "city days area | rome 3 9 | oslo 5 3 | lima 8 7"


def rows(count):
    return list(SOURCES.parse({"kind": "tables", "count": count, "seed": 1}).rows(None))


def test_the_answers_are_those_of_a_database():
    for row in rows(60):
        header, *cells = (line.split() for line in row["table"].split("|"))
        database = sqlite3.connect(":memory:")
        database.execute(f"create table t ({', '.join(f'{name} numeric' for name in header)})")
        database.executemany("insert into t values (?, ?, ?, ?, ?)", cells)
        *condition, column, choice, wanted = row["program"].split()
        where = "{} {} '{}'".format(*condition) if len(condition) == 3 else "true"
        order = f"{column} {'desc' if choice == 'max' else 'asc'}"
        [answer] = database.execute(
            f"select {wanted} from t where {where} order by {order}"
        ).fetchone()
        database.close()
        assert str(answer) == row["answer"]


@pytest.fixture(scope="module")
def network():
    torch.manual_seed(0)
    return Job.of("table_queries", SMALL).plan().network().double()


def batch(edge, questions, tables):
    return replace(edge.source.read(questions), given=edge.second.read(tables))


def test_an_answer_is_as_likely_as_its_cells_whatever_else_the_batch_has(network):
    edge, other = network.edges["question", "answer"], rows(1)[0]
    source = batch(edge, ["give the city", other["question"]], [TABLE, other["table"]])
    by_row, by_column = edge.steps(source, edge._tables(source))
    by_row, by_column = by_row[0].exp(), by_column[0, -1].exp()
    expected = by_row[0] * by_column[1] + by_row[1] * by_column[2]  # the two cells with a 3
    answers = ["3", *["rome", "oslo", "lima", "9", "5", "8", "7"]]
    alone = batch(edge, ["give the city"], [TABLE]).repeat(len(answers))
    chances = edge.score(alone, edge.target.read(answers)).exp()
    torch.testing.assert_close(chances[0], expected)
    assert chances.sum().item() == pytest.approx(1)
    for table in "city days", "city days | rome", "", "| rome":
        with pytest.raises(sigmagraph.UserError, match="one token for each column"):
            edge.generate(batch(edge, ["give the city"], [table]))


def test_the_first_programs_name_the_attended_columns_and_the_questions_value(network):
    edge, student = network.edges["question", "answer"], network.edges["question", "program"]
    source = batch(edge, ["give the city of the game whose length is above 4"], [TABLE])
    attended = [TABLE.split()[n] for n in edge.steps(source, edge._tables(source))[1][0].argmax(1)]
    programs = [
        text.split() for text in student.target.write(edge.imitated(source.repeat(200), student))
    ]
    assert all(
        [word for word in program if word in TABLE.split()[:3]] == attended for program in programs
    )
    others = {word for program in programs for word in program} - set(attended)
    assert others == {"=", "<", ">", "max", "min", "all", "4"}


def test_a_function_is_given_the_table_of_each_line(command, tmp_path):
    run = sigmagraph.train(
        "table_queries", [*SMALL, "train.steps=12", "train.validate_every=1.0", "out=run"]
    )
    some, sources = rows(12), ["table", "question"]
    execute = import_function("languages.tables.execute")
    for row, [best] in zip(some, run.search(some, sources, "answer", "program"), strict=True):
        assert best.text == (execute(best.intermediate[0], row["table"]) or "")
    answers = [row["answer"] for row in some]
    assert run.translate(some, ["program", "table"], "answer") == answers
    assert run.score(some, answers, ["program", "table"], "answer") == [0] * 12
    direct, voted = (run.translate(some, sources, "answer", **how) for how in ({}, {"vote": True}))
    gaps = [{name: row[name] for name in sources} | {"answer": ""} for row in some]
    assert [g.text for g in run.fill(gaps) if g.language == "answer"] == direct and all(voted)
    lines = [("city area | bonn 99 | ulm 140", "give the city"), ("", "give the city")]
    new, blank = run.translate(lines, sources, "answer", via=[])
    assert new in ("bonn", "99", "ulm", "140") and not blank
    assert [item.score is None for item in sorted(run.advise(), key=lambda item: item.rows)] == [
        True,
        False,
    ]
    scored = json.loads((run.path / "results.json").read_text())["routes"]
    assert {"question+table-answer", "question+table-program-answer"} <= scored.keys()
    with pytest.raises(sigmagraph.UserError, match="also reads table"):
        run.translate(["give the city"], "question", "answer")
    assert command("inspect", "run").code == command("compare", "run").code == 0


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (
            "corpora.games.divide.pairs={question-answer:100,table-answer:100}",
            "needs each row's table",
        ),
        ("languages.table.vocabulary=other", "one `vocabulary`"),
        ("estimator=attention", "no second source"),
        ("edges.question -> program.given=table", "only a function or an executor"),
        ("edges.question -> answer.given=tabel", "table"),
        ("edges.program -> answer.function=os.path.basename", "must take a text and its table"),
    ],
)
def test_what_cannot_have_a_second_source_is_refused(change, message):
    with pytest.raises(sigmagraph.UserError, match=message):
        sigmagraph.dry_run("table_queries", [*SMALL, change])


def test_own_tables_are_checked_before_training_and_may_be_shared_by_questions(caplog):
    def graph(table):
        games = [
            {"question": f"give the city {n}", "table": table, "answer": "rome"} for n in range(9)
        ]
        return {
            "languages": {"question": {}}
            | {n: {"vocabulary": "cells"} for n in ("table", "answer")},
            "edges": [{"question -> answer": {"model": "executor", "given": "table"}}],
            "corpora": {"main": {"rows": games[2:]}, "exam": {"rows": games[:2], "split": "test"}},
        }

    sigmagraph.dry_run(graph(TABLE))
    assert "0 are training pairs too" in caplog.text
    with pytest.raises(sigmagraph.UserError, match=r"corpus 'main'.*oslo"):
        sigmagraph.dry_run(graph("city days | rome 3 | oslo"))


@pytest.mark.slow
def test_the_graph_answers_questions_about_new_tables():
    run, some = sigmagraph.train("table_queries"), rows(300)
    answers = run.translate(some, ["question", "table"], "answer")
    assert sum(ours == row["answer"] for ours, row in zip(answers, some, strict=True)) >= 270
