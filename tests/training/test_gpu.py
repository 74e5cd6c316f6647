"""Whole runs on a GPU. Each also runs in half precision on the CPU, which checks the test."""

import pytest
import torch
from toys import cipher_rows, write_graph

import sigmagraph
from sigmagraph.runs.folder import RunFolder

pytestmark = pytest.mark.slow
has_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=[pytest.mark.gpu, has_gpu])])
@pytest.mark.parametrize(
    "settings",
    [
        ["train.optimizer=muon"],
        ["estimator=straight_through"],
        ["estimator=reinforce"],
        ["model.kind=gru", "estimator=replay"],
        ["model={kind: monotonic, width: 16}", "ensemble=2", "train.label_smoothing=0"],
        ["model={kind: aligner, width: 16}", "sharing=all", "train.lookahead=1"],
    ],
    ids=" ".join,
)
def test_a_run_learns_resumes_and_scores_alike_on_the_cpu(config, tmp_path, device, settings):
    config["train"] |= {"device": device, "precision": "bfloat16", "log_every": 10}
    graph, settings = write_graph(tmp_path, config), [*settings, "out=run", "schedule=joint"]
    sigmagraph.train(graph, [*settings, "train.steps=10"])
    run = sigmagraph.train(graph, [*settings, "train.steps=60"], resume=True)
    history = [each for each in RunFolder(run.path).history() if "train/loss" in each]
    assert history[-1]["train/skipped_steps"] == 0
    assert history[-1]["train/loss"] < history[0]["train/loss"]
    words, digits = ([row[name] for row in cipher_rows(8)] for name in ("latin", "digits"))
    there, here = (sigmagraph.load("run", each) for each in (device, "cpu"))
    assert there.network.device.type == device
    scores = [each.score(words, digits, "latin", "digits") for each in (there, here)]
    assert scores[0] == pytest.approx(scores[1], abs=0.05)
    assert len(there.translate(words, "latin", "greek", via="digits", beam=3)) == 8
