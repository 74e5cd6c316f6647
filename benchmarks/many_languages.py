"""What a whole run costs as a graph gains languages, at equal steps and rows.

`words` is a generated word list, in which each language has a few sound changes and a quarter of
the cells are gaps. `chain` has as many rows, each a pair from a chain of languages with their own
symbols, and trains transformers by the automatic routes.
"""

import argparse
import random
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import sigmagraph
from benchmarks.commands import command

CONSONANTS, VOWELS = "ptkbdgmnslrfh", "aeiou"
ROWS = 400


def table(languages: int, kind: str) -> list[list[str]]:
    """A header and its rows."""
    rng, names = random.Random(0), [f"l{number}" for number in range(languages)]
    changes = [
        {
            sound: rng.choice(group)
            for group in (CONSONANTS, VOWELS)
            for sound in rng.sample(group, 2)
        }
        for _ in names
    ]
    rows = [names]
    for number in range(ROWS):
        word = [rng.choice(sounds) for sounds in (CONSONANTS, VOWELS) * rng.randint(2, 3)]
        link, cells = number % (languages - 1), []
        for place, change in enumerate(changes):
            suffix = "" if kind == "words" else str(place)
            filled = rng.random() < 0.75 if kind == "words" else place in (link, link + 1)
            cells.append(" ".join(change.get(sound, sound) + suffix for sound in word) * filled)
        rows.append(cells)
    return rows


def cost(languages: int, kind: str, steps: int, folder: Path) -> str:
    """The seconds and megabytes of `init` and `train`, in a folder with its own MLflow store."""
    folder.mkdir(parents=True)
    (folder / "table.tsv").write_text("".join("\t".join(r) + "\n" for r in table(languages, kind)))
    began, model = time.monotonic(), ["model=transformer"] * (kind == "chain")
    command("init", "table.tsv", folder=folder)
    overrides = f"train.steps={steps}", "out=run", *model
    command("train", "table.yaml", *overrides, folder=folder, MLFLOW_TRACKING_URI="")
    run, store = (
        sum(file.stat().st_size for file in (folder / part).rglob("*")) / 1e6
        for part in ("run", "runs")
    )
    seconds = time.monotonic() - began
    return (
        f"{kind}, {languages} languages: {seconds:.0f} s, run {run:.1f} MB, MLflow {store:.1f} MB"
    ) + (filling(folder / "run", languages) if kind == "words" else "")


def filling(run: Path, languages: int) -> str:
    """The processor time of opening a run, and of filling ten rows: the least of five tries."""
    header, *rows = table(languages, "words")
    gapped, opened, filled = [dict(zip(header, row, strict=True)) for row in rows[:10]], [], []
    for _ in range(5):
        began = time.process_time()
        trained = sigmagraph.load(run)
        opened.append((ready := time.process_time()) - began)
        trained.fill(gapped)
        filled.append(time.process_time() - ready)
    return f"; opens in {min(opened):.3f} s, fills ten rows in {min(filled):.3f} s"


if __name__ == "__main__":
    add = (parser := argparse.ArgumentParser(description=__doc__)).add_argument
    add("languages", type=int, nargs="*", default=[3, 30, 100])
    add("--kinds", nargs="+", choices=["words", "chain"], default=["words", "chain"])
    add("--steps", type=int, default=500)
    add("--out", type=Path, help="keep the runs here")
    args = parser.parse_args()
    with TemporaryDirectory() as temporary:
        for kind in args.kinds:
            for count in args.languages:
                folder = (args.out or Path(temporary)) / f"{kind}-{count}"
                print(cost(count, kind, args.steps, folder), flush=True)
