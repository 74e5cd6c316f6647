"""Reconstruct a family's ancestor from its daughters, when only some of its forms are known.

DATA has tables whose first language is the ancestor: wikihan.{train,dev,test}.tsv, and
FAMILY-P-K.{train,test}.tsv with the share P held out in split K. A task is `wikihan-10` for 10%
of the ancestors known, or a name such as `purus-0.8-1`. Each goes through `train` and `fill`. A
task that is finished in OUT is not trained again.
"""

import argparse
import json
import math
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import fmean

from rapidfuzz.distance import Levenshtein

from benchmarks.cognates import Guesses, calibration, phones, read, sigmagraph

Rows = Sequence[Mapping[str, str]]

SHARES = 5, 10, 20, 100
TAUGHT = 1_000  # rows without an ancestor in training, whose guesses are scored too


def written(path: Path, rows: Rows, names: Sequence[str]) -> str:
    """The path of a table of these rows and columns."""
    lines = [names, *([row[name] for name in names] for row in rows)]
    path.write_text("".join("\t".join(line) + "\n" for line in lines), encoding="utf-8")
    return str(path.absolute())


def guessed(run: Path, rows: Rows, names: Sequence[str]) -> Guesses:
    """The guesses for the rows' ancestors, each with its edit distance."""
    table = written(run.parent / "asked.tsv", [{**row, names[0]: "?"} for row in rows], names)
    by_row = {g["row"]: g for g in sigmagraph("fill", run, table, "--missing", "?", "--json")}
    guesses = [by_row.get(n, {"text": "", "probability": 0}) for n in range(len(rows))]
    return [
        guess | {"edits": Levenshtein.distance(phones(guess["text"]), phones(row[names[0]]))}
        for guess, row in zip(guesses, rows, strict=True)
    ]


def measured(task: str, args: argparse.Namespace) -> str:
    """A task's figures."""
    family, share, *_ = task.split("-")
    stem, seed = family if family == "wikihan" else task, f"train.seed={args.seed}"
    folder = args.out / "-".join([task, *["alone"] * args.alone, str(args.seed)])
    folder.mkdir(parents=True, exist_ok=True)
    known, test = (read(args.data / f"{stem}.{split}.tsv") for split in ("train", "test"))
    names, corpora = [name for name in known[0] if name != "ID"], {}
    others = test if share == "0.8" else []
    if family == "wikihan":
        count = math.ceil(len(known) * int(share) / 100)
        known, others, dev = known[:count], known[count:], read(args.data / "wikihan.dev.tsv")
        corpora["dev"] = {"table": written(folder / "dev.tsv", dev, names), "split": "valid"}
        test = dev if args.dev else test
    others = [] if args.alone else others
    rows = [*known, *({**row, names[0]: ""} for row in others)]
    corpora["main"] = {"table": written(folder / "train.tsv", rows, names)}
    graph = {"languages": {name: {} for name in names}, "corpora": corpora}
    (folder / "graph.yaml").write_text(json.dumps(graph))
    if not (saved := folder / "guesses.json").exists():
        began, run = time.monotonic(), folder / "run"
        sigmagraph("train", folder / "graph.yaml", f"out={run}", seed, *args.set, "--resume")
        result = {"test": guessed(run, test, names), "seconds": time.monotonic() - began}
        if others and others is not test:
            result["taught"] = guessed(run, others[:TAUGHT], names)
        saved.write_text(json.dumps(result))
    result = json.loads(saved.read_text())
    lines = [f"{folder.name}: {result['seconds']:.0f} s"]
    for part in filter(result.__contains__, ("test", "taught")):
        edits = [guess["edits"] for guess in result[part]]
        stated = fmean(guess["probability"] for guess in result[part])
        lines.append(
            f"  {part}: accuracy {edits.count(0) / len(edits):.3f}, edit distance "
            f"{fmean(edits):.3f}, mean probability {stated:.3f}, {calibration(result[part])}"
        )
    return "\n".join(lines)


def main() -> None:
    """Run what the arguments ask for, and print the figures."""
    add = (parser := argparse.ArgumentParser(description=__doc__)).add_argument
    add("data", type=Path, metavar="DATA")
    add("--out", type=Path, default=Path("runs/reconstruction"))
    add("--tasks", nargs="+", help="by default all")
    add("--seed", type=int, default=0)
    add("--alone", action="store_true", help="leave out the rows without an ancestor")
    add("--dev", action="store_true", help="score WikiHan on its validation rows")
    add("--set", nargs="+", default=[], metavar="KEY=VALUE", help="settings; name another OUT")
    add("--jobs", type=int, default=1, help="tasks at once")
    args = parser.parse_args()
    splits = sorted(file.name.removesuffix(".test.tsv") for file in args.data.glob("*-*.test.tsv"))
    tasks = args.tasks or [*(f"wikihan-{share}" for share in SHARES), *splits]
    with ThreadPoolExecutor(args.jobs) as pool:
        for figures in pool.map(lambda task: measured(task, args), tasks):
            print(figures, flush=True)


if __name__ == "__main__":
    main()
