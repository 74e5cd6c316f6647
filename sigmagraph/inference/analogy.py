"""Analogy within paradigms: as `sing` is to `sang`, so `ring` is to what? (Lepage 1998)."""

import math
from collections.abc import Iterable, Mapping, Sequence, Set
from functools import cache
from itertools import chain, islice
from typing import NamedTuple

from rapidfuzz.distance import Levenshtein, Postfix, Prefix

from sigmagraph.data.inflection import Inflection
from sigmagraph.data.text.bundles import Tags
from sigmagraph.data.text.language import Language
from sigmagraph.graph.budget import spaced

MOST_MODELS = 300  # paradigms that are compared for two cells
MOST_KNOWN = 24  # forms of a lemma that are read: those whose cells tell most
MOST_ALIKE = 50  # forms of a cell that show what its affixes are like
UNSEEN = 0.01  # the chance of a form that no analogy gives
WHOLE, HEAD = chr(0x10FFFF), chr(0x10FFFE)  # in a rule: a copy of the word, or of a first token
LEMMA = ""  # the lemma's own cell

Rule = tuple[tuple[int, str, str], ...]
"""Places in a word, from its start or below 0 from its end, each with its old and new text."""

Guesses = Mapping[str, float]
"""Forms, with their shares of the analogies."""


class Evidence(NamedTuple):
    """What the lemma suggests for a cell, and what each of its other known forms does."""

    lemma: Guesses = {}
    others: Sequence[Guesses] = ()
    trigrams: Set[str] = frozenset()  # of those forms, and of other lemmas' in this cell

    def proposed(self, most: int) -> list[str]:
        """The forms with the most support."""
        support: dict[str, float] = {}
        for form, share in chain(*(guesses.items() for guesses in (self.lemma, *self.others))):
            support[form] = support.get(form, 0) + share**2
        return sorted(support, key=support.__getitem__, reverse=True)[:most]

    def features(self, form: str) -> tuple[float, float, float, int]:
        """A form's log-chance by the lemma, by the surest other form, and by all those together.

        Then its trigrams that belong neither to the lemma nor to the cell.
        """
        own, *others = (math.log(g.get(form, 0) + UNSEEN) for g in (self.lemma, *self.others))
        strange = len(_trigrams(form) - self.trigrams) if self.trigrams else 0
        return own, max(others, default=0), sum(others) / max(1, len(others)) ** 0.5, strange


