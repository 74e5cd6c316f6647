"""Each kind of data gets the tokens, the model and the stages that suit it."""

import random
from string import ascii_lowercase

import pytest
from numpy.random import default_rng
from toys import plan_of

import sigmagraph
from sigmagraph.nn.symbols import Symbols
from sigmagraph.parts import Pattern
from sigmagraph.training.step.batching import Batches
from sigmagraph.training.step.distributed import ONE_PROCESS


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
    assert (found["model.kind"], found["routes"]) == ("monotonic", {"supervised": {}})
    assert "languages.x.vocabulary" not in found


def test_a_lexicon_s_ensemble_shrinks_as_its_text_grows():
    runs = [chosen(LEXICON, unpaired=words(count, seed=1)) for count in (0, 3000, 9000)]
    assert [found.get("ensemble", 1) for found in runs] == [3, 2, 1]
    assert {found["train.optimizer"] for found in runs} == {"muon"}
    assert "ensemble" not in chosen(LEXICON, "ensemble=1")


def test_modifiers_are_tokens_only_if_many_symbols_that_have_them_are_rare():
    common = [(phones + " Aː", word) for word, phones in LEXICON]
    assert chosen(common)["languages.x.tokenizer"] == "word"
    rare = [(phones + "ː" * (n < 25), word) for n, (word, phones) in enumerate(LEXICON)]
    tokenizer, text = Pattern(**chosen(rare)["languages.x.tokenizer"]), "ˈa t͡ʃː kʰː o"
    assert tokenizer.split("t͡ʃː o k") == ["t͡ʃ", "ː", "o", "k"]
    assert tokenizer.join(tokenizer.split(text)) == text


@pytest.mark.parametrize("count", [10, 100])
@pytest.mark.parametrize("form", ["{}({}({},'{}'))", "{}.{}[{}] = {};", "{};{};{};{}"])
def test_programs_and_tags_are_parted_at_their_punctuation(form, count):
    texts = [each[:4] for each in sentences(count, words(8))]
    found = chosen([(" ".join(text).upper(), form.format(*text)) for text in texts] * 3)
    assert found["languages.z.tokenizer"] == {"kind": "pattern", "pattern": r"\w+"}


def test_a_few_single_words_are_spelled_out_but_labels_are_not():
    assert chosen(LEXICON[:3])["languages.x.tokenizer"] == "char"
    labels = ["first_class", "second_class", "neither"]
    found = chosen([(word, labels[n % 3]) for n, word in enumerate(words(60))])
    assert found["languages.z.tokenizer"] == "word"
    forms = [(word, word + ending) for word in words(5) for ending in words(30, seed=1)]
    assert chosen(forms)["languages.x.tokenizer"] == "char"


def test_unpaired_text_and_limits_change_no_tokenizer():
    texts = [" ".join(each) for each in sentences(400, words(3000))]
    pairs = [(text, text.upper()) for text in texts[:100]]
    runs = chosen(pairs), chosen(pairs, unpaired=texts), chosen(pairs, "languages.z.max_length=99")
    assert [found["languages.x.tokenizer"] for found in runs] == [
        {"kind": "bpe", "size": 8000, "min_frequency": 0.2}
    ] * 3


def test_words_stay_whole_where_programs_copy_them_but_not_in_a_near_copy():
    texts = sentences(100, words(3000))
    programs = [(" ".join(text), f"FIND({','.join(text[::-2])})") for text in texts]
    assert chosen(programs)["languages.x.tokenizer"] == "word"
    respelled = [(text, text.replace("a", "e").replace("v", "u")) for text, _ in programs]
    assert chosen(respelled)["languages.x.tokenizer"]["kind"] == "bpe"


def test_words_that_turn_round_get_a_transformer():
    found = chosen([(word, phones[::-1]) for word, phones in LEXICON])
    assert (found["model.kind"], found["train.optimizer"]) == ("transformer", "muon")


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


def test_unpaired_text_brings_a_stage_on_pairs_alone_unless_the_schedule_has_an_opening():
    more = words(300, seed=1)
    assert "train.pairs_first" not in chosen(LEXICON)
    found = chosen(LEXICON, unpaired=more)
    assert 0 < found["train.pairs_first"] < 1 - found["train.refit"]
    for key in "schedule=joint", "schedule.shift_at=0.1":
        planned = chosen(LEXICON, key, unpaired=more)
        assert "train.pairs_first" not in planned and planned["train.steps"] == found["train.steps"]


def test_sentences_in_subwords_go_gently_after_their_pairs():
    texts = [" ".join(each) for each in sentences(400, words(3000))]
    found = chosen([(text, text.upper()) for text in texts[:300]], unpaired=texts[300:])
    assert (found["train.after_pairs"], found["schedule.keep"]) == (0.33, 0.6)


def test_an_optimizer_that_is_set_brings_its_rate():
    pairs = [(word, phones[::-1]) for word, phones in LEXICON]
    assert chosen(pairs)["train.learning_rate"] == 0.006
    assert "train.learning_rate" not in chosen(pairs, "train.optimizer=adamw")


def test_a_few_pairs_on_the_last_edge_leave_the_cycles_on():
    texts = map(" ".join, sentences(205, words(30)))
    rows = [{"x": text, "y": text.upper(), "z": text[::-1]} for text in texts]
    parts = {"xy": rows[:100], "xz": rows[100:200], "yz": rows[200:]}
    corpora = {
        names: {"rows": [{name: row[name] for name in names} for row in own]}
        for names, own in parts.items()
    }
    found = sigmagraph.dry_run({"languages": {n: {} for n in "xyz"}, "corpora": corpora})
    assert "x-y-x" in found["routes"]


