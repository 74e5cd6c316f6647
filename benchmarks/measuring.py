"""Training on a task as a user would, and scoring its test rows without the product's metrics."""

import json
import os
import shutil
import subprocess
import sys
import unicodedata
from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import sacrebleu

import sigmagraph
from benchmarks import peers
from benchmarks.commands import command
from benchmarks.tasks import TASKS, Part

OURS, PAIRS, PEER = "ours", "pairs", "phonetisaurus"


class Trial(NamedTuple):
    """One system on one task."""

    task: str
    system: str
    seed: int = 0

    def file(self, out: Path) -> Path:
        """Where its figures are kept."""
        return out / self.task / f"{self.system}_{self.seed}.json"


def accuracy(outputs: Sequence[str], references: Sequence[str]) -> float:
    """The share of outputs that are right, whatever their spacing."""

    def words(text: str) -> list[str]:
        return unicodedata.normalize("NFC", text).split()

    return fmean(words(a) == words(b) for a, b in zip(outputs, references, strict=True))


METRICS: dict[str, Callable[[Sequence[str], Sequence[str]], float]] = {
    "accuracy": accuracy,
    "wer": lambda outputs, references: 100 * (1 - accuracy(outputs, references)),
    "chrf": lambda outputs, references: sacrebleu.corpus_chrf(outputs, [references]).score,
}


def trials(name: str, parts: Sequence[Part], seeds: int | None) -> list[Trial]:
    """Our runs, those on the pairs alone if there is other text, and the peer's."""
    task = TASKS[name]
    systems = [OURS, PAIRS] if any(len(part.texts) == 1 for part in parts) else [OURS]
    ours = [Trial(name, system, seed) for system in systems for seed in range(seeds or task.seeds)]
    return ours + [Trial(name, PEER)] * (task.words and peers.HAS_PHONETISAURUS)


def measure(trial: Trial, parts: Sequence[Part], out: Path) -> None:
    """Train, translate the test rows, and keep each route's figure and the minutes of training."""
    task, folder = TASKS[trial.task], trial.file(out).with_suffix("")
    folder.mkdir(parents=True, exist_ok=True)
    [test] = (part.texts for part in parts if part.split == "test")
    figures = {} if trial.system == PEER else {"minutes": _train(trial, parts, folder)}
    for route in task.routes:
        source, target = route.split("-")
        paired = (p for p in parts if p.split == "train" and p.texts.keys() >= {source, target})
        if trial.system != PEER:
            ends = f"--from={source}", f"--to={target}"
            outputs = _command("translate", folder / "run", *ends, lines=test[source])
        elif pairs := next(paired, None):
            try:
                outputs = peers.phonetisaurus(pairs, route, test[source], folder)
            except subprocess.CalledProcessError as error:  # its cell stays blank
                print(f"{PEER} failed on {trial.task}:\n{error.stderr}", file=sys.stderr)
                continue
        else:
            continue
        figures[route] = METRICS[task.metric](outputs, test[target])
    trial.file(out).write_text(json.dumps(figures))


def _train(trial: Trial, parts: Sequence[Part], folder: Path) -> float:
    overrides = [f"train.seed={trial.seed}", f"out={folder / 'run'}"]
    graph = folder / f"{trial.task}.yaml"
    if trial.system == PAIRS:
        # The same tokenizers and as many steps, so that only the unpaired text differs.
        graph.write_text(json.dumps(graph_of(parts, folder)))
        choices = sigmagraph.dry_run(graph)["choices"]
        [steps] = (choice["value"] for choice in choices if choice["keys"] == ["train.steps"])
        parts = [part for part in parts if len(part.texts) > 1]
        overrides += ["routes=supervised", f"train.steps={steps}"]
    graph.write_text(json.dumps(graph_of(parts, folder)))
    shutil.rmtree(folder / "run", ignore_errors=True)  # a resumed run's minutes would be too few
    return minutes_of("train", graph, *overrides)


def minutes_of(name: str, *arguments: object) -> float:
    """Run a command on one thread, and give its CPU time, which waiting for a core leaves alone."""
    before = os.times()
    _command(name, *arguments)
    after = os.times()
    spent = after.children_user + after.children_system
    return (spent - before.children_user - before.children_system) / 60


def graph_of(parts: Sequence[Part], folder: Path) -> dict[str, object]:
    """Write all but the test rows to files, and give a graph that names only those."""
    named = {f"{p.split}_{n}": p for n, p in enumerate(p for p in parts if p.split != "test")}
    corpora = {name: corpus_of(part, folder, name) for name, part in named.items()}
    return {"languages": {name: {} for part in parts for name in part.texts}, "corpora": corpora}


def corpus_of(part: Part, folder: Path, stem: str) -> dict[str, object]:
    """Write a file for each language of a part, and give the corpus that names them."""
    files = {name: f"{stem}.{name}" for name in part.texts}
    for name, file in files.items():
        (folder / file).write_text("".join(t + "\n" for t in part.texts[name]), encoding="utf-8")
    return {"files": files, "split": part.split}


def _command(name: str, *arguments: object, lines: Sequence[str] = ()) -> list[str]:
    return command(name, *arguments, lines=lines, OMP_NUM_THREADS="1")
