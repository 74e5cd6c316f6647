"""The sound correspondences of a run's rows, for its page and as a table."""

import unicodedata
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from rapidfuzz.distance import Levenshtein

from sigmagraph.comparison.correspondences import Comparison, Pattern
from sigmagraph.comparison.laws import Case, Law
from sigmagraph.data.io.formats import delimited_writer
from sigmagraph.data.io.rows import first_texts
from sigmagraph.data.text.spelling import romanised
from sigmagraph.errors import UserError, unknown
from sigmagraph.graph.budget import spaced
from sigmagraph.runs.folder import RunFolder
from sigmagraph.runs.words import saved_words

MOST_ROWS = 5000
MOST_PAIRS = 1600  # of languages. Beyond that, each is compared with as many as fit.
LISTED = 10  # examples, and exceptions, in a row of the table
HEADERS = "from", "to", "sound", "outcome", "context", "count", "of", "examples", "exceptions"


class Example(NamedTuple):
    """A row in which a law holds, or fails."""

    concept: str
    words: list[str]
    outcome: str


class Correspondences:
    """Those of all the rows that a run has kept, or of some of its languages."""

    def __init__(self, folder: RunFolder, only: Sequence[str] = ()) -> None:
        router, words = folder.router(), spaced(saved_words(folder), MOST_ROWS)
        for name in (name for name in only if name not in router.spec.languages):
            raise UserError(unknown("language", name, router.spec.languages))
        if len(only) == 1:
            raise UserError("--languages takes two or more, which are compared")
        names = [n for n in only or router.spec.written if n not in router.spec.bundles]
        names = [] if any(map(router.inflection, router.multi_source)) else names
        rows = first_texts({n: row[n] for n in names if n in row} for _, row in words)
        self._comparison, self._labels = Comparison(rows), [label for label, _ in words]
        self.languages = [name for name in names if name in self._comparison.languages]
        self.rows = sum(len(row) > 1 for row in self._comparison.rows)

    @cached_property
    def patterns(self) -> list[Pattern]:
        return self._comparison.patterns() if len(self.languages) > 2 else []

    @cached_property
    def pairs(self) -> dict[str, dict[str, list[Law]]]:
        """By source and target. Of very many languages, those that share the most rows."""
        having = {
            name: {n for n, row in enumerate(self._comparison.rows) if name in row}
            for name in self.languages
        }
        pairs: dict[str, dict[str, list[Law]]] = {}
        for source in self.languages:
            shared = {name: len(having[source] & having[name]) for name in having if name != source}
            closest = sorted(shared, key=shared.__getitem__)[-MOST_PAIRS // len(having) :]
            laws = {n: self._comparison.between(source, n) for n in shared if n in closest}
            pairs[source] = {name: laws[name] for name in laws if laws[name]}
        return {source: targets for source, targets in pairs.items() if targets}

    def examples(self, cases: Sequence[Case], names: Sequence[str], most: int) -> list[Example]:
        """Some rows, with the words of these languages. Those that differ least are clearest."""
        texts, rows = self._comparison.texts, {case.row: case for case in cases}

        def distance(row: int) -> int:
            return Levenshtein.distance(texts[row][names[0]], texts[row][names[-1]])

        return [
            Example(self._labels[n].concept, [texts[n][name] for name in names], rows[n].outcome)
            for n in sorted(rows, key=distance)[:most]
        ]

    def as_tsv(self) -> bytes:
        """A row for each law. That of a pattern is from `*`."""
        if not self.pairs:
            raise UserError("the run has no rows of related words, and so no correspondences")
        rows = [list(map(delimited_writer.inert, row)) for row in self._table()]
        return delimited_writer.write([[*HEADERS, "pattern"], *rows], "tsv")

    def _table(self) -> Iterator[list[str]]:
        patterns = enumerate(self.patterns, 1)
        across = (([name], laws, str(n)) for n, p in patterns for name, laws in p.laws.items())
        between = (([a, b], laws, "") for a in self.pairs for b, laws in self.pairs[a].items())
        for names, laws, pattern in *across, *between:
            for law in laws:
                listed = (self.examples(c, names, LISTED) for c in (law.examples, law.exceptions))
                yield [
                    *["*", *names][-2:],
                    *(law.source or "∅", law.outcome or "∅", law.context),
                    *(str(len(law.examples)), str(law.cases)),
                    *("; ".join(map(_in_words, examples)) for examples in listed),
                    pattern,
                ]


def is_unlike(sound: str, other: str) -> bool:
    """Whether two sounds differ by more than their scripts.

    >>> is_unlike("м", "m"), is_unlike("ʃ", "s"), is_unlike("ə", "e")
    (False, True, True)
    """
    letters = (text[0] for text in (sound, other) if text and text[0] not in "βθχ")  # the IPA's
    scripts = {unicodedata.name(letter, "").split(" ")[0] for letter in letters}
    return sound != other and (len(scripts) < 2 or romanised(sound) != romanised(other))


def _in_words(example: Example) -> str:
    return " ~ ".join(example.words) + f" ({example.concept})" * bool(example.concept)
