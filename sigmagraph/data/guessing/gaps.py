"""Marks that people write in a cell to say that it is empty, such as `?` or `NA`."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

import regex

from sigmagraph.data.io.rows import Row, texts_of

FREQUENT = 0.01  # of the cells in a column

# In this case only: `na`, `nan` and `null` are words.
USUAL_MARK = regex.compile(r"[?？]+|\p{Dash}+|#?N/A|n/a|n\.a\.|NA|NaN|NULL|[Ø∅]")
_PUNCTUATION = regex.compile(r"[\p{P}\p{Sm}]+")
_LONGEST = 8  # characters of a mark, with any spaces around it


class MarkCounter:
    """Counts the cells that look like marks for a gap, in rows that pass through it."""

    def __init__(self) -> None:
        self._rows = 0
        self._marks: dict[str, Counter[str]] = defaultdict(Counter)  # by language
        self._punctuation: dict[str, Counter[str]] = defaultdict(Counter)  # such as `,` and `+`

    def watch(self, rows: Iterable[Row]) -> Iterator[Row]:
        """The same rows."""
        for row in rows:
            self._rows += 1
            for language, cell in row.items():
                for text in texts_of(cell):
                    if len(text) > _LONGEST:
                        continue
                    if USUAL_MARK.fullmatch(text := text.strip()):
                        self._marks[language][text] += 1
                    elif _PUNCTUATION.fullmatch(text):
                        self._punctuation[language][text] += 1
            yield row

    def marks(self, *, rare: bool = False) -> Counter[str]:
        """The frequent marks and their counts, and with `rare` any other that cannot be a word."""
        totals: Counter[str] = Counter()
        frequent, running = set(), set[str]()
        for language, counts in self._marks.items():
            others = self._punctuation[language]
            if len(others) > 1 and 2 * others.total() >= counts.total():
                running.update(counts)  # a column of running tokens, in which punctuation is text
                continue
            totals += counts
            for mark, count in counts.items():
                if count >= max(2, FREQUENT * self._rows) or (rare and not mark.isalpha()):
                    frequent.add(mark)
        if rare:  # a mark holds for all columns, and would take that text away
            frequent -= running
        return Counter({mark: count for mark, count in totals.most_common() if mark in frequent})
