"""The usual ablation as a sweep: pairs alone, with cycles, and with other estimators."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from sigmagraph.errors import UserError
from sigmagraph.experiment.job import Job
from sigmagraph.experiment.sharing import quiet
from sigmagraph.experiment.sweep import Sweep
from sigmagraph.graph.routes import AUTO, SUPERVISED
from sigmagraph.training.race import raced

PAIRS_ALONE, CYCLES = "pairs alone", "with cycles"


def ablation(graph: str, overrides: Sequence[str], estimators: Sequence[str], seeds: int) -> Sweep:
    """A job for each setting and seed. Those of pairs alone come first."""
    whole = Job.of(graph, overrides)
    paired, cycles = _routes(whole)
    settings = {PAIRS_ALONE: [f"routes={json.dumps(paired)}"], CYCLES: cycles}
    settings |= {f"{CYCLES} by {name}": [*cycles, f"estimator={name}"] for name in estimators}
    first, jobs = whole.experiment.train.seed, []
    for setting, changes in settings.items():
        for seed in range(first, first + seeds):
            with quiet():  # of the routes that are dropped
                job = Job.of(graph, [*overrides, *changes, f"train.seed={seed}"])
            jobs.append(replace(job, label=replace(job.label, name=f"{setting}, seed {seed}")))
    return Sweep(jobs, replace(whole.label, name=f"ablation of {whole.label.name}"))


def _routes(job: Job) -> tuple[Mapping[str, Any], list[str]]:
    """The job's routes that learn from pairs, and the overrides that give it cycles too."""
    with quiet():
        plan = raced(job.plan())
    paired = {route.entry for route in plan.routes if route.kind == SUPERVISED}
    if not paired:
        raise UserError("no route of this graph learns from pairs, so there is nothing to ablate")
    entries = plan.experiment.routes
    routes = {
        SUPERVISED if name == AUTO else name: {"weight": entries[name].weight}
        for name in entries
        if name in paired or (not entries[name].weight and name.count("-") == 1)
    }
    if any(route.kind != SUPERVISED for route in plan.routes):
        return routes, []
    named = {AUTO if name == SUPERVISED else name: routes[name] for name in routes}
    return routes, [f"routes={json.dumps({AUTO: {}} | named)}"]
