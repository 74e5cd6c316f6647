"""Saving and opening what a run translates with, beside `model.safetensors`."""

from collections import Counter
from collections.abc import Mapping
from typing import TYPE_CHECKING

import safetensors.torch
from torch import Tensor

from sigmagraph.edges.network import Network
from sigmagraph.graph.paths import Path
from sigmagraph.inference.calibration import Calibration
from sigmagraph.inference.lookup import Attested, Rows
from sigmagraph.inference.system import System
from sigmagraph.lm.ngram import NGramModel
from sigmagraph.runs.folder import RunFolder

if TYPE_CHECKING:  # opening a run need not wait for what only training imports
    from sigmagraph.training.outcome import Outcome

PAIRS = "pairs.json"
ALONE, VALIDATED = "pairs_alone.safetensors", "validated.safetensors"
MODELS = "language_models.safetensors"


def save_system(folder: RunFolder, outcome: "Outcome") -> None:
    """Write the parts that the system has. `run.json` says how they are used."""
    validated = outcome.validated
    if alone := next(iter(validated.pairs_alone.values()), None):
        folder.write_weights(ALONE, alone)
    if outcome.refitted:
        folder.write_weights(VALIDATED, validated.network)
    if models := validated.language_models:
        tensors = {f"{n}/{key}": x for n in models for key, x in models[n].saved().items()}
        with folder.replacing(MODELS) as path:
            safetensors.torch.save_file(tensors, path)
    if rows := outcome.final.attested.rows:
        known = len(validated.attested.rows)
        folder.write(PAIRS, {"train": rows[:known], "held_out": rows[known:]}, indent=None)


def open_system(folder: RunFolder, trust_code: bool, validated: bool = False) -> System:
    """The run's system, or with `validated` the one that has not learned the validation rows."""
    info = folder.info()
    network = folder.network(trust_code)
    alone = folder.with_weights(network, ALONE) if info.kept_alone else network
    if validated and info.refitted:
        network = folder.with_weights(network, VALIDATED)

    def rows() -> Rows:
        with folder.reading(PAIRS):
            saved = folder.read(PAIRS)
            return list(map(dict, saved["train"] + ([] if validated else saved["held_out"])))

    counted = any("language_model" in weights for weights in info.rerankers.values())
    return System(
        network,
        dict.fromkeys(info.kept_alone, alone),
        {Path.named(name).ends: weights for name, weights in info.rerankers.items()},
        _language_models(folder, network) if counted else {},
        Attested(rows) if info.looks_up else Attested(),
        Calibration(info.calibration, _paired_texts(info.rows)),
    )


def _paired_texts(rows: Mapping[str, int]) -> dict[str, int]:
    """For each language that has pairs, at most how many of its texts are in one."""
    texts, pairs = Counter[str](), Counter[str]()
    for name, count in rows.items():
        source, target = Path.named(name).ends
        (texts if source == target else pairs)[target] += count
    return dict(texts & pairs)


def _language_models(folder: RunFolder, network: Network) -> Mapping[str, NGramModel]:
    saved: dict[str, dict[str, Tensor]] = {}
    with folder.reading(MODELS) as path:
        for key, tensor in safetensors.torch.load_file(path).items():
            name, part = key.split("/")
            saved.setdefault(name, {})[part] = tensor
        languages = network.languages
        return {n: NGramModel.restore(saved[n], len(languages[n].vocabulary)) for n in saved}
