"""Making a sweep's automatic choices once, so that its runs differ only in the swept keys."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace

from sigmagraph.config.flat import flat, is_place
from sigmagraph.errors import UserError
from sigmagraph.experiment.job import Job
from sigmagraph.nn.models.base import Architecture
from sigmagraph.planning.choices import Choice, described, open_choices, with_choices
from sigmagraph.planning.config import GROUPS, Experiment
from sigmagraph.planning.pairing import KEY
from sigmagraph.planning.plan import Plan
from sigmagraph.training.race import raced

log = logging.getLogger(__name__)

Made = dict[str, list[Choice]]
"""The choices for each `recipe_of` a job."""


def recipe_of(experiment: Experiment) -> str:
    """What jobs must have in common to share choices.

    Other files need their own tokenizers, a preset is itself a set of choices, and a model that is
    counted or pretrained cannot train by a network's recipe.
    """
    config = flat(experiment.model_dump(mode="json"))
    data = [
        v for key, v in config if key != "out" and (is_place(key) or key.endswith("source.kind"))
    ]
    model = experiment.model
    return str([data, experiment.preset, isinstance(model, Architecture) or model.kind])


def choices_for(jobs: Sequence[Job], made: Made, race: bool) -> Made:
    """The choices that were `made`, and for other recipes those of the longest job."""
    plans, planned, presets = dict[str, Plan](), set[str](), dict[str, dict[str, str]]()
    for job in jobs:
        recipe, config = recipe_of(job.experiment), flat(job.experiment.model_dump(mode="json"))
        setting = str([item for item in config if item[0] != "train.seed"])
        if recipe in made or setting in planned:
            continue
        planned.add(setting)
        with suppress(UserError), quiet():  # a faulty job will fail by itself
            rivals = *filter(None, [plans.get(recipe)]), (own := job.plan())
            plans[recipe] = max(rivals, key=lambda plan: plan.experiment.train.steps)
            presets.setdefault(recipe, {})[job.label.name] = "+".join(own.experiment.preset or ())
    for recipe, plan in plans.items():
        shared = "+".join(plan.experiment.preset or ())
        for name in (name for name in presets[recipe] if presets[recipe][name] != shared):
            log.warning(
                f"{name} shares the preset {shared}, and may do better with its own, "
                f"{presets[recipe][name]}. To compare whole recipes, sweep `preset`."
            )
    new = {recipe: _defaults(raced(plan) if race else plan) for recipe, plan in plans.items()}
    for line in (line for choices in new.values() for line in described(choices)):
        log.info(f"for the whole sweep, {line}")
    return made | new


def with_shared(job: Job, made: Made) -> Job:
    """The job with its sweep's choices, but for the options that its own kinds of part lack."""
    if (choices := made.get(recipe_of(job.experiment))) is None:
        return job
    kinds = [choice for choice in choices if choice.keys[0] in (f"{name}.kind" for name in GROUPS)]
    own = with_choices(job.experiment, open_choices(job.experiment, kinds))

    def applies(choice: Choice) -> bool:
        block, _, leaf = choice.keys[0].partition(".")
        return block not in GROUPS or leaf in type(getattr(own, block)).model_fields

    return replace(job, shared=list(filter(applies, choices)))


def _defaults(plan: Plan) -> list[Choice]:
    """Its choices, but for the pairs that it found and the estimators that its routes need."""
    return [c for c in plan.choices if c.keys != KEY and not c.keys[0].startswith("routes.")]


@contextmanager
def quiet() -> Iterator[None]:
    """Around planning whose messages the jobs will give themselves."""
    logger = logging.getLogger("sigmagraph")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        yield
    finally:
        logger.setLevel(level)
