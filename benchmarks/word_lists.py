"""A CLDF word list with a tenth of its forms hidden: `init`, `train` and `fill`, and LingRex.

A question is a hidden form whose set has other forms left, but none in its own language.
It needs the `peers` extra.
"""

import argparse
import logging
import random
import shutil
import time
from collections.abc import Callable
from pathlib import Path
from statistics import fmean
from typing import Any

import pycldf
from rapidfuzz.distance import Levenshtein

from benchmarks.commands import command

Cell = tuple[str, str]  # a cognate set and a language
Words = dict[Cell, list[list[str]]]


def words_of(metadata: Path, guessed: bool = False) -> Words:
    """The sounds of a data set's forms, or of its guesses."""
    dataset, words = pycldf.Dataset.from_metadata(metadata), Words()
    forms = {form["ID"]: form for form in dataset["FormTable"]}
    for cognate in dataset["CognateTable"]:
        if bool((form := forms[cognate["Form_ID"]]).get("Guessed_By_Sigmagraph")) == guessed:
            sounds = [sound.split("/")[-1] for sound in form["Segments"] if sound not in "+_"]
            words.setdefault((cognate["Cognateset_ID"], form["Language_ID"]), []).append(sounds)
    return words


def with_a_tenth_hidden(metadata: Path, folder: Path, seed: int) -> Path:
    """The metadata of a copy without those forms."""
    copy = pycldf.Dataset.from_metadata(pycldf.Dataset.from_metadata(metadata).copy(folder))
    forms, cognates = list(copy["FormTable"]), list(copy["CognateTable"])
    hidden = {form["ID"] for form in random.Random(seed).sample(forms, len(forms) // 10)}
    return Path(
        copy.write(
            FormTable=[form for form in forms if form["ID"] not in hidden],
            CognateTable=[cognate for cognate in cognates if cognate["Form_ID"] not in hidden],
        )
    )


def ours(metadata: Path, out: Path, settings: list[str]) -> Path:
    """The metadata of the filled data set."""
    command("init", metadata, "--out", out / "graph.yaml")
    command("train", out / "graph.yaml", f"out={out / 'run'}", *settings)
    command("fill", out / "run", metadata, "--out", out / "filled")
    return out / "filled" / metadata.name


def _word_list(known: Words) -> tuple[dict[int, list[Any]], list[str]]:
    sets = list(dict.fromkeys(name for name, _ in known))
    rows = (
        [language, name, "".join(word), word, sets.index(name) + 1]
        for (name, language), words in known.items()
        for word in words
    )
    return dict(enumerate([["doculect", "concept", "form", "tokens", "cogid"], *rows])), sets


def by_patterns(known: Words, _: list[Cell]) -> Words:
    """LingRex's correspondence patterns (List 2019), which fill every gap."""
    from lingpy import Alignments
    from lingrex.copar import CoPaR
    from lingrex.util import add_structure

    rows, sets = _word_list(known)
    (aligned := Alignments(rows, ref="cogid", transcription="form")).align()
    add_structure(aligned, model="cv")
    patterns = CoPaR(aligned, minrefs=2, ref="cogid", transcription="form")
    for step in patterns.get_sites, patterns.cluster_sites, patterns.sites_to_pattern:
        step()
    return {
        (sets[number - 1], language): [[sound for sound in word if sound not in "-Ø"]]
        for number, words in patterns.predict_words(samples=1)[0].items()
        for language, word in words.items()
    }


def by_classifier(known: Words, asked: list[Cell]) -> Words:
    """LingRex's SVM on aligned sites (List, Hill and Forkel 2022), which is given the questions."""
    from lingrex.reconstruct import PatternReconstructor
    from sklearn.svm import SVC

    guesses = {}
    for target in sorted({language for _, language in asked}):
        model = PatternReconstructor(_word_list(known)[0], target, ref="cogid", fuzzy=False)
        model.fit(SVC(kernel="linear"), onehot=True)
        for name in (name for name, language in asked if language == target):
            present = [language for language in model.languages if (name, language) in known]
            words = [known[name, language][0] for language in present]
            guesses[name, target] = [model.predict(words, present)]
    return guesses


def timed(work: Callable[[], Any]) -> tuple[Any, float]:
    """Its result, and its seconds."""
    began = time.monotonic()
    return work(), time.monotonic() - began


def scores(guesses: Words, answers: Words, asked: list[Cell]) -> str:
    """The share that is exactly right, and the mean edits. No guess counts as an empty one."""
    words = {cell: guesses.get(cell, [[]])[0] for cell in asked}
    edits = [min(Levenshtein.distance(words[c], word) for word in answers[c]) for c in asked]
    return f"{fmean(count == 0 for count in edits):.3f} ({fmean(edits):.2f})"


def main() -> None:
    """Run all three, one after another, and print a table."""
    add = (parser := argparse.ArgumentParser(description=__doc__)).add_argument
    add("metadata", type=Path, help="of a data set with cognates, under Lexibank's headers")
    add("--out", type=Path, default=Path("runs/word_lists"), help="its folder `cldf` is replaced")
    add("--seed", type=int, default=0, help="of the hidden forms")
    add("--set", nargs="+", default=[], metavar="KEY=VALUE", help="settings")
    args = parser.parse_args()
    logging.disable(logging.WARNING)
    shutil.rmtree(out := args.out / "cldf", ignore_errors=True)
    metadata = with_a_tenth_hidden(args.metadata, out / "given", args.seed)
    answers, known = words_of(args.metadata), words_of(metadata)
    sets = {name for name, _ in known}
    asked = [cell for cell in answers if cell not in known and cell[0] in sets]
    filled, seconds = timed(lambda: ours(metadata, out, args.set))
    pycldf.Dataset.from_metadata(filled).validate()
    systems = {
        "sigmagraph": (words_of(filled, guessed=True), seconds),
        "LingRex, patterns": timed(lambda: by_patterns(known, asked)),
        "LingRex, SVM": timed(lambda: by_classifier(known, asked)),
    }
    common = [cell for cell in asked if all(cell in guesses for guesses, _ in systems.values())]
    print(
        f"| | All {len(asked)} questions | The {len(common)} that all answer | Guesses | Seconds |"
    )
    for name, (guesses, seconds) in systems.items():
        both = " | ".join(scores(guesses, answers, cells) for cells in (asked, common))
        print(f"| {name} | {both} | {len(guesses):,} | {seconds:.0f} |")


if __name__ == "__main__":
    main()
