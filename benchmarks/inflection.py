"""Inflect words as the CoNLL-SIGMORPHON 2017 task asks, through `init`, `train` and `fill`.

DATA has forms.LANGUAGE.{train-low,train-medium,dev,test}.tsv, and the same for paradigms, with
{dev,test}-covered.tsv. Only the training file is trained on. A task is named as in
`paradigms-low-latin`, and one that is finished in OUT is not run again.
"""

import argparse
import json
import os
import time
from concurrent.futures import ThreadPoolExecutor
from fnmatch import fnmatch
from itertools import groupby, product
from pathlib import Path
from statistics import fmean

from benchmarks.commands import command
from benchmarks.measuring import accuracy

LANGUAGES = "arabic", "finnish", "german", "latin", "navajo", "russian", "spanish", "turkish"
TASKS = list(map("-".join, product(["forms", "paradigms"], ["low", "medium"], LANGUAGES)))


def rows_of(path: Path) -> list[list[str]]:
    """Each line's lemma, form and tags."""
    return [line.split("\t")[:3] for line in path.read_text("utf-8").splitlines() if line]


def measured(task: str, args: argparse.Namespace) -> dict[str, float]:
    """The share of the empty forms that are filled rightly, the share expected, and the seconds."""
    (kind, size, language), folder = task.split("-"), args.out / args.split / task
    if (saved := folder / "figures.json").exists():
        return json.loads(saved.read_text())
    folder.mkdir(parents=True, exist_ok=True)
    stem, graph, asked = args.data / f"{kind}.{language}", folder / "graph.yaml", folder / "asked"
    right = rows_of(Path(f"{stem}.{args.split}.tsv"))
    given = [[lemma, "", tags] for lemma, _, tags in right]
    given = given if kind == "forms" else rows_of(Path(f"{stem}.{args.split}-covered.tsv"))
    asked.write_text("".join("\t".join(row) + "\n" for row in given), "utf-8")
    words = [f"corpora.words.files.form={path}".format(language=language) for path in args.words]
    threads = str(max(1, (os.cpu_count() or 1) // args.jobs))
    began = time.monotonic()
    command("init", f"{stem}.train-{size}.tsv", "--out", graph, "--force")
    command(
        "train",
        graph,
        f"out={folder / 'run'}",
        *words,
        *args.set,
        "--resume",
        OMP_NUM_THREADS=threads,
    )
    trained, filled = time.monotonic(), folder / "filled"
    listed = command(
        "fill", folder / "run", asked, "--out", filled, "--force", "--json", OMP_NUM_THREADS=threads
    )
    answers = {(lemma, tags): form for lemma, form, tags in right}
    gaps = [row for row, (_, form, _) in zip(rows_of(filled), given, strict=True) if not form]
    figures = {
        "accuracy": accuracy([row[1] for row in gaps], [answers[row[0], row[2]] for row in gaps]),
        "expected": fmean(json.loads(line)["probability"] for line in listed),
        "train": trained - began,
        "fill": time.monotonic() - trained,
    }
    saved.write_text(json.dumps(figures))
    return figures


def main() -> None:
    """Run what the arguments ask for, and print a line of Markdown for each setting."""
    add = (parser := argparse.ArgumentParser(description=__doc__)).add_argument
    add("data", type=Path, metavar="DATA")
    add("tasks", nargs="*", default=["*"], help="names or patterns")
    add("--out", type=Path, default=Path("runs/inflection"))
    add("--split", choices=["dev", "test"], default="test", help="use dev to try out a change")
    add("--words", nargs=1, default=[], metavar="FILE", help="bare words; {language} is filled in")
    add("--set", nargs="+", default=[], metavar="KEY=VALUE", help="settings; name another OUT")
    add("--jobs", type=int, default=1, help="tasks at once, which share the cores")
    args = parser.parse_intermixed_args()
    tasks = [task for task in TASKS if any(fnmatch(task, pattern) for pattern in args.tasks)]
    with ThreadPoolExecutor(args.jobs) as pool:
        results = zip(tasks, pool.map(lambda task: measured(task, args), tasks), strict=True)
        for setting, some in groupby(results, lambda result: result[0].rpartition("-")[0]):
            each = [figures for _, figures in some]
            shares = [100 * figures["accuracy"] for figures in each]
            cells = [*shares, fmean(shares), 100 * fmean(figures["expected"] for figures in each)]
            longest = max(figures["train"] + figures["fill"] for figures in each)
            print(
                f"| {setting} |", *(f"{n:.1f} |" for n in cells), f"{longest:.0f} s |", flush=True
            )


if __name__ == "__main__":
    main()
