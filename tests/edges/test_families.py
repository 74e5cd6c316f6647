"""Each family of pretrained models, against `transformers` as its own manual uses it."""

import shutil

import pytest
import torch
import transformers
from families import TEXTS, tiny_model
from toys import write_corpus, write_graph

import sigmagraph
from sigmagraph.data.text.vocabulary import UNKNOWN

ROWS = [{"english": TEXTS[0], "german": TEXTS[3]}, {"english": TEXTS[1], "german": TEXTS[2]}]
REAL_ROWS = [
    {"english": "The house is wonderful.", "german": "Das Haus ist wunderbar und sehr, sehr alt."},
    {"english": "Two dogs run through the snow, and a child watches.", "german": "Zwei Hunde."},
]
T5 = "translate English to German: {}"
CHAT = "Translate from English to German:\n{}"
PLAIN = "English:\n{}\nGerman:\n"
# By family: the languages' codes, and what its users give it for an English text.
FAMILIES = {
    "t5": (None, T5),
    "mt5": (None, T5),
    "byt5": (None, T5),
    "switch": (None, T5),
    "bart": (None, "{}"),
    "mbart": (("en_XX", "de_DE"), "{}"),
    "mbart50": (("en_XX", "de_DE"), "{}"),
    "m2m100": (("en", "de"), "{}"),
    "nllb": (("eng_Latn", "deu_Latn"), "{}"),
    "nllb_moe": (("eng_Latn", "deu_Latn"), "{}"),
    "marian": (None, "{}"),
    "marian_tagged": (("eng", "deu"), ">>deu<<{}"),
    "gpt2": (None, PLAIN),
    "llama": (None, CHAT),
    "llama_base": (None, PLAIN),
}
REAL = {
    "google-t5/t5-small": T5,
    "google/flan-t5-small": T5,
    "facebook/bart-base": "{}",
    "distilbert/distilgpt2": PLAIN,
    "HuggingFaceTB/SmolLM2-135M-Instruct": CHAT,
}
MOST = 40  # tokens


def encoder_decoder(name, codes, source, target):
    """The log-probability of the target, and the greedy output."""
    model = transformers.AutoModelForSeq2SeqLM.from_pretrained(name, dtype=torch.float32)
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    if codes and hasattr(tokenizer, "src_lang"):
        tokenizer.src_lang, tokenizer.tgt_lang = codes
    batch = tokenizer(source, text_target=target, return_tensors="pt")
    each = model(**batch).logits[0].log_softmax(-1).gather(1, batch.labels.T)[:, 0]
    labels, opening = batch.pop("labels")[0].tolist(), [model.config.decoder_start_token_id]
    if labels[-1] != tokenizer.eos_token_id:  # the first mBART
        each, opening = each[:-1], labels[-1:]
    elif (
        labels[0] != tokenizer(text_target=target, add_special_tokens=False).input_ids[0]
    ):  # a forced token is certain
        each, opening = each[1:], [*opening, labels[0]]
    batch["decoder_input_ids"] = torch.tensor([opening])
    return each.sum().item(), greedy(model, tokenizer, batch, len(opening), tokenizer.eos_token_id)


def decoder_only(name, codes, source, target):
    model = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    end = tokenizer.eos_token_id
    if source.startswith(CHAT.format("")):
        end = tokenizer.get_vocab().get("<end>", end)
        turns = [{"role": "user", "content": source}]
        source = tokenizer.apply_chat_template(turns, tokenize=False, add_generation_prompt=True)
    batch = tokenizer(source, return_tensors="pt")
    ids, length = [*tokenizer(source + target).input_ids, end], batch.input_ids.shape[1]
    labels = torch.tensor([[-100] * length + ids[length:]])
    loss = model(torch.tensor([ids]), labels=labels).loss.item()
    return -loss * (len(ids) - length), greedy(model, tokenizer, batch, length, end)


def greedy(model, tokenizer, batch, given, end):
    model.generation_config = transformers.GenerationConfig()  # BART's would search a beam
    spelled = set(tokenizer.get_vocab().values()) - ({tokenizer.pad_token_id} - {end})
    never = sorted(set(range(model.config.vocab_size)) - spelled)
    limits = {"eos_token_id": end, "pad_token_id": end, "max_new_tokens": MOST}
    if "decoder_input_ids" in batch:
        limits["decoder_start_token_id"] = batch["decoder_input_ids"][0, 0].item()
    ids = model.generate(**batch, **limits, suppress_tokens=never or None)[0, given:]
    return tokenizer.decode(ids, skip_special_tokens=True, clean_up_tokenization_spaces=False)


def assert_as_transformers(name, codes, template, rows, folder, forget=lambda: None):
    causal = not transformers.AutoConfig.from_pretrained(name).is_encoder_decoder
    sources, targets = ([row[side] for row in rows] for side in rows[0])
    with torch.no_grad():
        scores, outputs = zip(
            *(
                (decoder_only if causal else encoder_decoder)(name, codes, template.format(a), b)
                for a, b in zip(sources, targets, strict=True)
            ),
            strict=True,
        )
    long = [dict.fromkeys(rows[0], " ".join("a" * n)) for n in range(17, 40)]  # to lift the limit
    graph = {
        "languages": {
            language: {"code": code, "max_length": MOST if language == "german" else 99}
            for language, code in zip(rows[0], codes or (None, None), strict=True)
        },
        "corpora": {"pairs": write_corpus(folder, "pairs", rows + long, rows[0])},
        "edges": "english -> german",
        "model": {"kind": "pretrained", "name": str(name), "frozen": True},
        "train": {"lookup": False, "hold_out": 0},
    }
    path = sigmagraph.train(write_graph(folder, graph), progress=False).path
    forget()
    run, freely = sigmagraph.load(path), sigmagraph.Decoding(allow_unknown=True)
    assert run.score(sources, targets, "english", "german") == pytest.approx(scores, rel=1e-4)
    found = [best.text for [best] in run.search(sources, "english", "german", decoding=freely)]
    assert [each.replace(UNKNOWN, "").split() for each in found] == [o.split() for o in outputs]
    assert any(map(str.strip, outputs))


@pytest.mark.parametrize("family", FAMILIES)
def test_a_reopened_tiny_model_scores_and_writes_as_transformers_does(family, tmp_path):
    name = tiny_model(family, tmp_path)
    assert_as_transformers(name, *FAMILIES[family], ROWS, tmp_path, lambda: shutil.rmtree(name))


@pytest.mark.slow
@pytest.mark.parametrize("name", REAL)
def test_a_reopened_real_model_scores_and_writes_as_transformers_does(name, tmp_path):
    assert_as_transformers(name, None, REAL[name], REAL_ROWS, tmp_path)
