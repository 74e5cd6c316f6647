"""Things that must really be learned."""

import pytest
from toys import cipher_config, plan_of, translator_of, write_corpus

import sigmagraph
from sigmagraph.graph.paths import Path
from sigmagraph.training.step.trainer import Trainer
from sigmagraph.training.validation import validate

PAIRS = ["latin-digits", "digits-latin"]
CYCLES = ["latin-digits-latin", "digits-latin-digits"]


def accuracy(config, walk, steps, **changes):
    trainer = Trainer(plan := plan_of(config, {"steps": steps}, **changes))
    for _ in range(steps):
        trainer.step()
    scores = validate(
        translator_of(trainer.teacher), plan.data.evaluation_set("test"), [Path.of(*walk)], 500
    ).routes
    return scores["-".join(walk)]["sentence_accuracy"]


@pytest.mark.slow
def test_a_task_is_learned_with_cycles_and_not_without(tmp_path):
    """Both get the same few pairs and the same steps."""
    config, edge = cipher_config(tmp_path, pairs=16), ("latin", "digits")
    assert accuracy(config, edge, 800, routes=PAIRS) < 0.6
    assert accuracy(config, edge, 800, routes=PAIRS + CYCLES) > 0.85


@pytest.mark.slow
@pytest.mark.parametrize("model", ["transformer", "gru", "decoder_only", "one_step"])
def test_each_transducer_learns(tmp_path, model):
    config = cipher_config(tmp_path, pairs=300)
    config["model"]["kind"] = model
    assert accuracy(config, ("latin", "digits"), 500, routes="latin-digits") > 0.9


@pytest.mark.slow
def test_a_pretrained_transducer_learns(tmp_path, tiny_t5):
    config = cipher_config(tmp_path, pairs=300) | {
        "model": {"kind": "pretrained", "name": str(tiny_t5)}
    }
    assert accuracy(config, ("digits", "greek"), 1500, routes="digits-greek") > 0.8


@pytest.mark.slow
@pytest.mark.parametrize("estimator", ["straight_through", "replay", "relaxed", "reinforce"])
def test_each_estimator_invents_a_code(config, tmp_path, estimator):
    """Nothing but what crosses the bottleneck teaches the edge into the code.

    An untrained edge says about the same for every word, and then 1 in 6 comes back.
    """
    rows = [{"latin": letter} for letter in "abcdef" * 10]
    config["languages"] = {"latin": {}, "code": {"latent": {"symbols": 12, "max_length": 2}}}
    config["corpora"] = {
        split: write_corpus(tmp_path, split, rows, ["latin"], split=split)
        for split in ("train", "test")
    }
    config["train"]["learning_rate"] = 0.002
    assert accuracy(config, ("latin", "code", "latin"), 500, estimator=estimator) > 0.8


@pytest.mark.slow
@pytest.mark.parametrize(
    "estimator", ["straight_through", "replay", "relaxed", "reinforce", "marginal"]
)
def test_each_estimator_gains_from_unpaired_text(tmp_path, estimator):
    config = cipher_config(tmp_path, pairs=16) | {"estimator": estimator, "routes": PAIRS + CYCLES}
    assert accuracy(config, ("latin", "digits"), 800) > 0.7


@pytest.mark.slow
def test_the_weak_parser_answers_unseen_questions():
    run = sigmagraph.train("weak_parsing", progress=False)
    assert run.evaluate()["routes"]["question-program-answer"]["sentence_accuracy"] >= 0.95


@pytest.mark.slow
def test_the_flagship_learns_all_six_edges():
    scores = sigmagraph.train("rosetta_three", progress=False).evaluate()["routes"]
    direct = [each["sentence_accuracy"] for name, each in scores.items() if name.count("-") == 1]
    assert (len(direct), min(direct) >= 0.97) == (6, True)
