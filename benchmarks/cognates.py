"""The SIGTYP 2022 shared task: predict each `?` of a word list from the other words of its row.

Each set goes through `init`, `train` and `fill` with no setting. DATA is the `data` folder of
https://github.com/sigtyp/ST2022. A set that is finished in OUT is not trained again.
"""

import argparse
import csv
import json
import random
import time
import unicodedata
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
from rapidfuzz.distance import Levenshtein

from benchmarks.commands import command

ASKED = 0.2  # the share of the gaps that a speaker is asked about
TYPOS = 20

Guesses = list[dict[str, Any]]


def sigmagraph(name: str, *arguments: object) -> list[Any]:
    """Run a command, and give the JSON Lines that it prints."""
    return [json.loads(line) for line in command(name, *arguments) if line.startswith("{")]


def read(path: Path) -> list[dict[str, str]]:
    """A table's rows."""
    with path.open(encoding="utf-8") as file:
        return list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))


def trained(table: Path, folder: Path) -> Path:
    """The run of a table."""
    folder.mkdir(parents=True, exist_ok=True)
    if not (graph := folder / "graph.yaml").exists():
        sigmagraph("init", table, "--out", graph)
    sigmagraph("train", graph, f"out={folder / 'run'}", "--resume")
    return folder / "run"


def guessed(data: Path, share: str, folder: Path) -> dict[str, Any]:
    """The guesses for a set's test file, each with its edit distance, and the seconds taken."""
    if not (saved := folder / "guesses.json").exists():
        began, test = time.monotonic(), data / f"test-{share}.tsv"
        run = trained(data / f"training-{share}.tsv", folder)
        filled = sigmagraph("fill", run, test, "--missing", "?", "--json")
        saved.write_text(json.dumps({"seconds": time.monotonic() - began, "guesses": filled}))
    result = json.loads(saved.read_text())
    by_cell = {(guess["row"], guess["language"]): guess for guess in result["guesses"]}
    result["guesses"] = []
    for number, row in enumerate(read(data / f"solutions-{share}.tsv")):
        for language, answer in list(row.items())[1:]:
            if answer:  # a gap that was left counts as an empty guess
                guess = by_cell.get((number, language), {"text": "", "probability": 0})
                edits = Levenshtein.distance(*(phones(text) for text in (guess["text"], answer)))
                result["guesses"].append(guess | {"language": language, "edits": edits})
    return dict(result)


def phones(text: str) -> list[str]:
    """A word's phones, however their letters are composed."""
    return unicodedata.normalize("NFC", text).split()


def edit_distance(guesses: Guesses) -> float:
    """The task's score: the mean over each language's words, and then over the languages."""
    languages = {guess["language"] for guess in guesses}
    return fmean(fmean(g["edits"] for g in guesses if g["language"] == name) for name in languages)


def calibration(guesses: Guesses) -> str:
    """How often guesses are right, by their stated probability."""
    stated = np.array([guess["probability"] for guess in guesses])
    right = np.array([guess["edits"] == 0 for guess in guesses])
    bins = np.minimum(stated * 10, 9).astype(int)
    error = sum(abs((right - stated)[bins == number].sum()) for number in range(10)) / len(right)
    near = abs(stated - 0.8) <= 0.05
    return (
        f"expected calibration error {error:.3f} over {len(right):,} guesses; of the "
        f"{near.sum():,} given .75 to .85, {right[near].sum() / max(1, near.sum()):.3f} are right"
    )


def asking(sets: list[Guesses]) -> str:
    """What asking about the least likely guesses mends, against asking about as many at random."""
    shares = []
    for guesses in sets:
        edits = np.array([g["edits"] for g in sorted(guesses, key=lambda g: g["probability"])])
        asked = edits[: int(ASKED * len(edits))]
        shares.append((asked.sum() / edits.sum(), (asked > 0).mean(), (edits > 0).mean()))
    mended, wrong, usual = np.mean(shares, 0)
    return (
        f"asking about the listed {ASKED:.0%} mends {mended:.3f} of all edits, against {ASKED:.3f} "
        f"at random; {wrong:.3f} of those guesses were wrong, against {usual:.3f}"
    )


def typos(data: Path, folder: Path) -> str:
    """Replace one phone in some cells of the training table, train on it, and check it."""
    rows, rng = read(data / "training-0.10.tsv"), random.Random(0)
    cells = [(n, name) for n, row in enumerate(rows) for name in list(row)[1:] if row[name]]
    for number, name in (planted := rng.sample(cells, TYPOS)):
        word = rows[number][name].split()
        place = rng.randrange(len(word))
        others = {phone for row in rows for phone in row[name].split()} - {word[place]}
        word[place] = rng.choice(sorted(others))
        rows[number][name] = " ".join(word)
    folder.mkdir(parents=True, exist_ok=True)
    lines = ["\t".join(rows[0]), *("\t".join(row.values()) for row in rows)]
    (table := folder / "words.tsv").write_text("\n".join(lines) + "\n", encoding="utf-8")
    listed = sigmagraph("fill", trained(table, folder), table, "--check", 2 * TYPOS, "--json")
    caught = sum((cell["row"], cell["language"]) in planted for cell in listed)
    return f"{data.name}: the first {len(listed)} of {len(cells):,} cells hold {caught} of {TYPOS}"


def main() -> None:
    """Run what the arguments ask for, and print the figures."""
    add = (parser := argparse.ArgumentParser(description=__doc__)).add_argument
    add("data", type=Path, metavar="DATA")
    add("--out", type=Path, default=Path("runs/cognates"))
    add("--sets", nargs="+", help="by default all")
    add("--shares", nargs="+", default=["0.10", "0.50"], help="of the rows that the task holds out")
    add("--jobs", type=int, default=1, help="sets at once")
    add("--typos", action="store_true", help="plant typing mistakes and look for them instead")
    args = parser.parse_args()
    names = args.sets or sorted(file.parent.name for file in args.data.glob("*/test-0.10.tsv"))
    with ThreadPoolExecutor(args.jobs) as pool:
        if args.typos:
            print(
                *pool.map(lambda n: typos(args.data / n, args.out / f"{n}-typos"), names), sep="\n"
            )
            return
        for share in args.shares:
            folders = [args.out / f"{name}-{share}" for name in names]
            sets, data = [], [args.data / name for name in names]
            for name, result in zip(
                names, pool.map(guessed, data, [share] * len(data), folders), strict=True
            ):
                sets.append(result["guesses"])
                print(
                    f"{share} {name}: {edit_distance(sets[-1]):.3f}, {result['seconds']:.0f} s",
                    flush=True,
                )
            print(f"{share} mean: {fmean(map(edit_distance, sets)):.3f}")
            print(calibration([guess for guesses in sets for guess in guesses]))
            print(asking(sets))


if __name__ == "__main__":
    main()
