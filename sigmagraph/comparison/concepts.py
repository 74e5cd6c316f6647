"""Rows that are arranged by concept: the sets within them, and which set a gap belongs to."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import scipy

from sigmagraph.comparison.cognates import Entry, cognate_sets
from sigmagraph.comparison.sites import splitter
from sigmagraph.data.io.rows import Label
from sigmagraph.graph.budget import spaced

Cells = Mapping[str, Sequence[str]]
"""The answers of each language."""

FITTED = 3000  # cells, from which the odds of joining a set are learned


class Found(NamedTuple):
    """A cognate set."""

    rows: list[int]  # from which its words come
    words: dict[str, list[str]]  # by language
    marked: str  # its name in the table, if it has one


def sets_of(
    rows: Sequence[Cells], labels: Sequence[Label], teaching: Sequence[tuple[Label, Cells]] = ()
) -> list[Found]:
    """The sets of each concept. A row without one is its own. Rows for `teaching` are sets."""
    concepts = {label.concept for label in labels} - {""}
    cells = [
        (number, name, text, label.concept or f"\0{number}", label.code(name, place))
        for number, (label, row) in enumerate(zip(labels, rows, strict=True))
        for name, texts in row.items()
        for place, text in enumerate(texts)
    ]
    others = [
        (number, name, texts[0], f"\1{label.concept or number}", str(number))
        for number, (label, row) in enumerate(teaching)
        for name, texts in row.items()
        if label.concept not in concepts
    ]
    columns: dict[str, list[str]] = {}
    for _, name, text, *_ in cells + others:
        columns.setdefault(name, []).append(text)
    splits = {name: splitter(texts) or tuple for name, texts in columns.items()}
    entries = [
        Entry(c, name, splits[name](text) or (text,), mark)
        for _, name, text, c, mark in cells + others
    ]
    sets: dict[int, Found] = {}
    for (number, name, text, _, mark), first in zip(cells, cognate_sets(entries), strict=False):
        found = sets.setdefault(first, Found([], {}, ""))
        found.words.setdefault(name, []).append(text)
        found.rows.extend({number}.difference(found.rows))
        sets[first] = found._replace(marked=found.marked or mark)
    return list(sets.values())


class Membership:
    """How likely a language's word for a concept is to be in each of the others' sets.

    It is learned from the list, by leaving out each known word: languages go with the relatives
    that they mostly go with, and with large sets.
    """

    def __init__(self, concepts: Sequence[Sequence[set[str]]]) -> None:
        """Each concept has its sets, as their languages."""
        names = sorted({name for sets in concepts for languages in sets for name in languages})
        self._places = {name: place for place, name in enumerate(names)}
        same, both = np.zeros((2, len(names), len(names)))
        for sets in concepts:
            members = np.array([[name in languages for name in names] for languages in sets], float)
            same += members.T @ members > 0
            both += np.outer(members.any(0), members.any(0))
        self._closeness = (same + 0.5) / (both + 1)
        self.synonyms = 1 - np.trace(both) / sum(len(s) for sets in concepts for s in sets)
        cases = spaced(list(self._cases(concepts)), FITTED)
        width = max((len(table) for table, _ in cases), default=1)
        tables = np.zeros((len(cases), width, 5))
        absent = np.full((len(cases), width), -np.inf)
        for number, (table, _) in enumerate(cases):
            tables[number, : len(table)], absent[number, : len(table)] = table, 0
        right = np.arange(len(cases)), [answer for _, answer in cases]

        def loss(weights: np.ndarray) -> float:
            return (
                weights @ weights / 8
                - scipy.special.log_softmax(tables @ weights + absent, 1)[right].sum()
            )

        self._weights = scipy.optimize.minimize(loss, np.zeros(5)).x if cases else np.zeros(5)

    def chances(self, name: str, sets: Sequence[set[str]]) -> list[float]:
        """For each set. What is left is the chance of a word that is like none of them."""
        return list(
            np.exp(scipy.special.log_softmax(self._features(name, sets) @ self._weights))[
                :-1
            ].tolist()
        )

    def _cases(self, concepts: Sequence[Sequence[set[str]]]) -> Iterator[tuple[np.ndarray, int]]:
        for sets in concepts:
            for name in sorted(set[str]().union(*sets)):
                if others := [languages for languages in sets if languages - {name}]:
                    own = next((n for n, s in enumerate(others) if name in s), len(others))
                    yield self._features(name, [s - {name} for s in others]), own

    def _features(self, name: str, sets: Sequence[set[str]]) -> np.ndarray:
        """[sets and none, features]"""
        known = name in self._places
        near = self._closeness[self._places[name]] if known else self._closeness.mean(0)
        alike = [near[[self._places[other] for other in languages]] for languages in sets]
        rows = [
            [np.log(a.max() / (1 - a.max())), np.log(a.sum()), np.log(len(a)), 0, 0] for a in alike
        ]
        return np.array([*rows, [0, 0, 0, 1, np.log(len(sets) / sum(map(len, sets)))]])
