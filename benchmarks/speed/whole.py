"""Whole training steps and runs: the flagship's overhead, and growth with length and languages."""

import contextlib
import io
import logging
import os
import time
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

from matplotlib.figure import Figure

from benchmarks.speed.cycles import cycle_mb, cycle_ms
from benchmarks.speed.models import SHAPES
from benchmarks.timing import in_fresh_process, peak_megabytes, race
from sigmagraph.experiment.job import Job
from sigmagraph.planning.config import Experiment
from sigmagraph.planning.plan import Plan
from sigmagraph.training.step.trainer import Step, Trainer

LENGTHS = 48, 120, 240, 360, 480
LANGUAGES = 3, 10, 20, 30
ESTIMATORS = "straight_through", "replay"
STEPS = 60


def flagship_seconds() -> dict[str, float]:
    """From starting Python to the scored run, with an MLflow store that has to be made."""
    with TemporaryDirectory() as folder:
        began = time.perf_counter()
        learning = in_fresh_process(_learning_seconds, folder)
        return {"wall": time.perf_counter() - began, "forward_backward_update": learning}


def _learning_seconds(folder: str) -> float:
    os.environ.pop("MLFLOW_TRACKING_URI", None)
    real, spent = Trainer.step, []

    def step(trainer: Trainer) -> Step:
        began, result = time.perf_counter(), real(trainer)
        spent.append(time.perf_counter() - began)
        return result

    with contextlib.chdir(folder), patch.object(Trainer, "step", step):
        Job.of("rosetta_three").train(progress=False)
    return sum(spent)


def scaling(rounds: int) -> dict[str, Any]:
    """Step time and memory against the hidden length and the number of languages."""
    shapes = [replace(SHAPES[0], hidden=length) for length in LENGTHS]
    trainers = {str(count): _ring(count) for count in LANGUAGES}
    times = race({name: partial(_steps, trainer) for name, trainer in trainers.items()}, rounds)
    return {
        "length_ms": [cycle_ms(shape, rounds, ESTIMATORS) for shape in shapes],
        "length_mb": [cycle_mb(shape, ESTIMATORS) for shape in shapes],
        "languages_ms": {name: times[name] / STEPS for name in trainers},
        "languages_mb": {str(count): in_fresh_process(_ring_peak, count) for count in LANGUAGES},
    }


def _ring(count: int) -> Trainer:
    """Every edge exists, and each language has a cycle. Nothing is learned, so lengths stay."""
    names = [f"l{number}" for number in range(count)]
    source = {"kind": "numerals", "spellings": dict.fromkeys(names, "digits"), "count": 500}
    graph = {
        "languages": {name: {"tokenizer": "char"} for name in names},
        "corpora": {"numbers": {"source": source}},
        "routes": [f"{a}-{b}-{a}" for a, b in zip(names, [*names[1:], names[0]], strict=True)],
        "estimator": {"revise": 0},
        "train": {"learning_rate": 1e-12, "device": "cpu"},
    }
    logging.getLogger("sigmagraph").setLevel(logging.ERROR)  # its edges are not grounded
    return Trainer(Plan.of(Experiment.model_validate(graph)))


def _steps(trainer: Trainer) -> None:
    for _ in range(STEPS):
        trainer.step()


def _ring_peak(count: int) -> float:
    _ring(2).step()  # loads the code that it runs
    return peak_megabytes(lambda: _steps(_ring(count)))


def plot_scaling(figures: Mapping[str, Any]) -> bytes:
    """Those figures as a PNG picture."""
    figure = Figure((9, 6), layout="constrained")
    units = {"ms": "milliseconds a step", "mb": "peak megabytes above idle"}
    for (by_length, by_count), (unit, label) in zip(
        figure.subplots(2, 2), units.items(), strict=True
    ):
        for name in ESTIMATORS:
            by_length.plot(
                LENGTHS, [row[name] for row in figures[f"length_{unit}"]], "o-", label=name
            )
        by_count.plot(
            LANGUAGES, list(figures[f"languages_{unit}"].values()), "o-C2", label="back_translation"
        )
        for axes, across in (by_length, "hidden length"), (by_count, "languages"):
            axes.set(
                xlabel=across, ylabel=label, xlim=(0, None), ylim=(0, axes.get_ylim()[1] * 1.1)
            )
            axes.grid(alpha=0.3)
            axes.legend(frameon=False, loc="lower right")
    figure.savefig(picture := io.BytesIO(), format="png", dpi=100)
    return picture.getvalue()
