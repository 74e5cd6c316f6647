"""How regular a word is, by the sound correspondences that the other rows of a table show."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence

from sigmagraph.data.text.alignment import aligned
from sigmagraph.data.text.language import Language

SAME, OTHER = 0.5, 0.05  # the counts that a symbol's being kept, and any change, start with


class Regularity:
    """Counts of which symbol of each relative goes with which symbol of one language.

    A row is judged without its own counts, so unlike a network this learns no mistake by heart.
    """

    def __init__(
        self, rows: Sequence[Mapping[str, str]], name: str, languages: Mapping[str, Language]
    ) -> None:
        self._name, self._languages = name, languages
        shared = languages[name].options.vocabulary
        self._relatives = {
            other
            for other, language in languages.items()
            if other != name and shared and language.options.vocabulary == shared
        }
        self._counts = Counter(link for r in rows if name in r for link in self._links(r, r[name]))
        self._totals: Counter[tuple[str, str]] = Counter()
        for (relative, symbol, _), count in self._counts.items():
            self._totals.update({(relative, symbol): count, (relative, ""): count})

    def log_prob(self, row: Mapping[str, str], text: str) -> float:
        """The log-probability of a text in the row's cell, as a mean over the row's relatives."""
        in_row = Counter(self._links(row, row[self._name]))
        total = sum(
            math.log(self._counts[link] - in_row[link] + (SAME if link[1] == link[2] else OTHER))
            - math.log(self._totals[link[:2]] + 1)
            for link in self._links(row, text)
        )
        return total / max(1, len(self._relatives & row.keys()))

    def _links(self, row: Mapping[str, str], text: str) -> list[tuple[str, str, str]]:
        tokens = self._languages[self._name].split(text)
        links: list[tuple[str, str, str]] = []
        for relative in sorted(self._relatives & row.keys()):
            for place, old, new in aligned(self._languages[relative].split(row[relative]), tokens):
                if place and not old:  # it goes with the symbol before, as a length mark does
                    _, old, earlier = links.pop()
                    new = earlier + new
                links.append((relative, old, new))
        return links
