"""`model=counts` beside Phonetisaurus, on the ten small lexicons and at ten times the rows.

DATA is as docs/results.md describes it. Both get one thread, so run it on an idle machine.
"""

import argparse
import time
from contextlib import chdir
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory

import torch

import sigmagraph
from benchmarks import peers
from benchmarks.measuring import METRICS, graph_of
from benchmarks.tasks import LARGE, SMALL, Part, g2p
from sigmagraph.experiment.job import Job

ROUTE = "word-phones"
COUNTS = ["model=counts", "edges=[word -> phones]"]


def fitting_seconds(parts: list[Part], folder: Path) -> float:
    """From the files to the fitted edge, in a process that has imported the library."""
    graph = graph_of(parts, folder)
    began = time.perf_counter()
    Job.of(graph, COUNTS).plan().network()
    return time.perf_counter() - began


def compared(parts: list[Part], folder: Path) -> list[float]:
    """The word error rates of the peer, the edge alone and a whole run, and their seconds."""
    pairs, _, test = parts
    words, right = test.texts["word"], test.texts["phones"]
    fitting, began = fitting_seconds(parts, folder), time.perf_counter()
    run = sigmagraph.train(graph_of(parts, folder), ["model=counts", "out=run"], progress=False)
    whole = time.perf_counter() - began
    alone = run.search(words, "word", "phones", decoding=sigmagraph.Decoding(rerank=False))
    theirs, their_seconds = peers.timed_phonetisaurus(pairs, ROUTE, words, folder)
    systems = theirs, [beam[0].text for beam in alone], run.translate(words, "word", "phones")
    return [*(METRICS["wer"](outputs, right) for outputs in systems), their_seconds, fitting, whole]


def main() -> None:
    """Print a line of Markdown for each lexicon."""
    (parser := argparse.ArgumentParser(description=__doc__)).add_argument("data", type=Path)
    data, rows = parser.parse_args().data.absolute(), []
    torch.set_num_threads(1)
    for name in SMALL:
        with TemporaryDirectory() as folder, chdir(folder):
            rows.append(compared(g2p(name, 1, data), Path(folder)))
        print(f"| {name} |", *(f"{figure:.1f} |" for figure in rows[-1]), flush=True)
    print("| mean |", *(f"{fmean(column):.1f} |" for column in zip(*rows, strict=True)))
    for name in LARGE:
        with TemporaryDirectory() as folder, chdir(folder):
            few, many = (fitting_seconds(g2p(name, n, data)[:2], Path(folder)) for n in (10, 1))
        print(f"{name}: {few:.1f} s for 800 pairs, {many:.1f} s for 8,000: {many / few:.1f} times")


if __name__ == "__main__":
    main()
