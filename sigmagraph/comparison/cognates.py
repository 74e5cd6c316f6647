"""Finding the cognate sets among the words that a list has for each concept."""

import math
from collections.abc import Sequence
from itertools import combinations, islice
from typing import NamedTuple

import numpy as np
import scipy
from rapidfuzz.distance import Levenshtein

from sigmagraph.comparison.odds import Channel, aligned_sites, log_probs_alone
from sigmagraph.comparison.sites import Word
from sigmagraph.data.text.vocabulary import Vocabulary
from sigmagraph.errors import UserError

REALIGNED, REWEIGHED = 2, 4  # rounds
ALIKE = 0.55  # the share of their sounds that two words have in common, for EM to start from them
LINKED = 0.2  # the mean chance at which two groups of words become one set
AFFIXES = 1.0  # nats that a pair is given, since its affixes explain nothing of each other
MOST_PAIRS = 1_500_000


class Entry(NamedTuple):
    """A word of a list."""

    concept: str
    language: str
    word: Word
    marked: str = ""  # the set that the list gives it, if any


def cognate_sets(entries: Sequence[Entry]) -> list[int]:
    """For each entry, the place of the first entry of its set. Marked sets stay, and teach."""
    concepts: dict[str, list[int]] = {}
    for place, entry in enumerate(entries):
        concepts.setdefault(entry.concept, []).append(place)
    if (count := sum(math.comb(len(places), 2) for places in concepts.values())) > MOST_PAIRS:
        raise UserError(
            f"the concepts have {count:,} pairs of words, and cognates are sought among at most "
            f"{MOST_PAIRS:,}. Take fewer languages at a time, or say train.match=false."
        )
    pairs = np.array([pair for places in concepts.values() for pair in combinations(places, 2)])
    sets = list(range(len(entries)))
    if not count:
        return sets
    marks = np.array([entry.marked for entry in entries])[pairs]
    given = np.where((marks != "").all(1), marks[:, 0] == marks[:, 1], np.nan)
    chances = _chances(entries, pairs, given) if np.isnan(given).any() else given
    distances = iter(np.where(given == 0, 1e9, 1 - chances).tolist())
    for places in (places for places in concepts.values() if len(places) > 1):
        tree = scipy.cluster.hierarchy.average(list(islice(distances, math.comb(len(places), 2))))
        clusters, firsts = (
            scipy.cluster.hierarchy.fcluster(tree, 1 - LINKED, "distance"),
            dict[int, int](),
        )
        for place, cluster in zip(places, clusters, strict=True):
            sets[place] = firsts.setdefault(cluster, place)
    return sets


def _chances(entries: Sequence[Entry], pairs: np.ndarray, given: np.ndarray) -> np.ndarray:
    """[pairs]: that the two words are cognate, where that is not `given`."""
    sounds = Vocabulary(dict.fromkeys(sound for entry in entries for sound in entry.word))
    words = [tuple(sounds.encode(entry.word)) for entry in entries]
    names = [entry.concept for entry in entries], [entry.language for entry in entries]
    concepts, languages = (np.unique(some, return_inverse=True)[1] for some in names)
    pairs = np.where(np.diff(languages[pairs]) < 0, pairs[:, ::-1], pairs)
    texts = [(words[a], words[b]) for a, b in pairs]
    owners, ends = concepts[pairs[:, 0]], languages[pairs]
    groups = ends[:, 0] * (languages.max() + 1) + ends[:, 1]
    alone = log_probs_alone(words, languages.tolist())[pairs].mean(1)
    alike = np.array([Levenshtein.normalized_similarity(*pair) > ALIKE for pair in texts])
    # Languages that have no sound in common are in different scripts, and only EM can tell.
    shared = np.bincount(groups, [bool(set(a) & set(b)) for a, b in texts])[groups] > 0
    chances = np.where(np.isnan(given), np.where(shared, 0.01 + 0.98 * alike, 0.51), given)
    for _ in range(REALIGNED):
        taught = [pair for pair, chance in zip(texts, chances, strict=True) if chance > 0.5]
        sites = aligned_sites(texts, taught or texts, len(sounds), True)
        there, back = (
            Channel(sites, owners, ends),
            Channel(sites[:, [0, 2, 1]], owners, ends[:, ::-1]),
        )
        for _ in range(REWEIGHED):
            odds = (there.log_probs(chances) + back.log_probs(chances)) / 2 - alone + AFFIXES
            # Close languages have more cognates, and so do stable concepts.
            stable = _log_odds(owners, chances) - scipy.special.logit(chances.mean())
            found = scipy.special.expit(odds + _log_odds(groups, chances) + stable / 2).clip(
                1e-6, 1 - 1e-6
            )
            chances = np.where(np.isnan(given), found, given)
    return chances


def _log_odds(groups: np.ndarray, chances: np.ndarray) -> np.ndarray:
    """[pairs]: of the other pairs of each one's group."""
    cognate, size = np.bincount(groups, chances)[groups] - chances, np.bincount(groups)[groups] - 1
    return scipy.special.logit((cognate + 10 * chances.mean()) / (size + 10))
