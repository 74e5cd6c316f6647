"""What a sound becomes, and where: a list of contexts, each kept only if it saves bits."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

from sigmagraph.comparison.sites import CONSONANT, TONE, VOWEL, Word, kind_of

FEWEST = 3  # cases of a law
REGULAR = 0.7  # the share of a context's cases that its law must explain
RIVAL = 0.25  # the share from which a second outcome, which no context explains, is listed
SAVED = 3  # bits that a context must save beyond its own cost
EDGE = "#"
PREVIOUS, NEXT, NEXT_VOWEL = range(3)
_WORDS = ("after", "at the start"), ("before", "at the end"), ("if the next vowel is", "")

Context = tuple[str, str, str]
"""The previous sound, the next one, and the next vowel."""


class Case(NamedTuple):
    """One place where a sound stands, and what the other word has there."""

    row: int
    outcome: str
    context: Context


class Law(NamedTuple):
    """A regular outcome of a sound. An empty one stands for a loss, or for an insertion."""

    source: str
    outcome: str
    context: str  # in words, and empty if it has none
    examples: list[Case]
    exceptions: list[Case]
    cases: int  # that it could apply to


class Condition(NamedTuple):
    """One part of a context holds one of these sounds."""

    part: int
    sounds: frozenset[str]
    kind: str  # of which they are all the sounds, if they are
    bits: float

    def __str__(self) -> str:
        relation, edge = _WORDS[self.part]
        named = f"a {self.kind}" if self.kind else " or ".join(sorted(self.sounds - {EDGE}))
        words = [f"{relation} {named}"] * bool(named) + [edge] * (EDGE in self.sounds)
        return " or ".join(words)


@cache
def context_at(word: Word, start: int, end: int) -> Context:
    """That of a stretch of an aligned word. Gaps and tones are no neighbours.

    >>> context_at(("k", "", "r", "i", "⁵⁵"), 0, 1)
    ('#', 'r', 'i')
    """
    before, after = ([s for s in w if kind_of(s) != TONE] for w in (word[:start], word[end:]))
    vowel = next((sound for sound in after if kind_of(sound) == VOWEL), EDGE)
    return [EDGE, *before][-1], [*after, EDGE][0], vowel


def laws_of(source: str, cases: Sequence[Case]) -> list[Law]:
    """Those with a context, of which the first that applies holds, and then those for the rest."""
    laws, counts = [], Counter(case.outcome for case in cases)
    kept = counts[source] >= max(FEWEST, 0.1 * len(cases))  # so it is the others that changed
    usual = source if kept else counts.most_common(1)[0][0]
    while ways := [
        (*way, outcome)
        for outcome, count in counts.items()
        if outcome != usual and count >= FEWEST
        for way in _contexts(cases, outcome)
    ]:
        _, conditions, outcome = max(ways, key=lambda way: way[0])
        inside = _meeting(conditions, cases)
        laws.append(_law(source, outcome, _in_words(conditions, inside), inside, {outcome}))
        cases = [case for case in cases if not _meeting(conditions, [case])]
        counts = Counter(case.outcome for case in cases)
    least = max(FEWEST, RIVAL * len(cases))
    regular = [outcome for outcome, count in counts.most_common() if count >= least]
    return laws + [_law(source, o, "elsewhere" * bool(laws), cases, {*regular}) for o in regular]


def _law(source: str, outcome: str, context: str, cases: Sequence[Case], regular: set[str]) -> Law:
    examples = [case for case in cases if case.outcome == outcome]
    exceptions = [case for case in cases if case.outcome not in regular]
    return Law(source, outcome, context, examples, exceptions, len(cases))


def _contexts(cases: Sequence[Case], outcome: str) -> Iterator[tuple[float, list[Condition]]]:
    """The contexts of one or two conditions that explain an outcome, with the bits they save."""
    hits = sum(case.outcome == outcome for case in cases)
    parts = (PREVIOUS, NEXT, NEXT_VOWEL)
    for first in (c for part in parts for c in _conditions(cases, outcome, part, hits, len(cases))):
        inside = _meeting([first], cases)
        others = (part for part in parts if part > first.part or (part < first.part and first.kind))
        more = (c for part in others for c in _conditions(inside, outcome, part, hits, len(cases)))
        for conditions in [first], *(sorted([first, second]) for second in more):
            met = _meeting(conditions, inside)
            right = sum(case.outcome == outcome for case in met)
            saved = _saved(right, len(met), hits, len(cases)) - sum(c.bits for c in conditions)
            if saved > SAVED and right >= max(FEWEST, REGULAR * len(met)):
                yield saved, conditions


def _conditions(
    cases: Sequence[Case], outcome: str, part: int, hits: int, total: int
) -> Iterator[Condition]:
    """The kinds of sound, and the best list of sounds, beside which an outcome is commoner."""
    seen = Counter(case.context[part] for case in cases)
    right = Counter(case.context[part] for case in cases if case.outcome == outcome)

    def saved(condition: Condition) -> float:
        inside = (sum(counts[sound] for sound in condition.sounds) for counts in (right, seen))
        return _saved(next(inside), next(inside), hits, total) - condition.bits

    ranked = sorted(right, key=lambda sound: (-right[sound] / (seen[sound] + 1), sound))
    ranked = [sound for sound in ranked if part != NEXT_VOWEL or sound != EDGE]
    base = 2.0 + 2 * (part == NEXT_VOWEL)  # a neighbour is the likelier cause
    lists = (
        Condition(part, frozenset(ranked[:n]), "", base + n + math.log2(math.comb(len(seen), n)))
        for n in range(1, min(len(ranked), len(seen) - 1) + 1)
    )
    kinds = (
        Condition(part, frozenset(s for s in seen if kind_of(s) == kind), kind, base)
        for kind in ((VOWEL, CONSONANT) if part != NEXT_VOWEL else ())
    )
    proper = [condition for condition in kinds if 0 < len(condition.sounds) < len(seen)]
    best = [*sorted(lists, key=saved)[-1:], *proper]
    return (condition for condition in best if saved(condition) > -SAVED)


def _saved(right: int, inside: int, hits: int, total: int) -> float:
    """The bits that are saved by telling some cases apart, if they have more than their share."""
    if right * total <= hits * inside:
        return -math.inf
    return _bits(hits, total) - _bits(right, inside) - _bits(hits - right, total - inside)


def _bits(hits: int, total: int) -> float:
    """Those of the Krichevsky-Trofimov code for which of the cases are hits.

    >>> round(_bits(1, 1), 6), round(_bits(1, 2), 6)
    (1.0, 3.0)
    """
    nats = math.lgamma(total + 1) - math.lgamma(hits + 0.5) - math.lgamma(total - hits + 0.5)
    return (nats + math.log(math.pi)) / math.log(2)


def _meeting(conditions: Sequence[Condition], cases: Sequence[Case]) -> Sequence[Case]:
    for part, sounds, *_ in conditions:
        cases = [case for case in cases if case.context[part] in sounds]
    return cases


def _in_words(conditions: Sequence[Condition], cases: Sequence[Case]) -> str:
    neighbours = {kind_of(sound) for case in cases for sound in case.context[:NEXT_VOWEL]}
    if neighbours == {VOWEL} and all(condition.kind for condition in conditions):
        return "between vowels"
    return " and ".join(map(str, conditions))
