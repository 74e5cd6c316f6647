"""Each kind of data gets the tokens, the model and the stages that suit it."""

import random
from string import ascii_lowercase

import pytest

import sigmagraph
from sigmagraph.parts import Pattern


def words(count, letters=ascii_lowercase, seed=0):
    rng = random.Random(seed)
    return ["".join(rng.sample(letters, rng.randint(4, 8))) for _ in range(count)]


def sentences(count, vocabulary):
    rng = random.Random(0)
    return [rng.choices(vocabulary, k=rng.randint(6, 12)) for _ in range(count)]


def chosen(pairs, *overrides, unpaired=()):
    corpora = {"pairs": {"rows": [{"x": x, "z": z} for x, z in pairs]}}
    if unpaired:
        corpora["more"] = {"rows": [{"x": text} for text in unpaired]}
    found = sigmagraph.dry_run({"languages": {"x": {}, "z": {}}, "corpora": corpora}, overrides)
    return {key: each["value"] for each in found["choices"] for key in each["keys"]}


LEXICON = [(word, " ".join(word.upper())) for word in words(100)]


def test_a_lexicon_gets_letters_phones_and_the_monotonic_model():
    found = chosen(LEXICON)
    assert (found["languages.x.tokenizer"], found["languages.z.tokenizer"]) == ("char", "word")
    assert (found["model"]["kind"], found["routes"]) == ("monotonic", {"supervised": {}})
    assert "languages.x.vocabulary" not in found


def test_only_a_lexicon_without_other_text_gets_an_ensemble():
    alone, helped = chosen(LEXICON), chosen(LEXICON, unpaired=words(300)[100:])
    assert (alone["train.optimizer"], alone["ensemble"]) == ("muon", 3)
    assert "train.optimizer" not in helped and "ensemble" not in helped
    assert "ensemble" not in chosen(LEXICON, "ensemble=1")


def test_modifiers_are_tokens_only_if_the_pairs_lack_symbols_that_have_them():
    pairs = [(phones + " Aː", word) for word, phones in LEXICON]
    assert chosen(pairs, unpaired=["Aː B C"] * 20)["languages.x.tokenizer"] == "word"
    found = chosen(pairs, unpaired=["Kː B C"] * 20)["languages.x.tokenizer"]
    tokenizer, text = Pattern(**found), "ˈa t͡ʃː kʰː o"
    assert tokenizer.split("t͡ʃː o k") == ["t͡ʃ", "ː", "o", "k"]
    assert tokenizer.join(tokenizer.split(text)) == text


def test_words_that_turn_round_get_a_transformer():
    found = chosen([(word, phones[::-1]) for word, phones in LEXICON])
    assert ("model" in found, found["train.optimizer"]) == (False, "muon")


def test_two_spellings_share_their_letters():
    found = chosen([(word, word.replace("v", "u")) for word in words(100)])
    assert found["languages.x.vocabulary"] == found["languages.z.vocabulary"]


def test_hangul_is_read_as_jamo():
    syllables = [chr(code) for code in range(0xAC00, 0xD7A4, 11)]
    found = chosen(zip(words(100, syllables), words(100), strict=True))
    assert found["languages.x.tokenizer"] == {"kind": "char", "decompose": True}


@pytest.mark.parametrize(("size", "kind"), [(30, "word"), (3000, "bpe")])
def test_sentences_get_subwords_only_if_the_pairs_lack_many_words(size, kind):
    texts = [" ".join(each) for each in sentences(300, words(size))]
    found = chosen([(text, text.upper()) for text in texts])["languages.x.tokenizer"]
    assert (found["kind"] if isinstance(found, dict) else found) == kind


def test_names_that_are_only_copied_are_renamed():
    texts = [" ".join(each) for each in sentences(300, words(1000))]
    found = chosen([(f"who saw {text}", f"SEE ( {text} )") for text in texts])
    assert (found["languages.x.tokenizer"], found["train.rename"]) == ("word", True)


def test_unpaired_text_brings_a_stage_on_pairs_alone_unless_the_run_has_a_plan():
    more = words(300, seed=1)
    assert "train.pairs_first" not in chosen(LEXICON)
    found = chosen(LEXICON, unpaired=more)
    assert 0 < found["train.pairs_first"] < found["train.steps"] - found["train.refit"]
    assert 0 < chosen(LEXICON, "train.steps=50", unpaired=more)["train.pairs_first"] < 1
    planned = chosen(LEXICON, "schedule=joint", unpaired=more)
    assert not planned.keys() & {"train.pairs_first", "train.refit", "train.steps"}


def test_sentences_in_subwords_go_gently_after_their_pairs_unless_the_decay_is_set():
    texts = [" ".join(each) for each in sentences(400, words(3000))]
    pairs, more = [(text, text.upper()) for text in texts[:300]], texts[300:]
    found = chosen(pairs, unpaired=more)
    assert (found["train.after_pairs"], found["schedule"]["keep"]) == (0.33, 0.6)
    assert "train.after_pairs" not in chosen(pairs, "train.weight_decay=0.2", unpaired=more)


def test_a_rate_that_is_set_keeps_its_optimizer():
    pairs = [(word, phones[::-1]) for word, phones in LEXICON]
    assert "train.optimizer" not in chosen(pairs, "train.learning_rate=0.001")


def test_a_few_pairs_on_the_last_edge_leave_the_cycles_on():
    texts = map(" ".join, sentences(205, words(30)))
    rows = [{"x": text, "y": text.upper(), "z": text[::-1]} for text in texts]
    parts = {"xy": rows[:100], "xz": rows[100:200], "yz": rows[200:]}
    corpora = {
        names: {"rows": [{name: row[name] for name in names} for row in own]}
        for names, own in parts.items()
    }
    found = sigmagraph.dry_run({"languages": {n: {} for n in "xyz"}, "corpora": corpora})
    assert not any(each["keys"] == ["routes"] for each in found["choices"])


def test_subwords_are_not_renamed_and_keep_their_dropout():
    texts = [" ".join(each) for each in sentences(300, words(1000))]
    subwords = [f"languages.{name}.tokenizer=bpe" for name in "xz"]
    found = chosen([(f"who saw {text}", f"SEE ( {text} )") for text in texts], *subwords)
    assert "languages.x.vocabulary" in found and not {"train.rename", "model.dropout"} & {*found}


@pytest.mark.parametrize("key", ["copy_head=false", "edges={'x -> z': {copy_head: false}}"])
def test_a_word_on_the_copy_head_keeps_the_transformer(key):
    assert "model" not in chosen(LEXICON, key)


def test_null_switches_a_choice_off():
    assert "train.plateau" in chosen(LEXICON).keys() - chosen(LEXICON, "train.plateau=null").keys()


def test_a_continued_run_takes_a_quarter_of_the_steps(tmp_path):
    rows = [{"x": x, "z": z} for x, z in LEXICON]
    graph = {"languages": {"x": {}, "z": {}}, "corpora": {"pairs": {"rows": rows}}}
    sigmagraph.train(graph, ["train.steps=2", f"out={tmp_path / 'old'}"], progress=False)
    fresh, found = chosen(LEXICON), chosen(LEXICON, f"start_from={tmp_path / 'old'}")
    assert (4 * found["train.steps"], found["routes"]) == (fresh["train.steps"], fresh["routes"])
