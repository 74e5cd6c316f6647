"""Analogy within paradigms: as `sing` is to `sang`, so `ring` is to what? (Lepage 1998)."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from typing import NamedTuple

from rapidfuzz.distance import Levenshtein, Postfix, Prefix

from sigmagraph.data.inflection import Inflection
from sigmagraph.data.text.language import Language
from sigmagraph.graph.budget import spaced

MOST_MODELS = 300  # paradigms that are compared for two cells
MOST_KNOWN = 24  # forms of a lemma that are read: those whose cells tell most
UNSEEN = 0.01  # the chance of a form that no analogy gives
LEMMA = ""  # the lemma's own cell

Rule = tuple[tuple[int, str, str], ...]
"""Places in a word, from its start or below 0 from its end, each with its old and new text."""

Guesses = Mapping[str, float]
"""Forms, with their shares of the analogies."""


class Evidence(NamedTuple):
    """What the lemma suggests for a cell, and what each of its other known forms does."""

    lemma: Guesses = {}
    others: Sequence[Guesses] = ()
    grams: frozenset[str] = frozenset()

    def proposed(self, most: int) -> list[str]:
        """The forms with the most support."""
        support = Counter[str]()
        for guesses in self.lemma, *self.others:
            support.update({form: share**2 for form, share in guesses.items()})
        return [form for form, _ in support.most_common(most)]

    def features(self, form: str) -> tuple[float, ...]:
        """A form's log-chance by the lemma, by the surest other form, and on their average."""
        own, *others = (math.log(g.get(form, 0) + UNSEEN) for g in (self.lemma, *self.others))
        new = sum(g not in self.grams for g in _grams(form)) if self.others or self.grams else 0
        return own, max(others, default=0), sum(others) / max(1, len(others)) ** 0.5, new


def _grams(form):
    form = f" {form} "
    return [form[i:i+3] for i in range(len(form)-2)]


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
        self._forms: dict[str, dict[str, str]] = {}  # by lemma and cell
        self._cells: dict[str, dict[str, str]] = {}  # the other way round
        for row in rows:
            if (cell := self.cell(row)) and names.lemma in row and names.form in row:
                lemma, form = (self._spelled(name, row[name]) for name in (names.lemma, names.form))
                for key, word in (LEMMA, lemma), (cell, form):
                    self._forms.setdefault(lemma, {})[key] = word
                    self._cells.setdefault(key, {})[lemma] = word
        self._models, self.tells = cache(self._models_of), cache(self._tells)

    def cell(self, row: Mapping[str, str]) -> str:
        """A row's place in its paradigm."""
        bundles = (name for name in self.names.bundles if name in row)
        return " ".join(self._languages[name].options.comparable(row[name]) for name in bundles)

    def evidence(self, row: Mapping[str, str]) -> Evidence:
        """For a row's form, from all but that form itself."""
        lemma, cell = self._spelled(self.names.lemma, row[self.names.lemma]), self.cell(row)
        known = {k: form for k, form in self._forms.get(lemma, {}).items() if k not in (cell, LEMMA)}
        best = sorted(known, key=lambda other: -self.tells(other, cell))[:MOST_KNOWN]
        others = (self._guesses(lemma, known[other], other, cell) for other in best)
        import itertools
        words = [lemma, *known.values(), *itertools.islice((w for l, w in self._cells.get(cell, {}).items() if l != lemma), 50)]
        tokens = list(self._tokens)
        grams = frozenset(g for w in words for g in _grams(self._languages[self.names.form].join([tokens[ord(c)] for c in w]))) if known else frozenset()
        return Evidence(self._guesses(lemma, lemma, LEMMA, cell), list(filter(None, others)), grams)

    def _guesses(self, lemma: str, word: str, known: str, cell: str) -> Guesses:
        """Each other paradigm votes, the more the more its word ends and begins like this one."""
        votes, total = Counter[str](), 1.0
        for rule, models in self._models(known, cell).items():
            weight = sum(
                (1 + Postfix.similarity(word, model)) ** 2 * (1 + Prefix.similarity(word, model))
                for other, model in models
                if other != lemma
            )
            form = weight and applied(rule, word)
            total += weight
            votes.update({form: weight} if form else {})
        tokens, join = list(self._tokens), self._languages[self.names.form].join
        return {join([tokens[ord(c)] for c in form]): n / total for form, n in votes.items()}

    def _models_of(self, known: str, cell: str) -> dict[Rule, list[tuple[str, str]]]:
        """The rules from one cell to another, each with its lemmas and their words in the first."""
        words, forms, models = self._cells.get(known, {}), self._cells.get(cell, {}), {}
        for lemma in spaced([lemma for lemma in forms if lemma in words], MOST_MODELS):
            models.setdefault(rule_of(words[lemma], forms[lemma]), []).append((lemma, words[lemma]))
        return models

    def _tells(self, known: str, cell: str) -> float:
        """The share of the paradigms in which one cell gives another by some other one's rule."""
        sizes = list(map(len, self._models(known, cell).values()))
        return sum(size * (size - 1) for size in sizes) / max(1, sum(sizes)) ** 2

    def _spelled(self, name: str, text: str) -> str:
        tokens = self._languages[name].split(text)
        return "".join(self._tokens.setdefault(token, chr(len(self._tokens))) for token in tokens)


def rule_of(word: str, form: str) -> Rule:
    """What changes on either side of the longest stretch that stays.

    >>> applied(rule_of("Strand", "Strände"), "Einwand"), applied(rule_of("sagen", "gesagt"), "zählen")
    ('Einwände', 'gezählt')
    """
    kept = Levenshtein.editops(word, form).as_matching_blocks()
    stem = max(kept, key=lambda block: block.size)
    changes, read, written = [], 0, 0
    for block in kept:
        if (old := word[read : block.a]) + (new := form[written : block.b]):
            changes.append((read if block.a <= stem.a else read - len(word) - 1, old, new))
        read, written = block.a + block.size, block.b + block.size
    return tuple(changes)


def applied(rule: Rule, word: str) -> str:
    """The word after the changes, or the empty text if it lacks what they replace."""
    parts, done = [], 0
    for place, old, new in rule:
        start = place if place >= 0 else place + len(word) + 1
        if not (start >= done and word.startswith(old, start)):
            return ""
        parts += word[done:start], new
        done = start + len(old)
    return "".join(parts) + word[done:]
