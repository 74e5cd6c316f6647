"""The benchmark of public tasks, on small files of their kind."""

import json
from pathlib import Path

import pytest
from toys import cipher_rows

from benchmarks import cliffs, table
from benchmarks.measuring import graph_of
from benchmarks.tasks import TASKS

ROOT = Path(__file__).parents[2]


@pytest.fixture
def data(tmp_path):
    (tmp_path / "g2p").mkdir()
    rows = [f"{row['latin']}\t{row['digits']}\n" for row in cipher_rows(160)]
    for name, own in {"train": rows[:120], "dev": rows[120:140], "test": rows[140:]}.items():
        for language in "ice", "dut":
            (tmp_path / "g2p" / f"{language}_{name}.tsv").write_text("".join(own))
    return tmp_path


def test_a_graph_has_only_names_and_files_and_no_row_twice_or_from_the_test(data):
    (folder := Path("graph")).mkdir()
    graph = graph_of(TASKS["g2p_dut_200"].parts(data), folder)
    assert (graph.keys(), graph["languages"]) == (
        {"languages", "corpora"},
        {"word": {}, "phones": {}},
    )
    numbers = {row[n]: i for i, row in enumerate(cipher_rows(160)) for n in ("latin", "digits")}
    rows = [
        [numbers[line] for line in (folder / min(each["files"].values())).read_text().splitlines()]
        for each in graph["corpora"].values()
    ]
    assert (rows[0], sorted(n for own in rows for n in own)) == ([0, 40, 80], list(range(140)))


def test_the_table_has_the_mean_and_spread_of_seeds_and_keeps_its_other_rows():
    (folder := Path("g2p_ice")).mkdir()
    for seed, figure in enumerate([10, 12, 14]):
        (folder / f"ours_{seed}.json").write_text(json.dumps({"word-phones": figure, "minutes": 1}))
    row = "| g2p_ice | word-phones | word error rate | 12.0 |  |  | 12.0 ± 2.0 | 1.0 |"
    assert list(table.rows(Path())) == [row]
    page = (ROOT / "docs" / "results.md").read_text("utf-8")
    both = zip(page.splitlines(), table.updated(page, [row]).splitlines(), strict=True)
    assert [new for old, new in both if old != new] == [row]


@pytest.mark.slow
def test_the_command_trains_and_scores_a_task(data, process, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    done = process("benchmarks", data, "g2p_ice", "--seeds=1", "--out=out")
    assert "| g2p_ice | word-phones |" in done.stdout, done.stderr
    assert json.loads(Path("out/g2p_ice/ours_0.json").read_text())["word-phones"] <= 10


def test_the_baselines_and_scores_of_the_cliffs_by_hand():
    question = cliffs.Question({"a": "mata", "b": "mada", "c": "madu"}, "d", "mado")
    rows = [{"a": "kiri", "d": "kili"}, {"a": "mate", "d": "made"}, {"a": "mata", "b": "mada"}]
    assert (cliffs.copying(question), cliffs.nearest_neighbour(question, rows)) == ("mada", "made")
    assert cliffs.scores(["mado", "made"], [question] * 2) == (0.5, 0.875)