class Paradigms:
    """Some rows by lemma and cell. Each token is one character here, so a word is a string."""

    def __init__(
        self,
        rows: Iterable[Mapping[str, str]],
        names: Inflection,
        languages: Mapping[str, Language],
    ) -> None:
        self.names, self._languages = names, languages
        self._tokens: dict[str, str] = {}
        self._bundle = cache(lambda name, text: ";".join(languages[name].reading(text).tokens))
        self._forms: dict[str, dict[str, str]] = {}  # by lemma and cell
        self._cells: dict[str, dict[str, str]] = {}  # the other way round
        for row in rows:
            if (cell := self.cell(row)) and names.lemma in row and names.form in row:
                lemma, form = (self._spelled(name, row[name]) for name in (names.lemma, names.form))
                for key, word in (LEMMA, lemma), (cell, form):
                    self._forms.setdefault(lemma, {})[key] = word
                    self._cells.setdefault(key, {})[lemma] = word
        self._models, self.tells = cache(self._models_of), cache(self._tells)
        self._text = cache(self._text_of)
        self._trigrams = cache(lambda word: _trigrams(self._text(word)))
        self._cells_of, self._nearest_cell = cache(self._cells_like), cache(self._cell_like)

    def cell(self, row: Mapping[str, str]) -> str:
        """A row's place in its paradigm."""
        return " ".join(self._bundle(name, row[name]) for name in self.names.bundles if name in row)

    def evidence(self, row: Mapping[str, str]) -> Evidence:
        """For a row's form, from all but that form itself."""
        lemma, cell = self._spelled(self.names.lemma, row[self.names.lemma]), self.cell(row)
        known = {
            k: form for k, form in self._forms.get(lemma, {}).items() if k not in (cell, LEMMA)
        }
        best = sorted(known, key=lambda other: -self.tells(other, cell))[:MOST_KNOWN]
        others = (self._guesses(lemma, known[other], other, cell) for other in best)
        alike = (form for other, form in self._cells.get(cell, {}).items() if other != lemma)
        words = [lemma, *known.values(), *islice(alike, MOST_ALIKE)] if known else []
        trigrams = set[str]().union(*map(self._trigrams, words))
        own = self._guesses(lemma, lemma, LEMMA, cell)
        return Evidence(own, list(filter(None, others)), trigrams)

    def has_cell(self, row: Mapping[str, str]) -> bool:
        """Whether a lemma is of a kind that has the row's cell, as a verb is that has a past.

        A lemma with no known form is taken for the kind of the one that is spelled most like it,
        and a cell that no lemma has for the known one that shares most tags with it.
        """
        lemma, cell = self._spelled(self.names.lemma, row[self.names.lemma]), self.cell(row)
        return bool(self._forms) and self._nearest_cell(cell) in self._cells_of(lemma)

    def _cells_like(self, lemma: str) -> set[str]:
        if lemma not in self._forms:
            lemma = max(self._forms, key=lambda other: _likeness(lemma, other))
        known = self._forms[lemma].keys() - {LEMMA}
        alike = {other for cell in known for other in self._cells[cell]}
        return {cell for other in alike for cell in self._forms[other]}

    def _cell_like(self, cell: str) -> str:
        tags = set(Tags().split(cell))
        cells = ((set(Tags().split(other)), other) for other in self._cells if other != LEMMA)
        return max(cells, key=lambda known: len(known[0] & tags) / len(known[0] | tags))[1]

    def _guesses(self, lemma: str, word: str, known: str, cell: str) -> Guesses:
        """Each other paradigm votes, the more the more its word ends and begins like this one."""
        votes, total = dict[str, float](), 1.0
        for rule, models in self._models(known, cell).items():
            weight = sum(_likeness(word, model) for other, model in models if other != lemma)
            total += weight
            if weight and (form := applied(rule, word)):
                votes[form] = votes.get(form, 0) + weight
        return {self._text(form): weight / total for form, weight in votes.items()}

    def _models_of(self, known: str, cell: str) -> dict[Rule, list[tuple[str, str]]]:
        """The rules from one cell to another, each with its lemmas and their words in the first."""
        words, forms = self._cells.get(known, {}), self._cells.get(cell, {})
        models: dict[Rule, list[tuple[str, str]]] = {}
        for lemma in spaced([lemma for lemma in forms if lemma in words], MOST_MODELS):
            models.setdefault(rule_of(words[lemma], forms[lemma]), []).append((lemma, words[lemma]))
        return models

    def _tells(self, known: str, cell: str) -> float:
        """The share of the paradigms in which one cell gives another by some other one's rule."""
        sizes = list(map(len, self._models(known, cell).values()))
        return sum(size * (size - 1) for size in sizes) / max(1, sum(sizes)) ** 2

    def _text_of(self, word: str) -> str:
        tokens = list(self._tokens)
        return self._languages[self.names.form].join([tokens[ord(letter)] for letter in word])

    def _spelled(self, name: str, text: str) -> str:
        tokens = self._languages[name].split(text)
        return "".join(self._tokens.setdefault(token, chr(len(self._tokens))) for token in tokens)


def _trigrams(text: str) -> set[str]:
    return {f" {text} "[start : start + 3] for start in range(len(text))}


def _likeness(word: str, other: str) -> int:
    return (1 + Postfix.similarity(word, other)) ** 2 * (1 + Prefix.similarity(word, other))


def rule_of(word: str, form: str) -> Rule:
    """What changes on either side of the longest stretch that stays.

    >>> applied(rule_of("Ursprung", "Ursprünge"), "Rehsprung")
    'Rehsprünge'
    >>> applied(rule_of("sagen", "gesagt"), "zählen"), applied(rule_of("sagen", "gesagt"), "tun")
    ('gezählt', '')
    >>> applied(rule_of("buku", "buku-buku"), "anak"), applied(rule_of("sulat", "susulat"), "bili")
    ('anak-anak', 'bibili')
    """
    kept = Levenshtein.editops(word, form).as_matching_blocks()
    stem = max(kept, key=lambda block: block.size)
    changes, read, written = [], 0, 0
    for block in kept:
        if (old := word[read : block.a]) + (new := form[written : block.b]):
            if len(word) > 2:
                doubled = 1 < len(new) == read and word.startswith(new) and not old
                new = HEAD * len(new) if doubled else new.replace(word, WHOLE)
            changes.append(
                (read if block.a <= stem.a or HEAD in new else read - len(word) - 1, old, new)
            )
        read, written = block.a + block.size, block.b + block.size
    return tuple(changes)


def applied(rule: Rule, word: str) -> str:
    """The word after the changes, or the empty text if it lacks what they replace."""
    parts, done = list[str](), 0
    for place, old, new in rule:
        start = place if place >= 0 else place + len(word) + 1
        if not (start >= done and word.startswith(old, start)):
            return ""
        parts += word[done:start], word[: len(new)] if HEAD in new else new.replace(WHOLE, word)
        done = start + len(old)
    return "".join(parts) + word[done:]
