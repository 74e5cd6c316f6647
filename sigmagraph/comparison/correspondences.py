"""A word list's sound correspondences: between two languages, and as patterns across all."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from itertools import takewhile
from typing import NamedTuple

import numpy as np

from sigmagraph.comparison.laws import FEWEST, Case, Law, context_at, laws_of
from sigmagraph.comparison.sites import Word, aligned, words_of

MORPHEME = 3  # sounds. So many that one word lacks at an end are an affix, and no sound change.
ROUNDS = 5
ABSENT = -1


class Pattern(NamedTuple):
    """Sites at which the languages have the same sounds, as those of one ancestral sound do."""

    sound: str  # the commonest
    sites: int
    laws: dict[str, list[Law]]  # by language


class Comparison:
    """The aligned rows of a word list."""

    def __init__(self, rows: Sequence[Mapping[str, str]]) -> None:
        self.texts, self.rows = rows, aligned(words_of(rows))
        self.languages = list(dict.fromkeys(name for row in self.rows for name in row))

    def between(self, source: str, target: str) -> list[Law]:
        """What each sound of one language is in the other, with the changes first."""
        words = {
            n: (r[source], r[target])
            for n, r in enumerate(self.rows)
            if {source, target} <= r.keys()
        }
        cases: dict[str, list[Case]] = {}
        for row, pair in words.items():
            for sound, case in _cases(row, *pair):
                cases.setdefault(sound, []).append(case)
        laws = [law for sound in cases for law in laws_of(sound, cases[sound])]
        changed = Counter[str]()
        for law in laws:
            changed[law.source] += len(law.examples) * (law.source != law.outcome)
        laws.sort(key=lambda law: (-changed[law.source], law.source))
        return [law for law in laws if law.source or law.outcome]

    @cached_property
    def sounds(self) -> list[str]:
        """All of them, after the gap."""
        return sorted(
            {"", *(sound for row in self.rows for word in row.values() for sound in word)}
        )

    @cached_property
    def sites(self) -> list[tuple[int, int]]:
        """The row and the place of each."""
        widths = (max(map(len, row.values()), default=0) for row in self.rows)
        return [(row, place) for row, width in enumerate(widths) for place in range(width)]

    @cached_property
    def table(self) -> np.ndarray:
        """[sites, languages]: the number of each sound, or `ABSENT` where there is no word."""
        numbers = {sound: number for number, sound in enumerate(self.sounds)}
        cells = [
            [numbers[row[name][place]] if name in row else ABSENT for name in self.languages]
            for number, place in self.sites
            for row in [self.rows[number]]
        ]
        return np.array(cells, int).reshape(len(cells), len(self.languages))

    def patterns(self) -> list[Pattern]:
        """The commonest first. A context is that in the row's commonest sounds."""
        typical = [tuple(map(_commonest, zip(*row.values(), strict=True))) for row in self.rows]
        shared = [
            site
            for site, (row, place) in enumerate(self.sites)
            if typical[row][place] and len(self.rows[row]) >= FEWEST
        ]
        first = [self.sounds.index(typical[self.sites[s][0]][self.sites[s][1]]) for s in shared]
        groups = _grouped(self.table[shared], np.array(first, int), len(self.sounds))
        patterns = []
        for group, count in Counter(groups.tolist()).most_common():
            cases: dict[str, list[Case]] = {}
            for row, place in (self.sites[shared[n]] for n in np.flatnonzero(groups == group)):
                context = context_at(typical[row], place, place + 1)
                for name, word in self.rows[row].items():
                    if place in _common_stretch(typical[row], word):
                        cases.setdefault(name, []).append(Case(row, word[place], context))
            sound = _commonest([c.outcome for some in cases.values() for c in some if c.outcome])
            if any((laws := {name: laws_of(sound, cases[name]) for name in cases}).values()):
                patterns.append(Pattern(sound, count, laws))
        return patterns


def _cases(row: int, word: Word, other: Word) -> Iterator[tuple[str, Case]]:
    """What the other word has for each sound, and for the nothing before each sound and the end."""
    stretch, added = _common_stretch(word, other), ""
    for place in stretch:
        if not word[place]:
            added = f"{added} {other[place]}".strip()
            continue
        yield "", Case(row, added, context_at(word, place, place))
        yield word[place], Case(row, other[place], context_at(word, place, place + 1))
        added = ""
    yield "", Case(row, added, context_at(word, stretch.stop, stretch.stop))


def _common_stretch(word: Word, other: Word) -> range:
    """The places of two aligned words, without a morpheme at either end that only one has."""
    sites, cuts = list(zip(word, other, strict=True)), []
    for way in sites, sites[::-1]:
        lone = list(takewhile(lambda site: not all(site), way))
        cuts.append(len(lone) if sum(map(any, lone)) >= MORPHEME else 0)
    return range(cuts[0], len(sites) - cuts[1])


def _grouped(table: np.ndarray, groups: np.ndarray, sounds: int) -> np.ndarray:
    """[sites]: each goes, again and again, to the group that explains its sounds best."""
    sites, languages = np.nonzero(table != ABSENT)
    cells = table[sites, languages]
    for _ in range(ROUNDS if len(groups) else 0):
        _, groups, sizes = np.unique(groups, return_inverse=True, return_counts=True)
        counts = np.zeros((len(sizes), table.shape[1], sounds))
        np.add.at(counts, (groups[sites], languages, cells), 1)
        pooled = counts.sum(1, keepdims=True)
        counts += pooled / pooled.sum(2, keepdims=True) + 0.01
        log_shares = np.log(counts / counts.sum(2, keepdims=True))
        scores = np.tile(np.log(sizes), (len(table), 1))
        np.add.at(scores, sites, log_shares[:, languages, cells].T)
        groups = scores.argmax(1)
    return groups


def _commonest(sounds: Sequence[str]) -> str:
    """Of equals it is a sound, and not the gap."""
    counts = Counter(sounds)
    return max(counts, key=lambda sound: (counts[sound], bool(sound)), default="")
