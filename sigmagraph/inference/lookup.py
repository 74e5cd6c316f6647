"""Looking a source up among the training pairs."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property

from sigmagraph.data.text.language import Language
from sigmagraph.graph.paths import Hop

Rows = Sequence[Mapping[str, Sequence[str]]]
"""For each language that a row has, its right answers."""


class Attested:
    """Parallel rows, which are read and indexed only once they are asked about."""

    def __init__(self, read: Callable[[], Rows] = list) -> None:
        self._read = read
        self._answers: dict[Hop, dict[str, Counter[str]]] = {}

    @cached_property
    def rows(self) -> Rows:
        return self._read()

    def answer(self, text: str, hop: Hop, languages: Mapping[str, Language]) -> str | None:
        """The most frequent answer for a source, or else for its twin. Of equals, the first."""
        source, target = (languages[name] for name in hop)
        if hop not in self._answers:
            answers = self._answers[hop] = {}
            for row in self.rows:
                for each in row.get(hop[0], ()) if hop[1] in row else ():
                    key = source.options.comparable(each)
                    answers.setdefault(key, Counter()).update(row[hop[1]])
        keys = map(source.options.comparable, [text, source.join(source.reading(text).tokens)])
        counts = next(filter(None, map(self._answers[hop].get, keys)), None)
        return target.normalised(counts.most_common(1)[0][0]) if counts else None
