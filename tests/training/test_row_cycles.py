"""Cycles that begin and end at a row, and the steps' shares among its languages."""

import json
import math
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
import torch
from toys import (
    CHANGES,
    GENERAL_ESTIMATORS,
    assert_agreement,
    at_step,
    cognate_rows,
    everything,
    plan_of,
    toy_network,
    weights_of,
    write_table,
)

import sigmagraph
from sigmagraph.edges.multi_source import MultiSourceEdge, RowEdge
from sigmagraph.estimators.base import Lesson
from sigmagraph.estimators.self_training import SelfTraining
from sigmagraph.graph import paths
from sigmagraph.inference.calibration import Calibration
from sigmagraph.inference.hypothesis import Hypothesis
from sigmagraph.lm.lexical import LexicalModel
from sigmagraph.lm.ngram import NGramModel
from sigmagraph.nn.cells import Cells
from sigmagraph.nn.symbols import Symbols
from sigmagraph.planning.summary import summary_of
from sigmagraph.training.step.needs import Needs
from sigmagraph.training.step.trainer import Trainer

ROWS, DAUGHTERS = cognate_rows(200), ["East", "South", "West"]


def graph(known=30, rows=160, **keys):
    """North is known in the first rows only."""
    table = [row | {"North": ""} if n >= known else row for n, row in enumerate(ROWS[:rows])]
    corpora = {"main": {"table": str(write_table(Path("words.tsv").absolute(), table))}}
    return {"languages": {name: {} for name in CHANGES}, "corpora": corpora, **keys}


def test_gaps_get_a_cycle_without_a_setting_only_where_they_far_outnumber_the_cells():
    routes = summary_of(plan_of(graph(), {"hold_out": 0}))["routes"]
    assert (routes["gaps"]["estimator"], routes["gaps"]["rows"]) == ("self_training", 130)
    assert [route.name for route in plan_of(graph(known=100)).routes] == ["multi_source"]


def test_an_estimator_that_is_named_is_taken_and_the_default_is_recorded():
    assert (
        plan_of(graph(estimator="back_translation")).estimators["gaps"].kind == "back_translation"
    )
    assert plan_of(graph()).experiment.routes["gaps"].estimator.kind == "self_training"


def test_a_focus_that_no_route_writes_is_named(caplog):
    plan_of(graph(routes=["East-West"], focus=["North", "West"]))
    assert "no effect on North" in caplog.text and "no effect on West" not in caplog.text


def test_the_sure_guesses_of_a_small_language_keep_their_order_below_its_limit():
    calibration, path = Calibration(words={"z": 40}), paths.Path.named("*-z")
    sure = (calibration.applied([Hypothesis("", probability=p)], path) for p in (0.97, 0.99, 1))
    first, second, third = (beam[0].probability for beam in sure)
    assert 0.9 < first < second < third <= 1 - 3 / 43.5


def test_a_stray_column_does_not_take_the_ancestor_s_cycles():
    config, rng = graph(), np.random.default_rng(0)
    gaps = {"North": 60, "West": 2}
    rows = [row | {k: "" for k in gaps if n >= gaps[k]} for n, row in enumerate(cognate_rows(800))]
    write_table("words.tsv", rows)
    needs = Needs(plan := plan_of(config, {"hold_out": 0}))
    assert sum(needs.walk(plan.routes[-1], rng)[1] == "North" for _ in range(100)) > 95


def test_a_second_table_without_the_column_has_gaps_too():
    config = graph(rows=30, routes=["multi_source", "* - North - *"])
    others = [{name: row[name] for name in DAUGHTERS} for row in ROWS[30:]]
    config["corpora"]["more"] = {"table": str(write_table(Path("more.tsv").absolute(), others))}
    assert summary_of(plan_of(config, {"hold_out": 0}))["routes"]["*-North-*"]["rows"] == 170


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"routes": ["*-East-*"]}, "no gap to learn from"),
        ({"routes": ["*-North-East"]}, "one hop, as `\\*-z`, or a round trip"),
        ({"routes": ["*-North-West-*"]}, "one hop, as `\\*-z`, or a round trip"),
        ({"routes": ["East+West-North-East+South"]}, "unknown language 'East\\+South'"),
        ({"routes": ["*-North-*"], "sharing": "edge"}, "cannot be read together"),
        ({"focus": "Nort"}, "unknown language 'Nort'"),
    ],
)
def test_mistakes_are_named(keys, message):
    with pytest.raises((sigmagraph.UserError, ValueError), match=message):
        plan_of(graph(**keys))


@pytest.mark.parametrize("sharing", ["all", "language"])
@pytest.mark.parametrize("kind", [*GENERAL_ESTIMATORS, "critic"])
def test_every_estimator_teaches_the_hops_that_it_should(kind, sharing):
    estimator = {"kind": "reinforce", "baseline": kind} if kind == "critic" else {"kind": kind}
    routes = {"East+South+West-North-West+East+South": {"estimator": estimator}}
    config = graph(routes=routes, sharing=sharing, model={"width": 16})
    trainer = Trainer(plan_of(config, {"batch_size": 8, "lookahead": 0, "weight_decay": 0}))
    before = {name: w.clone() for name, w in trainer.network.named_parameters()}
    assert all(math.isfinite(trainer.step().loss) for _ in range(2))
    moved = {
        n.split(".")[0] for n, w in trainer.network.named_parameters() if (w != before[n]).any()
    }
    assert "start:East" in moved and ("start:North" in moved or sharing == "language")
    if sharing == "language":
        assert {"encoder:North", "decoder:East", "decoder:West"} <= moved
        assert ("decoder:North" in moved) == (kind != "back_translation")


