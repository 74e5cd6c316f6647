"""Several processes: one run under torchrun, and the jobs of a sweep."""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import pytest
from servers import free_port, logged
from torch.testing import assert_close
from toys import weights_of, write_graph

import sigmagraph

pytestmark = pytest.mark.slow


@pytest.fixture
def graph(config, tmp_path):
    """Three estimators, an odd number of rows, a corpus of one row, and edges that stay idle."""
    for language in "digits", "greek":
        file = tmp_path / f"tablet.{language}"
        file.write_text(file.read_text().splitlines()[0])
    config["sharing"] = "edge"
    config["routes"] = [
        *("latin-digits", "digits-latin", "digits-greek"),
        # Each rank revises a share of its own rows, so only all or none equal the joined batch's.
        {"digits-latin-digits": {"estimator": {"revise": 1}}},
        {"latin-digits-latin": {"estimator": "straight_through"}},
        {"latin-digits-greek-latin": {"estimator": "marginal"}},
    ]
    config["train"] |= {"steps": 30, "accumulate": 2, "learning_rate": 1e-4, "keep": "last"}
    return write_graph(tmp_path, config | {"schedule": "joint"})


def test_two_ranks_equal_one_process_on_the_joined_batches(graph, process, store):
    torchrun = (
        "torch.distributed.run",
        "--nproc-per-node=2",
        "--master-addr=127.0.0.1",
        f"--master-port={free_port()}",
    )
    result = process(
        *torchrun, "-m", "runners.train", graph, "train.batch_size=31", "out=two", "--json"
    )
    assert (result.returncode, len(result.stdout.splitlines())) == (0, 1), result.stderr
    sigmagraph.train(graph, ["train.batch_size=62", "out=one"])
    sigmagraph.train(graph, ["train.batch_size=31", "out=half"])
    two, one, half = map(weights_of, ("two", "one", "half"))
    assert_close(two, one, rtol=0, atol=2e-5)
    assert max((two[name] - half[name]).abs().max() for name in two) > 2e-4
    assert len(json.loads(Path("two/run.json").read_text())["draws"]) == 6
    assert logged(store, "two")[1].info.status == "FINISHED"  # and there is only one


@contextmanager
def two_ranks(graph, *more):
    """Started as on two machines, with no torchrun to end one for the other. Both are training."""
    team = {"WORLD_SIZE": "2", "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(free_port())}
    line = [sys.executable, "-m", "runners.train", graph, "train.checkpoint_every=2", *more]
    ranks = [
        subprocess.Popen(
            line, env=os.environ | team | {"RANK": rank}, stderr=subprocess.PIPE, text=True
        )
        for rank in "01"
    ]
    try:
        while not any(Path("run/checkpoints").glob("*")) and ranks[0].poll() is None:
            time.sleep(0.05)
        yield ranks
    finally:
        for each in ranks:
            each.kill()
            each.communicate()


@pytest.mark.parametrize("dead", [0, 1])
def test_a_dead_rank_ends_the_job_with_an_error(graph, dead):
    with two_ranks(graph, "out=run", "train.steps=100000") as ranks:
        ranks[dead].kill()
        said = ranks[1 - dead].communicate(timeout=180)[1]
        assert (ranks[1 - dead].returncode, "lost another process" in said) == (1, True)


def test_ranks_stop_together_and_resume_exactly(graph):
    def ends(*more, stop=False):
        with two_ranks(graph, "train.steps=60", "model.dropout=0.1", *more) as ranks:
            if stop:
                ranks[1].send_signal(signal.SIGTERM)
            return [each.wait(180) for each in ranks]

    assert ends("out=run", stop=True) == [143, 143]
    assert json.loads(Path("run/run.json").read_text())["steps"] < 60
    assert ends("out=run", "--resume") == ends("out=whole") == [0, 0]
    assert_close(weights_of("run"), weights_of("whole"), rtol=0, atol=0)


def test_jobs_in_parallel_equal_jobs_in_turn(graph, process, command, store):
    request = graph, "train.seed=0,1,2", "train.steps=4", "--multirun"
    assert process("runners.train", *request, "--jobs=2", "out=parallel").returncode == 0
    assert command("train", *request, "out=turns").code == 0
    for job in "012":
        assert_close(weights_of(f"parallel/{job}"), weights_of(f"turns/{job}"), rtol=0, atol=0)
    parents = {logged(store, f"parallel/{job}")[1].data.tags["mlflow.parentRunId"] for job in "012"}
    assert len(parents) == 1
