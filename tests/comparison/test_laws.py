import pytest
from sound_laws import LAWS, family, laws_of

from sigmagraph.comparison.correspondences import Comparison
from sigmagraph.comparison.evidence import evidence_for
from sigmagraph.comparison.sites import aligned, splitter
from sigmagraph.data.io.rows import Label, first_texts


def rows_of(*lines):
    return [dict(zip("ABC", line.split(" | "), strict=False)) for line in lines]


def changes(comparison, source, target):
    laws = comparison.between(source, target)
    return {(w.source, w.outcome, w.context) for w in laws if w.source != w.outcome}


@pytest.mark.parametrize("seed", range(5))
def test_twenty_laws_are_found_with_their_contexts_among_loans_slips_and_gaps(seed):
    comparison = Comparison(first_texts(family(300, seed, mess=0.04)))
    found = {(name, *law) for name in LAWS for law in changes(comparison, "Proto", name)}
    true = {(name, *law) for name in LAWS for law in laws_of(name)}
    assert len(true) == 20 and sum(bool(law[3]) for law in true) == 10
    assert len(found & true) >= 18 and len(found - true) <= 3


def test_unrelated_words_have_no_laws_with_contexts():
    words = [row["Proto"] for row in family(600, 0)]
    comparison = Comparison(
        [{"A": a, "B": b} for a, b in zip(words[:300], words[300:], strict=True)]
    )
    assert sum(bool(context) for _, _, context in changes(comparison, "A", "B")) <= 3


def test_a_law_counts_its_cases_and_names_its_exception():
    rests = [f"{consonant} a ⁵⁵" for consonant in "ptmnsl"]
    lines = [
        f"k {v} {rest} | {'tʃ' if v == 'i' else 'k'} {v} {rest}" for v in "iau" for rest in rests
    ]
    comparison = Comparison(rows_of(*lines, "k i r a ⁵⁵ | k i r a ⁵⁵"))
    changed, kept = (law for law in comparison.between("A", "B") if law.source == "k")
    assert (changed.outcome, changed.context, changed.cases) == ("tʃ", "before i", 7)
    assert [case.row for case in changed.examples] == list(range(6))
    assert [(case.row, case.outcome) for case in changed.exceptions] == [(18, "k")]
    assert (kept.outcome, kept.context, len(kept.examples), kept.cases) == (
        "k",
        "elsewhere",
        12,
        12,
    )


def test_an_inserted_sound_is_a_law_but_an_added_morpheme_is_not():
    words = [row["Proto"] for row in family(120, 1)]
    longer = [
        "e " * word.startswith("s") + word + " + w a w a" * (n % 3 == 0)
        for n, word in enumerate(words)
    ]
    comparison = Comparison([{"A": a, "B": b} for a, b in zip(words, longer, strict=True)])
    assert changes(comparison, "A", "B") == {("", "e", "at the start and before s")}


def test_a_pattern_has_each_languages_sound():
    patterns = Comparison(first_texts(family(200, 0))).patterns()
    [t] = (pattern for pattern in patterns if pattern.sound == "t")
    assert {name: [(w.outcome, w.context) for w in laws] for name, laws in t.laws.items()} == {
        "Proto": [("t", "")],
        "Alto": [("d", "between vowels"), ("t", "elsewhere")],
        "Bajo": [("t", "")],
        "Cabo": [("ts", "before u"), ("t", "elsewhere")],
        "Duna": [("k", "")],
    }


def test_aligning_loses_no_sound_and_gives_one_width():
    rows = [
        {n: tuple(t.split()) for n, t in row.items()} for row in first_texts(family(80, 2, 0.1))
    ]
    for row, sites in zip(rows, aligned(rows), strict=True):
        assert {name: tuple(filter(None, word)) for name, word in sites.items()} == row
        assert len(set(map(len, sites.values()))) == 1


def test_only_words_are_cut_into_sounds():
    assert splitter(["tʰ a + ŋ", "m a"])("tʰ a + ŋ") == ("tʰ", "a", "ŋ")
    assert splitter(["mãta"])("ma\u0303") == ("m", "\xe3")
    assert splitter(["these words make up a sentence"]) is None


def test_evidence_names_the_other_sets_for_and_against_each_sound():
    rows = rows_of("t a | k a", "t i | k i", "t u | s u", "m a | m a", "t a")
    labels = [Label(f"concept {n}", str(n)) for n in range(5)]
    [evidence, _] = evidence_for(rows, labels, [(4, "B", "k a"), (4, "B", "k o")])
    assert evidence.alignment == {"B": ["k", "a"], "A": ["t", "a"]}
    k, a = evidence.sounds
    assert (k.sound, k.agree, k.disagree, a.agree, a.disagree) == ("k", 2, 1, 2, 0)
    assert [other.cognate_set for other in (*k.examples, *k.counterexamples)] == ["0", "1", "2"]
    assert k.examples[1].words == {"B": "k i", "A": "t i"}
