"""Guessing a table's gaps from the other cells of their rows, and doubting its filled cells."""

import logging
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from rapidfuzz.distance import Levenshtein

from sigmagraph.data.corpus import EvaluationSet
from sigmagraph.graph.paths import some_of
from sigmagraph.inference.calibration import Calibration
from sigmagraph.inference.regularity import Regularity
from sigmagraph.inference.routing import Router
from sigmagraph.inference.system import System
from sigmagraph.inference.translator import Decoding, Hypothesis
from sigmagraph.inference.voting import Voting
from sigmagraph.progress import announced

log = logging.getLogger(__name__)

Rows = Sequence[Mapping[str, str]]
Place = tuple[int, str]
"""A row's index, and a language."""

ALTERNATIVES = 3
CALIBRATION_CELLS = 600  # at most
FEW_CELLS = 30
LEAST_ODDS = math.log(0.1)  # of a rival against a filled cell, for the cell to be doubted
CHUNK = 256  # cells between two looks at the clock


@dataclass(frozen=True)
class Guess:
    """What a cell probably holds, judging by the other cells of its row."""

    row: int  # counted from 0
    language: str
    text: str
    probability: float  # of being exactly right, calibrated on the validation rows
    alternatives: tuple[tuple[str, float], ...] = ()  # other texts, with their probabilities


class Filler:
    """Predicts cells with all that a run knows of their rows."""

    def __init__(
        self,
        system: System,
        router: Router,
        validation: EvaluationSet,
        words: Mapping[str, int],
        validated: System | None = None,
    ) -> None:
        """`words` says from how many training words each language was learned.

        `validated` is the system before it learned the validation rows, if it has.
        """
        self._words = words
        self._languages, self._validation = system.network.languages, validation
        self._voting, self._validated = (
            Voting(each, router, Decoding(batch_size=32)) for each in (system, validated or system)
        )

    def guess(self, rows: Rows, places: Sequence[Place]) -> list[Guess]:
        """A guess for each place that some other cell of its row leads to, in their order."""
        found = dict(self._search(rows, places, "guessed"))
        for name in dict.fromkeys(name for _, name in found):
            if (words := self._words.get(name, FEW_CELLS)) < FEW_CELLS:
                log.warning(f"{name} has only {words} training words, so its guesses are unsure")
        return [self._guess(place, found[place]) for place in places if place in found]

    def doubts(self, rows: Rows) -> list[Guess]:
        """Guesses for the filled cells that their rows contradict, the likeliest mistake first.

        A slip of the hand is one edit that the relatives make very unlikely, whereas an unrelated
        word is many. So a cell ranks by the log-odds of its best rival against it, for each edit.
        The odds are the model's times those of regular correspondences, since the model may have
        learned the mistake by heart.
        """
        places = [(number, name) for number, row in enumerate(rows) for name in row]
        rivals: dict[str, dict[int, list[Hypothesis]]] = {}
        for (number, name), found in self._search(rows, places, "checked"):
            if others := [e for e in found if self._edits(name, e.text, rows[number][name])]:
                rivals.setdefault(name, {})[number] = others
        ranked = []
        for name, own in rivals.items():
            texts = [rows[number][name] for number in own]
            scores = self._voting.score([rows[number] for number in own], texts, name)
            regular = Regularity(rows, name, self._languages)
            for (number, others), text, score in zip(own.items(), texts, scores, strict=True):
                row = rows[number]
                merits = {each: each.log_prob + regular.log_prob(row, each.text) for each in others}
                others.sort(key=merits.__getitem__, reverse=True)
                if (odds := merits[others[0]] - score - regular.log_prob(row, text)) > LEAST_ODDS:
                    odds = min(odds, odds / self._edits(name, others[0].text, text))
                    ranked.append((odds, self._guess((number, name), others)))
        return [guess for _, guess in sorted(ranked, key=lambda each: -each[0])]

    @cached_property
    def calibration(self) -> Calibration:
        """Fitted by guessing each validation cell from the rest of its row."""
        answers = self._validation.rows
        rows = [{name: cell[0] for name, cell in row.items()} for row in answers]
        places = [(number, name) for number, row in enumerate(rows) for name in row if len(row) > 1]
        places = some_of(places, CALIBRATION_CELLS)
        found = dict(self._search(rows, places, "calibrated", self._validated))
        if len(found) < FEW_CELLS:
            log.warning(
                f"the run has only {len(found)} validation cells to calibrate on, so take the "
                "probabilities as rough"
            )
        right = [
            any(not self._edits(name, best.text, answer) for answer in answers[number][name])
            for (number, name), (best, *_) in found.items()
        ]
        return Calibration.fit([math.exp(each[0].log_prob) for each in found.values()], right)

    def _search(
        self, rows: Rows, places: Sequence[Place], done: str, voting: Voting | None = None
    ) -> Iterator[tuple[Place, list[Hypothesis]]]:
        by_language: dict[str, list[int]] = {}
        for number, name in places:
            by_language.setdefault(name, []).append(number)
        chunks = [
            (name, numbers[start : start + CHUNK])
            for name, numbers in by_language.items()
            for start in range(0, len(numbers), CHUNK)
        ]
        for name, numbers in announced(chunks, f"batches {done}"):
            found = (voting or self._voting).search([rows[number] for number in numbers], name)
            for number, candidates in zip(numbers, found, strict=True):
                if candidates := [each for each in candidates if each.text]:
                    yield (number, name), candidates

    def _guess(self, place: Place, candidates: Sequence[Hypothesis]) -> Guess:
        best, *others = candidates
        own = math.exp(best.log_prob)
        # Calibration pools the languages, and says little of one that has only a few words.
        words = self._words.get(place[1], math.inf)
        probability = min(self.calibration(own), 1 - 3 / (words + 3.5))
        # The others share what calibration leaves, as they shared what the model left.
        scale = (1 - probability) / max(1 - own, 1e-9)
        likeliest = sorted(others, key=lambda each: -each.log_prob)[:ALTERNATIVES]
        alternatives = tuple((each.text, scale * math.exp(each.log_prob)) for each in likeliest)
        return Guess(*place, best.text, probability, alternatives)

    def _edits(self, name: str, text: str, other: str) -> int:
        return Levenshtein.distance(*map(self._languages[name].split, (text, other)))
