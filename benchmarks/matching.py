"""Finding pairs where none is given: in two lists, and in word lists by concept.

For two lists, the lost letters are renamed at random and both lists are shuffled. A task goes
through `train` and `translate --among`, or with `--seeds` through the matching alone.
The lists by concept go through `cognates`, beside LingPy's LexStat from the `peers` extra.
"""

import argparse
import csv
import json
import logging
import resource
import time
from collections import Counter
from collections.abc import Hashable, Sequence
from pathlib import Path
from random import Random
from statistics import fmean
from typing import NamedTuple

from rapidfuzz.distance import Levenshtein

from benchmarks.commands import command
from languages.names import Names
from sigmagraph.comparison.matching import match

TABLES = {
    "clean": "ugaritic",
    "noisy": "ugaritic-small",
    "whole": "ugaritic",
    "linear_b": "linear_b",
}
LISTS = "japanese", "indoeuropean", "austronesian", "obugrian"
TASKS = "clean", "noisy", "linear_b", "cyrillic", "katakana", "unrelated"
SIGNS = 0x4E00  # and the code points after it, which the lost letters become


class Task(NamedTuple):
    """Two lists, and the right partners. New texts are for a model to translate."""

    lost: list[str]
    known: list[str]
    partners: dict[str, set[str]]
    new: list[tuple[str, str]]


def task_of(name: str, data: Path, seed: int) -> Task:
    """Each seed has other letters and another order, and for names another thousand."""
    rng, rows, new = Random(seed), list[tuple[str, list[str]]](), []
    if name in TABLES:
        lines = (data / "decipherment" / f"{TABLES[name]}.tsv").read_text().splitlines()[1:]
        cells = (line.replace("_", "").split("\t") for line in lines)
        rows = [(lost, list(filter(None, known.split("|")))) for lost, known in cells]
        rows = [row for row in rows if all(row) or name != "clean"]
    else:
        script = "katakana" if name == "katakana" else "cyrillic"
        names = [(str(n[script]), str(n["latin"])) for n in rng.sample([*Names().rows(data)], 2000)]
        rows, new = [(lost, [latin]) for lost, latin in names[:1000]], names[1000:]
        if name == "unrelated":
            rows, new = [(lost, []) for lost, _ in rows] + [("", [latin]) for _, latin in new], []
    letters = sorted({letter for lost, _ in (*rows, *new) for letter in lost})
    codes = rng.sample(range(SIGNS, SIGNS + len(letters)), len(letters))
    renaming, partners = dict(zip(map(ord, letters), codes, strict=True)), dict[str, set[str]]()
    for lost, known in rows:
        partners.setdefault(lost.translate(renaming), set()).update(known)
    sides = sorted(filter(None, partners)), sorted(set[str]().union(*partners.values()))
    first, second = (rng.sample(side, len(side)) for side in sides)
    right = {lost: known for lost, known in partners.items() if lost and known}
    return Task(first, second, right, [(lost.translate(renaming), known) for lost, known in new])


def scores(task: Task, answers: Sequence[tuple[str, str, float]]) -> str:
    """The share of the words with a partner that get one, and how the confident answers fare."""
    right = [(answer in task.partners.get(lost, ()), chance) for lost, answer, chance in answers]
    sure = [is_right for is_right, chance in right if chance > 0.9]
    share = sum(is_right for is_right, _ in right) / max(1, len(task.partners))
    return f"{share:.3f}; {sum(sure):,} of the {len(sure):,} over 90% are right"


def matched(task: Task) -> str:
    """By the matching alone."""
    found = match([*map(tuple, task.lost)], [*map(tuple, task.known)])
    return scores(task, [(task.lost[a], task.known[b], chance) for a, b, chance in found])


def trained(task: Task, folder: Path) -> str:
    """By the commands."""
    folder.mkdir(parents=True)
    for name in "lost", "known":
        (folder / f"{name}.txt").write_text("\n".join(getattr(task, name)), encoding="utf-8")
    corpora = {name: {"files": {name: f"{name}.txt"}} for name in ("lost", "known")}
    graph = {"languages": dict.fromkeys(corpora), "corpora": corpora}
    (folder / "graph.yaml").write_text(json.dumps(graph))
    command("train", "graph.yaml", "out=run", folder=folder)
    ends = "run", "--from=lost", "--to=known"
    lines = command(
        "translate", *ends, "--among=known.txt", "--json", lines=task.lost, folder=folder
    )
    answers = [(a["source"], a["translation"], a["probability"]) for a in map(json.loads, lines)]
    return scores(task, answers)


def on_new_names(task: Task, folder: Path) -> str:
    """The accuracy of the run from `trained`, and of one from 300 true pairs alone."""
    rows = [{"lost": lost, "known": min(task.partners[lost])} for lost in task.lost[:300]]
    graph = {"languages": dict.fromkeys(rows[0]), "corpora": {"pairs": {"rows": rows}}}
    (folder / "pairs.yaml").write_text(json.dumps(graph, ensure_ascii=False), encoding="utf-8")
    command("train", "pairs.yaml", "out=pairs", folder=folder)
    sources, answers = zip(*task.new, strict=True)
    outputs = (
        command("translate", run, "--from=lost", "--to=known", lines=sources, folder=folder)
        for run in ("run", "pairs")
    )
    found, given = (fmean(map(str.__eq__, texts, answers)) for texts in outputs)
    return f"new names: {found:.3f} from the found pairs, and {given:.3f} from 300 true ones"


