"""Guessing a table's gaps from the other cells of their rows, and doubting its filled cells."""

import logging
import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import chain

import numpy as np
from rapidfuzz.distance import OSA

from sigmagraph.data.io.rows import first_texts
from sigmagraph.graph.paths import Path
from sigmagraph.inference.asking import most_telling
from sigmagraph.inference.calibration import ONE_SOURCE, VOTES, Calibration
from sigmagraph.inference.hypothesis import Beam, Cells, Decoding
from sigmagraph.inference.regularity import Regularity
from sigmagraph.inference.routing import Router
from sigmagraph.inference.system import System
from sigmagraph.inference.threads import in_processes
from sigmagraph.inference.translator import Translator
from sigmagraph.progress import announced

log = logging.getLogger(__name__)

Rows = Sequence[Mapping[str, str]]
Place = tuple[int, str]
"""A row's index, and a language."""

Batch = tuple[str, list[int], list[Cells]]
"""A language, some of its places' rows, and the other cells of each."""

ALTERNATIVES = 3
FEW_CELLS = 30
LEAST_ODDS = math.log(0.1)  # of a rival against a filled cell, for the cell to be doubted
BATCH = 64
CHUNK = 2000  # cells between two looks at the clock
CENTRAL = "the guess ranks first by how few of its sounds are likely to be wrong"
REGULAR = "the guess fits the table's sound correspondences better"


@dataclass(frozen=True)
class Guess:
    """What a cell probably holds, judging by the other cells of its row."""

    row: int  # counted from 0
    language: str
    text: str
    probability: float  # of being exactly right, calibrated on the validation rows
    alternatives: tuple[tuple[str, float], ...] = ()  # other texts, with their probabilities
    note: str = ""  # why it was chosen, if one of those is likelier
    concept: str = ""  # of its row, if the table says
    cognate_set: str = ""
    has_cognate: float | None = None  # the chance that the language has one, if the list can tell
    verdict: str = ""  # on a filled cell: a `typing mistake`, `irregular`, or `unrelated`


def guesses_for(
    system: System, router: Router, rows: Rows, places: Sequence[Place], lookup: bool = True
) -> list[Guess]:
    """A guess for each place that some other cell of its row leads to, in their order."""
    system = replace(system, table=rows)
    translator = Translator(system, Decoding(batch_size=BATCH, lookup=lookup), router)

    def guess(batch: Batch) -> list[Guess]:
        name, numbers, cells = batch
        # A wider beam gives alternatives, and must not change what `translate` would write.
        wide, narrow = (
            t.translate(cells, Path((), (), name)) for t in (translator.wide, translator)
        )
        beams = (
            [c for c in (*best, *others) if c.text]
            for best, others in zip(narrow, wide, strict=True)
        )
        return [
            _guess((n, name), beam, CENTRAL) for n, beam in zip(numbers, beams, strict=True) if beam
        ]

    batches = _batches(rows, places)
    done = (in_processes if len(places) > CHUNK else map)(guess, batches)
    each = zip(announced(batches, "batches guessed"), done, strict=True)
    guesses = {(guess.row, guess.language): guess for _, some in each for guess in some}
    _warn(system.calibration, {name for _, name in guesses})
    return [guesses[place] for place in places if place in guesses]


def applicable(system: System, router: Router, rows: Rows, places: Sequence[Place]) -> list[Place]:
    """The places, but for the cells of paradigms that their lemmas' kinds do not have."""
    system = replace(system, table=rows)
    return [
        (row, name)
        for row, name in places
        if not (names := router.inflection(name))
        or (names.lemma in rows[row] and system.paradigms(names).has_cell(rows[row]))
    ]


def worth_asking(
    system: System, router: Router, rows: Rows, guesses: Sequence[Guess], most: int
) -> list[Guess]:
    """The gaps whose answers would put the most guesses right, each given the answers before it.

    An answer settles its own cell, and in a paradigm also those that it tells by analogy.
    """
    system, groups = replace(system, table=rows), dict[object, list[Guess]]()
    for guess in guesses:
        names = router.inflection(guess.language)
        key = (names, rows[guess.row][names.lemma]) if names else (None, guess)
        groups.setdefault(key, []).append(guess)
    ranked = []
    for group in groups.values():
        tells, chances = np.eye(len(group)), np.array([guess.probability for guess in group])
        if names := router.inflection(group[0].language):
            paradigms = system.paradigms(names)
            cells = [paradigms.cell(rows[guess.row]) for guess in group]
            tells = np.maximum(tells, [[paradigms.tells(a, b) for b in cells] for a in cells])
        asked = most_telling(tells, chances, np.ones(len(group)), most)
        ranked += [(gain, group[number]) for number, gain in asked]
    order = {guess: number for number, guess in enumerate(guesses)}
    return [guess for _, guess in sorted(ranked, key=lambda r: (-r[0], order[r[1]]))[:most]]


