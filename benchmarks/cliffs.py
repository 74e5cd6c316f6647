"""Four kinds of task at growing sizes, with and without unpaired text, beside two simple baselines.

More rows should never make a score clearly worse, and no score should be near zero where a
baseline's is not. DATA is as docs/results.md describes it. What is finished in OUT is kept.
"""

import argparse
import csv
import json
import random
import re
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory
from typing import NamedTuple

import torch
from rapidfuzz.distance import Levenshtein

import sigmagraph

SIZES = 10, 30, 100, 300, 1000
UNPAIRED = 1000  # texts in all, for each side of a task with two

Row = dict[str, str]


class Question(NamedTuple):
    """Some cells of a row, and another that is to be written."""

    cells: Row
    target: str
    answer: str


class Task(NamedTuple):
    """Rows to take the first so many of, texts that stand alone, and questions."""

    rows: list[Row]
    unpaired: list[Row]
    questions: list[Question]


def _lines(path: Path) -> list[list[str]]:
    with path.open(encoding="utf-8") as file:
        return [
            cells for cells in csv.reader(file, delimiter="\t", quoting=csv.QUOTE_NONE) if cells
        ]


def _two_sided(names: tuple[str, str], train: list[list[str]], exam: list[list[str]]) -> Task:
    rows = [dict(zip(names, cells, strict=False)) for cells in train]
    random.Random(0).shuffle(rows)
    others = rows[SIZES[-1] :][: 2 * UNPAIRED]
    unpaired = [{names[n % 2]: row[names[n % 2]]} for n, row in enumerate(others)]
    questions = [Question({names[0]: cells[0]}, names[1], cells[1]) for cells in exam]
    return Task(rows[: SIZES[-1]], unpaired, questions[:: -(-len(questions) // 500)])


def lexicon(data: Path, split: str) -> Task:
    """Dutch words with their phones."""
    train, exam = (_lines(data / "g2p" / f"dut_{part}.tsv") for part in ("train", split))
    return _two_sided(("word", "phones"), train, exam)


def programs(data: Path, split: str) -> Task:
    """COGS's sentences with their variable-free forms, written without spaces."""
    folder = data / "cogs_variable_free"
    train, exam = (
        [[sentence, form.replace(" ", "")] for sentence, form, _ in _lines(folder / f"{part}.tsv")]
        for part in ("train", split)
    )
    return _two_sided(("sentence", "program"), [pair for pair in train if " " in pair[0]], exam)


def word_list(data: Path, split: str) -> Task:
    """Nine dialects of Bai. Each of 100 rows is asked for three of its words."""
    header, *lines = _lines(data / "cognates" / "allenbai" / "training-0.10.tsv")
    rows = [
        {n: text for n, text in zip(header[1:], line[1:], strict=True) if text} for line in lines
    ]
    (rng := random.Random(0)).shuffle(rows := [row for row in rows if len(row) > 2])
    questions = [
        Question({name: row[name] for name in row if name != target}, target, row[target])
        for row in (rows[:100] if split == "dev" else rows[100:200])
        for target in rng.sample(list(row), 3)
    ]
    return Task(
        rows[200:500], [dict([rng.choice([*row.items()])]) for row in rows[500:]], questions
    )


def paradigms(data: Path, split: str) -> Task:
    """German nouns and verbs, with a column for each cell. The task's own cells are given."""

    def forms(name: str) -> list[tuple[str, str, str]]:
        lines = _lines(data / "inflection" / f"{name}.tsv")
        return [(lemma, re.sub(r"\W", "_", tags), form) for lemma, form, tags in lines]

    def table(name: str) -> dict[str, Row]:
        rows: dict[str, Row] = {}
        for lemma, cell, form in forms(f"paradigms.german.{name}"):
            rows.setdefault(lemma, {"lemma": lemma}).update({cell: form} if form else {})
        return rows

    given, whole = table(f"{split}-covered"), table(split)
    rows = table("train-medium") | table("test" if split == "dev" else "dev")
    questions = [
        Question(given[lemma], cell, row[cell])
        for lemma, row in whole.items()
        for cell in row
        if cell not in given[lemma]
    ]
    others = (form for form in forms("forms.german.train-medium") if form[0] not in whole)
    return Task([*rows.values()], [{cell: form} for _, cell, form in others], questions)


TASKS: dict[str, Callable[[Path, str], Task]] = {
    task.__name__: task for task in (lexicon, word_list, paradigms, programs)
}


def copying(question: Question) -> str:
    """The given cell that is most like the others."""
    texts = question.cells.values()
    return min(texts, key=lambda text: sum(Levenshtein.distance(text, other) for other in texts))


def nearest_neighbour(question: Question, rows: Sequence[Row]) -> str:
    """The answer of the training row that is most like the question's."""

    def distance(row: Row) -> float:
        shared = (name for name in question.cells if name in row)
        return fmean(
            [Levenshtein.normalized_distance(row[n], question.cells[n]) for n in shared] or [1]
        )

    candidates = (row for row in rows if question.target in row)
    return min(candidates, key=distance, default={}).get(question.target, "")


def ours(questions: Sequence[Question], rows: Sequence[Row], unpaired: Sequence[Row]) -> list[str]:
    """Train with no setting, and translate."""
    names = list(dict.fromkeys(name for row in rows for name in row))
    alone = {name: [row for row in unpaired if name in row] for name in names}
    corpora = {name: {"rows": texts} for name, texts in {"main": rows, **alone}.items() if texts}
    outputs = [""] * len(questions)
    with TemporaryDirectory() as folder:
        graph = {"languages": dict.fromkeys(names), "corpora": corpora, "out": Path(folder, "run")}
        run = sigmagraph.train(graph, progress=False)
        for target in names:
            asked = {n: q.cells for n, q in enumerate(questions) if q.target == target}
            sources = [name for name in names if any(name in cells for cells in asked.values())]
            lines = [cells if len(sources) > 1 else cells[sources[0]] for cells in asked.values()]
            translations = run.translate(lines, sources, target) if asked else []
            for number, text in zip(asked, translations, strict=True):
                outputs[number] = text
    return outputs


def scores(outputs: Sequence[str], questions: Sequence[Question]) -> tuple[float, float]:
    """The share that is exactly right, and the mean share of the letters that need no edit."""
    pairs = [(text, question.answer) for text, question in zip(outputs, questions, strict=True)]
    similarities = [Levenshtein.normalized_similarity(*pair) for pair in pairs]
    return fmean(similarity == 1 for similarity in similarities), fmean(similarities)


def table_rows(name: str, task: Task, sizes: Sequence[int], out: Path) -> Iterator[str]:
    """A line of Markdown for each size that the task has."""
    for size in (size for size in sizes if size <= len(task.rows)):
        rows, questions = task.rows[:size], task.questions
        systems = [[*map(copying, questions)], [nearest_neighbour(q, rows) for q in questions]]
        for unpaired in [], task.unpaired:
            if not (file := out / f"{name}_{size}_{len(unpaired)}.json").exists():
                began, outputs = time.process_time(), ours(questions, rows, unpaired)
                file.write_text(
                    json.dumps({"outputs": outputs, "seconds": time.process_time() - began})
                )
            systems.append(json.loads(file.read_text())["outputs"])
        cells = ("{:.3f} ({:.2f})".format(*scores(outputs, questions)) for outputs in systems)
        yield f"| {name} | {size:,} | {' | '.join(cells)} |"


def main() -> None:
    """Run what the arguments ask for, on one thread, and print the table."""
    add = (parser := argparse.ArgumentParser("benchmarks.cliffs", description=__doc__)).add_argument
    add("data", type=Path, metavar="DATA")
    add("--tasks", nargs="+", choices=TASKS, default=list(TASKS))
    add("--sizes", nargs="+", type=int, default=SIZES)
    add("--split", choices=["dev", "test"], default="test", help="use dev to try out a change")
    add("--out", type=Path, default=Path("runs/cliffs"))
    args = parser.parse_args()
    torch.set_num_threads(1)
    (out := args.out / args.split).mkdir(parents=True, exist_ok=True)
    print("| Task | Rows | Copying | Nearest neighbour | Pairs alone | With unpaired text |")
    print("|---|---|---|---|---|---|")
    for name in args.tasks:
        for line in table_rows(name, TASKS[name](args.data, args.split), args.sizes, out):
            print(line, flush=True)


if __name__ == "__main__":
    main()
