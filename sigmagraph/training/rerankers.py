"""Fitting each hop's reranker on the validation rows."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from statistics import fmean
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from sigmagraph.data.corpus import EvaluationSet
from sigmagraph.data.io.rows import first_texts
from sigmagraph.evaluation import metrics
from sigmagraph.evaluation.report import covered_by
from sigmagraph.graph.budget import OFTEN, ONCE, some_of
from sigmagraph.graph.paths import OTHERS, Hop, Path, name_of
from sigmagraph.inference.calibration import Trials
from sigmagraph.inference.hypothesis import GREEDY, Decoding, Input
from sigmagraph.inference.proposing import propose
from sigmagraph.inference.reranking import (
    ANALOGY,
    BESIDE_FORMS,
    FEATURES,
    LEXICAL,
    is_shared,
    shortlists,
)
from sigmagraph.inference.routing import Router
from sigmagraph.inference.system import System, Weights
from sigmagraph.inference.voting import CANDIDATES, voters_of
from sigmagraph.nn.symbols import Symbols
from sigmagraph.training.validation import by_row, some_rows
from sigmagraph.training.weighing import SHARED, best_weights

FEW_ROWS = 30
FOLD_ROWS = 150  # of each fold, at most
SOME_LISTED = 0.15, 0.03  # of the right answers, for a word list to be worth it: alone, and shared
KNOWN = 5  # of so many forms of a held-out lemma, one is known, as in a paradigm with gaps
References = Sequence[Sequence[str]]


class Exam(NamedTuple):
    """A system, and rows that are new to it."""

    system: System
    rows: EvaluationSet
    most: int  # that are taken for a hop


class Questions(NamedTuple):
    """What an exam asks of one hop."""

    system: System
    sources: Sequence[Input]
    references: References


class Lists(NamedTuple):
    """For some rows: their candidates' features, and their scores."""

    tables: list[np.ndarray]
    gains: list[np.ndarray]

    def gain(self, weights: np.ndarray) -> float:
        """The mean score of what these weights choose."""
        return fmean(gain[np.argmax(table @ weights)] for table, gain in zip(*self, strict=True))

    def trials(self, weights: np.ndarray) -> Trials:
        """The share that they give their choice in each row, and whether that is right."""
        shares = (softmax(table @ weights) for table in self.tables)
        return [
            (s.max(), gain[s.argmax()] >= 1) for s, gain in zip(shares, self.gains, strict=True)
        ]


class Fitted(NamedTuple):
    """Rerankers by hop. Those that are shared also have what calibrates them."""

    rerankers: dict[Hop, Weights]
    trials: dict[Hop, Trials]


def fit_rerankers(
    system: System,
    hops: Sequence[Hop],
    router: Router,
    rows: EvaluationSet,
    most: int,
    folds: Sequence[tuple[System, EvaluationSet]] = (),
) -> Fitted:
    """A reranker for each of these hops where one beats plain decoding."""
    exams = [Exam(system, rows, most), *(Exam(*fold, min(most, FOLD_ROWS)) for fold in folds)]
    inflected = [(a, b) for a, b in hops if a == OTHERS and router.inflection(b)]
    edges = _of_edges(exams, [*(hop for hop in hops if hop[0] != OTHERS), *inflected], router)
    targets = [b for a, b in hops if a == OTHERS and (a, b) not in inflected]
    return Fitted(edges.rerankers | _of_several(exams, targets, router), edges.trials)


def _available(system: System, router: Router, leg: Path) -> list[str]:
    target = leg.target
    sources = leg.sources or router.multi_source[target]
    back = {(target, source) for source in sources}
    inflection = router.inflection(target) if leg.is_multi_source else None
    lacking = {
        "counts": (inflection.lemma if inflection else leg.key[0], target) not in system.counts,
        "way_back": not back.issubset(router.grounded) or back & router.spec.fixed,
        "language_model": target not in system.language_models,
        "word_list": target not in system.language_models,
        **dict.fromkeys(LEXICAL, target not in system.lexical_models or len(sources) == 1),
        **dict.fromkeys((*ANALOGY, *BESIDE_FORMS), not inflection),
    }
    lacking["counts_beside_forms"] = lacking["counts"] or not inflection
    return [name for name in FEATURES if not lacking.get(name)]


