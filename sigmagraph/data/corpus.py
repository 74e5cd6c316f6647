"""A corpus: rows aligned over one or more languages."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from sigmagraph.data.io.rows import Row
from sigmagraph.data.texts import TextFile, Texts

Split = Literal["train", "valid", "test"]


@dataclass(frozen=True)
class Corpus:
    """Rows aligned over one or more languages, held as a column of texts for each."""

    name: str
    texts: dict[str, Texts]
    split: Split | Literal["unused"] = "train"
    weight: float = 1.0

    @classmethod
    def of(cls, name: str, rows: Iterable[Row], languages: Iterable[str]) -> "Corpus":
        """A training corpus of these languages' cells in the rows."""
        files = {language: TextFile() for language in languages}
        for row in rows:
            for language, file in files.items():
                file.append(row.get(language, ""))
        return cls(name, {language: file.texts() for language, file in files.items()})

    def __len__(self) -> int:
        return len(next(iter(self.texts.values())))

    def filled(self, languages: Iterable[str] | None = None) -> np.ndarray:
        """[rows]: in how many of the languages each row has text."""
        return np.sum([self.texts[name].filled() for name in languages or self.texts], axis=0)

    def take(self, rows: np.ndarray, languages: Sequence[str] | None = None) -> "Corpus":
        """The corpus of these rows, and of these languages if any are given."""
        kept = {name: self.texts[name].take(rows) for name in languages or self.texts}
        return replace(self, texts=kept)


@dataclass
class EvaluationSet:
    """Rows to be scored, in memory: for each language that a row has, its right answers."""

    rows: list[dict[str, list[str]]] = field(default_factory=list)

    @classmethod
    def of(cls, corpora: Iterable[Corpus]) -> "EvaluationSet":
        """The rows of all these corpora."""
        evaluation_set = cls()
        for corpus in corpora:
            for cells in zip(*(texts.cells() for texts in corpus.texts.values()), strict=True):
                named = zip(corpus.texts, cells, strict=True)
                evaluation_set.rows.append({language: cell for language, cell in named if cell[0]})
        return evaluation_set

    def between(self, source: str, target: str) -> tuple[list[str], list[list[str]]]:
        """The sources, and for each its references, of the rows that have both languages."""
        rows = [row for row in self.rows if source in row and target in row]
        return [row[source][0] for row in rows], [row[target] for row in rows]
