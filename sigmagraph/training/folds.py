"""Cross-validation, for rerankers that have too few validation rows to be fitted on."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from sigmagraph.data.batches import Sequences
from sigmagraph.data.corpus import EvaluationSet
from sigmagraph.data.hold_out import items_of
from sigmagraph.graph.routes import SUPERVISED
from sigmagraph.planning.plan import Plan

FOLDS = 3
STEPS = 0.5  # of those that the run spends on pairs alone
FEWEST_STEPS = 300  # after which a model is like the run's
FEW_ROWS, MOST_ROWS = 80, 1000  # to validate on, and to train on
MOST_EDGES = 6


def needs_folds(plan: Plan, validation: EvaluationSet) -> bool:
    """Whether the rows are so few, and the models for words so quick, that it is worth the time.

    The weights of an earlier run may have learned any row.
    """
    experiment, pairs = (
        plan.experiment,
        [plan.rows(*hop) for hop in plan.examples if len({*hop}) > 1],
    )
    for_words = experiment.train.counts or (experiment.counted and experiment.is_frozen)
    few = len(validation.rows) < FEW_ROWS and 0 < len(pairs) <= MOST_EDGES
    return bool(for_words and few and not plan.warm_start) and FOLDS < max(pairs) <= MOST_ROWS


def folds_of(plan: Plan) -> Iterator[tuple[Plan, EvaluationSet, EvaluationSet]]:
    """Brief plans for one model on pairs alone, each with the rows that it has and lacks."""
    steps = plan.stages().at(0).steps
    brief = {
        "steps": max(min(steps, FEWEST_STEPS), int(STEPS * steps)),
        "pairs_first": 0,
        "refit": 0,
    }
    train = plan.experiment.train.model_copy(update=brief | {"lookahead": 0})
    experiment = plan.experiment.model_copy(update={"train": train, "ensemble": 1})
    routes = [route for route in plan.routes if route.kind == SUPERVISED]
    tables = [c.spelled_out() for c in plan.data.corpora if c.split == "train" and len(c.texts) > 1]
    items = [np.unique(items_of(c, plan.lemma), return_inverse=True)[1] for c in tables]
    for fold in range(FOLDS):
        ids, parts = dict(plan.data.ids), []
        for corpus, numbers in zip(tables, items, strict=True):
            out = numbers % FOLDS == fold
            ids[corpus.name] = {name: _without(out, old) for name, old in ids[corpus.name].items()}
            parts.append([corpus.take(np.flatnonzero(rows)) for rows in (~out, out)])
        data = replace(plan.data, ids=ids)
        examples = {ends: data.examples(*ends) for ends in plan.examples}
        if all(examples.values()):
            kept, left = map(EvaluationSet.of, zip(*parts, strict=True))
            yield (
                replace(plan, experiment=experiment, routes=routes, data=data, examples=examples),
                kept,
                left,
            )


def _without(out: np.ndarray, texts: Sequences) -> Sequences:
    rows = (() if gone else texts[row].tolist() for row, gone in enumerate(out))
    return Sequences(rows, int(texts.ids.max(initial=0)) + 1)
