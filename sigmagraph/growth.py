"""Growing a graph: `start_from` names a trained run, whose graph and weights are the start."""

from pathlib import Path
from typing import Any

import torch

from sigmagraph.config.options import entries
from sigmagraph.errors import UserError
from sigmagraph.folder import RunFolder
from sigmagraph.graph.spec import GraphSpec
from sigmagraph.training.experiment import Experiment
from sigmagraph.training.heritage import Heritage


def with_old_graph(config: dict[str, Any]) -> dict[str, Any]:
    """A graph file's keys, over those of the run that it starts from."""
    if not isinstance(config.get("start_from"), str):
        return config
    folder = RunFolder(Path(config["start_from"]))
    folder.outcome()
    spec = folder.spec()
    old = spec.model_dump(mode="json", include=set(GraphSpec.model_fields))
    grown = old | config
    if isinstance(languages := config.get("languages"), dict):
        grown["languages"] = old["languages"] | languages
    if "edges" in config:
        grown["edges"] = old["edges"] | entries(config["edges"])
    return grown


def heritage_of(experiment: Experiment) -> Heritage | None:
    if not experiment.start_from:
        return None
    folder = RunFolder(experiment.start_from)
    outcome, old = folder.outcome(), folder.spec().languages
    vocabularies = {options.vocabulary or name for name, options in old.items()}
    for name, options in experiment.languages.items():
        if name in old and options != old[name]:
            raise UserError(
                f"start_from: languages.{name} must stay as in that run. "
                "Leave it out, and it is taken from there."
            )
        if name not in old and (options.vocabulary or name) in vocabularies:
            raise UserError(
                f"start_from: '{name}' cannot join a vocabulary that is already trained"
            )
    with torch.random.fork_rng([]):
        network = folder.network(trust_code=False)
    return Heritage(network, outcome.grounded, outcome.trained, outcome.validation)
