"""Beam search, sampling and sums over pivots, against enumeration."""

import math
from collections import Counter, namedtuple

import pytest
import torch
from toys import SOURCES, everything, toy_edges, toy_network, translator_of

from sigmagraph.data.text.vocabulary import UNKNOWN
from sigmagraph.graph.paths import Path
from sigmagraph.nn.symbols import Symbols

Output = namedtuple("Output", "ids log_prob")


def beam_search(edge, source, width, penalty):
    said = edge.search(source, width, penalty)
    found = list(map(Output, said.rows(), said.log_prob.tolist()))
    beams = (found[start : start + width] for start in range(0, len(found), width))
    return [[each for each in beam if each.log_prob > -math.inf] for beam in beams]


def scores(edge, source, outputs):
    return edge.score(Symbols.of([source] * len(outputs)), Symbols.of(outputs)).tolist()


@pytest.mark.parametrize("kind", ["softmax", "vq"])
@pytest.mark.parametrize("penalty", [0, 0.6, 1])
@torch.no_grad()
def test_a_wide_beam_is_exhaustive_search(kind, penalty):
    edge, _, _ = toy_edges(kind, limit=3)
    outputs = everything(range(2, 7), 3)
    for source, found in zip(
        SOURCES, beam_search(edge, Symbols.of(SOURCES), 200, penalty), strict=True
    ):
        ranked = sorted(
            zip(outputs, scores(edge, source, outputs), strict=True),
            key=lambda each: -each[1] / (len(each[0]) + 1) ** penalty,
        )
        assert [each.ids for each in found] == [ids for ids, _ in ranked]
        assert [each.log_prob for each in found] == pytest.approx([score for _, score in ranked])


@pytest.mark.parametrize("seed", range(4))
@torch.no_grad()
def test_narrow_beams(seed):
    edge, _, _ = toy_edges(seed=seed)
    source = Symbols.of(SOURCES)
    assert [row[0].ids for row in beam_search(edge, source, 1, 1)] == edge.generate(source).rows()
    for row, found in zip(SOURCES, beam_search(edge, source, 3, 0.5), strict=True):
        ids = [each.ids for each in found]
        assert ids == [each.ids for each in beam_search(edge, Symbols.of([row]), 3, 0.5)[0]]
        assert [each.log_prob for each in found] == pytest.approx(scores(edge, row, ids))


@pytest.fixture
def network():
    """Three untrained languages, each with 13 possible texts."""
    return toy_network("xyz", "ab", limit=2).eval()


TEXTS = ["".join(each) for each in everything("ab" + UNKNOWN, 2)]


def chances(network, hop, text):
    encode = network.languages["x"].encode
    found = scores(network.edges[hop], encode(text), list(map(encode, TEXTS)))
    return dict(zip(TEXTS, map(math.exp, found), strict=True))


def test_a_wide_beam_sums_over_every_pivot_text(network):
    first = chances(network, ("x", "y"), "ab")
    second = {middle: chances(network, ("y", "z"), middle) for middle in TEXTS}
    ways = {end: {middle: first[middle] * second[middle][end] for middle in TEXTS} for end in TEXTS}
    exact = {end: math.log(sum(each.values())) for end, each in ways.items()}

    translator = translator_of(network, beam=13, length_penalty=0, allow_unknown=True)
    [found] = translator.translate(["ab"], Path.of(*"xyz"))
    assert [each.text for each in found] == sorted(TEXTS, key=exact.get, reverse=True)
    for each in found:
        assert each.log_prob == pytest.approx(exact[each.text])
        assert each.intermediate == (max(TEXTS, key=ways[each.text].get),)
    assert translator.score(["ab"] * 13, TEXTS, Path.of(*"xyz")) == pytest.approx(
        list(exact.values())
    )


def test_samples_follow_the_model(network):
    """Only texts that end by themselves are compared, since EOS is forced at the limit."""
    [found] = translator_of(network, samples=3000, allow_unknown=True).translate(
        ["a"], Path.of("x", "y")
    )
    drawn = Counter(each.text for each in found)
    for text, chance in chances(network, ("x", "y"), "a").items():
        if len(text) < 2:
            assert drawn[text] / 3000 == pytest.approx(chance, abs=0.025)


@pytest.mark.parametrize("narrow", [{"top_k": 1}, {"temperature": 1e-4}])
def test_narrow_sampling_is_greedy(network, narrow):
    sampled = translator_of(network, samples=1, **narrow).best(TEXTS, Path.of("x", "y"))
    assert sampled == translator_of(network).best(TEXTS, Path.of("x", "y"))
