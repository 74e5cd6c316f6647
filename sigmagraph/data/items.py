"""Items: the rows that have the same source. They go to one part, and pool their right answers."""

from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice

import numpy as np
import scipy

from sigmagraph.data.text.language import LanguageOptions
from sigmagraph.data.texts import Texts
from sigmagraph.graph.paths import Hop

SAMPLE = 2000  # rows that show whether a corpus is running text
LONGEST_TOKEN = 20  # characters, on average
_PLAIN = LanguageOptions()


@dataclass(frozen=True)
class Grouping:
    """What makes rows one item."""

    # Each is a language, or several as `a+b`. None stands for all, and () leaves the rows apart.
    sources: Sequence[str] | None = None
    stated: bool = False  # by `group_by`, so that none is passed over
    languages: Mapping[str, LanguageOptions] = field(default_factory=dict)  # to compare texts

    @classmethod
    def of(
        cls, languages: Mapping[str, LanguageOptions], edges: Iterable[Hop], routes: Iterable[str]
    ) -> "Grouping":
        """A graph's sources: those that a route reads together, or else those that edges leave."""
        starts = (route.partition("-")[0].replace(" ", "") for route in routes)
        together = [start for start in starts if "+" in start]
        left = {source for source, _ in edges}
        return cls([*together, *(n for n in languages if n in left)], languages=languages)

    @property
    def is_on(self) -> bool:
        """Whether rows are grouped at all."""
        return self.sources is None or bool(self.sources)

    @property
    def named(self) -> list[str]:
        """The sources that `group_by` names."""
        return list(self.sources or ()) if self.stated else []

    def key(self, language: str, text: str) -> str:
        """The form in which two texts are the same source."""
        return self.languages.get(language, _PLAIN).comparable(text)

    def offered(self, texts: Mapping[str, Texts]) -> list[str]:
        """The sources that these columns have, or else each of the columns."""
        present = [name for name in self.sources or () if texts.keys() >= set(name.split("+"))]
        return present or list(texts)

    def items(self, texts: Mapping[str, Texts]) -> np.ndarray:
        """[rows]: the number of the first row of each row's item.

        The first source that holds no labels decides. In a corpus of pairs the other does too, as
        long as items stay small. In a wider table, rows that share another cell are unrelated.
        """
        items = np.arange(len(next(iter(texts.values()))))
        if not self.is_on:
            return items
        links = {name: self._links(name, texts) for name in texts}
        whole = np.zeros_like(items)  # a number for each row, the same for its copies
        for rows, keys in links.values():
            np.add.at(whole, rows, keys)
        first = True
        for source in self.offered(texts):
            rows, keys = links.get(source) or self._links(source, texts)
            sources, answers = len(np.unique(keys)), len(np.unique(keys + whole[rows]))
            if self.stated or (first and not are_labels(sources, answers)):
                items, first = _joined(items, rows, keys), False
            elif len(texts) == 2 and answers <= 2 * sources:  # homophones, but no classes
                joined = _joined(items, rows, keys)
                items = joined if _stays_fine(items, joined) else items
        return items

    def _links(self, source: str, texts: Mapping[str, Texts]) -> tuple[np.ndarray, np.ndarray]:
        """The row and a hash of each text of a source. A cell may have several, or none."""
        name, *others = source.split("+")
        columns = zip(texts[name].cells(), *(texts[other] for other in others), strict=True)
        pairs = (
            (row, hash((name, self.key(name, text), *map(self.key, others, rest))))
            for row, (cell, *rest) in enumerate(columns)
            for text in cell
            if text
        )
        rows, keys = np.fromiter(pairs, np.dtype((np.int64, 2))).T
        return rows, keys


def are_labels(sources: int, answers: int) -> bool:
    """Whether texts name classes: they are few, and each stands beside many different texts.

    >>> are_labels(2, 10), are_labels(100, 5000), are_labels(2, 8), are_labels(1000, 5000)
    (True, True, False, False)
    """
    return answers > sources * min(max(sources, 4), 20)


def is_running_text(texts: Mapping[str, Texts]) -> bool:
    """Whether rows are the tokens of a text, which recur, and not a list's entries, which don't."""
    rows = Counter(filter(all, islice(zip(*texts.values(), strict=True), SAMPLE)))
    letters = sum(len(text) * count for row, count in rows.items() for text in row)
    short = letters <= LONGEST_TOKEN * len(texts) * rows.total()
    return short and max(rows.values(), default=0) >= 3 and len(rows) <= 0.8 * rows.total()


def pooled(
    rows: Mapping[int, tuple[Hashable, list[str]]], stated: bool = False
) -> dict[int, list[str]]:
    """Of numbered sources with their answers, one row for each source, with all its answers.

    A row that is listed several times still counts as often. Labels pool only if `stated`.

    >>> pooled({0: ("read", ["reed"]), 1: ("red", ["red"]), 2: ("read", ["red"])})
    {0: ['reed', 'red'], 1: ['red']}
    """
    places: dict[Hashable, dict[tuple[str, ...], list[int]]] = {}
    for place, (source, answers) in rows.items():
        places.setdefault(source, {}).setdefault(tuple(answers), []).append(place)
    if not stated and are_labels(len(places), sum(map(len, places.values()))):
        return {place: answers for place, (_, answers) in rows.items()}
    kept: dict[int, list[str]] = {}
    for by_answers in places.values():
        commonest = max(by_answers, key=lambda answers: len(by_answers[answers]))
        right = list(dict.fromkeys(chain(commonest, *by_answers)))
        kept |= dict.fromkeys(by_answers[commonest], right)
    return dict(sorted(kept.items()))


def shuffled(items: np.ndarray, seed: int) -> np.ndarray:
    """The rows in a random order of their items. A large item is no likelier to come early."""
    places = np.argsort(np.random.default_rng(seed).permutation(len(items)))
    return np.argsort(places[items], kind="stable")


def first_items(items: np.ndarray, counted: np.ndarray, count: int) -> np.ndarray:
    """[rows]: whether each is in the first items, whose `counted` rows are at most `count`.

    An item that would go beyond the count is passed over for later ones.
    """
    numbers = np.cumsum(np.diff(items, prepend=items[:1]) != 0)
    sizes = np.bincount(numbers, counted).astype(int)
    taken = np.zeros(len(sizes), bool)
    while len(fitting := np.flatnonzero(~taken & (sizes > 0) & (sizes <= count))):
        chosen = fitting[np.cumsum(sizes[fitting]) <= count]
        taken[chosen] = True
        count -= sizes[chosen].sum()
    return taken[numbers]


def _joined(items: np.ndarray, rows: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """The items, after joining those whose rows have a key in common."""
    _, firsts, kinds = np.unique(keys, return_index=True, return_inverse=True)
    if len(firsts) == len(keys):
        return items
    ends = np.r_[np.arange(len(items)), rows], np.r_[items, rows[firsts][kinds]]
    links = np.ones(len(ends[0]), bool), ends
    graph = scipy.sparse.coo_array(links, shape=(len(items), len(items)))
    components = scipy.sparse.csgraph.connected_components(graph, directed=False)[1]
    return np.unique(components, return_index=True)[1][components]


def _stays_fine(before: np.ndarray, after: np.ndarray) -> bool:
    """Whether no chain of shared texts, as a bilingual dictionary has, makes a giant item."""
    return bool(np.bincount(after).max() <= max(6, np.bincount(before).max(), len(after) // 20))
