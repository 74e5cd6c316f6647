"""Pretrained models on Multi30k: adapting one, a frozen teacher, and what a run takes up.

Each trial has all the cores, and but for `sizes` is a default run. What is finished in OUT is kept.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import sigmagraph
from benchmarks.commands import kept
from benchmarks.measuring import METRICS, graph_of
from benchmarks.tasks import TASKS, Part
from sigmagraph.graph import paths
from sigmagraph.inference.system import System
from sigmagraph.inference.translator import Translator
from sigmagraph.planning.stages import PAIRS
from sigmagraph.runs.checkpoints import load_checkpoint
from sigmagraph.runs.folder import RunFolder

T5 = {"kind": "pretrained", "name": "google-t5/t5-small"}
ROUTES = "english-german", "english-french", "german-english-french"


def train(parts: Sequence[Part], folder: Path, **keys: Any) -> dict[str, float]:
    """What a `train` command takes, with these keys beside the languages and the corpora."""
    (file := folder / "graph.yaml").write_text(json.dumps(graph_of(parts, folder) | keys))
    began, command = time.monotonic(), [sys.executable, "-m", "runners.train", str(file), "out=run"]
    _, status, usage = os.wait4(subprocess.Popen(command, cwd=folder).pid, 0)
    if status:
        sys.exit(f"training in {folder} failed")
    sizes = [checkpoint.stat().st_size for checkpoint in (folder / "run").glob("checkpoints/*")]
    return {
        "minutes": (time.monotonic() - began) / 60,
        "peak_mb": usage.ru_maxrss * 1024 / 1e6,
        "checkpoint_mb": max(sizes, default=0) / 1e6,
        "model_mb": (folder / "run" / "model.safetensors").stat().st_size / 1e6,
    }


def scores(folder: Path, test: Mapping[str, Sequence[str]], routes: Sequence[str]) -> Any:
    """Each route's chrF and speed."""
    run, figures = sigmagraph.load(folder / "run"), {}
    for route in routes:
        source, *via, target = route.split("-")
        began = time.monotonic()
        outputs = run.translate(test[source], source, target, via)
        figures[route] = {
            "lines_per_second": len(outputs) / (time.monotonic() - began),
            "chrf": METRICS["chrf"](outputs, test[target]),
        }
    return figures


def pairs_alone(folder: Path, test: Mapping[str, Sequence[str]]) -> dict[str, float]:
    """The chrF of the weights that the run's first stage ended with, before any unpaired text."""
    run = RunFolder(folder / "run")
    weights = (load_checkpoint(run) or {})["loop"]["kept"][PAIRS]
    translator = Translator(System(run.network(trust_code=False).copy(weights).eval()))
    return {
        path.name: METRICS["chrf"](translator.best(test[path.sources[0]], path), test[path.target])
        for path in map(paths.Path.named, ROUTES)
    }


def trial(name: str, parts: Sequence[Part], folder: Path) -> Any:
    """One trial's figures."""
    [test] = (part.texts for part in parts if part.split == "test")
    if name == "adapting":
        cost = train(parts, folder, model=T5 | {"lora": 8})
        routes = [*ROUTES, "german-french"]
        return cost | {"pairs": pairs_alone(folder, test), "cycles": scores(folder, test, routes)}
    if name == "teacher":
        texts = [part for part in parts if [*part.texts] in (["english"], ["german"])]
        edges = {"english -> german": {"model": T5 | {"frozen": True}}, "german -> english": {}}
        cost = train(texts, folder, edges=edges)
        return cost | scores(folder, test, ["english-german", "german-english"])
    # A few steps of each stage show the sizes.
    flan, steps = T5 | {"name": "google/flan-t5-small", "lora": 8}, {"steps": 20, "keep": "best"}
    few = [Part(s, {n: t[:32] for n, t in x.items()} if s == "valid" else x) for s, x in parts]
    return train(few, folder, model=flan, train=steps | {"batch_size": 16})


def main() -> None:
    """Run the trials that the arguments ask for, and print their figures."""
    add = (parser := argparse.ArgumentParser("pretrained", description=__doc__)).add_argument
    add("data", type=Path, metavar="DATA")
    add("trials", nargs="+", choices=["adapting", "teacher", "sizes"])
    add("--out", type=Path, default=Path("runs/pretrained"))
    args = parser.parse_args()
    parts, cores = TASKS["multi30k"].parts(args.data), len(os.sched_getaffinity(0))
    for name in args.trials:
        print(
            name, kept(args.out.absolute() / name, cores, partial(trial, name, parts)), flush=True
        )


if __name__ == "__main__":
    main()
