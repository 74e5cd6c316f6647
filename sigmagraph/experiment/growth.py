"""Growing a graph: `start_from` names a trained run, whose graph and weights are the start."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import torch
from pydantic import TypeAdapter, ValidationError

from sigmagraph.config.options import entries
from sigmagraph.errors import UserError
from sigmagraph.planning.config import Experiment
from sigmagraph.planning.warm_start import WarmStart, can_unshare
from sigmagraph.runs.folder import RunFolder
from sigmagraph.runs.systems import open_system


def with_old_graph(config: dict[str, Any]) -> dict[str, Any]:
    """A graph file's keys, over those of the run that it starts from."""
    if not isinstance(config.get("start_from"), str):
        return config
    folder = RunFolder(Path(config["start_from"]))
    try:
        folder.info()
    except UserError as error:
        raise UserError(f"start_from: {error}. It is needed for --resume too.") from None
    spec = folder.spec()
    old = spec.model_dump(mode="json")
    grown = old | config
    with suppress(ValidationError):  # a bad `freeze` is reported with the other keys
        freeze = TypeAdapter(bool).validate_python(config.get("freeze", False))
        if freeze and can_unshare(spec) and grown["sharing"] == "all":
            grown["sharing"] = "language"  # or a new language would have nothing to learn with
    if isinstance(languages := config.get("languages"), dict):
        grown["languages"] = old["languages"] | {
            name: old["languages"].get(name, {}) | (options or {})
            if isinstance(options or {}, dict)
            else options
            for name, options in languages.items()
        }
    edges = entries(config.get("edges", {}))
    if "edges" in config:  # so the old `all` must not reach the new languages
        listed = spec.graph().edges(data="options")
        grown["edges"] = {
            f"{a} -> {b}": edge.model_dump(mode="json") for a, b, edge in listed
        } | edges
    named = [edge.get("function") for edge in edges.values() if isinstance(edge, dict)]
    for entry, edge in spec.edges.items():
        if edge.function and edge.function not in named:
            raise UserError(
                f"start_from: that run calls {edge.function}, and a run's folder cannot have code "
                f"imported. If you trust it, list the edge `{entry}` with its function again."
            )
    return grown


def warm_start_of(experiment: Experiment) -> WarmStart | None:
    """The run that an experiment starts from, if it names one."""
    if not experiment.start_from:
        return None
    folder = RunFolder(experiment.start_from)
    old = folder.spec().languages
    vocabularies = {options.vocabulary or name for name, options in old.items()}
    for name, options in experiment.languages.items():
        if name in old and options != old[name]:
            raise UserError(
                f"start_from: languages.{name} must stay as in that run. "
                "Leave it out, and it is taken from there."
            )
        if experiment.freeze and name not in old and (options.vocabulary or name) in vocabularies:
            raise UserError(
                f"start_from: '{name}' cannot join a vocabulary that is already trained and frozen"
            )
    with torch.random.fork_rng([]):
        # What goes on learning is validated on that run's rows, so it must not know them yet.
        system = open_system(folder, trust_code=False, validated=not experiment.freeze)
    return WarmStart(system, folder.router(), folder.evaluation_set("valid"))
