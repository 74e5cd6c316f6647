"""Steps that begin before the last update, and the workers that take them side by side."""

import os
import signal
from collections import Counter
from pathlib import Path

import pytest
import torch
from torch.testing import assert_close
from toys import at_step, cipher_config, plan_of, weights_of, write_graph

import sigmagraph
from sigmagraph.data.text.tokenizers import Characters
from sigmagraph.errors import Failure
from sigmagraph.inference.threads import can_fork
from sigmagraph.training.step.objective import Objective
from sigmagraph.training.step.trainer import Trainer

EXACTLY = {"rtol": 0, "atol": 0}
forking = pytest.mark.skipif(not can_fork(), reason="there are no workers here")


@pytest.mark.parametrize(
    ("lookahead", "read"),
    [(0, [0, 1, 2, 3, 4, 5, 6]), (1, [0, 0, 1, 2, 4, 4, 5]), (2, [0, 0, 0, 1, 4, 4, 4])],
)
def test_a_step_reads_the_weights_of_so_many_updates_ago_within_its_stage(config, lookahead, read):
    trainer = Trainer(plan_of(config, {"steps": 7, "pairs_first": 4, "lookahead": lookahead}))
    seen, after = [], []

    def everything():
        return torch.cat([each.detach().flatten() for each in trainer.network.parameters()])

    trainer.objective.register_forward_pre_hook(lambda *_: seen.append(everything()))
    for _ in range(7):
        after.append(everything())
        trainer.step()
    assert [[each.equal(old) for old in after].index(True) for each in seen] == read


def test_steps_side_by_side_train_different_edges_and_routes_keep_their_shares(config):
    weights = {"latin-digits": 3, "digits-latin": 2, "latin-digits-latin": 1, "greek-digits": 0}
    routes = {name: {"weight": weight} for name, weight in weights.items()}
    train = {"steps": 120, "batch_size": 1, "lookahead": 1}
    trainer = Trainer(plan_of(config, train, routes=routes, schedule="joint"))
    steps = [trainer.step() for _ in range(120)]
    assert [step.walk[-1] for step in steps] == ["digits", "latin"] * 60
    drawn = Counter(step.route.name for step in steps)
    assert drawn == pytest.approx({name: 20 * n for name, n in weights.items() if n}, abs=8)


@pytest.fixture(scope="module")
def graph(tmp_path_factory):
    config = cipher_config(folder := tmp_path_factory.mktemp("lookahead"), exam=10)
    config["model"]["dropout"] = 0.1
    config["train"] |= {"steps": 30, "pairs_first": 10, "refit": 4, "lookahead": 1}
    config["train"] |= {"validate_every": 7, "checkpoint_every": 5, "optimizer": "muon"}
    config["schedule"] = {"shift_at": "converged", "window": 3, "tolerance": 9}
    del config["corpora"]["check"]
    return write_graph(folder, config)


@pytest.fixture(scope="module")
def whole(graph, store):
    """The weights of a run that was never stopped."""
    return weights_of(sigmagraph.train(graph, [f"out={graph.parent / 'whole'}"]).path)


def note_processes(patch):
    real = Objective.forward

    def forward(*arguments):
        Path(f"{os.getpid()}.process").touch()
        return real(*arguments)

    patch.setattr(Objective, "forward", forward)


@forking
@pytest.mark.parametrize(
    "more",
    [
        [],
        pytest.param(
            ["model={kind: monotonic}", "ensemble=2", "train.lookahead=2"], marks=pytest.mark.slow
        ),
        ["routes=[supervised, random_walks]"],
    ],
)
def test_workers_change_no_bit_and_leave_no_process(graph, monkeypatch, more):
    sigmagraph.train(graph, ["out=alone", "train.threads=1", *more])
    note_processes(monkeypatch)
    sigmagraph.train(graph, ["out=shared", "train.threads=2", *more])
    assert_close(weights_of("shared"), weights_of("alone"), **EXACTLY)
    for name in "run.json", "results.json":
        assert Path("shared", name).read_text() == Path("alone", name).read_text()
    workers = {file.stem for file in Path().glob("*.process")} - {str(os.getpid())}
    assert len(workers) >= 2 and not any(Path("/proc", each).exists() for each in workers)


@pytest.mark.parametrize(("stop", "before", "after"), [(3, 2, 1), (9, 1, 2), (17, 2, 2)])
def test_a_resumed_run_is_the_same_on_other_cores(
    graph, whole, command, monkeypatch, stop, before, after
):
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        at_step(patch, stop, lambda _: signal.raise_signal(signal.SIGINT))
        sigmagraph.train(graph, ["out=run", f"train.threads={before}"])
    assert command("train", graph, "out=run", f"train.threads={after}", "--resume").code == 0
    assert_close(weights_of("run"), whole, **EXACTLY)


@forking
def test_an_estimator_with_a_memory_keeps_its_steps_in_one_process(graph, monkeypatch):
    note_processes(monkeypatch)
    sigmagraph.train(graph, ["train.threads=2", "estimator={kind: reinforce, baseline: mean}"])
    assert [file.stem for file in Path().glob("*.process")] == [str(os.getpid())]


@forking
def test_a_workers_death_is_a_failure_and_its_error_is_raised(graph, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(Failure, match="worker process has died"):
        at_step(patch, 6, lambda trainer: os.kill(trainer._workers[0]._process, signal.SIGKILL))
        sigmagraph.train(graph, ["train.threads=2"])
    monkeypatch.setattr(Objective, "forward", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        sigmagraph.train(graph, ["train.threads=2"])

    class Unpicklable(Exception):
        pass

    def fail(*_):
        raise Unpicklable("the cause")

    monkeypatch.setattr(Objective, "forward", fail)
    with pytest.raises(RuntimeError, match="Unpicklable: the cause"):
        sigmagraph.train(graph, ["train.threads=2"])


@forking
def test_a_lookahead_is_chosen_only_for_narrow_and_built_in_parts(config, monkeypatch):
    def chosen(**changes):
        return plan_of(config | {"train": {}}, **changes).experiment.train.lookahead

    assert (chosen(), chosen(model={"width": 128}), chosen(estimator="reinforce")) == (1, 0, 0)
    monkeypatch.setattr(Characters, "__module__", "my_parts")
    assert chosen() == 0
