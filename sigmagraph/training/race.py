"""Where the profile leaves several presets plausible, a short run of each decides."""

import logging
from dataclasses import replace

from sigmagraph.graph.routes import SUPERVISED
from sigmagraph.planning.plan import Plan
from sigmagraph.training.loop import Loop

log = logging.getLogger(__name__)

SHARE = 1 / 3  # of the steps that a preset spends on pairs alone


def raced(plan: Plan) -> Plan:
    """Of a plan and its rivals, the one that validates best. Of equal ones, the likelier."""
    if not plan.rivals:
        return plan
    plans = [plan, *plan.rivals]
    names = ["+".join(plan.experiment.preset or ()) for plan in plans]
    log.info(f"racing the presets {' and '.join(names)} on the validation rows")
    scores = list(map(_score, plans))
    scored = " and ".join(f"{name} {score:.3f}" for name, score in zip(names, scores, strict=True))
    winner = plans[scores.index(max(scores))]
    choices = [
        choice._replace(reason=f"it won a short race, with {scored}")
        if choice.keys == ["preset"]
        else choice
        for choice in winner.choices
    ]
    return replace(winner, choices=choices, rivals=())


def _score(plan: Plan) -> float:
    steps = max(1, int(SHARE * plan.stages().at(0).steps))
    brief = {"steps": steps, "pairs_first": 0, "refit": 0, "validate_every": 1.0, "lookahead": 0}
    train = plan.experiment.train.model_copy(update=brief)
    experiment = plan.experiment.model_copy(update={"train": train, "ensemble": 1})
    routes = [route for route in plan.routes if route.kind == SUPERVISED] or plan.routes
    *_, last = Loop(replace(plan, experiment=experiment, routes=routes)).run()
    return last.validation.score if last.validation.routes else 0.0
