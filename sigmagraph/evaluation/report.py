"""Scoring every route that an exam covers."""

import logging
from collections.abc import Collection, Iterator, Sequence
from itertools import permutations
from typing import Any

import numpy as np

from sigmagraph.data.corpus import EvaluationSet
from sigmagraph.edges.function import FunctionEdge
from sigmagraph.errors import UserError, unknown
from sigmagraph.evaluation import metrics
from sigmagraph.graph.paths import Hop, Walk, hops_of, name_of, paths_between
from sigmagraph.inference.translator import Translator

log = logging.getLogger(__name__)

Report = dict[str, dict[str, dict[str, Any]]]
"""`routes` and `round_trips`, each from a route's name to its scores."""

METRICS = (
    "sentence_accuracy",
    "token_accuracy",
    "teacher_forced_token_accuracy",
    "bleu",
    "chrf",
    "cer",
)
# The others download a model or need a package that is not installed with this one.
BLEU_TOKENIZERS = ("13a", "intl", "zh", "char", "none")


def evaluate(
    translator: Translator,
    evaluation_set: EvaluationSet,
    grounded: Collection[Hop],
    bleu_tokenizer: str = "13a",
) -> Report:
    """Direct edges, grounded or not; pivot routes over grounded edges; and there and back."""
    if bleu_tokenizer not in BLEU_TOKENIZERS:
        raise UserError(unknown("BLEU tokenizer", bleu_tokenizer, BLEU_TOKENIZERS))
    spec = translator.network.spec
    edges = spec.graph().edges
    sections = {
        "routes": sorted({*edges, *pivot_routes(translator, grounded)}, key=_order(spec.languages)),
        "round_trips": [(a, b, a) for a, b in edges if (b, a) in edges],
    }
    return {
        section: {
            name_of(walk): _score(translator, walk, *rows, bleu_tokenizer)
            | {"grounded": all(hop in grounded for hop in hops_of(walk))}
            for walk in walks
            if (rows := evaluation_set.between(walk[0], walk[-1]))[0]
            and _runnable(translator, walk)
        }
        for section, walks in sections.items()
    }


def pivot_routes(translator: Translator, grounded: Collection[Hop]) -> Iterator[Walk]:
    spec = translator.network.spec
    for source, target in permutations(spec.languages, 2):
        yield from (w for w in paths_between(grounded, source, target, spec.max_hops) if len(w) > 2)


def _runnable(translator: Translator, walk: Walk) -> bool:
    for edge in translator.network.along(walk):
        if isinstance(edge, FunctionEdge) and not edge.function:
            log.warning(
                f"{name_of(walk)} is left out: it calls {edge.name}, which needs --trust-code"
            )
            return False
    return True


def _order(languages: Collection[str]) -> Any:
    place = {name: number for number, name in enumerate(languages)}
    return lambda walk: (len(walk), [place[name] for name in walk])


def _score(
    translator: Translator,
    walk: Walk,
    sources: Sequence[str],
    references: metrics.References,
    bleu_tokenizer: str,
) -> dict[str, Any]:
    outputs = translator.best(sources, walk)
    language = translator.network.languages[walk[-1]]
    statistics = metrics.statistics_of(outputs, references, language, bleu_tokenizer=bleu_tokenizer)
    if len(walk) == 2 and translator.network.edges[walk].learns:
        hits = translator.forced_hits(sources, [right[0] for right in references], walk)
        statistics["teacher_forced_token_accuracy"] = metrics.Statistics(np.array(hits))
    return {
        **{name: counts.value() for name, counts in statistics.items()},
        "rows": len(sources),
        "intervals": metrics.intervals(statistics),
        "signatures": {name: each.signature for name, each in statistics.items() if each.signature},
    }
