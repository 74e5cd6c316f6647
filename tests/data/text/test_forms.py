"""Text comes back as the user wrote it, and unseen spellings are read as their twins."""

import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sigmagraph.data.text.language import Language, LanguageOptions
from sigmagraph.data.text.learning import learn_languages
from sigmagraph.data.text.normalisation import trimmed
from sigmagraph.data.texts import Texts

DECOMPOSE = {"kind": "char", "decompose": True}
WORDY = {"kind": "pattern", "pattern": r"\w+"}
WRITTEN = [
    ["m a\u0303 w", "f i\u0303"],
    ["\u1112\u1161\u11ab", "\u1100\u1173\u11af"],  # jamo
    ["한글", "caf\xe9"],
    ["\xe7 a\u0303 o\u0303"],  # in neither normal form
    ["\u095b\u0930\u093e", "\u0628\u0651\u064e", "\u1f71\uf900"],  # NFC changes each
    ["oui\xa0!", "5\u2009kg", "a\tb\u3000c"],
    ["def f():\n    return 1\r\nf()", "a\u2028b"],
]


def learn(texts, **options):
    """A language as a run restores it."""
    learned = learn_languages({"x": LanguageOptions(**options)}, lambda _: Texts.of(texts))["x"]
    return Language.restore(learned.options, learned.state_dict())


def through(language, text):
    return language.decode(language.encode(text))


@pytest.mark.parametrize("tokenizer", ["word", "char", DECOMPOSE, WORDY, "bpe", "unigram"])
def test_training_text_comes_back_byte_for_byte(tokenizer, caplog):
    for texts in WRITTEN:
        language = learn(texts, tokenizer=tokenizer)
        assert [through(language, text) for text in texts] == texts
        assert [through(language, unicodedata.normalize("NFD", text)) for text in texts] == texts
    assert not caplog.text


@given(st.lists(st.lists(st.text().map(trimmed).map(trimmed).filter(bool), min_size=1), max_size=3))
def test_any_cells_wait_on_disk_unchanged(cells):
    assert list(Texts.of(cells).cells()) == cells


@given(st.text("ab \n\t\xa0\u202f\u2028").map(trimmed))
def test_words_lose_only_repeated_spaces(text):
    language = learn(["a\nb"])
    back = language.join(language.split(text))
    assert back.replace(" ", "") == text.replace(" ", "")
    assert back == text or "  " in text


def test_the_model_sees_the_letters_that_the_text_has_unless_they_are_decomposed():
    assert learn(["\u1112\u1161\u11ab"], tokenizer="char").split("한") == [*"\u1112\u1161\u11ab"]
    assert learn(["한"], tokenizer="char").split("\u1112\u1161\u11ab") == ["한"]
    parted = learn(["한", "그\xe9a"], tokenizer=DECOMPOSE)
    assert parted.split("한\xe9") == [*"\u1112\u1161\u11abe\u0301"]
    assert through(parted, "간\xe1") == "간\xe1"  # neither letter was seen whole


def test_two_spellings_become_the_usual_one_with_a_warning_or_as_asked(caplog):
    texts = ["e\u0301", "e\u0301", "\xe9"]
    assert learn(texts).vocabulary.tokens == ["e\u0301"]
    assert "normalize=none" in caplog.text
    assert learn(texts, normalize="none").vocabulary.tokens == ["e\u0301", "\xe9"]
    assert learn(texts, normalize="nfc").vocabulary.tokens == ["\xe9"]
    assert learn(["\xe9"], normalize="nfd").vocabulary.tokens == ["e\u0301"]


def test_turkish_casing(caplog):
    texts = ["İzmir", "Ilık", "I\u0307z"]
    assert learn(texts, lowercase="turkish").vocabulary.tokens == ["iz", "izmir", "ılık"]
    assert not caplog.text
    assert learn(texts, lowercase=True).vocabulary.tokens == ["ilık", "iz", "izmir"]
    assert "lowercase=turkish" in caplog.text


@pytest.mark.parametrize("tokenizer", ["word", "char", WORDY, "bpe"])
@pytest.mark.parametrize(
    ("seen", "given"),
    [
        ("it isn't", "it isn\u2019t"),
        ("it isn\u2019t", "it isn't"),
        ("river", "RIVER"),
        ("RIVER", "River"),
        ("river", "Ri\xadver\u200e"),
        ("a b", "a\u200b b"),
        ("a b", "a\xa0b"),
        ("fin 12", "ﬁn \uff11\uff12"),
        ("ılık iz", "ILIK İZ"),
    ],
)
def test_an_unseen_form_is_read_as_its_twin(tokenizer, seen, given):
    language = learn([seen] * 2, tokenizer=tokenizer)
    reading = language.reading(given)
    assert language.join(reading.tokens).split() == seen.split()
    assert not reading.unknown


def test_a_seen_form_stays_and_the_nearest_twin_wins():
    language = learn(["can't can't Can't Sie sie sie"])
    assert language.reading("Sie Can\u2019t SIE no") == (
        ["Sie", "Can't", "sie", "no"],
        ("no",),
        (("Can\u2019t", "Can't"), ("SIE", "sie")),
    )


def test_a_token_that_only_the_other_language_of_a_vocabulary_has_is_unseen():
    options = dict.fromkeys("xz", LanguageOptions(vocabulary="both", tokenizer="char"))
    x = learn_languages(options, {"x": ["ab"], "z": ["AQ"]}.get)["x"]
    assert x.reading("AbQ") == ([*"abQ"], ("Q",), (("A", "a"),))
