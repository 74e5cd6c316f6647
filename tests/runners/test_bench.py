"""That the benchmark compares like with like. No test here depends on a time."""

import json

import pytest
import torch

from benchmarks.speed.cycles import uncached_cycle
from benchmarks.speed.models import SHAPES, Shape, bart, our_edges
from benchmarks.timing import peak_megabytes


@pytest.mark.parametrize("shape", SHAPES[:2])
def test_the_peer_is_no_larger(shape):
    _, edge, _ = our_edges(shape)
    ours = sum(p.numel() for module in edge.modules for p in module.parameters())
    theirs = sum(p.numel() for name, p in bart(shape).named_parameters() if ".layers." in name)
    assert 1 < ours / theirs < 1.25


def test_the_baseline_reads_its_whole_prefix_and_trains_both_models():
    shape, lengths, encodings = Shape(8, 1, 2), [], []
    there, back = bart(shape), bart(shape)
    there.get_decoder().register_forward_hook(lambda _, __, out: lengths.append(out[0].shape[1]))
    there.get_encoder().register_forward_hook(lambda *_: encodings.append(1))
    uncached_cycle(there, back, shape.rows(4), 5).backward()
    assert (lengths, encodings) == ([1, 2, 3, 4, 5], [1])
    assert all(each.get_encoder().layers[0].fc1.weight.grad.any() for each in (there, back))


def test_peak_memory_sees_what_is_freed_again():
    assert peak_megabytes(
        lambda: [torch.ones(50_000_000).sum() for _ in range(3)]
    ) == pytest.approx(200, abs=30)


def test_the_json_has_a_median_for_each_contender(command, monkeypatch):
    monkeypatch.setattr("benchmarks.speed.models.SHAPES", [Shape(8, 1, 2, 3, 4)])
    found = json.loads(command("bench", "cycle", "translation", "--json", "--rounds=3").out)
    [cycle] = found["cycle_ms"]
    for name in "baseline", "floor", "straight_through", "replay":
        assert 0 < cycle["spread"][name][0] <= cycle[name] <= cycle["spread"][name][1]
    assert found["beam5_ms"][0].keys() >= {"bart", "ctranslate2", "ours"}
