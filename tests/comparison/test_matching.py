"""Finding pairs: in two lists, and among the words for a concept."""

from collections import Counter
from itertools import product
from random import Random

import numpy as np
import pytest
from sound_laws import by_concept, family, syllabic

from benchmarks.matching import b_cubed
from sigmagraph.comparison.cognates import Entry, cognate_sets
from sigmagraph.comparison.concepts import Membership
from sigmagraph.comparison.matching import SHARED, Candidates, match
from sigmagraph.comparison.odds import HeldOut

WORDS = list(dict.fromkeys(tuple(row["Proto"].split()) for row in family(900, 0, skew=1)))


def right(sources, targets, partner, known=(), least=0.5):
    sources = list(dict.fromkeys(sources))
    found = [m for m in match(sources, targets, known) if m.probability > least]
    return sum(partner(targets[m.target]) == sources[m.source] for m in found), len(found)


def consonants(word):
    return tuple(sound.upper() for sound in word if sound not in "aeiou") + word[-1:]


@pytest.mark.parametrize("script", [syllabic, consonants])
def test_a_syllabary_and_a_script_without_vowels_are_matched(script):
    by_spelling = {script(word): word for word in WORDS[:400]}
    sources, targets = list(by_spelling), sorted(by_spelling.values())
    assert right(sources, targets, script)[0] > 0.85 * len(sources)


def test_words_without_a_partner_stay_alone():
    hits, sure = right([*map(syllabic, WORDS[:450])], WORDS[150:600], syllabic, least=0.9)
    assert hits > 240 and hits > 0.9 * sure


def test_lists_with_no_word_in_common_have_hardly_a_sure_match():
    assert right([*map(syllabic, WORDS[:400])], WORDS[400:800], syllabic)[1] < 10


def test_known_signs_help_where_the_lists_are_too_short():
    sources = list(dict.fromkeys(map(syllabic, WORDS[:12])))
    signs = [
        ((sign,), tuple(sign.lower())) for sign in sorted({s for word in sources for s in word})
    ]
    alone, helped = (right(sources, WORDS[:200], syllabic, known)[0] for known in ((), signs))
    assert alone < 3 and helped > 8


def test_neither_the_signs_codes_nor_the_order_nor_the_side_matters():
    sources, targets = list(dict.fromkeys(map(syllabic, WORDS[:300]))), WORDS[:300]
    found = {(sources[a], targets[b]) for a, b, chance in match(sources, targets) if chance > 0.9}
    renamed = {
        tuple(sign[::-1] + "!" for sign in word): word
        for word in Random(0).sample(sources, len(sources))
    }
    others, names = targets[::-1], list(renamed)
    again = {
        (renamed[names[b]], others[a]) for a, b, chance in match(others, names) if chance > 0.5
    }
    assert len(found) > 200 and len(found - again) <= 2


def test_chances_are_those_of_all_matchings_enumerated():
    """Belief propagation is exact where the candidates have no cycle."""
    pairs, odds = [(0, 0), (1, 0), (1, 1), (2, 1), (2, 2)], np.array([9.0, 30, 4, 12, 2])
    candidates = Candidates(*np.array(pairs).T, (4, 5))
    chances = candidates.chances(np.log(odds))
    total = chances.sum()
    weights, sums = odds * (total + 0.5) / ((5 - total) * (6 - total)), Counter()
    for taken in product([0, 1], repeat=5):
        chosen = [pair for pair, is_taken in zip(pairs, taken, strict=True) if is_taken]
        if all(len({pair[side] for pair in chosen}) == len(chosen) for side in (0, 1)):
            sums.update(dict.fromkeys([*chosen, "all"], np.prod(weights ** np.array(taken))))
    assert chances == pytest.approx([sums[pair] / sums["all"] for pair in pairs], abs=5 * SHARED)
    best = candidates.best(np.array([0.4, 0.45, 0.3, 0.1, 0.2]))
    assert [found[:2] for found in best] == [(0, 0), (1, 1), (2, 2)]


def test_an_event_is_predicted_without_its_owners():
    outcomes, context, owners = np.array([[0, 0, 1, 0], [5, 5, 5, 6], [0, 0, 1, 2]])
    chances = HeldOut(outcomes, [[context]], owners).chances(np.array([1, 1, 2, 1]), 0.5, 4)
    assert chances == pytest.approx([2 / 6, 2 / 6, 2 / 6, 0.5])


def entries_of(rows):
    return [
        Entry(row["Concept"], name, tuple(row[name].split()))
        for row in rows
        for name in list(row)[1:]
    ]


def test_cognate_sets_are_found_through_their_sound_laws():
    rows, sets = by_concept(120, 0)
    true = [(number, code) for number, row in enumerate(sets) for code in row.values()]
    assert (
        b_cubed(true, cognate_sets(entries_of(rows)))
        > 0.97
        > 0.85
        > b_cubed(true, [n for n, _ in true])
    )


def test_marked_sets_stay_even_if_they_are_odd():
    rows, sets = by_concept(60, 1)
    number = next(n for n, row in enumerate(sets) if len(set(row.values())) == 1)
    other = next(n for n, row in enumerate(sets) if row["Proto"] != row["Duna"])
    entries = entries_of(rows)
    for place, mark in (
        (5 * number, "a"),
        (5 * number + 1, "b"),
        (5 * other, "c"),
        (5 * other + 4, "c"),
    ):
        entries[place] = entries[place]._replace(marked=mark)
    found = cognate_sets(entries)
    assert found[5 * number] != found[5 * number + 1] and found[5 * other] == found[5 * other + 4]


def test_a_language_is_likelier_in_the_set_of_its_usual_companion():
    concepts = [[{"a", "b"}, {"c", "d"}]] * 30 + [[{"a", "b", "c"}, {"d"}]] * 10
    first, second = Membership(concepts).chances("a", [{"b"}, {"c", "d"}])
    assert first > 0.8 > 0.2 > second


def test_neither_a_length_nor_odd_signs_make_two_words_partners():
    rng = Random(0)
    sides = (
        {tuple(rng.choices(signs, k=5)) for _ in range(300)}
        for signs in ("abcdefghij", "klmnopqrst")
    )
    assert not [found for found in match(*map(sorted, sides)) if found.probability > 0.5]
    known = [(syllabic(word), word) for word in WORDS[:300]]
    sources, targets = (
        [syllabic(WORDS[400]), tuple("1984"), ("王",)],
        [tuple("2001"), ("李",), WORDS[400]],
    )
    assert [found[:2] for found in match(sources, targets, known) if found.probability > 0.2] == [
        (0, 2)
    ]
