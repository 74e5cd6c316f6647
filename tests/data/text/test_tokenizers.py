import pytest
from hypothesis import given
from hypothesis import strategies as st

from sigmagraph.data.text.language import Language, LanguageOptions
from sigmagraph.data.text.learning import learn_languages
from sigmagraph.data.text.normalisation import trimmed
from sigmagraph.data.text.vocabulary import UNK

TEXTS = [
    "the cat sat on the mat, then the cat left",
    "می\u200cخواهم بروم",
    "क्\u200dष हिन्दी भाषा",
    "👩\u200d👩\u200d👧 🇳🇴",
    "日本語のテキスト\u3000ｶﾀｶﾅ",
    "ภาษาไทย ქართული ኢትዮጵያ 𐎠𐎡𐎢",
    "</s> <pad> <unk> a▁b ##c Ġd \ufffd",
    "oui\u202f! ﬁ ½",
]
KINDS = [
    "char",
    "bpe",
    "unigram",
    *(
        {"kind": "pattern", "pattern": p}
        for p in (r"\w+", r"\S+", "ab|a", r"(?<=a)b+|^a+|\b", " ?a*")
    ),
]
any_text = st.one_of(st.text(), st.text("ab -\u200d\u0301▁\t\n\xa0")).map(trimmed)
any_text = any_text.filter(lambda text: text == trimmed(text))  # a blank may hide a byte-order mark


def learn(texts, **options):
    return learn_languages({"x": LanguageOptions(**options)}, lambda _: texts)["x"]


@pytest.mark.parametrize("kind", ["word", *KINDS])
def test_training_text_comes_back_from_ids_also_after_saving(kind):
    learned = learn(TEXTS * 2, tokenizer=kind)
    restored = Language.restore(learned.options, learned.state_dict())
    for text in TEXTS:
        assert restored.encode(text) == learned.encode(text)
        assert min(restored.encode(text)) > UNK  # no text is taken for a special symbol
        assert restored.decode(restored.encode(text)) == text


@pytest.mark.parametrize("kind", KINDS)
def test_any_text_comes_back_from_tokens(kind):
    language = learn([*TEXTS, "ab ab aab"] * 2, tokenizer=kind, normalize="none")

    @given(any_text)
    def check(text):
        assert language.tokenizer.join(language.split(text)) == text

    check()


@pytest.mark.parametrize("kind", ["bpe", "unigram"])
@given(texts=st.lists(any_text.filter(bool), min_size=1, max_size=4))
def test_subwords_cover_any_training_text(kind, texts):
    language = learn(texts, tokenizer=kind, normalize="none")
    assert [language.decode(language.encode(text)) for text in texts] == texts


@pytest.mark.parametrize("kind", ["bpe", "unigram"])
def test_subwords_merge_and_cover_new_words(kind):
    words = [
        stem + end for stem in ("walk", "talk", "jump", "look") for end in ("", "s", "ed", "ing")
    ]
    language = learn(words[:-1] * 20, tokenizer={"kind": kind, "size": 40})
    ids = language.encode("looking")
    assert len(ids) <= 4
    assert language.decode(ids) == "looking"


def test_shared_vocabulary_and_its_limits():
    options = {name: LanguageOptions(vocabulary="both", lowercase=name == "x") for name in "xz"}
    texts = {"x": ["A b b", "c"], "z": ["b D D"]}
    x, z = learn_languages(options, texts.get).values()
    assert x.vocabulary.tokens == z.vocabulary.tokens == ["b", "D", "a", "c"]
    assert learn(["a a a b b c"], min_count=2).vocabulary.tokens == ["a", "b"]
    assert learn(["a a a b b c"], max_vocabulary=1).encode("a b") == [UNK + 1, UNK]


def test_a_ready_made_tokenizer_is_copied_into_the_language(tmp_path):
    from tokenizers import ByteLevelBPETokenizer

    peer = ByteLevelBPETokenizer()
    peer.train_from_iterator(TEXTS[:1] * 3, special_tokens=["</s>"], show_progress=False)
    peer.save(str(file := tmp_path / "tokenizer.json"))
    learned = learn(TEXTS[:1], tokenizer={"kind": "huggingface", "file": file})
    file.unlink()
    language = Language.restore(learned.options, learned.state_dict())
    assert language.split(TEXTS[0]) == peer.encode(TEXTS[0]).tokens
    assert len(language.split("</s>")) > 1
    assert [language.decode(language.encode(text)) for text in TEXTS] == TEXTS


@pytest.mark.slow
def test_tokenizers_from_the_hub(caplog):
    lossless = learn(TEXTS, tokenizer={"kind": "huggingface", "name": "openai-community/gpt2"})
    assert [lossless.decode(lossless.encode(text)) for text in TEXTS] == TEXTS
    assert "loses text" not in caplog.text
    lossy = learn(TEXTS, tokenizer={"kind": "huggingface", "name": "google-t5/t5-small"})
    assert lossy.decode(lossy.encode(TEXTS[0])) == TEXTS[0]
    assert "loses text" in caplog.text
