"""Noisy-channel reranking (Yee et al. 2019): choosing from a beam by more than the edge's score."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np

from sigmagraph.edges.network import Network
from sigmagraph.graph.paths import Hop
from sigmagraph.inference.text_edge import Input, Output
from sigmagraph.inference.translator import Decoding, Translator
from sigmagraph.lm.ngram import NGramModel
from sigmagraph.nn.symbols import Symbols

FEATURES = "edge", "way_back", "language_model", "word_list", "length"
SHORT = 40  # symbols. Where no text is longer, a wide beam is cheap.

Weights = Mapping[str, float]
"""By feature. A candidate's merit is the weighted sum of its features."""


def candidates(
    network: Network,
    hop: Hop,
    texts: Sequence[Input],
    decoding: Decoding,
    listing: NGramModel | None = None,
) -> list[list[Output]]:
    """Each text's beam, and its likeliest outputs in `listing`'s word list. None stands twice."""
    width = max(decoding.beam, 10 if network.languages[hop[1]].longest <= SHORT else 5)
    wide = decoding.model_copy(update={"beam": width})
    beams = Translator(network, wide).outputs(hop, texts)
    if listing:
        wide = wide.model_copy(update={"length_penalty": 0})
        listed = Translator(network, wide, listing.continuing).outputs(hop, texts)
        beams = [[*own, *more] for own, more in zip(beams, listed, strict=True)]
    return [list({each.text: each for each in beam[::-1]}.values())[::-1] for beam in beams]


def features(
    network: Network,
    model: NGramModel | None,
    hop: Hop,
    texts: Sequence[Input],
    beams: Sequence[Sequence[Output]],
    wanted: Collection[str],
) -> list[np.ndarray]:
    """For each text, [candidates, wanted features]."""
    outputs = [each for beam in beams for each in beam]
    columns = {"edge": [e.log_prob for e in outputs], "length": [e.length for e in outputs]}
    if "way_back" in wanted:
        sources = [str(text) for text, beam in zip(texts, beams, strict=True) for _ in beam]
        written = [each.text for each in outputs]
        columns["way_back"] = Translator(network).score(written, sources, hop[::-1])
    if model:
        batch = Symbols.of([network.languages[hop[1]].read(each.text) for each in outputs])
        columns["language_model"] = model.log_probs(batch).double().sum(1).tolist()
        columns["word_list"] = model.lists(batch).tolist()
    table = np.array([columns[name] for name in wanted], float).T.clip(min=-1e4)
    return np.split(table, np.cumsum(list(map(len, beams)))[:-1])


def reranked(beam: Sequence[Output], table: np.ndarray, weights: Weights) -> list[Output]:
    """The beam by merit. Each then scores the log of its share, which needs no length penalty."""
    merits = table @ np.array(list(weights.values()))
    shares = merits - np.logaddexp.reduce(merits)
    return [
        beam[place]._replace(length=1, bonus=shares[place] - beam[place].log_prob)
        for place in np.argsort(-shares, kind="stable")
    ]