def test_self_training_draws_by_the_merits_of_all_texts():
    network = toy_network("xyz", letters="a", limit=1, sharing="language").eval()
    row, texts = [("x", (3,)), ("y", ())], everything([2, 3], 1)
    rows = Cells.gather([row] * 3000, "z" * 3000)
    there, back = MultiSourceEdge.of(network.edges, rows), RowEdge.of(network.edges, "z", rows)
    three, hidden = rows.select(torch.arange(3)), Symbols.of(texts)
    merits = 0.8 * there.score(three, hidden) + 0.25 * back.score(hidden, three)
    lexical, prior = LexicalModel(Symbols.of([[3]] * 3), three, 4), NGramModel([[], [], [2]], 4)
    merits += 0.3 * lexical.score(hidden, three) + 1.5 * prior.log_probs(hidden).sum(1)
    lesson = Lesson([there, back], rows, rows, priors={0: prior}, lexical=lexical)
    losses, [drawn] = SelfTraining(candidates=4, prior=1.5).across(lesson)
    counts = Counter(map(tuple, drawn.rows()))
    shares = [counts[tuple(text)] / 3000 for text in texts]
    assert shares == pytest.approx(merits.softmax(0).tolist(), abs=0.03)
    torch.testing.assert_close(losses, -there.score(rows, drawn) - back.score(drawn, rows))


def test_needs_by_hand():
    plan = plan_of(graph(focus="West"), {"hold_out": 0})
    needs = Needs(plan)
    assert needs.odds == pytest.approx(
        {"North": 1 + ((210 / 80) ** 1.5 - 1) * 0.36, "East": 1, "South": 1, "West": 8}
    )
    needs.observe([("East", 3.0)] * 45 + [("South", 1.0)] * 45 + [("South", math.nan)])
    assert (needs.odds["East"], needs.odds["South"]) == pytest.approx((1.45**2, 0.55**2))
    walks = {needs.walk(plan.routes[-1], np.random.default_rng(n)) for n in range(9)}
    assert walks == {("*", "North", "*")}


def test_focus_weighs_the_routes_into_a_language_whether_listed_or_drawn(config):
    plain, focused = (plan_of(config, focus=names).routes for names in ([], ["greek"]))
    ratios = {(a.walk[-1], b.weight / a.weight) for a, b in zip(plain, focused, strict=True)}
    assert ratios == {("greek", 8), ("latin", 1), ("digits", 1)}
    named = plan_of(graph(routes=["*-North", "*-East", "*-North-*"], focus="North")).routes
    assert [route.weight for route in named] == [8, 1, 8]
    plan = plan_of(config, focus="greek", routes=["supervised", "random_walks"])
    needs, rng = Needs(plan), np.random.default_rng(0)
    ends = Counter(needs.walk(plan.routes[-1], rng)[-1] for _ in range(1000))
    assert ends["greek"] == pytest.approx(800, abs=40)


@pytest.mark.slow
def test_a_stopped_run_ends_with_the_same_weights(monkeypatch):
    config = graph(model={"width": 16}, train={"steps": 160, "batch_size": 8, "rerank": False})
    whole = sigmagraph.train(config, ["out=whole"])
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        at_step(patch, 130, lambda _: 1 / 0)
        sigmagraph.train(config, ["out=cut"])
    cut = sigmagraph.train(config, ["out=cut"], resume=True)
    torch.testing.assert_close(weights_of(cut.path), weights_of(whole.path), rtol=0, atol=0)


@pytest.mark.slow
def test_a_cycle_that_harms_is_undone_and_the_held_out_rows_are_still_learned(monkeypatch):
    def misleading(self, lesson):
        return [Symbols.of([[3]] * len(lesson.source))]

    monkeypatch.setattr(SelfTraining, "_drawn", misleading)
    train = {"steps": 770, "pairs_first": 250, "refit": 400, "hold_out": 0.3, "batch_size": 32}
    config = graph(60, routes={"multi_source": {}, "*-North-*": {"weight": 999}}, train=train)
    [held] = [c for c in plan_of(config).data.corpora if c.held_out]
    rows = [row | ({"North": ""} if n >= 60 else {}) for n, row in enumerate(ROWS[:160])]  # copies
    pairs = set(zip(held.texts["North"], held.texts["West"], strict=True))
    # Several rows, since one alone is rightly a near tie with copying a relative's sound.
    marked = [row for row in rows[:60] if (row["North"], row["West"]) in pairs][:4]
    for row in marked:
        for name, sound in {"North": "ŋ", "East": "ɲ", "South": "ɳ", "West": "ɱ"}.items():
            row[name] = f"{sound} {row[name]}"
    write_table("words.tsv", rows)

    run = sigmagraph.train(config, ["out=run"])
    info = json.loads(Path("run/run.json").read_text())
    assert ["*", "North"] in info["kept_alone"]
    assert info["validation"]["*-North"] == info["pairs_alone"]["*-North"]
    found = run.translate(ROWS[160:], DAUGHTERS, "North")
    assert sum(text == row["North"] for text, row in zip(found, ROWS[160:], strict=True)) > 30
    assert_agreement(run, ROWS[160:], DAUGHTERS, "North")

    # The rows with new sounds were held out: the run knows them, and its validation scores do not.
    found = run.translate(marked, DAUGHTERS, "North")
    assert len(found) == 4 and found == [row["North"] for row in marked]
    again = run.evaluate("valid", routes=["*-North"])["routes"]["*-North"]["sentence_accuracy"]
    assert again == pytest.approx(info["validation"]["*-North"]["sentence_accuracy"]) and again < 1
    with pytest.raises(sigmagraph.UserError, match="only for training"):
        run.evaluate("valid", routes=["*-North-*"])
