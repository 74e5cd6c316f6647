"""The library from a notebook, and with a user's own parts."""

import json
import sys
from pathlib import Path

import networkx as nx
import pandas as pd
import pytest
import torch
from toys import cipher_rows, plan_of, weights_of, write_graph

import sigmagraph
from sigmagraph import UserError, parts
from sigmagraph.nn.models.transformer import TransformerEncoder
from sigmagraph.training.loop import Loop


def test_a_frame_trains_reopens_and_translates():
    rows = [{"a": row["digits"], "b": row["digits"][::-1] + " ${x}"} for row in cipher_rows(40)]
    frame = pd.DataFrame([*rows, {"a": "1 2", "b": None}])
    graph = {"languages": {"a": {}, "b": {}}, "corpora": {"main": {"rows": frame}}}
    assert sigmagraph.dry_run(graph)["corpora"]["main"]["rows"] == 36
    overrides = ["train.steps=30", "model=tiny", "routes=supervised", "out=run"]
    sigmagraph.train(graph, overrides)
    sigmagraph.train(graph, [*overrides, "train.steps=40"], resume=True)
    assert (
        graph["languages"] == {"a": {}, "b": {}}
        and "1 2" not in Path("run/config.json").read_text()
    )
    run = sigmagraph.load("run")
    found = run.translate(frame["a"], "a", "b")
    assert len(found) == 41 and found[0].endswith("${x}")
    assert run.evaluate(frame) == run.evaluate(rows) == run.evaluate({"rows": rows})
    assert run.evaluate(iter(rows)) == run.evaluate(rows)


@pytest.mark.parametrize(
    "call",
    [
        lambda run: sigmagraph.train(7),
        lambda run: sigmagraph.train({"languages": object()}),
        lambda run: sigmagraph.dry_run(
            {"languages": {"a": {}, "b": {}}, "corpora": {"c": {"rows": 7}}}
        ),
        lambda run: sigmagraph.dry_run("scan", {"train.steps": 1}),
        lambda run: sigmagraph.dry_run("scan", 7),
        lambda run: sigmagraph.load(None),
        lambda run: run.evaluate(7),
        lambda run: run.evaluate(None),
        lambda run: run.evaluate(["latin"]),
        lambda run: run.translate(pd.DataFrame({"latin": ["a"]}), "latin", "greek"),
        lambda run: run.translate([b"a"], "latin", "greek"),
        lambda run: run.translate(["a"], "latin", "greek", via=7),
        lambda run: run.search(["a"], "latin", "greek", decoding={"beam": 2}),
        lambda run: run.fill(None),
    ],
)
def test_anything_else_is_a_user_error(unsure, call):
    with pytest.raises(UserError):
        call(unsure)


def test_a_run_gives_its_graph_and_its_network(unsure):
    graph, results = unsure.graph, json.loads((unsure.path / "results.json").read_text())
    assert isinstance(graph, nx.DiGraph) and graph.nodes["digits"]["rows"] == 520
    edge = graph.edges["latin", "digits"]
    assert (edge["rows"], edge["scored_rows"], edge["grounded"]) == (60, 60, True)
    assert edge["chrf"] == results["routes"]["latin-digits"]["chrf"]
    assert (graph["latin"]["greek"]["rows"], graph["latin"]["greek"]["grounded"]) == (0, False)
    torch.testing.assert_close(
        dict(unsure.network.state_dict()), weights_of(unsure.path), rtol=0, atol=0
    )


PLUGIN = """
from sigmagraph import parts

@parts.BOTTLENECKS.add
class Beside(parts.Gumbel):
    kind: str = "beside"
"""


@pytest.mark.slow
def test_a_plugin_beside_the_graph_file_is_imported_only_when_trusted(
    config, tmp_path, process, monkeypatch
):
    (folder := tmp_path / "project").mkdir()
    (folder / "my_parts.py").write_text(PLUGIN)
    graph = write_graph(folder, config | {"plugins": "my_parts", "bottleneck": "beside"})
    assert process("runners.train", graph, "out=run", "routes=latin-digits").returncode == 0
    with pytest.raises(UserError, match=r"import your plug-in \(my_parts\).*--trust-code"):
        sigmagraph.load("run")
    assert "my_parts" not in sys.modules
    monkeypatch.setattr(sys, "path", sys.path[:])
    monkeypatch.setattr(parts.BOTTLENECKS, "_parts", dict(parts.BOTTLENECKS._parts))
    assert len(sigmagraph.load("run", trust_code=True).translate(["a"], "latin", "digits")) == 1


class NormedEncoder(TransformerEncoder):
    def __init__(self, options, width):
        super().__init__(options, width)
        self.batch_norm = torch.nn.BatchNorm1d(width)

    def forward(self, vectors, mask):
        return super().forward(self.batch_norm(vectors.mT).mT, mask)


class Normed(parts.Transformer):
    kind: str = "normed"

    def encoder(self, dictionary_width):
        return NormedEncoder(self, dictionary_width)


def test_buffers_are_averaged_with_the_weights(config, monkeypatch):
    monkeypatch.setitem(parts.MODELS._parts, "normed", Normed)
    train = {"keep": "average", "validate_every": 2, "ema": 0.1}
    loop = Loop(
        plan_of(config, train, model={"kind": "normed", "width": 16}, routes="latin-digits")
    )
    own, kept = (
        each.get_submodule("encoder:latin").batch_norm
        for each in (loop.trainer.network, loop.trainer.teacher)
    )
    loop.trainer.step()
    first = own.running_mean.clone()
    loop.trainer.step()
    torch.testing.assert_close(kept.running_mean, own.running_mean.lerp(first, 1 / 31))
    list(loop.run())
    loop.finish()
    assert kept.num_batches_tracked in (4, 6) and kept.running_mean.abs().sum() > 0
