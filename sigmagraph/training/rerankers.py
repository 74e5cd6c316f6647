"""Fitting each edge's reranker on the validation rows."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from statistics import fmean

import numpy as np
from scipy.optimize import minimize
from scipy.special import logsumexp, softmax

from sigmagraph.data.corpus import EvaluationSet
from sigmagraph.evaluation import metrics
from sigmagraph.evaluation.report import covered_by
from sigmagraph.graph.budget import OFTEN, some_of, spaced
from sigmagraph.graph.paths import Hop, Path
from sigmagraph.inference.hypothesis import GREEDY
from sigmagraph.inference.proposing import propose
from sigmagraph.inference.reranking import FEATURES, Weights, candidates, features
from sigmagraph.inference.system import System
from sigmagraph.lm.ngram import NGramModel
from sigmagraph.nn.symbols import Symbols
from sigmagraph.planning.plan import Plan
from sigmagraph.training.validation import by_row

ORDER = 6
COUNTED = 400_000  # symbols of a language, at most, for its n-grams
LISTED = 1_000_000  # texts of a language, at most, in its word list
FEW_ROWS = 30
SOME_LISTED = 0.15  # of the right answers, for a word list to be worth searching
SPREAD = {"edge": 0.5, "way_back": 0.3, "language_model": 0.3, "word_list": 2, "length": 0.5}


def language_model(plan: Plan, name: str) -> NGramModel:
    """A model of all of a language's training text."""
    texts = [ids for ids, _ in plan.pairs((name, name), LISTED)] or [[]]
    counted = texts[:: 1 + sum(map(len, texts)) // COUNTED]
    return NGramModel(counted, len(plan.data.languages[name].vocabulary), ORDER, texts)


def with_rerankers(
    system: System, hops: Sequence[Hop], grounded: Collection[Hop], rows: EvaluationSet, most: int
) -> System:
    """The system with a reranker for each of these edges where one beats greedy decoding.

    An edge with too few validation pairs, or beyond the budget, takes the mean of the others into
    its language.
    """
    wanted = {
        hop: [
            name
            for name in FEATURES
            if (name != "way_back" or hop[::-1] in grounded)
            and (name not in ("language_model", "word_list") or hop[1] in system.language_models)
        ]
        for hop in hops
    }
    paired, fitted = covered_by(rows), dict[Hop, Weights | None]()
    for hop in some_of([hop for hop in hops if hop in paired], OFTEN.routes):
        texts, answers = rows.between(*hop)
        sources, references = spaced(texts, most), spaced(answers, most)
        if len(sources) >= FEW_ROWS:
            fitted[hop] = _fitted(system, Path.of(*hop), sources, references, wanted[hop])
    rerankers = {hop: weights for hop, weights in fitted.items() if weights}
    for hop in (hop for hop in hops if hop not in fitted):
        if others := [
            w for other, w in rerankers.items() if other in fitted and other[1] == hop[1]
        ]:
            names = [name for name in wanted[hop] if any(name in weights for weights in others)]
            rerankers[hop] = {name: fmean(w.get(name, 0) for w in others) for name in names}
    return replace(system, rerankers={**system.rerankers, **rerankers})


def _fitted(
    system: System,
    edge: Path,
    sources: Sequence[str],
    references: Sequence[Sequence[str]],
    names: Sequence[str],
) -> Weights | None:
    network, model = system.network, system.language_models.get(edge.target)

    def scores(texts: Sequence[str], right: Sequence[Sequence[str]]) -> np.ndarray:
        outputs = metrics.Outputs(texts, right, network.languages[edge.target])
        return by_row(metrics.sentence_accuracy(outputs), metrics.chrf(outputs))

    greedy = [beam[0].text for beam in propose(network, edge, sources)]
    if (to_beat := fmean(scores(greedy, references))) == 1:
        return None
    answers = Symbols.of([network.languages[edge.target].read(right[0]) for right in references])
    if not (listed := model and model.lists(answers).float().mean() >= SOME_LISTED):
        names = [name for name in names if name != "word_list"]
    beams = candidates(network, edge, sources, GREEDY, model if listed else None)
    tables = features(network, model, edge, sources, beams, names)
    repeated = [right for right, beam in zip(references, beams, strict=True) for _ in beam]
    every = scores([output.text for beam in beams for output in beam], repeated)
    gains = np.split(every, np.cumsum(list(map(len, beams)))[:-1])
    weights = best_weights(tables, gains, names)
    chosen = [gain[np.argmax(table @ weights)] for table, gain in zip(tables, gains, strict=True)]
    if fmean(chosen) <= to_beat:
        return None
    return dict(zip(names, weights.tolist(), strict=True))


def best_weights(
    tables: Sequence[np.ndarray], gains: Sequence[np.ndarray], names: Sequence[str]
) -> np.ndarray:
    """The weights under which each row's best candidates are likeliest.

    A Gaussian prior holds them near the edge's own opinion, since the rows are few.
    """
    width = max(map(len, tables))
    table = np.stack([np.pad(row, ((0, width - len(row)), (0, 0))) for row in tables])
    gain = np.stack([np.pad(row, (0, width - len(row)), constant_values=-1) for row in gains])
    present, best = (np.where(mask, 0, -np.inf) for mask in (gain >= 0, gain.max(1) == gain.T))
    centre = np.array([name == "edge" for name in names], float)
    precision = np.array([SPREAD[name] for name in names]) ** -2.0

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        every, wanted = table @ weights + present, table @ weights + best.T
        pull = precision * (weights - centre)
        value = (logsumexp(every, 1) - logsumexp(wanted, 1)).sum() + pull @ (weights - centre) / 2
        return value, np.einsum("rc,rcf->f", softmax(every, 1) - softmax(wanted, 1), table) + pull

    return minimize(loss, centre, jac=True).x.round(3)
