"""The public tasks. Each comes down to plain files, as a user would have them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

from sigmagraph.data.io.lines import read_lines
from sigmagraph.data.loading import read_corpus
from sigmagraph.experiment.job import Job

# The word error rates of the shared task's baseline.
SMALL = {"ady": 22, "gre": 21, "ice": 12, "ita": 19, "khm": 34, "lav": 55, "mlt_latn": 19}
SMALL |= {"rum": 10, "slv": 49, "wel_sw": 10}
LARGE = {"dut": 14.7, "hun": 1.8, "kor": 16.3}
MODERN = {"ridges": "german", "bohoric": "slovene"}


class Part(NamedTuple):
    """A corpus: a column of texts for each of its languages."""

    split: str
    texts: dict[str, Sequence[str]]


@dataclass(frozen=True)
class Task:
    """Some corpora, and the routes that are scored on their test rows."""

    parts: Callable[[Path], list[Part]]
    routes: Sequence[str]
    metric: str = "accuracy"
    published: float | None = None  # for the first route
    seeds: int = 1
    words: bool = False  # whether a tool for single words can do it


def _table(path: Path) -> list[list[str]]:
    return [cells for line in read_lines(path) if len(cells := line.split("\t")) == 2]


def _part(split: str, names: Sequence[str], rows: Sequence[Sequence[str]]) -> Part:
    return Part(split, dict(zip(names, zip(*rows, strict=True), strict=True)))


def g2p(language: str, every: int, data: Path) -> list[Part]:
    """Every so manyth training row is a pair. The others give their word or phones, in turn."""
    train, dev, test = (
        _table(data / "g2p" / f"{language}_{name}.tsv") for name in ("train", "dev", "test")
    )
    splits = {"train": train[::every], "valid": dev, "test": test}
    parts = [_part(split, ["word", "phones"], rows) for split, rows in splits.items()]
    if others := [row for number, row in enumerate(train) if number % every]:
        parts.append(Part("train", {"word": [word for word, _ in others[::2]]}))
        parts.append(Part("train", {"phones": [phones for _, phones in others[1::2]]}))
    return parts


def spelling(corpus: str, data: Path) -> list[Part]:
    """The first 1,000 tokens train, every 15th of the others validates, and dev is scored."""

    def tokens(rows: Iterator[list[str]] | list[list[str]]) -> list[list[str]]:
        kept = (row for row in rows if any(map(str.isalpha, row[0])) and row[-1].strip())
        return [[cell.lower() for cell in row] for row in kept]

    folder, names = data / "spelling", ["historical", "modern"]
    train, dev = (tokens(_table(folder / f"{corpus}.{name}.tsv")) for name in ("train", "dev"))
    splits = {"train": train[:1000], "valid": train[1000::15], "test": dev}
    parts = [_part(split, names, rows) for split, rows in splits.items()]
    for name, file in zip(names, [f"{corpus}.unpaired", f"modern_{MODERN[corpus]}"], strict=True):
        lines = read_lines(folder / f"{file}.txt.gz")
        parts.append(_part("train", [name], tokens([line] for line in lines)))
    return parts


def shipped(graph: str, data: Path) -> list[Part]:
    """The rows of a shipped graph, without any of its settings."""
    experiment = Job.of(graph, [f"data_dir={data}"]).experiment
    return [
        Part(corpus.split, {name: list(texts) for name, texts in corpus.texts.items()})
        for name, options in experiment.corpora.items()
        for corpus in read_corpus(name, options, experiment.languages, data)
        if corpus.split != "unused" and len(corpus)
    ]


def _every_edge(*names: str) -> list[str]:
    return [f"{source}-{target}" for source in names for target in names if source != target]


def _g2p(language: str, every: int, published: float | None, seeds: int) -> Task:
    return Task(partial(g2p, language, every), ["word-phones"], "wer", published, seeds, True)


def _spelling(corpus: str, published: float) -> Task:
    return Task(partial(spelling, corpus), ["historical-modern"], "accuracy", published, 1, True)


TASKS = {
    **{f"g2p_{name}": _g2p(name, 1, published, 3) for name, published in SMALL.items()},
    **{f"g2p_{name}": _g2p(name, 1, published, 1) for name, published in LARGE.items()},
    **{f"g2p_{name}_200": _g2p(name, 40, None, 3) for name in ("dut", "hun")},
    "ridges": _spelling("ridges", 0.750),
    "bohoric": _spelling("bohoric", 0.829),
    "names": Task(
        partial(shipped, "names_three"), ["cyrillic-latin", "cyrillic-katakana"], words=True
    ),
    "rosetta": Task(partial(shipped, "rosetta_three"), _every_edge("english", "digits", "german")),
    "scan": Task(partial(shipped, "scan"), ["commands-actions"], published=0.29),
    "cogs": Task(partial(shipped, "cogs"), ["sentence-logic"], published=0.66),
    "cfq": Task(partial(shipped, "cfq"), ["question-query"], published=0.69),
    "pcfg_set": Task(partial(shipped, "pcfg_set"), ["program-result"], published=0.47),
    "multi30k": Task(
        partial(shipped, "multi30k_three"), _every_edge("english", "german", "french"), "chrf"
    ),
}
MEANS = {
    "g2p, 800 pairs": [f"g2p_{name}" for name in SMALL],
    "g2p, 8,000 pairs": [f"g2p_{name}" for name in LARGE],
}
