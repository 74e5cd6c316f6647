"""Latent languages, functions as edges, and the watch on hidden languages."""

import json
import sys
from pathlib import Path

import pytest
from toys import plan_of, toy_network, write_graph

import sigmagraph
from sigmagraph import UserError
from sigmagraph.planning.summary import summary_of
from sigmagraph.training.monitor import Monitor
from sigmagraph.training.step.objective import priors_of

CODE = {"latent": {"symbols": 4, "max_length": 3}}


def estimators(plan):
    return {
        name: each["estimator"]
        for name, each in summary_of(plan)["routes"].items()
        if each["estimator"]
    }


def test_routes_through_a_latent_language(config, tmp_path, caplog):
    config["languages"]["code"] = CODE
    config["edges"] = ["latin <-> code", "latin <-> digits", "digits -> greek"]
    assert estimators(plan_of(config)) == {
        "latin-code-latin": "straight_through",
        "latin-digits-latin": "back_translation",
        "digits-latin-digits": "back_translation",
    }
    with pytest.raises(UserError, match="nothing teaches an edge into a latent"):
        plan_of(config, routes={"latin-code-latin": {"estimator": "back_translation"}})
    with pytest.raises(UserError, match="no text to learn a prior"):
        plan_of(config, estimator={"kind": "replay", "prior": 1})

    run = sigmagraph.train(
        write_graph(tmp_path, config), ["routes=latin-code-latin"], progress=False
    )
    caplog.clear()
    for code in run.translate(["cafe", "bad"], "latin", "code"):
        assert len(code.split()) <= 3
        assert set(code.split()) <= set("0123")
    assert "not grounded" not in caplog.text
    assert "latin-code-latin" in run.evaluate()["round_trips"]
    last = json.loads((run.path / "metrics.jsonl").read_text().splitlines()[-1])
    assert 0 <= last["hidden/length/latin-code-latin"] <= 3


@pytest.fixture
def with_a_function(config, tmp_path):
    (folder := tmp_path / "project").mkdir()
    (folder / "my_rules.py").write_text(
        "def greek(text):\n    return ''.join('αβγδεζ'[int(n) - 1] for n in text.split())\n",
        encoding="utf-8",
    )
    config["edges"] = ["latin -> digits", {"digits -> greek": {"function": "my_rules.greek"}}]
    config["corpora"]["answers"] = {
        "files": {name: config["corpora"]["exam"]["files"][name] for name in ("latin", "greek")}
    }
    yield write_graph(folder, config)
    sys.modules.pop("my_rules", None)


def test_a_function_is_imported_only_when_the_user_asks(with_a_function, command, monkeypatch):
    routes = sigmagraph.dry_run(with_a_function)["routes"]
    assert {name: each["estimator"] for name, each in routes.items()} == {
        "latin-digits": None,
        "latin-digits-greek": "marginal",
    }
    run = sigmagraph.train(with_a_function, ["train.steps=20"], progress=False)
    assert run.score(["3 1", "3 1"], ["γα", "αγ"], "digits", "greek") == [0, float("-inf")]

    del sys.modules["my_rules"]
    monkeypatch.chdir("project")
    Path("in").write_text("3 1 6 5\nnonsense\n")
    request = "translate", ".." / run.path, "--from=digits", "--to=greek", "--input=in"
    refused, scored = command(*request), command("evaluate", request[1], "--json")
    assert (refused.code, "--trust-code" in refused.err) == (2, True)
    assert list(json.loads(scored.out)["routes"]) == ["latin-digits"]
    assert "my_rules" not in sys.modules
    assert command(*request, "--trust-code").out == "γαζε\n\n"


@pytest.mark.parametrize(
    ("override", "words"),
    [
        ("estimator=straight_through", "no gradient, only a reward"),
        ("routes={auto: {estimator: back_translation}}", "no gradient, only a reward"),
        ("routes=digits-greek", "nothing to learn"),
        ("edges.digits -> greek.function=my_rules.gone", "cannot be imported"),
        ("copy_head=true", "one `vocabulary`"),
    ],
)
def test_what_cannot_work_is_refused(with_a_function, override, words):
    with pytest.raises(UserError, match=words):
        sigmagraph.dry_run(with_a_function, [override])


def test_priors_are_counted_only_for_the_hidden_languages_that_need_them(config):
    routes = {
        "latin-digits-latin": {},
        "digits-latin-digits": {"estimator": {"revise": 0}},
    }
    assert list(priors_of(plan_of(config, routes=routes))) == ["digits"]


def watched(sources, said, progress=1):
    monitor, language = Monitor(), toy_network(limit=3).languages["x"]
    monitor.observe("x-z-x", [language] * 2, [sources * 64, said * 64])
    return {name.split("/")[1]: value for name, value in monitor.report(progress).items()}


SOURCES = [[3], [4], [5], [6], [3, 3], [4, 4], [5, 5], [6, 6]]


def test_hidden_metrics_by_hand(caplog):
    assert watched(SOURCES[:4], [[3], [], [3, 4, 4], [3, 4, 4]]) == {
        **{"length": 7 / 4, "symbol_use": 2 / 4, "empty": 1 / 4},
        **{"truncated": 2 / 4, "copied": 1 / 4, "repeated": 1 / 4},
    }
    assert not caplog.text


@pytest.mark.parametrize(
    ("said", "words"),
    [
        ([[]] * 8, "are empty"),
        ([[3, 4, 5]] * 8, "never end"),
        (SOURCES, "only copy"),
        ([[4, 3]] * 8, "the same"),
    ],
)
def test_collapse_is_told_in_plain_words(caplog, said, words):
    watched(SOURCES, said, progress=0.1)
    assert not caplog.text
    watched(SOURCES, said)
    assert "x-z-x has collapsed" in caplog.text
    assert words in caplog.text