def _of_edges(exams: Sequence[Exam], hops: Sequence[Hop], router: Router) -> Fitted:
    """An edge with too few validation pairs, or beyond the budget, takes the mean of the others
    into its language. A word with its tags is an edge here.
    """
    legs = {hop: Path.named(name_of(hop)) for hop in hops}
    wanted = {hop: _available(exams[0].system, router, legs[hop]) for hop in hops}
    paired = set[Hop]().union(*(covered_by(exam.rows) for exam in exams))
    fitted, trials = dict[Hop, Weights | None](), dict[Hop, Trials]()
    for hop in some_of([hop for hop in hops if hop in paired or hop[0] == OTHERS], OFTEN.routes):
        asked = _questions(exams, legs[hop], router)
        if sum(len(some.sources) for some in asked) >= (1 if is_shared(wanted[hop]) else FEW_ROWS):
            fitted[hop], trials[hop] = _fitted(legs[hop], asked, wanted[hop])
    rerankers = {hop: weights for hop, weights in fitted.items() if weights}
    for hop in (hop for hop in hops if hop not in fitted):
        if others := [
            w for other, w in rerankers.items() if other in fitted and other[1] == hop[1]
        ]:
            names = [name for name in wanted[hop] if any(name in weights for weights in others)]
            rerankers[hop] = {name: fmean(w.get(name, 0) for w in others) for name in names}
        elif is_shared(wanted[hop]):
            rerankers[hop] = {name: SHARED[name][0] for name in wanted[hop] if SHARED[name][0]}
    return Fitted(rerankers, trials)


def _questions(exams: Sequence[Exam], leg: Path, router: Router) -> list[Questions]:
    asked = []
    for system, rows, most in exams:
        texts, references = some_rows(leg, rows, router.multi_source, most, ONCE)
        read = [
            (voter.source, right)
            for text, right in zip(texts, references, strict=True)
            for voter in voters_of(text, leg, router)
            if voter.path == leg
        ]
        systems = [system]
        if leg.is_multi_source and router.inflection(leg.target):  # half get some forms told
            known = first_texts(rows.rows[::KNOWN])
            systems.append(replace(system, table=known, shortlists=None))
        parts = ((told, read[n :: len(systems)]) for n, told in enumerate(systems))
        asked += [Questions(told, *zip(*some, strict=True)) for told, some in parts if some]
    return asked


def _fitted(
    leg: Path, asked: Sequence[Questions], names: list[str]
) -> tuple[Weights | None, Trials]:
    greedy, listed = list[float](), list[bool]()
    for system, sources, references in asked:
        network, model = system.network_of(leg), system.language_models.get(leg.target)
        outputs = [beam[0].text for beam in propose(network, leg, sources)]
        greedy += _scores(system, leg, outputs, references).tolist()
        answers = Symbols.of([network.languages[leg.target].read(right[0]) for right in references])
        listed += model.lists(answers).tolist() if model else [False]
    if fmean(greedy) == 1 and len(greedy) >= FEW_ROWS and leg.is_edge:
        return None, []
    if fmean(listed) < SOME_LISTED[is_shared(names)]:
        names = [name for name in names if name != "word_list"]
    lists = _lists(leg, asked, names)
    if lists.gain(weights := best_weights(*lists, names)) <= fmean(greedy) and not is_shared(names):
        return None, []
    trials = lists.trials(weights) if is_shared(names) else []
    return dict(zip(names, weights.tolist(), strict=True)), trials


def _of_several(
    exams: Sequence[Exam], targets: Sequence[str], router: Router
) -> dict[Hop, Weights]:
    """A table has few validation rows for each language, so its weights stay near those of all."""
    legs, wide = [Path((), (), t) for t in targets], GREEDY.model_copy(update={"beam": CANDIDATES})
    available = [_available(exams[0].system, router, leg) for leg in legs]
    names = [name for name in FEATURES if all(name in some for some in available)]
    asked = {leg: _questions(exams, leg, router) for leg in legs}
    by_target = {leg.target: _lists(leg, asked[leg], names, wide) for leg in legs if asked[leg]}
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
    leg: Path, asked: Sequence[Questions], names: list[str], decoding: Decoding = GREEDY
) -> Lists:
    lists = Lists([], [])
    for system, sources, references in asked:
        beams, tables = zip(*shortlists(system, leg, sources, decoding, names), strict=True)
        repeated = [right for right, beam in zip(references, beams, strict=True) for _ in beam]
        every = _scores(system, leg, [output.text for beam in beams for output in beam], repeated)
        lists.tables.extend(tables)
        lists.gains.extend(np.split(every, np.cumsum(list(map(len, beams)))[:-1]))
    return lists


def _scores(system: System, leg: Path, texts: Sequence[str], right: References) -> np.ndarray:
    outputs = metrics.Outputs(texts, right, system.network.languages[leg.target])
    return by_row(metrics.sentence_accuracy(outputs), metrics.chrf(outputs))
