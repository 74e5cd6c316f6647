import copy
import io
from collections import Counter

import numpy as np
import pytest
import torch
from torch.testing import assert_close
from toys import plan_of

from sigmagraph.data.batches import Examples, Sequences, draw_batch
from sigmagraph.edges.base import Relaxation
from sigmagraph.nn.symbols import Symbols
from sigmagraph.planning.options import TrainOptions
from sigmagraph.training.loop import Loop
from sigmagraph.training.step.averaging import BestWeights
from sigmagraph.training.step.batching import Batch
from sigmagraph.training.step.trainer import Trainer


def weights_after(trainer, steps):
    for _ in range(steps):
        trainer.step()
    return copy.deepcopy(trainer.network.state_dict())


def test_modules_that_a_step_does_not_use_are_not_touched(config):
    trainer = Trainer(plan_of(config, routes="latin-digits", sharing="edge"))
    before, after = weights_after(trainer, 0), weights_after(trainer, 2)
    changed = {name.split(".")[0] for name in before if not torch.equal(before[name], after[name])}
    assert changed == {
        *("encoder:latin-digits", "decoder:latin-digits"),
        *("dictionary:latin", "dictionary:digits", "start:digits"),
    }


@pytest.mark.parametrize(
    ("changes", "encoders"),
    [
        ({"sharing": "edge"}, 6),
        ({"sharing": "language"}, 3),
        ({"sharing": "all"}, 1),
        ({"edges": ["all", {"latin -> greek": {"model": {"width": 16}}}]}, 4),
    ],
)
def test_sharing_is_a_matter_of_names(config, changes, encoders):
    trainer = Trainer(plan_of(config, **changes))
    assert (
        sum(name.startswith("encoder:") for name, _ in trainer.network.named_children()) == encoders
    )
    said = trainer.network.edges["latin", "greek"].generate(
        Symbols.of([[3, 4]]), passage=Relaxation()
    )
    assert said.vectors.shape[-1] == 32  # the dictionary's width, whatever the edge's


def test_a_run_follows_from_its_seed_and_its_state_dict(config):
    changes = {
        "bottleneck": "gumbel",
        "schedule": {"shift_at": "converged", "window": 2, "tolerance": 9},
    }
    changes["estimator"] = {"kind": "reinforce", "baseline": "mean", "prior": 0.1}
    config["model"]["dropout"] = 0.1
    plan = plan_of(config, {"steps": 20}, **changes)
    first, saved = Trainer(plan), io.BytesIO()
    weights_after(first, 10)
    torch.save(first.state_dict(), saved)
    resumed = Trainer(plan)
    resumed.load_state_dict(torch.load(io.BytesIO(saved.getvalue())))
    whole = weights_after(Trainer(plan), 20)
    assert_close(weights_after(resumed, 10), whole, rtol=0, atol=0)
    other = weights_after(Trainer(plan_of(config, {"steps": 20, "seed": 1}, **changes)), 20)
    assert not torch.equal(other["start:latin.weight"], whole["start:latin.weight"])


def test_the_trainer_draws_routes_by_weight(config):
    routes = {"latin-digits": {"weight": 3}, "digits-latin": {}}
    trainer = Trainer(plan_of(config, {"steps": 200, "batch_size": 1}, routes=routes))
    drawn = Counter(trainer.step().route.name for _ in range(200))
    assert drawn["latin-digits"] / 200 == pytest.approx(0.75, abs=0.08)


def gradient_of_one_step(trainer, batches):
    given = [Batch(Symbols.of(x), Symbols.of(z), 1, sum(map(len, z)) + len(z)) for x, z in batches]
    trainer.batches.draw = lambda *_: given.pop()
    seen = []
    trainer.optimizer.register_step_pre_hook(
        lambda *_: seen.extend(p.grad.flatten() for p in trainer._parameters if p.grad is not None)
    )
    trainer.step()
    return torch.cat(seen)


def test_accumulating_equals_one_joined_batch_and_clipping_scales_it(config):
    short, long = ([[3]], [[4]]), ([[3, 4, 5], [5, 5]], [[6, 6, 7, 8], [3, 4]])
    joined = short[0] + long[0], short[1] + long[1]

    def gradient(batches, **train):
        trainer = Trainer(plan_of(config, train, routes="latin-digits"))
        return gradient_of_one_step(trainer, batches)

    whole = gradient([joined], clip_norm=None)
    assert_close(gradient([short, long], accumulate=2, clip_norm=None), whole)
    assert_close(gradient([joined], clip_norm=0.01), whole * 0.01 / whole.norm())


def test_the_teacher_is_a_moving_average_and_writes_the_hidden_text(config):
    trainer = Trainer(plan_of(config, {"steps": 40, "ema": 0.3}, routes="latin-digits-latin"))
    average = weights_after(trainer, 0)
    for step in range(20):
        now, kept = weights_after(trainer, 1), min(0.3, step / (step + 30))
        average = {name: kept * average[name] + (1 - kept) * now[name] for name in now}
    assert_close(trainer.teacher.state_dict(), average)
    trainer.teacher.get_submodule("decoder:digits").output[1].bias.data.neg_().mul_(1000)
    source, hidden = trainer.step().sequences
    source = Symbols.of(source)
    assert hidden == trainer.teacher.edges["latin", "digits"].generate(source).rows()
    assert hidden != trainer.network.edges["latin", "digits"].generate(source).rows()


