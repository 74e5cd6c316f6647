"""Scoring routes on test or validation rows."""

import logging
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from sigmagraph.data.corpus import EvaluationSet
from sigmagraph.edges.function import FunctionEdge
from sigmagraph.edges.spec import SMALL_GRAPH
from sigmagraph.edges.structured.base import StructuredEdge
from sigmagraph.errors import UserError, unknown
from sigmagraph.evaluation.bootstrap import intervals
from sigmagraph.evaluation.metrics import BLEU_TOKENIZERS, METRICS, Outputs, Unsuited, kind_of
from sigmagraph.graph.paths import Walk, is_multi_source, name_of, sources_of
from sigmagraph.inference.routing import Router
from sigmagraph.inference.translator import Input, Translator
from sigmagraph.progress import announced

log = logging.getLogger(__name__)

Report = dict[str, dict[str, dict[str, Any]]]
"""`routes` and `round_trips`, each from a route's name to its scores."""


class Scored(NamedTuple):
    """A route's scores, and the translations behind them."""

    scores: dict[str, Any]
    translations: Sequence[str]


def rows_for(
    walk: Walk, rows: EvaluationSet, readable: Mapping[str, Sequence[str]]
) -> tuple[Sequence[Input], list[list[str]]]:
    """The sources, and for each its references, of the items that have both ends of a route.

    `readable` has, for each target, the languages that a multi-source hop into it can read.
    """
    if not is_multi_source(walk):
        return rows.between(walk[0], walk[-1])
    names = sources_of(walk, readable.get(walk[1], ()))
    references = rows.references(names, walk[-1])
    found = (rows.rows[place] for place in references)
    cells = [tuple((n, row[n][0]) for n in names if n in row) for row in found]
    return cells, list(references.values())


def evaluate(
    translator: Translator,
    router: Router,
    rows: EvaluationSet,
    walks: Sequence[Walk],
    bleu_tokenizer: str = "auto",
) -> dict[Walk, Scored]:
    """Score those of the walks that the rows cover."""
    if bleu_tokenizer not in BLEU_TOKENIZERS:
        raise UserError(unknown("BLEU tokenizer", bleu_tokenizer, BLEU_TOKENIZERS))
    found = {}
    for walk in announced(walks, "routes scored"):
        sources, references = rows_for(walk, rows, router.multi_source)
        start = translator.network.languages.get(walk[0])
        labels = start and kind_of(start) == "classes"  # which are not its symbols
        if not sources or labels or not _runnable(translator, walk):
            continue
        texts, hits = translator.best(sources, walk), None
        hop = walk[0], walk[1]
        edge = translator.network.edges.get(hop) if len(walk) == 2 else None
        if edge and edge.learns and not isinstance(edge, StructuredEdge):
            hits = translator.forced_hits(sources, [right[0] for right in references], hop)
        language = translator.network.languages[walk[-1]]
        # Resampling costs more than translating, which tells where edges are many.
        resample = not router.spec.is_large or len(walks) <= SMALL_GRAPH or is_multi_source(walk)
        scores = _scores(Outputs(texts, references, language, bleu_tokenizer, hits), resample)
        found[walk] = Scored(scores | {"grounded": router.is_grounded(walk)}, texts)
    return found


def as_report(scored: Mapping[Walk, Scored]) -> Report:
    """The scores as they are shown and stored."""
    report: Report = {"routes": {}, "round_trips": {}}
    for walk, each in scored.items():
        report["round_trips" if walk[0] == walk[-1] else "routes"][name_of(walk)] = each.scores
    return report


def _runnable(translator: Translator, walk: Walk) -> bool:
    for edge in translator.network.along(walk[is_multi_source(walk) :]):
        if isinstance(edge, FunctionEdge) and not edge.function:
            log.warning(
                f"{name_of(walk)} is left out: it calls {edge.name}, which needs --trust-code"
            )
            return False
    return True


def _scores(outputs: Outputs, resample: bool) -> dict[str, Any]:
    statistics, notes, kind = {}, {}, kind_of(outputs.language)
    for name, metric in METRICS.items():
        try:
            if kind in metric.scores and (outputs.forced_hits or not metric.forced):
                statistics[name] = metric.measure(outputs)
        except Unsuited as reason:
            notes[name] = str(reason)
    return {
        **{name: each.value() for name, each in statistics.items()},
        "rows": len(outputs.texts),
        "intervals": intervals(statistics) if resample else {},
        "signatures": {name: each.signature for name, each in statistics.items() if each.signature},
        "notes": notes,  # why a metric is left out
    }
