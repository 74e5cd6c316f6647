"""Pairs first, then every route, then the held-out rows; and what each edge keeps of that."""

import copy
import io
import logging
import re

import pytest
import torch
from torch.testing import assert_close
from toys import cipher_rows, plan_of, weights_of, write_graph

import sigmagraph
from sigmagraph.planning.options import TrainOptions
from sigmagraph.planning.schedules import Joint
from sigmagraph.planning.stages import Plateau, Stages
from sigmagraph.runs.folder import RunFolder
from sigmagraph.training.loop import Loop
from sigmagraph.training.monitor import Monitor, copies
from sigmagraph.training.step.trainer import Trainer

EXACTLY = {"rtol": 0, "atol": 0}
STAGED = {"steps": 30, "pairs_first": 10, "refit": 10, "validate_every": 5, "keep": "last"}


@pytest.fixture
def staged(config):
    """With no validation corpus, so that rows are held out."""
    del config["corpora"]["check"]
    config["train"] |= STAGED | {"optimizer": "muon", "hold_out": 0.3}
    return config | {"schedule": "joint"}


def test_stages_by_hand(config):
    options = TrainOptions(steps=1000, pairs_first=0.3, refit=100)
    routes = plan_of(config).routes
    assert Stages(options, Joint(), routes[:1], False).lengths == {"main": 1000}
    stages = Stages(options, Joint(), routes, True)
    assert [stages.at(step).name for step in (299, 300, 899, 900)] == [
        *("pairs", "main", "main", "refit")
    ]
    assert stages.wind_down(500) and stages.lengths == {"pairs": 300, "main": 220, "refit": 100}
    assert not stages.wind_down(515)


def test_after_the_pairs_the_rate_and_the_decay_are_scaled(staged):
    staged["train"] |= {"after_pairs": 0.5, "learning_rate": 0.01, "decay": "none"}
    trainer, found = Trainer(plan_of(staged)), {}
    for step in range(25):
        trainer.step()
        groups = [*trainer.muon.param_groups, *trainer.optimizer.param_groups]
        found[step] = groups[0]["lr"], [group["weight_decay"] for group in groups]
    assert found[9] == (0.01, [0.3, 0.3, 0])
    assert found[10] == (0.005, [0.15, 0.15, 0])
    assert found[24] == (0.0025, [0.15, 0.15, 0])


def test_a_plateau_needs_both_the_score_and_the_likelihood_to_stand_still():
    plateau, lengths = Plateau(), []
    for each in (0.5, -9), (0.5, -8), (0.4, -9), (0.5, -8), (0.6, -9):
        plateau.observe(*each)
        lengths.append(plateau.length)
    assert lengths == [0, 0, 1, 2, 0]


def test_a_stage_that_gains_nothing_ends_early(config):
    train = {"steps": 400, "pairs_first": 200, "validate_every": 5, "plateau": 3}
    loop = Loop(plan_of(config, train | {"learning_rate": 1e-30, "ema": 0}, schedule="joint"))
    assert list(loop.run())[-1].step < 50
    assert loop.trainer.stages.lengths["pairs"] == 22  # the fourth validation, and a tenth more


def test_cycles_wait_for_the_pairs_and_held_out_rows_for_the_refit(staged):
    trainer = Trainer(plan := plan_of(staged))
    held = {text for row in plan.data.evaluation_set("valid").rows for text in row["digits"]}
    kinds, read, given = [], [], []
    trainer.objective.register_forward_pre_hook(lambda _, arguments: given.append(arguments))
    for _ in range(3):
        kinds.append({trainer.step().route.kind for _ in range(10)})
        sources = [source.rows() for _, walk, source, *_ in given[-10:] if walk[0] == "digits"]
        texts = {plan.data.languages["digits"].decode(row) for rows in sources for row in rows}
        read.append(bool(held & texts))
    assert (kinds[0], "cycle" in kinds[1], read) == ({"supervised"}, True, [False, False, True])