@pytest.mark.parametrize("estimator", ["straight_through", "replay", "relaxed", "marginal"])
def test_half_precision_gives_about_the_same_gradient(config, estimator):
    """What CUDA does by default, here on the CPU."""
    changes = {"routes": "latin-digits-latin", "estimator": estimator}
    full, half = (
        gradient_of_one_step(
            Trainer(plan_of(config, {"precision": each}, **changes)), [([[3]], [[3]])]
        )
        for each in ("float32", "bfloat16")
    )
    assert 0 < (full - half).norm() / full.norm() < 0.2


@pytest.mark.parametrize(
    ("decay", "rates"),
    [
        ("linear", [0.1, 1, 1, 0.5, 0.025]),
        ("cosine", [0.1, 1, 1, 0.5, 0.00154]),
        ("inverse_sqrt", [0.1, 1, 0.5, 0.35136, 0.31623]),
        ("none", [0.1, 1, 1, 1, 1]),
    ],
)
def test_learning_rates_by_hand(decay, rates):
    options = TrainOptions(steps=100, learning_rate=1, warmup=10, decay=decay, decay_over=0.4)
    assert [options.rate_at(step) for step in (0, 9, 39, 80, 99)] == pytest.approx(rates, abs=1e-5)


def test_best_weights_are_copies_and_average():
    best, weight = BestWeights(2), torch.zeros(1)
    for step, score in enumerate([0.5, 0.9, 0.2, 0.5], 1):
        best.offer(score, step, {"w": weight.fill_(step)})
    assert (best.steps, best.average()["w"].item()) == ([2, 4], 3)


@pytest.mark.parametrize("keep", ["best", "last", "average"])
def test_the_kept_weights_are_those_that_validation_chose(config, keep):
    train = {"steps": 12, "validate_every": 2, "keep": keep, "learning_rate": 0.3}
    loop = Loop(plan_of(config, train, routes="latin-digits"))
    seen = {
        r.step: (r.validation.score, copy.deepcopy(loop.trainer.teacher.state_dict()))
        for r in loop.run()
        if r.validation.routes
    }
    ranked = sorted(seen, key=lambda step: (seen[step][0], step), reverse=True)
    steps = {"best": ranked[:1], "last": [12], "average": ranked[:3]}[keep]
    loop.finish()
    for name, weight in loop.trainer.teacher.state_dict().items():
        assert_close(weight, sum(seen[step][1][name] for step in steps) / len(steps))


def test_the_best_weights_have_seen_every_edge_that_has_pairs(config):
    """The first validation is made to look best."""
    loop = Loop(plan_of(config, {"steps": 30, "validate_every": 1}, routes="supervised"))
    for record in loop.run():
        if record.step == 1:
            loop.best.offer(1.0, 1, loop.trainer.teacher.state_dict())
    assert len(loop.finish().grounded) == 4


def test_early_stopping_waits_for_the_schedule(config):
    train = {"steps": 50, "validate_every": 1, "patience": 3, "learning_rate": 1e-12}
    config["routes"] = {"latin-digits": {"weight": 99}, "digits-latin-digits": {}}
    assert list(Loop(plan_of(config, train, schedule="joint")).run())[-1].step == 4
    late = {"shift_at": 8, "shift_over": 2}
    assert list(Loop(plan_of(config, train, schedule=late)).run())[-1].step == 12


def test_edges_without_validation_pairs_are_judged_by_round_trip(config):
    config["corpora"]["spare"] = config["corpora"].pop("greek") | {"split": "valid"}
    judged = list(Loop(plan_of(config, {"steps": 1, "validate_rows": 5})).run())[
        -1
    ].validation.routes
    assert set(judged) == {
        *("latin-digits", "digits-latin", "latin-greek-latin", "digits-greek-digits"),
        *("greek-latin-greek", "greek-digits-greek"),
    }


def examples_of(lengths, first=0, weight=1):
    """Each row is its own number, repeated."""
    rows = Sequences([[first + row] * length for row, length in enumerate(lengths)], 1000)
    return Examples("corpus", rows, rows, np.arange(len(lengths)), weight)


@pytest.mark.parametrize("tokens", [None, 60])
def test_batches_waste_little_padding_and_favour_no_row(tokens):
    rng, seen, real, padded = np.random.default_rng(0), np.zeros(200), 0, 0
    examples = examples_of([1 + row // 10 for row in range(200)])
    for _ in range(3000):
        rows = draw_batch([examples], rng, 8, tokens, buckets=8).sources
        size = len(rows) * (max(map(len, rows)) + 1)
        assert size <= tokens if tokens else len(rows) == 8
        real, padded = real + sum(len(row) + 1 for row in rows), padded + size
        seen[[row[0] for row in rows]] += 1
    assert real / padded > 0.85  # rows drawn blindly would give 0.6
    assert seen.reshape(4, 50).sum(1) / seen.sum() == pytest.approx([0.25] * 4, abs=0.04)


def test_corpora_are_drawn_by_weight_times_rows():
    rng, choices = (
        np.random.default_rng(0),
        [examples_of([1] * 10, 0, 3), examples_of([1] * 90, 10)],
    )
    first = [draw_batch(choices, rng, 4).sources[0][0] < 10 for _ in range(2000)]
    assert np.mean(first) == pytest.approx(30 / 120, abs=0.03)


@pytest.mark.gpu
@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_cuda_is_chosen_and_trains(config):
    loop = Loop(plan_of(config, estimator="straight_through", schedule="joint"))
    assert list(loop.run())[-1].metrics["train/skipped_steps"] == 0
    assert loop.trainer.network.device.type == "cuda"
