"""A plan in plain values: what a dry run gives."""

from typing import Any

from sigmagraph.data.batches.gaps import GapRows
from sigmagraph.graph.paths import name_of
from sigmagraph.graph.routes import DrawnRoute, MultiSourceRoute, Route, RowCycle
from sigmagraph.planning.plan import Plan


def summary_of(plan: Plan) -> dict[str, Any]:
    """Languages, corpora, routes and choices. A route's `share` is the one that it ends with."""
    data, steps = plan.data, plan.experiment.train.steps
    stages = plan.stages()
    first, last = stages.at(0).scheduler.shares(0), stages.scheduler.shares(2 * steps)
    shares = zip(plan.routes, first, last, strict=True)
    rates = data.unknown_rates
    return {
        "languages": {
            name: {
                "tokenizer": language.tokenizer.kind,
                "vocabulary": len(language.vocabulary.tokens),
                "longest": language.longest,
                "unknown_rate": {
                    split: rates[split][name] for split in rates if name in rates[split]
                },
            }
            for name, language in data.languages.items()
        },
        "corpora": {
            corpus.name: {
                "split": corpus.split,
                "languages": list(corpus.texts),
                "rows": len(corpus),
                "too_long": data.too_long.get(corpus.name, 0),
                "first_row": {name: next(iter(texts)) for name, texts in corpus.texts.items()},
            }
            for corpus in data.corpora
        },
        "routes": {
            route.name: {
                "kind": route.kind,
                "estimator": plan.estimators[route.name].kind if route.has_hidden else None,
                "rows": _rows(plan, route),
                "first_share": float(first),
                "share": float(last),
            }
            for route, first, last in shares
        },
        "ungrounded": list(map(name_of, plan.ungrounded)),
        "profile": plan.profile and vars(plan.profile),
        "choices": [choice._asdict() for choice in plan.choices],
    }


def _rows(plan: Plan, route: Route) -> int:
    """The distinct training rows that a route can draw."""
    if isinstance(route, RowCycle):
        return sum(
            len({row for end in route.sources.items() for row in GapRows(ids, *end).rows.tolist()})
            for _, ids in plan.data.tables()
        )
    if not isinstance(route, DrawnRoute | MultiSourceRoute):
        return plan.rows(*route.ends)
    rows: dict[str, set[int]] = {}
    for ends in {(walk[0], walk[-1]) for walk in route.walks}:
        for examples in plan.examples[ends]:
            rows.setdefault(examples.corpus, set()).update(examples.rows.tolist())
    return sum(map(len, rows.values()))
