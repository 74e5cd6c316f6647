"""Fitting each hop's reranker on the validation rows."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from statistics import fmean
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import logsumexp, softmax

from sigmagraph.data.corpus import EvaluationSet
from sigmagraph.evaluation import metrics
from sigmagraph.evaluation.report import covered_by
from sigmagraph.graph.budget import OFTEN, ONCE, some_of, spaced
from sigmagraph.graph.paths import OTHERS, Hop, Path
from sigmagraph.inference.hypothesis import GREEDY, Decoding, Input
from sigmagraph.inference.proposing import propose
from sigmagraph.inference.reranking import FEATURES, LEXICAL, shortlists
from sigmagraph.inference.routing import Router
from sigmagraph.inference.system import System, Weights
from sigmagraph.inference.voting import CANDIDATES, voters_of
from sigmagraph.nn.symbols import Symbols
from sigmagraph.training.validation import by_row, some_rows

FEW_ROWS = 30
SOME_LISTED = 0.15  # of the right answers, for a word list to be worth searching
SPREAD = {"edge": 0.5, "way_back": 0.3, "language_model": 0.3, "word_list": 2, "length": 0.5}
SPREAD |= {"lexical": 0.3, "contradictions": 1}
NEAR_THE_POOL = 0.5  # of that spread, for one language's weights around those of them all

References = Sequence[Sequence[str]]


class Lists(NamedTuple):
    """For some rows: their candidates' features, and their scores."""

    tables: list[np.ndarray]
    gains: list[np.ndarray]

    def gain(self, weights: np.ndarray) -> float:
        """The mean score of what these weights choose."""
        return fmean(gain[np.argmax(table @ weights)] for table, gain in zip(*self, strict=True))


def with_rerankers(
    system: System, hops: Sequence[Hop], router: Router, rows: EvaluationSet, most: int
) -> System:
    """The system with a reranker for each of these hops where one beats plain decoding."""
    edges = _of_edges(system, [hop for hop in hops if hop[0] != OTHERS], router, rows, most)
    joint = _of_several(system, [b for a, b in hops if a == OTHERS], router, rows, most)
    return replace(system, rerankers={**system.rerankers, **edges, **joint})


def _available(system: System, router: Router, sources: Sequence[str], target: str) -> list[str]:
    back = {(target, source) for source in sources}
    lacking = {
        "way_back": not back.issubset(router.grounded) or back & router.spec.fixed,
        "language_model": target not in system.language_models,
        "word_list": target not in system.language_models,
        **dict.fromkeys(LEXICAL, target not in system.lexical_models or len(sources) == 1),
    }
    return [name for name in FEATURES if not lacking.get(name)]


def _of_edges(
    system: System, hops: Sequence[Hop], router: Router, rows: EvaluationSet, most: int
) -> dict[Hop, Weights]:
    """An edge with too few validation pairs, or beyond the budget, takes the mean of the others
    into its language.
    """
    wanted = {hop: _available(system, router, hop[:1], hop[1]) for hop in hops}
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
    return rerankers


def _fitted(
    system: System, edge: Path, sources: Sequence[str], references: References, names: list[str]
) -> Weights | None:
    network, model = system.network_of(edge), system.language_models.get(edge.target)
    greedy = [beam[0].text for beam in propose(network, edge, sources)]
    if (to_beat := fmean(_scores(system, edge, greedy, references))) == 1:
        return None
    answers = Symbols.of([network.languages[edge.target].read(right[0]) for right in references])
    if not (model and model.lists(answers).float().mean() >= SOME_LISTED):
        names = [name for name in names if name != "word_list"]
    lists = _lists(system, edge, sources, references, names)
    if lists.gain(weights := best_weights(*lists, names)) <= to_beat:
        return None
    return dict(zip(names, weights.tolist(), strict=True))


def _of_several(
    system: System, targets: Sequence[str], router: Router, rows: EvaluationSet, most: int
) -> dict[Hop, Weights]:
    """A table has few validation rows for each language, so its weights stay near those of all."""
    available = [_available(system, router, router.multi_source[name], name) for name in targets]
    names = [name for name in FEATURES if all(name in some for some in available)]
    by_target, wide = {}, GREEDY.model_copy(update={"beam": CANDIDATES})
    for leg in (Path((), (), target) for target in targets):
        some = some_rows(leg, rows, router.multi_source, most, ONCE)
        read = [
            (voter.source, right)
            for text, right in zip(*some, strict=True)
            for voter in voters_of(text, leg, router)
            if voter.path == leg
        ]
        if read:
            sources, references = zip(*read, strict=True)
            by_target[leg.target] = _lists(system, leg, sources, references, names, wide)
    tables, gains = ([*chain(*(lists[n] for lists in by_target.values()))] for n in range(2))
    if len(tables) < FEW_ROWS:
        return {}
    pooled = best_weights(tables, gains, names)
    if Lists(tables, gains).gain(pooled) <= fmean(gain[0] for gain in gains):
        return {}
    own = {name: best_weights(*lists, names, pooled) for name, lists in by_target.items()}
    return {
        (OTHERS, name): dict(zip(names, own.get(name, pooled).tolist(), strict=True))
        for name in targets
    }


def _lists(
    system: System,
    leg: Path,
    sources: Sequence[Input],
    references: References,
    names: list[str],
    decoding: Decoding = GREEDY,
) -> Lists:
    beams, tables = zip(*shortlists(system, leg, sources, decoding, names), strict=True)
    repeated = [right for right, beam in zip(references, beams, strict=True) for _ in beam]
    every = _scores(system, leg, [output.text for beam in beams for output in beam], repeated)
    gains = np.split(every, np.cumsum(list(map(len, beams)))[:-1])
    return Lists(list(tables), gains)


def _scores(system: System, leg: Path, texts: Sequence[str], right: References) -> np.ndarray:
    outputs = metrics.Outputs(texts, right, system.network.languages[leg.target])
    return by_row(metrics.sentence_accuracy(outputs), metrics.chrf(outputs))


def best_weights(
    tables: Sequence[np.ndarray],
    gains: Sequence[np.ndarray],
    names: Sequence[str],
    pooled: np.ndarray | None = None,
) -> np.ndarray:
    """The weights under which each row's best candidates are likeliest.

    A Gaussian prior holds them near the `pooled` ones, or else near the edge's own opinion, since
    the rows are few.
    """
    width = max(map(len, tables))
    table = np.stack([np.pad(row, ((0, width - len(row)), (0, 0))) for row in tables])
    gain = np.stack([np.pad(row, (0, width - len(row)), constant_values=-1) for row in gains])
    present, best = (np.where(mask, 0, -np.inf) for mask in (gain >= 0, gain.max(1) == gain.T))
    centre = np.array([name == "edge" for name in names], float)
    precision = np.array([SPREAD[name] for name in names]) ** -2.0
    if pooled is not None:
        centre, precision = pooled, precision / NEAR_THE_POOL**2

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        every, wanted = table @ weights + present, table @ weights + best.T
        pull = precision * (weights - centre)
        value = (logsumexp(every, 1) - logsumexp(wanted, 1)).sum() + pull @ (weights - centre) / 2
        return value, np.einsum("rc,rcf->f", softmax(every, 1) - softmax(wanted, 1), table) + pull

    return minimize(loss, centre, jac=True).x.round(3)
