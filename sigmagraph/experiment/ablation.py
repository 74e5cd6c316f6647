"""The usual ablation as a sweep: pairs alone, with cycles, and with other estimators."""

import json
from collections.abc import Sequence
from dataclasses import replace

from sigmagraph.errors import UserError
from sigmagraph.experiment.job import Job
from sigmagraph.experiment.sharing import quiet
from sigmagraph.experiment.sweep import Sweep
from sigmagraph.graph.routes import AUTO, GAPS, SUPERVISED

PAIRS_ALONE, CYCLES = "pairs alone", "with cycles"


def ablation(graph: str, overrides: Sequence[str], estimators: Sequence[str], seeds: int) -> Sweep:
    """A job for each setting and seed. Those of pairs alone come first."""
    whole = Job.of(graph, overrides)
    with quiet():
        alone, cycles = _routes(graph, overrides)
    settings = {PAIRS_ALONE: alone, CYCLES: cycles}
    settings |= {f"{CYCLES} by {name}": [*cycles, f"estimator={name}"] for name in estimators}
    first, jobs = whole.experiment.train.seed, []
    for setting, changes in settings.items():
        for seed in range(first, first + seeds):
            with quiet():  # of the routes that are dropped
                job = Job.of(graph, [*overrides, *changes, f"train.seed={seed}"])
            jobs.append(replace(job, label=replace(job.label, name=f"{setting}, seed {seed}")))
    return Sweep(jobs, replace(whole.label, name=f"ablation of {whole.label.name}"))


def _routes(graph: str, overrides: Sequence[str]) -> tuple[list[str], list[str]]:
    """The overrides that leave a graph only its routes on pairs, and those that give it cycles."""
    plan = Job.of(graph, overrides).plan()
    if not (paired := {route.entry for route in plan.routes if route.kind == SUPERVISED}):
        raise UserError("no route of this graph learns from pairs, so there is nothing to ablate")
    weights = {
        SUPERVISED if name == AUTO else name: {"weight": entry.weight}
        for name, entry in plan.experiment.routes.items()
        if name in paired or (not entry.weight and name.count("-") == 1)
    }
    alone = [f"routes={json.dumps(weights)}"]
    if any(route.kind != SUPERVISED for route in plan.routes):
        return alone, []
    named = {AUTO if name == SUPERVISED else name: weights[name] for name in weights}
    cycles = [f"routes={json.dumps(named if AUTO in named else named | {GAPS: {}})}"]
    if len(Job.of(graph, [*overrides, *cycles]).plan().routes) == len(plan.routes):
        raise UserError(
            "this graph has no cycle to train, so there is nothing to ablate. "
            "Name its cycles under `routes`, or give it edges both ways."
        )
    return alone, cycles
