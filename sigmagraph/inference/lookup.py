"""Looking a source up among the training rows."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property

from sigmagraph.data.text.language import Language
from sigmagraph.edges.network import Network
from sigmagraph.graph.paths import Path
from sigmagraph.inference.flags import Flags
from sigmagraph.inference.hypothesis import Beam, Decoding, Hypothesis, Input, cells_of
from sigmagraph.inference.proposing import log_probs

Rows = Sequence[Mapping[str, Sequence[str]]]
"""For each language that a row has, its right answers."""

MODEL_ROWS = 0.05  # what the model's opinion is worth beside one row that has the source


class Attested:
    """Parallel rows, which are read and indexed only once they are asked about."""

    def __init__(self, read: Callable[[], Rows] = list) -> None:
        self._read = read
        self._places: dict[str, dict[str, list[int]]] = {}  # by language and text

    @cached_property
    def rows(self) -> Rows:
        return self._read()

    def look_up(
        self,
        network: Network,
        leg: Path,
        texts: Sequence[Input],
        beams: list[Beam],
        decoding: Decoding,
    ) -> None:
        """Put the most frequent answer at the head of its beam, with the highest score, 0.

        Of equals it is the first. Probabilities become the answers' shares of the rows.
        """
        languages, target = network.languages, leg.target
        matches = (self._having(text, leg, languages) for text in texts) if self.rows else ()
        attested = {line: rows for line, rows in enumerate(matches) if rows}
        counts = {
            line: Counter(languages[target].normalised(a) for row in rows for a in row[target])
            for line, rows in attested.items()
        }
        answers = [counts[line].most_common(1)[0][0] for line in attested]
        scores = log_probs(network, leg, [texts[line] for line in attested], answers, decoding)
        for line, answer, score in zip(attested, answers, scores, strict=True):
            flags = Flags.of_cells(cells_of(texts[line], leg), languages)
            first = replace(
                Hypothesis.written(answer, 0, score, flags), looked_up=True, bonus=-score
            )
            total = len(attested[line]) + MODEL_ROWS
            beams[line] = [
                replace(h, probability=(counts[line][h.text] + MODEL_ROWS * h.probability) / total)
                for h in (first, *(other for other in beams[line] if other.text != answer))
            ]

    def _having(self, text: Input, leg: Path, languages: Mapping[str, Language]) -> Rows:
        """The rows that have the target, and each of the cells or else its twin."""
        places = []
        for name, cell in cells_of(text, leg):
            language = languages[name]
            index = self._index(name, language)
            spellings = cell, language.join(language.reading(cell).tokens)
            listed = (index.get(language.options.comparable(form), ()) for form in spellings)
            paired = ({n for n in numbers if leg.target in self.rows[n]} for numbers in listed)
            places.append(next(filter(None, paired), set[int]()))
        return [self.rows[place] for place in sorted(set.intersection(*places))]

    def _index(self, name: str, language: Language) -> Mapping[str, list[int]]:
        if name not in self._places:
            index = self._places[name] = {}
            for place, row in enumerate(self.rows):
                for text in row.get(name, ()):
                    index.setdefault(language.options.comparable(text), []).append(place)
        return self._places[name]
