"""A run's metrics under the keys that MLflow gets."""

import re
from collections.abc import Mapping
from statistics import fmean
from typing import Any

from sigmagraph.edges.spec import SMALL_GRAPH
from sigmagraph.evaluation.metrics import METRICS, overall_of
from sigmagraph.graph.paths import OTHERS, Walk, is_multi_source, name_of, walk_of

# These stand where a route has its source. No language's name has a space, so none can clash.
ALL_OTHERS, ONE_SOURCE = "all others", "one source"

Scores = Mapping[Walk, Mapping[str, Any]]


def legal(key: str) -> str:
    """The key in the characters that MLflow allows. A single bad key would lose its whole batch.

    >>> legal("valid/chrf/*-c"), legal("loss/a+b-c"), legal("edges.a -> b.weight")
    ('valid/chrf/all others-c', 'loss/a and b-c', 'edges.a -_ b.weight')
    """
    key = key.replace(OTHERS, ALL_OTHERS).replace("+", " and ")
    return re.sub(r"[^\w./ -]", "_", key, flags=re.ASCII)[:240]


def final_metrics(results: Mapping[str, Any]) -> dict[str, float]:
    """The scores of `results.json` as metrics: one overall, and those of each route.

    A large graph's edges are averaged by their target, so its keys grow with its languages.
    """
    prefix = "test" if results["split"] == "test" else "final_valid"
    stored = results["routes"] | results["round_trips"]
    scores = {walk_of(name): each for name, each in stored.items()}
    edges = {walk for walk in scores if len(walk) == 2 and not is_multi_source(walk)}
    groups: dict[str, list[float]] = {}
    for walk, each in scores.items():
        shown = (ONE_SOURCE, walk[1]) if len(edges) > SMALL_GRAPH and walk in edges else walk
        for metric in filter(each.__contains__, METRICS):
            groups.setdefault(f"{prefix}/{metric}/{name_of(shown)}", []).append(each[metric])
    means = {key: fmean(values) for key, values in groups.items()}
    return {f"{prefix}/score": _overall_score(scores), **means}


def _overall_score(scores: Scores) -> float:
    """The mean over the target languages, each by its most direct routes.

    These are its multi-source route, or else its edges. Round trips count only if they are all.
    """
    translations = [walk for walk in scores if walk[0] != walk[-1]] or list(scores)
    by_target: dict[str, dict[int, list[float]]] = {}
    for walk in translations:
        rank = 0 if is_multi_source(walk) else len(walk)
        score = overall_of(scores[walk])
        by_target.setdefault(walk[-1], {}).setdefault(rank, []).append(score)
    return fmean(fmean(ranks[min(ranks)]) for ranks in by_target.values())