def b_cubed(right: Sequence[Hashable], found: Sequence[Hashable]) -> float:
    """The F score of two ways to put the same words into sets."""
    both = Counter(pairs := list(zip(right, found, strict=True)))
    sizes = Counter(right), Counter(found)
    recall, precision = (fmean(both[p] / sizes[side][p[side]] for p in pairs) for side in (0, 1))
    return 2 * precision * recall / (precision + recall)


def by_concept(table: Path, folder: Path) -> tuple[float, float, float, float]:
    """Our score and seconds on a list without its sets, and then LexStat's."""
    from lingpy import LexStat

    bare = _write(rows := _read(table), folder)
    times = [time.monotonic()]
    command("init", "words.tsv", folder=folder)
    command("train", "words.yaml", "out=run", "train.steps=1", folder=folder)
    command("cognates", "run", "words.tsv", "--out=sets.tsv", folder=folder)
    times.append(time.monotonic())
    (peer := LexStat(str(bare))).get_scorer(runs=1000)
    peer.cluster("lexstat", "infomap", threshold=0.55, ref="found")
    times.append(time.monotonic())
    right = [(row["CONCEPT"], row["COGID"]) for row in rows]
    ours = b_cubed(right, [row["COGID"] for row in _read(folder / "sets.tsv")])
    theirs = b_cubed(right, [peer[int(row["ID"]), "found"] for row in rows])
    return ours, times[1] - times[0], theirs, times[2] - times[1]


def filled(table: Path, folder: Path) -> str:
    """How well a hidden tenth of a list's words is guessed, from found sets and from whole rows."""
    rows = _read(table)
    cells = sorted({(row["CONCEPT"], row["DOCULECT"]) for row in rows})
    answers = {cell: set[str]() for cell in Random(0).sample(cells, len(cells) // 10)}
    for row in rows:
        answers.get((row["CONCEPT"], row["DOCULECT"]), set()).add(row["TOKENS"].replace(" + ", " "))
    _write([row for row in rows if (row["CONCEPT"], row["DOCULECT"]) not in answers], folder)
    command("init", "words.tsv", folder=folder)
    figures = []
    for name, settings in ("sets", []), ("rows", ["train.match=false", "preset=word_list"]):
        command("train", "words.yaml", f"out={name}", *settings, folder=folder)
        command("fill", name, "words.tsv", f"--out={name}.tsv", folder=folder)
        guesses = {
            (r["CONCEPT"], r["DOCULECT"]): r["TOKENS"] for r in _read(folder / f"{name}.tsv")
        }
        edits = [
            min(Levenshtein.distance(guesses.get(cell, "").split(), text.split()) for text in texts)
            for cell, texts in answers.items()
        ]
        figures.append(f"from {name} {fmean(n == 0 for n in edits):.3f} ({fmean(edits):.2f} edits)")
    return f"{len(answers)} hidden words: {', '.join(figures)}"


def _read(path: Path) -> list[dict[str, str]]:
    lines = (line for line in path.read_text().splitlines() if line[0] != "#")
    return list(csv.DictReader(lines, delimiter="\t", quoting=csv.QUOTE_NONE))


def _write(rows: Sequence[dict[str, str]], folder: Path) -> Path:
    """The list without its sets."""
    headers = "ID", "DOCULECT", "CONCEPT", "IPA", "TOKENS"
    folder.mkdir(parents=True)
    lines = ["\t".join(headers), *("\t".join(row[header] for header in headers) for row in rows)]
    (path := folder / "words.tsv").write_text("\n".join(lines) + "\n", encoding="utf-8")
    return path


def main() -> None:
    """Run what the arguments ask for, and print the figures."""
    add = (parser := argparse.ArgumentParser(description=__doc__)).add_argument
    add("data", type=Path, metavar="DATA")
    add("tasks", nargs="*", default=[*TASKS, *LISTS], help="or `whole`, for all of Ugaritic")
    add("--out", type=Path, default=Path("runs/matching"), help="which must not have them yet")
    add("--seeds", type=int, default=0, metavar="N", help="only match, from so many")
    add("--new", action="store_true", help="also translate new names")
    add("--fill", action="store_true", help="fill hidden words of the lists by concept instead")
    args = parser.parse_args()
    logging.disable(logging.WARNING)
    for name in args.tasks:
        if name in LISTS:
            table = args.data / "word_lists" / "by_concept" / f"{name}.tsv"
            if args.fill:
                print(f"{name}: {filled(table, args.out / f'{name}-filled')}", flush=True)
                continue
            figures = by_concept(table, args.out / name)
            print(
                "{}: {:.3f} in {:.0f} s; LexStat {:.3f} in {:.0f} s".format(name, *figures),
                flush=True,
            )
            continue
        for seed in range(args.seeds or 1):
            task, began = task_of(name, args.data, seed), time.monotonic()
            result = matched(task) if args.seeds else trained(task, args.out / name)
            who = resource.RUSAGE_SELF if args.seeds else resource.RUSAGE_CHILDREN
            peak = resource.getrusage(who).ru_maxrss / 1e6
            cost = f"{time.monotonic() - began:.0f} s, {peak:.1f} GB"
            print(f"{name}, seed {seed}: {result}; {cost}", flush=True)
            if args.new and task.new:
                print(on_new_names(task, args.out / name), flush=True)


if __name__ == "__main__":
    main()
