"""The rows that the defaults are measured on, and counts of all the others."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from statistics import fmean

import numpy as np

from sigmagraph.data.corpus import Corpus
from sigmagraph.data.text.spelling import is_spaced, kinship

ROWS = 2000  # of a corpus, that are looked at
RELATED = 0.07  # the least `kinship` of relatives

Row = dict[str, str]
Pairs = list[tuple[str, str]]


@dataclass(frozen=True)
class Sample:
    """Evenly spaced rows of the training corpora."""

    corpora: Sequence[Corpus]

    @cached_property
    def _rows(self) -> dict[str, list[Row]]:
        rows: dict[str, list[Row]] = {}
        for corpus in self.corpora:
            some = corpus.take(np.arange(0, len(corpus), 1 + len(corpus) // ROWS))
            for cells in zip(*some.texts.values(), strict=True):
                row = {name: text for name, text in zip(some.texts, cells, strict=True) if text}
                for name in row:
                    rows.setdefault(name, []).append(row)
        return rows

    def rows(self, name: str) -> list[Row]:
        """Those in which a language has a translation, or if there are none, all that have it."""
        rows = self._rows.get(name, [])
        return [row for row in rows if len(row) > 1] or rows

    def texts(self, name: str) -> list[str]:
        """A language's texts in those rows."""
        return [row[name] for row in self.rows(name)]

    def pairs(self, source: str, target: str) -> Pairs:
        """The texts of the rows that have both languages."""
        return [(row[source], row[target]) for row in self.rows(source) if target in row]

    @cached_property
    def kinship(self) -> dict[str, float]:
        """By language, how much its words resemble the others of their rows. Sentences have 0."""
        return {name: self._kinship(name) for name in self._rows}

    def _kinship(self, name: str) -> float:
        pairs = []
        for number, row in enumerate(self.rows(name)[:: 1 + len(self.rows(name)) // 500]):
            others = [text for other, text in row.items() if other != name]
            pairs += [
                (row[name], others[(number + n) % len(others)]) for n in range(len(others))[:2]
            ]
        texts = [text for text, _ in pairs]
        if not texts or not (is_spaced(texts) or fmean(" " not in text for text in texts) >= 0.5):
            return 0.0
        return kinship(pairs)

    @cached_property
    def are_relatives(self) -> bool:
        """Whether there are several languages, and most cells resemble the others of their rows."""
        related = [n for n, kinship in self.kinship.items() if kinship > RELATED]
        cells = {name: sum(len(row) > 1 for row in rows) for name, rows in self._rows.items()}
        return len(cells) > 2 and 2 * sum(map(cells.__getitem__, related)) > sum(cells.values())

    @cached_property
    def paired(self) -> Counter[tuple[str, str]]:
        """How many pairs two languages have in all the rows. Each two are named once."""
        counts = Counter[tuple[str, str]]()
        for corpus in self.corpora:
            filled = {name: corpus.texts[name].filled() for name in sorted(corpus.texts)}
            counts.update(
                {(a, b): int((filled[a] & filled[b]).sum()) for a, b in combinations(filled, 2)}
            )
        return +counts

    @cached_property
    def counts(self) -> Counter[str]:
        """How many texts each language has in all the rows."""
        counts = Counter[str]()
        for corpus in self.corpora:
            counts.update({name: int(texts.filled().sum()) for name, texts in corpus.texts.items()})
        return counts

    @cached_property
    def translated(self) -> Counter[str]:
        """How many of them stand beside a translation."""
        counts = Counter[str]()
        for corpus in self.corpora:
            parallel = corpus.filled() > 1
            counts.update({n: int((t.filled() & parallel).sum()) for n, t in corpus.texts.items()})
        return counts

    @cached_property
    def widths(self) -> Counter[int]:
        """How many rows have text in one language, in two, and so on."""
        return sum((Counter(corpus.filled().tolist()) for corpus in self.corpora), Counter[int]())