def test_subwords_are_not_renamed_and_keep_their_dropout():
    texts = [" ".join(each) for each in sentences(300, words(1000))]
    subwords = [f"languages.{name}.tokenizer=bpe" for name in "xz"]
    found = chosen([(f"who saw {text}", f"SEE ( {text} )") for text in texts], *subwords)
    assert "languages.x.vocabulary" in found and not {"train.rename", "model.dropout"} & {*found}


@pytest.mark.parametrize(
    ("key", "preset"),
    [
        ("copy_head=false", "lexicon"),
        ("model.dropout=0.2", "lexicon"),
        ("model.heads=2", "sentences"),
        ("edges={all: {}, 'x -> z': {model: {heads: 2}}}", "sentences"),
        ("bottleneck=vq", "sentences"),
    ],
)
def test_only_a_key_that_the_monotonic_model_cannot_take_rules_it_out(key, preset):
    assert chosen(LEXICON, key)["preset"] == [preset]


def test_null_switches_a_choice_off():
    assert "train.plateau" in chosen(LEXICON).keys() - chosen(LEXICON, "train.plateau=null").keys()


def test_a_continued_run_takes_a_quarter_of_the_steps(tmp_path):
    rows = [{"x": x, "z": z} for x, z in LEXICON]
    graph = {"languages": {"x": {}, "z": {}}, "corpora": {"pairs": {"rows": rows}}}
    sigmagraph.train(graph, ["train.steps=2", f"out={tmp_path / 'old'}"], progress=False)
    fresh, found = chosen(LEXICON), chosen(LEXICON, f"start_from={tmp_path / 'old'}")
    assert (4 * found["train.steps"], found["routes"]) == (fresh["train.steps"], fresh["routes"])


def dates(count):
    rng, months = random.Random(0), words(12)
    for _ in range(count):
        day, month, year = rng.randint(10, 28), rng.randint(1, 12), rng.randint(1900, 2030)
        text = rng.choice([f"{months[month - 1]} {day}, {year}", f"{day}.{month}.{year}"])
        yield text, f"{year}-{month:02}-{day}"


HAN = [chr(code) for code in range(0x4E00, 0x4E00 + 300)]
NEW_TEXTS = {
    "dates": list(dates(200)),
    "articles": [(word, f"der {word}") for word in words(200)],
    "chinese": [("".join(text) + "。", "".join(text[::-1])) for text in sentences(200, HAN[:30])],
    "slugs": [(" ".join(t[:5]).title(), "-".join(t[:5])) for t in sentences(200, words(900))],
}


@pytest.mark.parametrize("count", [30, 150])
@pytest.mark.parametrize("kind", NEW_TEXTS)
def test_the_chosen_tokens_can_read_and_write_new_texts(kind, count):
    rows = [{"x": x, "z": z} for x, z in NEW_TEXTS[kind]]
    corpora = {"old": {"rows": rows[:count]}, "new": {"rows": rows[150:], "split": "test"}}
    found = sigmagraph.dry_run({"languages": {"x": {}, "z": {}}, "corpora": corpora})
    unknown = max(language["unknown_rate"]["test"] for language in found["languages"].values())
    shared = any("languages.z.vocabulary" in choice["keys"] for choice in found["choices"])
    assert unknown < (0.1 if shared and kind == "dates" else 0.02)  # a new year can be copied


def test_near_copies_are_aligned_also_if_they_are_long_or_have_an_affix():
    for pairs in NEW_TEXTS["slugs"], [(word, f"meng{word}kannya") for word in words(300)]:
        found = chosen(pairs)
        assert (found["preset"], found["languages.z.vocabulary"]) == (["lexicon"], "x")


def test_long_texts_of_relatives_are_no_word_list_and_many_labels_stay_whole():
    rows = [dict.fromkeys("abc", "".join(text * 8)) for text in sentences(60, HAN)]
    graph = {"languages": dict.fromkeys("abc"), "corpora": {"c": {"rows": rows}}}
    assert "a-b" in sigmagraph.dry_run(graph)["routes"]
    labels = words(20, seed=1)
    found = chosen([(word, labels[n % 20]) for n, word in enumerate(words(200))])
    assert found["languages.z.tokenizer"] == "word"


def test_a_language_that_is_named_as_a_vocabulary_keeps_it():
    found = chosen([(word, word + "s") for word in words(50)], "languages.x.vocabulary=z")
    assert found["languages.z.vocabulary"] == "z"


@pytest.mark.parametrize("vocabulary", ["letters", "tags"])
def test_stems_are_renamed_and_tags_beside_them_are_not(vocabulary):
    rows = [{"lemma": w, "form": w + "ed", "tags": "V;PST"} for w in words(30)]
    rows += [{"lemma": w, "form": w + "s", "tags": "N;PL"} for w in words(30, seed=1)]
    languages = {name: {"vocabulary": "letters"} for name in ("lemma", "form")}
    graph = {"languages": languages | {"tags": {"vocabulary": vocabulary}}}
    plan = plan_of(graph | {"corpora": {"c": {"rows": rows}}, "routes": "lemma+tags-form"})
    [route], data = plan.routes, plan.data
    cells = (
        Batches(plan, plan.network(), ONE_PROCESS).draw(route, route.walk, default_rng(0)).source
    )
    read = {name: set() for name in data.languages}
    for name, ids in zip(cells.languages, Symbols(cells.ids, cells.mask).rows(), strict=True):
        read[name].add(data.languages[name].decode(ids))
    assert {text for text in read["tags"] if "\ufffd" not in text} == {"PST;V", "N;PL"}
    assert len(read["lemma"] & {row["lemma"] for row in rows}) < 0.3 * len(read["lemma"])