def doubts_about(
    system: System, router: Router, answers: Sequence[Mapping[str, Sequence[str]]]
) -> list[Guess]:
    """Guesses for the filled cells that their rows contradict, the likeliest mistake first.

    A slip of the hand is one edit or swap that the relatives make very unlikely, whereas an
    unrelated word is many. So a cell ranks by the log-odds of its best rival, for each edit.
    The odds are the model's times those of regular correspondences, since the model may have
    learned the mistake by heart. Lookup and the word list certainly have, so they are left out.
    A cell with several answers is judged by the one that fits best, and no rival has a sound
    that the language lacks.
    """
    rows = first_texts(answers)
    decoding = Decoding(batch_size=BATCH, rerank=False, lookup=False)
    translator = Translator(system, decoding, router).wide
    regularity = cache(lambda name: Regularity(rows, name, translator.languages))
    places = [(number, name) for number, row in enumerate(rows) for name in row]
    forms = [place for place in places if router.inflection(place[1])]
    ranked = list(_contradicted_forms(system, router, answers, forms))
    for name, numbers, cells in announced(
        _batches(rows, [] if forms else places), "batches checked"
    ):
        split, regular = translator.languages[name].split, regularity(name)
        path, own = Path((), (), name), [answers[number][name] for number in numbers]
        sources = [row for row, texts in zip(cells, own, strict=True) for _ in texts]
        scores = iter(translator.score(sources, list(chain(*own)), path))
        for number, texts, beam in zip(
            numbers, own, translator.translate(cells, path), strict=True
        ):
            merit, text = max((next(scores) + regular.log_prob(rows[number], t), t) for t in texts)
            merits = {
                rival: rival.log_prob + regular.log_prob(rows[number], rival.text)
                for rival in beam
                if rival.text and split(rival.text) not in map(split, texts)
                if not translator.languages[name].reading(rival.text).unknown
            }
            if not (rivals := sorted(merits, key=merits.__getitem__, reverse=True)):
                continue
            if (odds := merits[rivals[0]] - merit) > LEAST_ODDS:
                edits = OSA.distance(split(rivals[0].text), split(text))
                verdict = "unrelated" if edits > max(1, len(split(text)) / 3) else "typing mistake"
                doubt = replace(_guess((number, name), rivals, REGULAR), verdict=verdict)
                ranked.append((min(odds, odds / edits), doubt))
    return [guess for _, guess in sorted(ranked, key=lambda doubt: -doubt[0])]


def _contradicted_forms(
    system: System,
    router: Router,
    answers: Sequence[Mapping[str, Sequence[str]]],
    places: Sequence[Place],
) -> Iterator[tuple[float, Guess]]:
    """A form is judged as if it were a gap, since analogy learns no mistake by heart."""
    for guess in guesses_for(system, router, first_texts(answers), places, lookup=False):
        split = system.network.languages[guess.language].split
        own = answers[guess.row][guess.language]
        edits = min(OSA.distance(split(guess.text), split(text)) for text in own)
        if edits and guess.probability > 0.5:
            yield guess.probability / edits, guess


def _warn(calibration: Calibration, filled: Collection[str]) -> None:
    curves, words = calibration.curves, calibration.words
    for name in words:
        if name in filled and words[name] < FEW_CELLS:
            log.warning(f"{name} has only {words[name]} training words, so its guesses are unsure")
    curve = curves.get(VOTES) or curves.get(ONE_SOURCE)
    if filled and (cells := curve.rows if curve else 0) < FEW_CELLS:
        log.warning(
            f"the run has only {cells} validation cells to calibrate on, so take the "
            "probabilities as rough"
        )


def _batches(rows: Rows, places: Sequence[Place]) -> list[Batch]:
    by_language: dict[str, list[int]] = {}
    for number, name in places:
        by_language.setdefault(name, []).append(number)
    return [
        (name, some, [tuple(c for c in rows[row].items() if c[0] != name) for row in some])
        for name, numbers in by_language.items()
        for some in (numbers[start : start + CHUNK] for start in range(0, len(numbers), CHUNK))
    ]


def _guess(place: Place, beam: Beam, why: str) -> Guess:
    best = beam[0]
    others = {other.text: other.probability for other in beam if other.text != best.text}
    scale = min(1, max(0, 1 - best.probability) / max(sum(others.values()), 1e-300))
    likeliest = sorted(others, key=others.__getitem__, reverse=True)[:ALTERNATIVES]
    alternatives = tuple((text, scale * others[text]) for text in likeliest)
    outdone = [text for text, chance in alternatives if chance > best.probability]
    note = f"{outdone[0]} is likelier to be exactly right, but {why}." if outdone else ""
    return Guess(*place, best.text, best.probability, alternatives, note)
