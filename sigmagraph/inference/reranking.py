"""Noisy-channel reranking (Yee et al. 2019): choosing from a beam by more than the edge's score."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from itertools import chain

import numpy as np

from sigmagraph.edges.network import Network
from sigmagraph.graph.paths import Path
from sigmagraph.inference.hypothesis import Beam, Decoding, Input
from sigmagraph.inference.proposing import log_probs, propose
from sigmagraph.lm.ngram import NGramModel
from sigmagraph.nn.symbols import Symbols

FEATURES = "edge", "way_back", "language_model", "word_list", "length"
SHORT = 40  # symbols. Where no text is longer, a wide beam is cheap.

Weights = Mapping[str, float]
"""By feature. A candidate's merit is the weighted sum of its features."""


def candidates(
    network: Network,
    edge: Path,
    texts: Sequence[Input],
    decoding: Decoding,
    listing: NGramModel | None = None,
) -> list[Beam]:
    """Each text's beam, and its likeliest outputs in `listing`'s word list. None stands twice."""
    width = max(decoding.beam, 10 if network.languages[edge.target].longest <= SHORT else 5)
    wide = decoding.model_copy(update={"beam": width})
    beams = propose(network, edge, texts, wide)
    if listing:
        wide = wide.model_copy(update={"length_penalty": 0})
        listed = propose(network, edge, texts, wide, allowed=listing.continuing)
        beams = [[*free, *more] for free, more in zip(beams, listed, strict=True)]
    return [list({output.text: output for output in beam[::-1]}.values())[::-1] for beam in beams]


def features(
    network: Network,
    model: NGramModel | None,
    edge: Path,
    texts: Sequence[Input],
    beams: Sequence[Beam],
    wanted: Collection[str],
) -> list[np.ndarray]:
    """For each text, [candidates, wanted features]."""
    outputs = list(chain(*beams))
    written = [output.text for output in outputs]
    columns = {"edge": [o.log_prob for o in outputs], "length": [o.length for o in outputs]}
    if "way_back" in wanted:
        sources = [str(text) for text, beam in zip(texts, beams, strict=True) for _ in beam]
        columns["way_back"] = log_probs(network, Path.of(*edge.ends[::-1]), written, sources)
    if model:
        batch = Symbols.of(list(map(network.languages[edge.target].read, written)))
        columns["language_model"] = model.log_probs(batch).double().sum(1).tolist()
        columns["word_list"] = model.lists(batch).tolist()
    table = np.array([columns[name] for name in wanted], float).T.clip(min=-1e4)
    return np.split(table, np.cumsum(list(map(len, beams)))[:-1])


def reranked(beam: Beam, table: np.ndarray, weights: Weights) -> Beam:
    """The beam by merit. Each then scores the log of its share, which needs no length penalty.

    They share out the probability that the edge gave them all, since a right one may be missing.
    """
    merits = table @ np.array(list(weights.values()))
    shares = merits - np.logaddexp.reduce(merits)
    chances = (np.exp(shares) * sum(output.probability for output in beam)).tolist()
    return [
        replace(beam[n], length=1, bonus=shares[n] - beam[n].log_prob, probability=chances[n])
        for n in np.argsort(-shares, kind="stable")
    ]
