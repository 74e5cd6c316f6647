"""A copy of a run that only translates: without its rows, and without this machine's paths."""

import os
import re
import shutil
from dataclasses import replace
from pathlib import Path
from typing import Any

import safetensors.torch

from sigmagraph.data.checks.overlap import listed_by_vocabulary
from sigmagraph.data.io.memory import PLACEHOLDER
from sigmagraph.edges.pretrained.options import owners_of
from sigmagraph.edges.spec import GraphSpec
from sigmagraph.errors import UserError
from sigmagraph.graph.paths import Hop, name_of
from sigmagraph.inference.calibration import Calibration
from sigmagraph.inference.system import System, Weights
from sigmagraph.inference.translator import Translator
from sigmagraph.runs.folder import RunFolder
from sigmagraph.runs.systems import ALONE, COUNTS, LEXICAL, MODELS, PAIRS
from sigmagraph.training.rerankers import fit_rerankers
from sigmagraph.training.validation import calibrate

FITTED_ROWS = 500  # of the validation rows, for each reranker


def without_data(folder: RunFolder, system: System) -> System:
    """The system without its pairs, and without its counted models, which can spell out texts.

    Its rerankers and its calibration are fitted again, since they counted on those.
    """
    router, rows = folder.router(), folder.evaluation_set("valid")
    rerankers: dict[Hop, Weights] = {}
    for network in dict.fromkeys([system.network, *system.pairs_alone.values()]):
        hops = [h for h in system.rerankers if system.pairs_alone.get(h, system.network) is network]
        rerankers |= fit_rerankers(System(network), hops, router, rows, FITTED_ROWS).rerankers
    system = System(system.network, system.pairs_alone, rerankers)
    curves = calibrate(Translator(system, router=router), rows)
    return replace(system, calibration=Calibration(curves))


def check_vocabularies(folder: RunFolder) -> None:
    """Refuse a run whose tokens are its texts, since no model works without its tokens."""
    if folder.spec().counted:
        raise UserError(
            "the model `counts` holds stretches of its training words, from which they can be "
            "listed. If they may be shared, add --with-data (in Python, with_data=True)."
        )
    hashes = folder.hashes()
    for name, language in folder.languages().items():
        if not language.options.latent and listed_by_vocabulary(name, language, hashes):
            raise UserError(
                f"most {name} texts are one token each, so the model's vocabulary would list "
                f"them. Train with languages.{name}.tokenizer=char, or if they may be shared, "
                "add --with-data (in Python, with_data=True)."
            )


def save_portable(folder: RunFolder, copy: RunFolder, system: System, with_data: bool) -> None:
    """Write the copy, with the rerankers and the calibration of this system."""
    config, info, aliases = folder.read("config.json"), folder.info(), dict[str, str]()
    kept = {key: config[key] for key in GraphSpec.model_fields if key in config}
    kept["plugins"] = [Path(plugin).name for plugin in folder.plugins()]
    kept["corpora"] = {  # translating needs only their marks for a gap
        f"corpus_{number}": {"rows": PLACEHOLDER, "missing": corpus.missing}
        for number, corpus in enumerate(folder.corpora(), 1)
    }
    copy.write("config.json", _aliased(kept, aliases))
    copy.write("languages.json", _aliased(folder.read("languages.json"), aliases))

    # A backbone's weights are named after its model.
    before, after = (owners_of(run.spec().pretrained, apart=False) for run in (folder, copy))
    owners = sorted({(before[hop], after[hop]) for hop in before}, reverse=True)

    def renamed(name: str) -> str:
        return next((name.replace(old, new, 1) for old, new in owners if old in name), name)

    if folder.has("pretrained.json"):
        backbones = _aliased(folder.read("pretrained.json"), aliases)
        copy.write("pretrained.json", {renamed(name): saved for name, saved in backbones.items()})
    for name in "model.safetensors", *[ALONE] * bool(info.kept_alone):
        weights = safetensors.torch.load_file(folder.inside(name))
        with copy.replacing(name) as path:
            safetensors.torch.save_file({renamed(key): weights[key] for key in weights}, path)
    info.rerankers = {name_of(hop): dict(weights) for hop, weights in system.rerankers.items()}
    info.calibration = dict(system.calibration.curves)
    info.looks_up &= with_data
    for name in filter(folder.has, (MODELS, LEXICAL, COUNTS, PAIRS)) if with_data else ():
        shutil.copyfile(folder.inside(name), copy.path / name)
    copy.write("run.json", info.model_dump())


def _aliased(value: Any, aliases: dict[str, str]) -> Any:
    """Saved settings, with an alias for each folder or file that a model or tokenizer came from."""
    if not isinstance(value, dict):
        return value
    block = {key: _aliased(inner, aliases) for key, inner in value.items()}
    block.pop("_name_or_path", None)  # where `transformers` found it
    for key in ("name", "file") if block.get("kind") in ("pretrained", "huggingface") else ():
        if (name := block.get(key)) and (key == "file" or _is_path(name)):
            block[key] = aliases.setdefault(name, f"local_{len(aliases) + 1}")
    return block


def _is_path(name: str) -> bool:
    """A name on the hub is `model` or `owner/model`."""
    return os.path.lexists(name) or not re.fullmatch(r"\w[\w.-]*(/[\w.-]+)?", name)
