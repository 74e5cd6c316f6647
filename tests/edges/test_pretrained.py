"""Hugging Face encoder-decoders as edges."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers
from toys import plan_of, write_corpus, write_graph

import sigmagraph
from sigmagraph import UserError
from sigmagraph.data.text.vocabulary import UNKNOWN
from sigmagraph.training.step.trainer import Trainer

T5 = "google-t5/t5-small"
SENTENCES = [
    {
        "english": "The house is wonderful.",
        "german": "Das Haus ist wunderbar und sehr, sehr alt, sagt man.",
    },
    {
        "english": "Two dogs run through the snow, and a child watches them.",
        "german": "Zwei Hunde.",
    },
    {
        "english": "Thank you!",
        "german": "Vielen Dank, dass Sie heute Abend zu uns in die Stadt gekommen sind!",
    },
]


def own_translations(name, texts, most):
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    model = transformers.AutoModelForSeq2SeqLM.from_pretrained(name)
    batch = tokenizer(texts, return_tensors="pt", padding=True, return_token_type_ids=False)
    ids = model.generate(**batch, max_new_tokens=most, suppress_tokens=[tokenizer.pad_token_id])
    return [text.strip() for text in tokenizer.batch_decode(ids, skip_special_tokens=True)]


def test_a_run_holds_the_whole_model_and_names_no_code(config, tiny_t5, tmp_path):
    """These languages keep their own tokenizers, so text passes to and from the model."""
    model = {
        "kind": "pretrained",
        "name": str(shutil.copytree(tiny_t5, tmp_path / "t5")),
        "max_length": 9,
    }
    config["edges"] = [{"latin -> digits": {"model": model | {"prefix": "ab"}}}, "digits -> greek"]
    sigmagraph.train(write_graph(tmp_path, config), ["train.steps=0", "out=run"], progress=False)
    shutil.rmtree("t5")
    blueprints = json.loads(Path("run/pretrained.json").read_text())
    next(iter(blueprints.values()))["config"] |= {
        "auto_map": {"AutoModelForSeq2SeqLM": "gone.Model"},
        "_attn_implementation": "gone",
    }
    Path("run/pretrained.json").write_text(json.dumps(blueprints))
    freely = sigmagraph.Decoding(allow_unknown=True)
    found = sigmagraph.load("run").search(["cafe", "b"], "latin", "digits", [], decoding=freely)
    expected = own_translations(tiny_t5, ["abcafe", "abb"], 9)
    assert [best.text.replace(UNKNOWN, "") for [best] in found] == expected != ["", ""]


def test_gradients_cross_only_with_the_models_tokenizer(config, tiny_t5):
    model = {"kind": "pretrained", "name": str(tiny_t5), "max_length": 9}
    config["edges"] = ["all", {"latin -> digits": {"model": model}}]
    config["routes"] = ["latin-digits-latin", "digits-latin-digits"]
    with pytest.raises(UserError, match="that model's tokenizer"):
        plan_of(config, estimator="straight_through")
    by_text = Trainer(plan_of(config))
    assert {by_text.step().route.name for _ in range(6)} == set(config["routes"])

    for name in "latin", "digits":
        config["languages"][name] = {"tokenizer": {"kind": "huggingface", "file": tiny_t5}}
    assert_cycles_give_gradients(Trainer(plan_of(config, estimator="straight_through")))


def assert_cycles_give_gradients(trainer):
    """Each route's first hop is reached only through the bottleneck."""
    for route in trainer.plan.routes:
        trainer.network.zero_grad()
        source, target, *_ = trainer.batches.draw(route, route.walk, np.random.default_rng(0))
        trainer.objective(route.name, route.walk, source, target, 0)[0].backward()
        for edge in trainer.network.along(route.walk):
            gradients = [
                p.grad for module in edge.modules for p in module.parameters() if p.grad is not None
            ]
            assert 0 < torch.nn.utils.get_total_norm(gradients) < torch.inf


@pytest.fixture
def sentences(tmp_path):
    return {
        "languages": {
            name: {"tokenizer": {"kind": "huggingface", "name": T5}} for name in SENTENCES[0]
        },
        "corpora": {"pairs": write_corpus(tmp_path, "pairs", SENTENCES, SENTENCES[0])},
        "edges": [
            {
                "english -> german": {
                    "model": {
                        "kind": "pretrained",
                        "name": T5,
                        "prefix": "translate English to German: ",
                    }
                }
            },
            "german -> english",
        ],
    }


@pytest.mark.slow
@pytest.mark.parametrize("tokenizer", ["the model's", "word"])
def test_untrained_t5_translates_as_its_own_generate_does(sentences, tokenizer, tmp_path):
    if tokenizer == "word":
        sentences["languages"] = {"english": {}, "german": {}}
    run = sigmagraph.train(write_graph(tmp_path, sentences), ["train.steps=0"], progress=False)
    texts = [row["english"] for row in SENTENCES] + ["Nobody has seen this sentence before."]
    expected = own_translations(T5, [f"translate English to German: {text}" for text in texts], 50)
    assert expected[0] == "Das Haus ist wunderbar."
    assert run.translate(texts, "english", "german", via=[]) == expected


@pytest.mark.slow
def test_cycles_through_t5_give_gradients(sentences):
    routes = ["english-german-english", "german-english-german"]
    assert_cycles_give_gradients(
        Trainer(plan_of(sentences, routes=routes, estimator="straight_through"))
    )
