"""A run's metrics under the keys that MLflow gets."""

import re
from collections.abc import Mapping
from statistics import fmean
from typing import Any

from sigmagraph.evaluation.metrics import METRICS, overall_of
from sigmagraph.graph.budget import OFTEN
from sigmagraph.graph.paths import OTHERS, Path

# These stand where a route has its source. No language's name has a space, so none can clash.
ALL_OTHERS, ONE_SOURCE = "all others", "one source"
PIVOTS, ROUND_TRIPS = "through pivots", "round trips"

Scores = Mapping[Path, Mapping[str, Any]]


def legal(key: str) -> str:
    """The key in the characters that MLflow allows. A single bad key would lose its whole batch.

    >>> legal("valid/chrf/*-c"), legal("loss/a+b-c"), legal("edges.a -> b.weight")
    ('valid/chrf/all others-c', 'loss/a and b-c', 'edges.a -_ b.weight')
    """
    key = key.replace(OTHERS, ALL_OTHERS).replace("+", " and ")
    return re.sub(r"[^\w./ -]", "_", key, flags=re.ASCII)[:240]


def final_metrics(results: Mapping[str, Any]) -> dict[str, float]:
    """The scores of `results.json` as metrics: one overall, and those of each route.

    Where edges are many, routes are averaged by kind and target, so keys grow with the languages.
    """
    prefix = "test" if results["split"] == "test" else "final_valid"
    stored = results["routes"] | results["round_trips"]
    scores = {Path.named(name): route for name, route in stored.items()}
    averaged = sum(path.is_edge for path in scores) > OFTEN.routes
    groups: dict[str, list[float]] = {}
    for path, route in scores.items():
        kind = ONE_SOURCE if path.is_edge else ROUND_TRIPS if path.is_round_trip else PIVOTS
        shown = f"{kind}-{path.target}" if averaged and not path.is_multi_source else path.name
        for metric in filter(route.__contains__, METRICS):
            groups.setdefault(f"{prefix}/{metric}/{shown}", []).append(route[metric])
    means = {key: fmean(values) for key, values in groups.items()}
    return {f"{prefix}/score": _overall_score(scores), **means}


def _overall_score(scores: Scores) -> float:
    """The mean over the target languages, each by its most direct routes.

    These are its multi-source route, or else its edges. Round trips count only if they are all.
    """
    translations = [path for path in scores if not path.is_round_trip] or list(scores)
    by_target: dict[str, dict[int, list[float]]] = {}
    for path in translations:
        rank = 0 if path.is_multi_source else len(path.hops)
        by_target.setdefault(path.target, {}).setdefault(rank, []).append(overall_of(scores[path]))
    return fmean(fmean(ranks[min(ranks)]) for ranks in by_target.values())
