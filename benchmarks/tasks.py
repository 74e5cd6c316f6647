"""The public tasks. Each comes down to plain files, as a user would have them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from sigmagraph.data.io.lines import read_lines
from sigmagraph.data.loading import read_corpus
from sigmagraph.experiment.job import Job

SMALL = "ady", "gre", "ice", "ita", "khm", "lav", "mlt_latn", "rum", "slv", "wel_sw"
LARGE = "dut", "hun", "kor"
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
    metric: str = "sentence_accuracy"

    def write(self, data: Path, folder: Path) -> tuple[dict[str, Any], Part]:
        """Write the files to learn from. Gives a graph that names only them, and the test rows."""
        folder.mkdir(parents=True, exist_ok=True)
        parts, corpora = self.parts(data), {}
        for number, (split, texts) in enumerate(part for part in parts if part.split != "test"):
            files = {name: folder.absolute() / f"{split}_{number}.{name}" for name in texts}
            for name, path in files.items():
                path.write_text("".join(text + "\n" for text in texts[name]), encoding="utf-8")
            named = {name: str(path) for name, path in files.items()}
            corpora[f"{split}_{number}"] = {"files": named, "split": split}
        [test] = (part for part in parts if part.split == "test")
        return {"languages": {name: {} for name in test.texts}, "corpora": corpora}, test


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
    """The first 1,000 tokens train, the next 500 validate, and the dev file is scored."""

    def tokens(rows: Iterator[list[str]] | list[list[str]]) -> list[list[str]]:
        kept = (row for row in rows if any(map(str.isalpha, row[0])) and row[-1].strip())
        return [[cell.lower() for cell in row] for row in kept]

    folder, names = data / "spelling", ["historical", "modern"]
    train, dev = (tokens(_table(folder / f"{corpus}.{name}.tsv")) for name in ("train", "dev"))
    splits = {"train": train[:1000], "valid": train[1000:1500], "test": dev}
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


TASKS = {
    **{f"g2p_{name}": Task(partial(g2p, name, 1), ["word-phones"]) for name in SMALL + LARGE},
    **{f"g2p_{name}_200": Task(partial(g2p, name, 40), ["word-phones"]) for name in LARGE[:2]},
    **{name: Task(partial(spelling, name), ["historical-modern"]) for name in MODERN},
    "names": Task(partial(shipped, "names_three"), ["cyrillic-latin", "cyrillic-katakana"]),
    "rosetta": Task(partial(shipped, "rosetta_three"), _every_edge("english", "digits", "german")),
    "scan": Task(partial(shipped, "scan"), ["commands-actions"]),
    "cogs": Task(partial(shipped, "cogs"), ["sentence-logic"]),
    "cfq": Task(partial(shipped, "cfq"), ["question-query"]),
    "pcfg_set": Task(partial(shipped, "pcfg_set"), ["program-result"]),
    "multi30k": Task(
        partial(shipped, "multi30k_three"), _every_edge("english", "german", "french"), "chrf"
    ),
}
