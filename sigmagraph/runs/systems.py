"""Saving and opening what a run translates with, beside `model.safetensors`."""

from collections import Counter
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, TypeVar

import safetensors.torch
from torch import Tensor

from sigmagraph.edges.counts.edge import CountTables
from sigmagraph.graph.paths import Path, name_of
from sigmagraph.inference.calibration import Calibration
from sigmagraph.inference.lookup import Attested, Rows
from sigmagraph.inference.system import System
from sigmagraph.lm.lexical import LexicalModel
from sigmagraph.lm.ngram import NGramModel
from sigmagraph.runs.folder import RunFolder

if TYPE_CHECKING:  # opening a run need not wait for what only training imports
    from sigmagraph.training.outcome import Outcome

PAIRS = "pairs.json"
ALONE, VALIDATED = "pairs_alone.safetensors", "validated.safetensors"
MODELS, LEXICAL = "language_models.safetensors", "lexical_models.safetensors"
COUNTS = "counts.safetensors"
BEFORE = "validated_"  # begins the name of a file as it was before the held-out rows were learned

Counted = TypeVar("Counted", NGramModel, LexicalModel, CountTables)
Model = TypeVar("Model", NGramModel, LexicalModel)


def save_system(folder: RunFolder, outcome: "Outcome") -> None:
    """Write the parts that the system has. `run.json` says how they are used."""
    validated = outcome.validated
    for prefix, system in [("", outcome.final), *[(BEFORE, validated)] * outcome.refitted]:
        if alone := next(iter(system.pairs_alone.values()), None):
            folder.write_weights(prefix + ALONE, alone)
        _save_counts(folder, prefix + LEXICAL, system.lexical_models)
        _save_counts(folder, prefix + COUNTS, {name_of(h): t for h, t in system.counts.items()})
    if outcome.refitted:
        folder.write_weights(VALIDATED, validated.network)
    _save_counts(folder, MODELS, validated.language_models)
    if rows := outcome.final.attested.rows:
        known = len(validated.attested.rows)
        folder.write(PAIRS, {"train": rows[:known], "held_out": rows[known:]}, indent=None)


def _save_counts(folder: RunFolder, file: str, models: Mapping[str, Counted]) -> None:
    if tensors := {f"{n}/{key}": x for n in models for key, x in models[n].saved().items()}:
        with folder.replacing(file) as path:
            safetensors.torch.save_file(tensors, path)


def open_system(folder: RunFolder, trust_code: bool, validated: bool = False) -> System:
    """The run's system, or with `validated` the one that has not learned the validation rows."""
    info = folder.info()
    before = validated and info.refitted

    def file(name: str) -> str:
        return BEFORE + name if before and folder.has(BEFORE + name) else name

    network = folder.network(trust_code)
    alone = folder.with_weights(network, file(ALONE)) if info.kept_alone else network
    if before:
        network = folder.with_weights(network, VALIDATED)

    def rows() -> Rows:
        with folder.reading(PAIRS):
            saved = folder.read(PAIRS)
            return list(map(dict, saved["train"] + ([] if validated else saved["held_out"])))

    used = {name for weights in info.rerankers.values() for name in weights}
    counts = _saved(
        folder, file(COUNTS), lambda _, saved: CountTables.restore(saved), "counts" in used
    )

    def models(name: str, kind: type[Model], feature: str) -> dict[str, Model]:
        def restore(language: str, saved: Mapping[str, Tensor]) -> Model:
            return kind.restore(saved, len(network.languages[language].vocabulary))

        return _saved(folder, name, restore, feature in used)

    return System(
        network,
        dict.fromkeys(info.kept_alone, alone),
        {Path.named(name).key: weights for name, weights in info.rerankers.items()},
        models(MODELS, NGramModel, "language_model"),
        Attested(rows) if info.looks_up else Attested(),
        Calibration(info.calibration, _paired_texts(info.rows)),
        models(file(LEXICAL), LexicalModel, "lexical"),
        {Path.named(name).ends: tables for name, tables in counts.items()},
    )


def _paired_texts(rows: Mapping[str, int]) -> dict[str, int]:
    """For each language that has pairs, at most how many of its texts are in one."""
    texts, pairs = Counter[str](), Counter[str]()
    for name, count in rows.items():
        source, target = Path.named(name).ends
        (texts if source == target else pairs)[target] += count
    return dict(texts & pairs)


def _saved(
    folder: RunFolder, file: str, restore: Callable[[str, dict[str, Tensor]], Counted], used: bool
) -> dict[str, Counted]:
    saved: dict[str, dict[str, Tensor]] = {}
    if not used:
        return {}
    with folder.reading(file) as path:
        for key, tensor in safetensors.torch.load_file(path).items():
            name, part = key.split("/")
            saved.setdefault(name, {})[part] = tensor
        return {name: restore(name, saved[name]) for name in saved}
