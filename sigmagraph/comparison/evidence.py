"""Why a guess is plausible: its row aligned, and the other sets that have the same sounds."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from sigmagraph.comparison.correspondences import ABSENT, Comparison
from sigmagraph.data.io.rows import Label
from sigmagraph.errors import UserError

AGREEING = 0.8  # of the relatives that two sites both have, for them to be of one pattern
SHOWN = 3  # sets


@dataclass(frozen=True)
class Parallel:
    """Another row, with its word in the guess's language and that of one relative."""

    row: int
    concept: str
    cognate_set: str
    words: dict[str, str]


@dataclass(frozen=True)
class Support:
    """The other rows whose relatives have the same sounds as at one place of a guess's row."""

    sound: str  # of the guess, or the empty text where it has none
    agree: int  # of those rows, which have this sound too
    disagree: int
    examples: list[Parallel]  # the closest first
    counterexamples: list[Parallel]


@dataclass(frozen=True)
class Evidence:
    """What a table says for and against a guess."""

    alignment: dict[str, list[str]]  # by language, the guess first, with empty texts as gaps
    sounds: list[Support]


def evidence_for(
    rows: Sequence[Mapping[str, str]],
    labels: Sequence[Label],
    guesses: Sequence[tuple[int, str, str]],
) -> Iterator[Evidence]:
    """For each guess, which is a row, a language and a text. No guess supports another."""
    comparison = Comparison([*rows, *({**rows[row], name: text} for row, name, text in guesses)])
    owners = np.array([row for row, _ in comparison.sites])
    for number, (row, name, _) in enumerate(guesses, len(rows)):
        if name not in (words := comparison.rows[number]) or len(words) < 2:
            raise UserError("only a guess from related words can be explained, sound by sound")
        target = comparison.languages.index(name)
        attested = (comparison.table[:, target] != ABSENT) & (owners < len(rows))
        others = np.flatnonzero(attested & (owners != row))
        sounds = [
            _support(comparison, labels, site, target, others)
            for site in comparison.table[owners == number]
            if site[target] or 2 * (site > 0).sum() >= (site != ABSENT).sum()  # or it was lost
        ]
        yield Evidence({n: list(words[n]) for n in (name, *words)}, sounds)


def _support(
    comparison: Comparison,
    labels: Sequence[Label],
    site: np.ndarray,
    target: int,
    others: np.ndarray,
) -> Support:
    sites = comparison.table[others]
    both = (sites != ABSENT) & (site != ABSENT) & (np.arange(len(site)) != target)
    alike = both & (sites == site)
    witnesses = alike & (site > 0) if (both & (site > 0)).any() else alike
    close = np.flatnonzero(witnesses.any(1) & (alike.sum(1) >= AGREEING * both.sum(1)))
    agreeing: dict[int, Parallel] = {}
    disagreeing: dict[int, Parallel] = {}
    for other in close[np.argsort(-alike[close].sum(1), kind="stable")]:
        row, _ = comparison.sites[others[other]]
        names = (comparison.languages[n] for n in (target, witnesses[other].argmax()))
        concept, cognate_set, _ = labels[row]
        parallel = Parallel(row, concept, cognate_set, {n: comparison.texts[row][n] for n in names})
        (agreeing if sites[other, target] == site[target] else disagreeing).setdefault(
            row, parallel
        )
    shown = (list(side.values())[:SHOWN] for side in (agreeing, disagreeing))
    return Support(comparison.sounds[site[target]], len(agreeing), len(disagreeing), *shown)
