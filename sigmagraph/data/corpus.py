"""A corpus: rows aligned over one or more languages."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations, cycle, islice, permutations, product
from math import prod
from typing import Literal

import numpy as np

from sigmagraph.data.io.rows import Label, Row, first_texts
from sigmagraph.data.items import Grouping, pooled
from sigmagraph.data.texts import TextFile, Texts

Split = Literal["train", "valid", "test"]


@dataclass(frozen=True)
class Corpus:
    """Rows aligned over one or more languages, held as a column of texts for each."""

    name: str
    texts: dict[str, Texts]
    split: Split | Literal["unused"] = "train"
    weight: float = 1.0
    grouping: Grouping = field(default_factory=Grouping)
    has_lists: bool = False  # whether a cell may have several answers
    held_out: bool = False  # whether the user gave these validation rows for training
    missing: Sequence[str] = ()  # the marks that were read as gaps
    labels: Sequence[Label] = ()  # of a word list's rows, if it has any

    @classmethod
    def of(cls, name: str, rows: Iterable[Row], languages: Iterable[str]) -> "Corpus":
        """A training corpus of these languages' cells in the rows."""
        files = {language: TextFile() for language in languages}
        has_lists = False
        for row in rows:
            for language, file in files.items():
                file.append(cell := row.get(language, ""))
                has_lists |= not isinstance(cell, str) and len(cell) > 1
        texts = {language: file.texts() for language, file in files.items()}
        return cls(name, texts, has_lists=has_lists)

    def __len__(self) -> int:
        return len(next(iter(self.texts.values())))

    def filled(self, languages: Iterable[str] | None = None) -> np.ndarray:
        """[rows]: in how many of the languages each row has text."""
        return np.sum([self.texts[name].filled() for name in languages or self.texts], axis=0)

    def take(self, rows: np.ndarray, languages: Sequence[str] | None = None) -> "Corpus":
        """The corpus of these rows, and of these languages if any are given."""
        kept = {name: self.texts[name].take(rows) for name in languages or self.texts}
        return replace(
            self, texts=kept, labels=[self.labels[row] for row in (rows if self.labels else ())]
        )

    def rows(self) -> Iterator[dict[str, list[str]]]:
        """Each row's cells that have text, with all their answers."""
        for cells in zip(*(texts.cells() for texts in self.texts.values()), strict=True):
            yield {name: cell for name, cell in zip(self.texts, cells, strict=True) if cell[0]}

    def sample(self, most: int = 2000) -> list[dict[str, str]]:
        """Evenly spaced rows, with their first answers."""
        return first_texts(self.take(np.arange(0, len(self), 1 + len(self) // most)).rows())

    def items(self) -> np.ndarray:
        """[rows]: a number that the rows of one item share."""
        return self.grouping.items(self.texts)

    def spelled_out(self) -> "Corpus":
        """The corpus with a row for each right answer, which is how training reads it."""
        if not self.has_lists:
            return self
        cells = zip(*(texts.cells() for texts in self.texts.values()), strict=True)
        rows = (
            dict(zip(self.texts, row, strict=True))
            for answers in cells
            for row in _choices(answers)
        )
        texts = Corpus.of(self.name, rows, self.texts).texts
        return replace(self, texts=texts, has_lists=False, labels=())


def _choices(cells: Sequence[Sequence[str]]) -> Iterator[tuple[str, ...]]:
    """Every choice of one text from each cell, or if those are many, enough to show every text."""
    most = max(map(len, cells))
    if prod(map(len, cells)) <= 4 * most:
        return product(*cells)
    return islice(zip(*map(cycle, cells), strict=True), most)


@dataclass
class EvaluationSet:
    """Rows to be scored, in memory: for each language that a row has, its right answers."""

    rows: list[dict[str, list[str]]] = field(default_factory=list)
    grouping: Grouping | None = None  # without one, each row is scored against its own answers

    @classmethod
    def of(cls, corpora: Iterable[Corpus]) -> "EvaluationSet":
        """The rows of all these corpora."""
        corpora, evaluation_set = list(corpora), cls()
        if corpora and all(corpus.grouping.is_on for corpus in corpora):
            evaluation_set.grouping = corpora[0].grouping
        for corpus in corpora:
            evaluation_set.rows += corpus.rows()
        return evaluation_set

    def joined(self, wanted: Collection[tuple[str, str]], fewest: int) -> "EvaluationSet":
        """With pairs for those wanted languages that have none, but meet in a third's texts.

        A text that has several rows with one language is no sure link, and too few pairs would
        only give false comfort.
        """
        partners: dict[tuple[str, str], dict[str, list[list[str]]]] = {}
        for row in (row for row in self.rows if len(row) == 2):
            for pivot, name in permutations(row):
                partners.setdefault((pivot, row[pivot][0]), {}).setdefault(name, []).append(
                    row[name]
                )
        covered = {
            pair for names in set(map(frozenset, self.rows)) for pair in permutations(names, 2)
        }
        new: dict[tuple[str, str], dict[str, dict[str, list[str]]]] = {}
        for cells in partners.values():
            for a, b in combinations(sorted(name for name in cells if len(cells[name]) == 1), 2):
                if (a, b) not in covered and ((a, b) in wanted or (b, a) in wanted):
                    new.setdefault((a, b), {})[cells[a][0][0]] = {a: cells[a][0], b: cells[b][0]}
        more = (row for rows in new.values() if len(rows) >= fewest for row in rows.values())
        return replace(self, rows=[*self.rows, *more])

    def references(self, sources: Sequence[str], target: str) -> dict[int, list[str]]:
        """The right answers for each item that has the target and some source, by its row."""
        rows = {
            place: row
            for place, row in enumerate(self.rows)
            if target in row and not row.keys().isdisjoint(sources)
        }
        if not self.grouping:
            return {place: row[target] for place, row in rows.items()}
        key = self.grouping.key
        stated = any(set(named.split("+")) == set(sources) for named in self.grouping.named)
        return pooled(
            {
                place: (tuple((n, key(n, row[n][0])) for n in sources if n in row), row[target])
                for place, row in rows.items()
            },
            stated,
        )

    def between(self, source: str, target: str) -> tuple[list[str], list[list[str]]]:
        """The sources, and for each its references, of the items that have both languages."""
        references = self.references([source], target)
        return [self.rows[place][source][0] for place in references], list(references.values())