@pytest.mark.parametrize("stop", [5, 10, 15, 20, 25])
def test_resuming_in_any_stage_is_exact(staged, stop):
    whole, resumed, saved = Loop(plan := plan_of(staged)), Loop(plan), io.BytesIO()
    for record in whole.run():
        if record.step == stop:
            torch.save(whole.state_dict(), saved)
    resumed.load_state_dict(torch.load(io.BytesIO(saved.getvalue())))
    list(resumed.run())
    assert_close(resumed.kept, whole.kept, **EXACTLY)
    assert_close(*(each.trainer.teacher.state_dict() for each in (resumed, whole)), **EXACTLY)


def test_more_steps_go_to_the_main_stage_and_undo_the_refit(staged):
    list((old := Loop(plan_of(staged))).run())
    (loop := Loop(plan_of(staged, {"steps": 50}))).load_state_dict(copy.deepcopy(old.state_dict()))
    assert loop.trainer.stages.lengths == {"pairs": 10, "main": 30, "refit": 10}
    assert_close(loop.trainer.network.state_dict(), old.kept["main"], **EXACTLY)
    assert [each.step for each in loop.run() if each.validation.routes] == [35, 40]


def test_validation_scores_are_of_weights_that_never_saw_those_rows(staged, tmp_path):
    staged["train"] |= {"lookup": True}
    run = sigmagraph.train(write_graph(tmp_path, staged))
    rows = RunFolder(run.path).evaluation_set("valid")
    sources, answers = rows.between("latin", "digits")
    assert run.translate(sources, "latin", "digits") == [each[0] for each in answers]
    assert run.evaluate("valid")["routes"]["latin-digits"]["sentence_accuracy"] < 0.5
    before, after = weights_of(run.path / "validated.safetensors"), weights_of(run.path)
    assert not torch.equal(before["start:latin.weight"], after["start:latin.weight"])


def test_an_edge_that_cycles_harm_translates_as_its_pairs_left_it(
    config, tmp_path, monkeypatch, caplog
):
    real, alone = Trainer.step, []

    def harmful(trainer):
        if trainer.steps_done == 150:
            alone.append(copy.deepcopy(trainer.teacher).eval())
        step = real(trainer)
        if trainer.steps_done > 150:
            trainer.teacher.get_submodule("decoder:digits").output[1].weight.data.zero_()
        return step

    monkeypatch.setattr(Trainer, "step", harmful)
    config["train"] |= {"steps": 156, "pairs_first": 150, "keep": "last"}
    with caplog.at_level(logging.INFO):
        path = sigmagraph.train(write_graph(tmp_path, config)).path
    words, edge = [row["latin"] for row in cipher_rows(20, 5)], alone[0].edges["latin", "digits"]
    expected = edge.target.write(edge.generate(edge.source.read(words)))
    assert sigmagraph.load(path).translate(words, "latin", "digits") == expected
    assert len(set(expected)) > 10
    assert re.search("latin-digits: .* so it keeps its weights from pairs alone", caplog.text)
    info = RunFolder(path).info()
    assert all(info.validation[n]["score"] >= e["score"] for n, e in info.pairs_alone.items())


@pytest.mark.parametrize(("change", "warns"), [(lambda word: word + "s", True), (str, False)])
def test_copying_is_a_collapse_only_where_the_pairs_do_not_copy(caplog, change, warns):
    words = [row["latin"] for row in cipher_rows(300)]
    rows = [{"old": word, "new": change(word)} for word in words]
    languages = {name: {"tokenizer": "char"} for name in rows[0]}
    plan = plan_of({"languages": languages, "corpora": {"main": {"rows": rows}}})
    monitor, ends = Monitor(lambda hop: copies(plan, hop)), list(plan.data.languages.values())
    texts = [[language.read(word) for word in words] for language in ends]
    monitor.observe("old-new-old", ends, texts, ("old", "new"))
    assert monitor.report(0.9)["hidden/copied/old-new-old"] == 1
    assert ("has collapsed" in caplog.text) == warns
