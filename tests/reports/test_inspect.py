"""A run's page."""

import csv
import json
import shutil
from pathlib import Path

import pytest

from sigmagraph.comparison.correspondences import Comparison
from sigmagraph.evaluation.baselines import copied
from sigmagraph.graph import paths
from sigmagraph.reports.examples import worst_errors
from sigmagraph.reports.scored import ScoredRun
from sigmagraph.reports.scores import ScoreTables, scale_of
from sigmagraph.runs.folder import RunFolder

MARKUP = "<img/src=x/onerror=document.title=1><b>bold</b>"


@pytest.fixture
def page_with_markup(trained, command):
    copy = shutil.copytree(trained.path, Path("copy"))
    exams = json.loads((copy / "exams.json").read_text())
    exams["test"][0]["latin"] = [MARKUP]
    (copy / "exams.json").write_text(json.dumps(exams))
    return Path(command("inspect", copy).out.strip())


def test_the_page_has_the_scores_and_needs_nothing_else(trained, page_with_markup):
    page = page_with_markup.read_text()
    score = trained.evaluate()["routes"]["latin-digits-greek"]["sentence_accuracy"]
    assert f"{score:.3f} via digits" in page
    assert MARKUP not in page and "&lt;b&gt;bold" in page
    assert page.count('src="') == page.count('src="data:') > 4
    assert page.count("href") == page.count('href="#')


@pytest.mark.slow
def test_a_browser_shows_the_page_with_text_as_text(page_with_markup, browser):
    browser.goto(page_with_markup.absolute().as_uri())
    assert browser.get_by_text(MARKUP).count() >= 2
    assert browser.evaluate("[...document.images].every(image => image.naturalWidth > 0)")


@pytest.fixture(scope="module")
def scored(word_list):
    return ScoredRun(RunFolder(word_list.path))


def test_copying_is_scored_on_the_routes_own_rows(scored):
    """The language b is a with f for p, and e is the same as a."""
    tables = ScoreTables.of(scored, scale_of(scored, word_list=True))
    words = [row["a"][0] for row in scored.evaluation_set.rows]
    edge = tables.edges["a", "b"]
    assert (edge.rows, edge.copy) == (12, pytest.approx("".join(words).count("p") / 12))
    assert tables.edges["a", "e"].copy == 0 < tables.multi_source["b"].copy
    cells = tuple(zip("bcde", ["x o", "p a", "p a t", "b a"], strict=True))
    assert (
        copied(cells, paths.Path((), (), "a"), dict.fromkeys("abcde", scored.languages["a"]))
        == "p a"
    )


def test_the_worst_errors_come_first(word_list):
    file = shutil.copytree(word_list.path, Path("copy")) / "translations.json"
    run = ScoredRun(RunFolder(file.parent))
    rows = run.evaluation_set.rows
    outputs = [row["b"][0] for row in rows]
    outputs[2], outputs[5] = outputs[2] + " z", outputs[5] + " z z z"
    file.write_text(json.dumps({"a-b": outputs}))
    assert worst_errors(run, [paths.Path.of("a", "b")]) == [
        (edits, "b", [("a", rows[n]["a"][0])], rows[n]["b"], outputs[n])
        for edits, n in ((3, 5), (1, 2))
    ]


def test_another_script_is_aligned_by_the_letters_that_come_together():
    letters = {"ш": "sh", "а": "a", "м": "m", "о": "o", "т": "t", "ь": ""}
    words = ["мать", "тома", "шот", "маша", "тьма", "ом", "тот", "мама", "шать", "ото", "ат"]
    rows = [{"x": word, "y": "".join(map(letters.get, word))} for word in words]
    found = {(w.source, w.outcome): len(w.examples) for w in Comparison(rows).between("x", "y")}
    for letter in "амоть":
        assert found[letter, letters[letter]] == "".join(words).count(letter)


def test_the_correspondences_of_all_rows_and_any_two_languages_are_saved(word_list, command):
    done = command("inspect", word_list.path, "--out=page.html", "--tsv=laws.tsv")
    laws = list(csv.DictReader(Path("laws.tsv").read_text().splitlines(), delimiter="\t"))
    changes = {
        (law["sound"], law["outcome"]): int(law["count"])
        for law in laws
        if (law["from"], law["to"]) == ("e", "d") and law["sound"] != law["outcome"]
    }
    first = [line.split("\t")[0] for line in (word_list.path.parent / "words.tsv").open()]
    assert changes == {(a, b): "".join(first).count(a) for a, b in ("ts", "kx", "uo")}
    assert len({(law["from"], law["to"]) for law in laws}) == 9 * 8 + 9
    assert "e → d <small><bdi>" in Path(done.out.strip()).read_text()
    command("inspect", word_list.path, "--out=two.html", "--languages", "a", "b")
    assert Path("two.html").read_text().count('class="pair"') == 2
    assert "unknown language" in command("inspect", word_list.path, "--languages", "z").err


def test_a_word_lists_page_has_edit_distances_rows_and_reasons(word_list, command):
    page = Path(command("inspect", word_list.path, "--out=page.html").out.strip()).read_text()
    edits = word_list.evaluate("valid", routes=["a-c"])["routes"]["a-c"]["edit_distance"]
    assert f'title="a → c: {edits:.2f}, copying ' in page and "12 rows, 108 pairs" in page
    assert "from all the other languages" in page and "<td>model.kind=aligner</td>" in page
