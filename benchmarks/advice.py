"""Collecting rows as `advise` says, against collecting them at random.

DATA is as docs/results.md describes it. What is finished in OUT is kept.
"""

import argparse
import json
import random
from collections.abc import Callable, Sequence
from itertools import combinations, permutations
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
import torch
from matplotlib.figure import Figure

import sigmagraph
from benchmarks.measuring import accuracy
from benchmarks.tasks import g2p
from languages.names import Names

Row = dict[str, str]
Pair = tuple[str, str]
RANDOM, LANGUAGES, ADVISED = "at random", "languages by advise", "by advise"
SEEDS, POOL = range(3), 2000


class Task(NamedTuple):
    """Rows that can be collected, and what is known and wanted."""

    pool: list[Row]
    valid: list[Row]
    test: list[Row]
    start: dict[Pair, int]  # random rows
    directions: list[Pair]
    rounds: Sequence[int]  # the rows of each


def lexicon(data: Path, rng: random.Random) -> Task:
    """Dutch words and their phones."""
    parts = g2p("dut", 1, data)
    train, dev, test = (
        [dict(zip(p.texts, row, strict=True)) for row in zip(*p.texts.values(), strict=True)]
        for p in parts
    )
    pair = "word", "phones"
    return Task(rng.sample(train, POOL), dev[::10], test, {pair: 50}, [pair], [50, 100, 100, 200])


def names(data: Path, rng: random.Random) -> Task:
    """Names in three scripts, with no pairs at first between Cyrillic and Katakana."""
    rows = [{name: str(text) for name, text in row.items()} for row in Names().rows(data)]
    random.Random(0).shuffle(rows)
    start = {("latin", "cyrillic"): 50, ("latin", "katakana"): 50}
    directions = [(a, b) for a, b in permutations(rows[0], 2)]
    return Task(
        rng.sample(rows[1200:], POOL),
        rows[1000:1200],
        rows[:1000],
        start,
        directions,
        [100, 100, 200, 200],
    )


TASKS: dict[str, Callable[[Path, random.Random], Task]] = {"lexicon": lexicon, "names": names}


def trained(task: Task, known: dict[Pair, list[Row]], out: Path, model: str) -> sigmagraph.Run:
    """A run on the known pairs. It has the same validation rows whatever was collected."""

    def cells(rows: list[Row], pair: Pair) -> list[Row]:
        return [{name: row[name] for name in pair} for row in rows]

    corpora = {"_".join(pair): {"rows": cells(rows, pair)} for pair, rows in known.items() if rows}
    graph = {
        "languages": {name: {} for name in task.pool[0]},
        "edges": [" -> ".join(hop) for hop in task.directions],
        "corpora": corpora | {"valid": {"rows": task.valid, "split": "valid"}},
    }
    overrides = [f"out={out}", "scored_routes=1", *[f"model={model}"] * bool(model)]
    return sigmagraph.train(graph, overrides, progress=False)


def score(run: sigmagraph.Run, task: Task) -> float:
    """The mean accuracy of the wanted directions on the test rows."""
    columns = {name: [row[name] for row in task.test] for name in task.test[0]}
    return fmean(accuracy(run.translate(columns[a], a, b), columns[b]) for a, b in task.directions)


def collected(task: Task, way: str, rng: random.Random, model: str) -> list[tuple[int, float]]:
    """After each round, the rows so far and the score."""
    known = {(a, b): list[Row]() for a, b in combinations(task.pool[0], 2)}
    left, curve = list(task.pool), []

    def take(pair: Pair, rows: Sequence[Row]) -> None:
        for row in rows:
            known[pair].append(left.pop(left.index(row)))

    for pair, count in task.start.items():
        take(pair, left[:count])
    for count in *task.rounds, 0:
        with TemporaryDirectory() as folder:
            run = trained(task, known, Path(folder) / "run", model)
            curve.append((sum(map(len, known.values())), score(run, task)))
            if way == RANDOM or not count:
                for row in rng.sample(left, count):
                    take(rng.choice(list(known)), [row])
                continue
            source, target = pair = run.advise(count)[0].languages
            by_text = {row[source]: row for row in left}
            asked = run.to_translate(source, target, count, [*by_text]) if way == ADVISED else ()
            take(pair, [by_text[text] for text, _ in asked] or rng.sample(left, count))
    return curve


def main() -> None:
    """Print each curve's mean over the seeds, and draw them."""
    add = (parser := argparse.ArgumentParser(description=__doc__)).add_argument
    add("data", type=Path, metavar="DATA")
    add("tasks", nargs="*", default=list(TASKS))
    add("--model", default="counts", help="or '' for the default")
    add("--out", type=Path, default=Path("runs/advice"))
    args = parser.parse_intermixed_args()
    torch.set_num_threads(1)
    args.out.mkdir(parents=True, exist_ok=True)
    figure = Figure((4.5 * len(args.tasks), 3.4), layout="constrained")
    for number, name in enumerate(args.tasks, 1):
        panel = figure.add_subplot(1, len(args.tasks), number, title=name)
        panel.set(xlabel="pairs", ylabel="test accuracy")
        curves = {}
        for way in RANDOM, *[LANGUAGES] * (name == "names"), ADVISED:
            files = [args.out / f"{name} {way} {args.model} {seed}.json" for seed in SEEDS]
            for seed, file in enumerate(files):
                if not file.exists():
                    task = TASKS[name](args.data, rng := random.Random(seed))
                    file.write_text(json.dumps(collected(task, way, rng, args.model)))
            runs = np.array([json.loads(file.read_text()) for file in files])
            rows, scores = curves[way] = runs.mean(0).T
            panel.errorbar(
                rows, scores, runs[..., 1].std(0, ddof=1), fmt="o-", capsize=3, label=way
            )
            goal = curves[RANDOM][1][-1]
            needed = np.interp(goal, np.maximum.accumulate(scores), rows, right=np.inf)
            print(
                name,
                way,
                scores.round(3),
                f"reaches {goal:.3f} with {needed:.0f} of {rows[-1]:.0f} rows",
                flush=True,
            )
        panel.legend(frameon=False)
    figure.savefig(args.out / "advice.png", dpi=100)


if __name__ == "__main__":
    main()
