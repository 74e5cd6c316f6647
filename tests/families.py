"""A tiny random model of each family, with that family's real tokenizer, as the hub has them."""

import io
import json

import sentencepiece
import torch
import transformers

TEXTS = ["the cat sat on a mat", "a dog ran", "der hund lief", "eine katze sitzt auf der matte"]
_T5 = {"d_model": 24, "d_kv": 12, "d_ff": 48, "num_layers": 2, "num_heads": 2}
_SIZES = {"layers": 2, "attention_heads": 2, "ffn_dim": 48}
_BART = {f"{side}_{key}": n for side in ("encoder", "decoder") for key, n in _SIZES.items()}
_BART |= {"d_model": 24, "scale_embedding": True, "init_std": 0.3, "forced_eos_token_id": None}
_EXPERTS = {
    "nllb_moe": {"num_experts": 3, "encoder_sparse_step": 2, "decoder_sparse_step": 2},
    "switch": {"num_experts": 3, "num_decoder_layers": 2}
    | {f"num_sparse_{side}_layers": 1 for side in ("encoder", "decoder")},
}
_LETTERS = sorted(set("".join(TEXTS) + "EGTnglish:.\n") - {" "})
_PIECES = ["▁", "▁a", "▁the", "at", "er", *_LETTERS]


def _spm(file, texts):
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(texts),
        model_writer=(model := io.BytesIO()),
        vocab_size=34,
        hard_vocab_limit=False,
        minloglevel=2,
    )
    file.write_bytes(model.getvalue())
    processor = sentencepiece.SentencePieceProcessor(model_proto=model.getvalue())
    return [processor.id_to_piece(n) for n in range(3, len(processor))]


def _numbered(tokens):
    return {token: number for number, token in enumerate(dict.fromkeys(tokens))}


def _scored(tokens):
    return [(token, -1.0) for token in dict.fromkeys(tokens)]


def _tokenizer(family, folder):
    fairseq, vocabulary = ["<s>", "<pad>", "</s>", "<unk>"], folder / "vocab.json"
    if family in ("t5", "mt5", "switch"):
        pieces = _scored(["<pad>", "</s>", "<unk>", *_PIECES, "<extra_id_0>"])
        return transformers.T5Tokenizer(vocab=pieces, extra_ids=1)
    if family == "byt5":
        return transformers.ByT5Tokenizer(extra_ids=0)
    if family in ("nllb", "nllb_moe"):
        pieces = _numbered([*fairseq, "▁", "▁a", *_LETTERS])
        return transformers.NllbTokenizer(vocab=pieces, merges=[("▁", "a")])
    if family in ("mbart", "mbart50"):
        kind = {"mbart": transformers.MBartTokenizer, "mbart50": transformers.MBart50Tokenizer}
        return kind[family](vocab=_scored([*fairseq, *_PIECES]))
    if family == "m2m100":
        vocabulary.write_text(json.dumps(_numbered([*fairseq, *_spm(folder / "m", TEXTS)])))
        return transformers.M2M100Tokenizer(str(vocabulary), str(folder / "m"))
    if family in ("marian", "marian_tagged"):
        pieces = [*_spm(folder / "s", TEXTS[:2] * 9 + TEXTS), *_spm(folder / "t", TEXTS[2:] * 9)]
        tags = [">>deu<<", ">>eng<<"] * (family == "marian_tagged")
        vocabulary.write_text(json.dumps(_numbered(["</s>", "<unk>", *pieces, *tags, "<pad>"])))
        return transformers.MarianTokenizer(str(folder / "s"), str(folder / "t"), str(vocabulary))
    letters = ["Ġ", "Ċ", "Ġa", *map(chr, range(33, 127))]
    if family == "bart":
        pieces = _numbered([*fairseq, *letters, "<mask>"])
        return transformers.BartTokenizer(vocab=pieces, merges=[("Ġ", "a")])
    tokenizer = transformers.GPT2Tokenizer(_numbered(["<|endoftext|>", *letters]), [("Ġ", "a")])
    if family in ("llama", "llama_base"):  # a base model may ship a template too
        tokenizer.add_special_tokens({"additional_special_tokens": ["<turn>", "<end>"]})
        tokenizer.chat_template = (
            "{% for m in messages %}<turn>{{ m.role }}\n{{ m.content }}<end>{% endfor %}"
            "{% if add_generation_prompt %}<turn>assistant\n{% endif %}"
        )
    return tokenizer


def _model(family, tokenizer):
    ids = {f"{name}_token_id": getattr(tokenizer, f"{name}_token_id") for name in ("pad", "eos")}
    size = max([len(tokenizer), *getattr(tokenizer, "lang_code_to_id", {}).values()]) + 2
    ids |= {"vocab_size": size, "bos_token_id": tokenizer.bos_token_id}
    if family in ("gpt2", "llama", "llama_base"):
        shape = {"hidden_size": 24, "num_hidden_layers": 2, "num_attention_heads": 2}
        shape |= {"intermediate_size": 48, "initializer_range": 0.3}
        config = transformers.AutoConfig.for_model(family.removesuffix("_base"), **shape, **ids)
        model = transformers.AutoModelForCausalLM.from_config(config)
        if family == "llama":
            stops = [tokenizer.eos_token_id, tokenizer.convert_tokens_to_ids("<end>")]
            model.generation_config.eos_token_id = stops
        return model
    kind = {"byt5": "t5", "mbart50": "mbart", "nllb": "m2m_100", "m2m100": "m2m_100"}
    kind |= {"nllb_moe": "nllb-moe", "switch": "switch_transformers"}
    kind = kind.get(family, family.removesuffix("_tagged"))
    like_t5 = "t5" in kind or family == "switch"
    start = ids["pad_token_id" if like_t5 or kind == "marian" else "eos_token_id"]
    shape = _T5 | {"tie_word_embeddings": family in ("t5", "switch")} if like_t5 else _BART
    shape = shape | _EXPERTS.get(family, {})
    config = transformers.AutoConfig.for_model(kind, decoder_start_token_id=start, **shape, **ids)
    model = transformers.AutoModelForSeq2SeqLM.from_config(config)
    for name, weight in model.named_parameters():
        if "norm.weight" in name:  # or it would repeat its input, which is tied to its output
            weight.data *= torch.randn_like(weight).sign()
    silent = list(set(tokenizer.all_special_ids) - {tokenizer.eos_token_id})
    model.get_input_embeddings().weight.data[silent] /= 3  # or it would write only tags
    if family in ("mt5", "byt5"):  # as they are published
        model.lm_head.weight = torch.nn.Parameter(torch.randn_like(model.lm_head.weight) / 3)
    return model


def tiny_model(family, folder):
    """Saves the model and its tokenizer, and gives their folder."""
    (parts := folder / f"{family}.parts").mkdir()
    torch.manual_seed(0)
    tokenizer = _tokenizer(family, parts)
    tokenizer.save_pretrained(folder / family)
    _model(family, tokenizer).save_pretrained(folder / family)
    return folder / family
