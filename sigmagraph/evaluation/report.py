"""Scoring routes on test or validation rows."""

import logging
from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from sigmagraph.data.checks.overlap import Hashes, paired_in_training
from sigmagraph.data.corpus import EvaluationSet
from sigmagraph.edges.structured.base import StructuredEdge
from sigmagraph.errors import UserError, unknown
from sigmagraph.evaluation.bootstrap import intervals
from sigmagraph.evaluation.metrics import BLEU_TOKENIZERS, METRICS, Outputs, Unsuited, kind_of
from sigmagraph.graph.budget import ONCE, Budget
from sigmagraph.graph.paths import Hop, Path, name_of
from sigmagraph.inference.hypothesis import BLANK, Input, cells_of
from sigmagraph.inference.proposing import forced_hits, function_of
from sigmagraph.inference.translator import Translator
from sigmagraph.progress import announced

log = logging.getLogger(__name__)

Report = dict[str, dict[str, dict[str, Any]]]
"""`routes` and `round_trips`, each from a route's name to its scores."""


class Scored(NamedTuple):
    """A route's scores, and the translations behind them."""

    scores: dict[str, Any]
    translations: Sequence[str]


def covered_by(rows: EvaluationSet) -> set[Hop]:
    """The pairs of languages that some row has, and (a, a) where one has a."""
    shapes = {frozenset(row) for row in rows.rows}
    return {pair for languages in shapes for pair in product(languages, languages)}


def references_for(
    path: Path, rows: EvaluationSet, together: Mapping[str, Sequence[str]]
) -> tuple[list[str], dict[int, list[str]]]:
    """A path's sources, and by row the references of the items that have both its ends.

    `*` stands for the languages that its first stop has learned to read `together`, or else all.
    """
    every = (name for row in rows.rows for name in row)
    names = list(dict.fromkeys(path.sources_among(together.get(path.stops[0]) or every)))
    return names, rows.references(names, path.target)


def rows_for(
    path: Path, rows: EvaluationSet, together: Mapping[str, Sequence[str]]
) -> tuple[Sequence[Input], list[list[str]]]:
    """The inputs of those items, and their references."""
    if not path.is_multi_source:
        return rows.between(*path.ends)
    names, references = references_for(path, rows, together)
    items = (rows.rows[place] for place in references)
    cells = [tuple((n, row[n][0]) for n in names if n in row) for row in items]
    return cells, list(references.values())


def evaluate(
    translator: Translator,
    rows: EvaluationSet,
    paths: Sequence[Path],
    bleu_tokenizer: str = "auto",
    resampled: Budget = ONCE,
    training: Sequence[Hashes] = (),
) -> dict[Path, Scored]:
    """Score those of the paths that the rows cover, and apart the rows that `training` lacks.

    Resampling costs more than translating, so only the first routes may get intervals.
    """
    if bleu_tokenizer not in BLEU_TOKENIZERS:
        raise UserError(unknown("BLEU tokenizer", bleu_tokenizer, BLEU_TOKENIZERS))
    router, languages, scored = translator.router, translator.languages, dict[Path, Scored]()
    for path in announced(paths, "routes scored"):
        sources, references = rows_for(path, rows, router.multi_source)
        # Their labels are not their symbols.
        labels = any(kind_of(languages[name]) == "classes" for name in path.sources)
        if not sources or labels or not _runnable(translator, path):
            continue
        best = [beam[0] if beam else BLANK for beam in translator.translate(sources, path)]
        texts, hits = [output.text for output in best], None
        network = translator.system.network_of(path)
        edge = network.edges[path.ends] if path.is_edge else None
        if edge and edge.learns and not isinstance(edge, StructuredEdge):
            targets = [right[0] for right in references]
            hits = forced_hits(network, path, sources, targets, translator.decoding)
        outputs = Outputs(texts, references, languages[path.target], bleu_tokenizer, hits)
        ways, cells = router.parts_of(path), [dict(cells_of(text, path)) for text in sources]
        beside = {path.target, *(way.stops[0] for way in ways)}.difference(path.sources)
        looked_up = np.array([output.looked_up for output in best])
        seen = looked_up | paired_in_training(cells, beside, training, languages)
        legs = {
            name_of(leg.key)
            for way in ways
            for leg in way.legs
            if leg.key in translator.system.pairs_alone
        }
        scores = _scores(outputs, seen, resample=len(scored) < resampled.routes) | {
            "looked_up": float(looked_up.mean()),
            "grounded": router.is_grounded(path),
            "fell_back": sorted(legs),
        }
        scored[path] = Scored(scores, texts)
    return scored


def as_report(scored: Mapping[Path, Scored]) -> Report:
    """The scores as they are shown and stored."""
    report: Report = {"routes": {}, "round_trips": {}}
    for path, (scores, _) in scored.items():
        report["round_trips" if path.is_round_trip else "routes"][path.name] = scores
    return report


def _runnable(translator: Translator, path: Path) -> bool:
    for leg in (leg for way in translator.router.parts_of(path) for leg in way.legs):
        if (edge := function_of(translator.system.network, leg)) and not edge.function:
            log.warning(f"{path.name} is left out: it calls {edge.name}, which needs --trust-code")
            return False
    return True


def _scores(outputs: Outputs, seen: np.ndarray, resample: bool) -> dict[str, Any]:
    statistics, notes, kind = {}, {}, kind_of(outputs.language)
    for name, metric in METRICS.items():
        try:
            if kind in metric.scores and (outputs.forced_hits or not metric.forced):
                statistics[name] = metric.measure(outputs)
        except Unsuited as reason:
            notes[name] = str(reason)
    unseen = {name: counts.of_rows(~seen) for name, counts in statistics.items() if not seen.all()}
    return {
        **{name: counts.value() for name, counts in statistics.items()},
        "rows": len(outputs.texts),
        "seen": float(seen.mean()),
        "unseen": unseen,
        "intervals": intervals(statistics) if resample else {},
        "signatures": {name: s.signature for name, s in statistics.items() if s.signature},
        "notes": notes,  # why a metric is left out
    }
