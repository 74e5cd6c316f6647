"""The rows that the defaults are measured on, and counts of all the others."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from statistics import fmean

from sigmagraph.data.corpus import Corpus
from sigmagraph.data.inflection import Inflection
from sigmagraph.data.text.spelling import RELATED, is_spaced, kinship
from sigmagraph.edges.spec import GraphSpec
from sigmagraph.graph.budget import spaced

NEAR_COPIES = 0.35  # the `kinship` of texts which differ in their spelling more than in their words
LONGEST = 24  # symbols, on average. The cost of an alignment grows with the square of this.

Row = dict[str, str]
Pairs = list[tuple[str, str]]


def longest(alike: float) -> int:
    """The most symbols, on average, that are worth aligning one by one at this kinship."""
    return LONGEST * (1 + (alike > NEAR_COPIES))


def translation(name: str, row: Row) -> str:
    """A row's other texts."""
    return " ".join(text for other, text in row.items() if other != name)


@dataclass(frozen=True)
class Sample:
    """Evenly spaced rows of the training corpora."""

    corpora: Sequence[Corpus]
    inflection: Inflection | None = None

    @classmethod
    def of_words(cls, spec: GraphSpec, corpora: Sequence[Corpus]) -> "Sample":
        """Without the bundles of tags, which say nothing of how alike the other languages are."""
        columns = ({n: c.texts[n] for n in c.texts if n not in spec.bundles} for c in corpora)
        words = [
            replace(c, texts=texts) for c, texts in zip(corpora, columns, strict=True) if texts
        ]
        return cls(words, Inflection.of(spec.bundles, spec.written, corpora))

    @cached_property
    def _rows(self) -> dict[str, list[Row]]:
        rows: dict[str, list[Row]] = {}
        for corpus in self.corpora:
            for row in corpus.sample():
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
        """By language, how much its texts resemble the others of their rows."""
        return {name: self._kinship(name) for name in self._rows}

    def _kinship(self, name: str) -> float:
        pairs = []
        for number, row in enumerate(spaced(self.rows(name), 300)):
            others = [text for other, text in row.items() if other != name]
            turned = others[number % len(others) :] + others if others else []
            pairs += [(row[name], text) for text in turned[: min(2, len(others))]]
        return kinship(pairs) if pairs else 0.0

    @cached_property
    def relatives(self) -> list[str]:
        """The languages whose texts are single words, and like the others of their rows."""
        kin = {name: self.texts(name) for name in self._rows if self.kinship[name] > RELATED}
        single = {name: fmean(" " not in text for text in kin[name]) >= 0.5 for name in kin}
        return [name for name in kin if single[name] or is_spaced(kin[name])]

    @cached_property
    def are_relatives(self) -> bool:
        """Whether there are several languages, and most cells are those of relatives."""
        cells = self.translated
        return len(self._rows) > 2 and 2 * sum(cells[n] for n in self.relatives) > cells.total()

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
