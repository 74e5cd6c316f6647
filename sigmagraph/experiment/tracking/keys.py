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
UNSEEN = "sentence_accuracy", "chrf"  # the metrics that are also logged without the seen rows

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
    overlaps, fell_back = any(route.get("seen") for route in stored.values()), fallen_back(results)
    groups: dict[str, list[float]] = {}
    for path, route in scores.items():
        kind = ONE_SOURCE if path.is_edge else ROUND_TRIPS if path.is_round_trip else PIVOTS
        shown = f"{kind}-{path.target}" if averaged and not path.is_multi_source else path.name
        figures = {metric: route[metric] for metric in METRICS if metric in route}
        if overlaps:
            figures |= {name: route[name] for name in ("seen", "looked_up")}
            figures |= {f"unseen_{m}": x for m, x in route["unseen"].items() if m in UNSEEN}
        if fell_back:
            figures["fell_back"] = len(route["fell_back"]) > 0
        for name, value in figures.items():
            groups.setdefault(f"{prefix}/{name}/{shown}", []).append(value)
    idle = {path for path, route in scores.items() if not route.get("grounded", True)}
    overall = {"score": _overall_score(scores, idle), "edges_fallen_back": len(fell_back)}
    if unseen := {p: route["unseen"] for p, route in scores.items() if route.get("unseen")}:
        overall["unseen_score"] = _overall_score(unseen, idle)
    means = {key: fmean(values) for key, values in groups.items()}
    return {f"{prefix}/{name}": value for name, value in overall.items()} | means


def fallen_back(results: Mapping[str, Any]) -> list[str]:
    """The edges of the scored routes that kept their weights from pairs alone."""
    routes = (results["routes"] | results["round_trips"]).values()
    return sorted({edge for route in routes for edge in route.get("fell_back", ())})


def _overall_score(scores: Scores, idle: set[Path]) -> float:
    """The mean over the target languages, each by its most direct routes.

    These are its multi-source route, or else its edges. As in `translate`, an edge gives way to
    its vote, or to a pivot if it is `idle`: not grounded. Round trips count only if they are all.
    """
    translations = [path for path in scores if not path.is_round_trip] or list(scores)
    taken: dict[Path, Path] = {}
    for path in (p for p in translations if p.pivots and not p.is_multi_source):
        edge = Path.of(*path.ends)
        if path.is_vote or (edge in idle and edge not in taken):
            taken[edge] = path
    stand_ins, by_target = set(taken.values()), dict[str, dict[int, list[float]]]()
    for path in (path for path in translations if path not in taken):
        rank = 0 if path.is_multi_source else 1 if path in stand_ins else len(path.hops)
        by_target.setdefault(path.target, {}).setdefault(rank, []).append(overall_of(scores[path]))
    return fmean(fmean(ranks[min(ranks)]) for ranks in by_target.values())
