"""Adapters, shared backbones, new tags and letters, and frozen teachers."""

import json
import shutil
from pathlib import Path

import pytest
import torch
from families import TEXTS, tiny_model
from safetensors.torch import load_file, save_file
from torch.testing import assert_close
from toys import at_step, plan_of, weights_of, write_corpus, write_graph

import sigmagraph
from sigmagraph import UserError
from sigmagraph.data.text.pretrained import PretrainedTokenizer
from sigmagraph.edges.pretrained.edge import PretrainedEdge
from sigmagraph.nn.kernel.linear import WideLinear
from sigmagraph.training.step.trainer import Trainer

CODES = {"english": "eng_Latn", "german": "deu_Latn", "sorbian": "hsb_Latn"}
ROWS = [
    {"english": TEXTS[0], "german": TEXTS[3], "sorbian": "kóčka"},
    {"english": TEXTS[1], "german": TEXTS[2], "sorbian": "muž"},
]


@pytest.fixture
def adapted(config, tiny_t5):
    """The cipher triangle on one model with adapters."""
    model = {"kind": "pretrained", "name": str(tiny_t5), "lora": 2}
    # A model with random weights writes on to the limit.
    languages = {name: {"max_length": 12} for name in config["languages"]}
    return config | {"languages": languages, "model": model, "train": {}}


@pytest.fixture
def tagged(tmp_path):
    return {
        "languages": {name: {"code": code} for name, code in CODES.items()},
        "corpora": {"pairs": write_corpus(tmp_path, "pairs", ROWS, CODES)},
        "model": {"kind": "pretrained", "name": str(tiny_model("nllb", tmp_path)), "lora": 8},
        "train": {"hold_out": 0, "lookup": False},
    }


def size_of(weights):
    return sum(each.numel() for each in weights.values())


@pytest.mark.parametrize("sharing", ["language", "edge"])
def test_the_run_has_the_backbone_once_and_checkpoints_not_at_all(adapted, tiny_t5, sharing):
    del adapted["corpora"]["exam"]
    graph = write_graph(Path(), adapted | {"sharing": sharing})
    run = sigmagraph.train(graph, ["train.steps=12"], progress=False)
    published, saved = weights_of(tiny_t5), weights_of(run.path)
    checkpoint = load_file(max((run.path / "checkpoints").iterdir()))
    for weight in (each for each in published.values() if each.dim() == 2):
        assert sum(torch.equal(weight, each) for each in saved.values()) == 1
        assert not any(each.shape == weight.shape for each in checkpoint.values())
    adapters = {name.split(".")[0] for name in saved if "lora_B" in name and saved[name].any()}
    assert len(run.network.backbones) == {"language": 1, "edge": 6}[sharing] and adapters


def test_the_optimizer_and_the_average_hold_only_the_adapters(adapted):
    trainer = Trainer(plan_of(adapted, {"optimizer": "muon"}))
    [ours], [mean] = trainer.network.backbones, trainer.teacher.backbones
    for (name, weight), other in zip(ours.named_parameters(), mean.parameters(), strict=True):
        assert (weight is other) == ("lora" not in name)
    groups = *trainer.optimizer.param_groups, *trainer.muon.param_groups
    assert all(weight.requires_grad for group in groups for weight in group["params"])


@pytest.mark.slow
def test_an_adapted_run_resumes_exactly(adapted, monkeypatch):
    graph, steps = write_graph(Path(), adapted), ["train.steps=10", "train.checkpoint_every=2"]
    whole = sigmagraph.train(graph, [*steps, "out=whole"], progress=False)
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        at_step(patch, 7, lambda _: 1 / 0)
        sigmagraph.train(graph, [*steps, "out=parts"], progress=False)
    parts = sigmagraph.train(graph, [*steps, "out=parts"], progress=False, resume=True)
    assert_close(weights_of(parts.path), weights_of(whole.path), rtol=0, atol=0)


def test_adapters_are_not_resumed_on_other_weights(adapted):
    trainer = Trainer(plan_of(adapted))
    adapted["model"]["name"] = str(shutil.copytree(adapted["model"]["name"], "other"))
    weights = weights_of("other")
    next(iter(weights.values())).add_(0.01)
    save_file(weights, "changed")
    Path("changed").replace("other/model.safetensors")
    with pytest.raises(UserError, match="other weights than when this run began"):
        Trainer(plan_of(adapted)).load_state_dict(trainer.state_dict())


def test_the_rate_follows_from_the_model_and_spares_the_other_edges(adapted, config):
    train = plan_of(adapted).experiment.train
    assert (train.learning_rate, train.weight_decay, train.pretrained_rate) == (3e-3, 0, None)
    whole = adapted["model"] | {"lora": None}
    config["edges"] = ["all", {"latin -> digits": {"model": whole}}]
    trainer = Trainer(plan_of(config | {"train": {"warmup": 0}}, routes="latin-digits"))
    before = torch.nn.utils.parameters_to_vector(trainer.network.backbones[0].parameters())
    trainer.step()
    after = torch.nn.utils.parameters_to_vector(trainer.network.backbones[0].parameters())
    assert (after - before).abs().max().item() == pytest.approx(3e-4, rel=0.01)  # as Adam's first
    assert trainer.options.learning_rate == 3e-3


def test_edges_that_a_prefix_cannot_tell_apart_get_a_model_each(adapted):
    adapted["model"]["prefix"] = "ab"
    assert len(plan_of(adapted).network().backbones) == 6


def test_a_code_is_never_guessed(tagged, caplog):
    plan_of(tagged)
    assert "gets the new tag <hsb_Latn>" in caplog.text and caplog.text.count("new tag") == 1
    with pytest.raises(UserError, match=r"no tag for 'hsb_Latn'"):
        plan_of(tagged | {"model": tagged["model"] | {"lora": None, "frozen": True}})
    tagged["languages"]["german"] = {}
    with pytest.raises(UserError, match=r"no tag for 'german'\. Set languages\.german\.code"):
        plan_of(tagged)


@pytest.mark.slow
def test_new_tags_and_letters_are_learned_saved_and_added_to(tagged, caplog):
    plan_of(tagged)
    assert "can neither read nor write the letters ó č ž" in caplog.text
    tagged["model"]["add_letters"] = True
    overrides = [
        "train.steps=250",
        "train.learning_rate=0.02",
        "routes=[english-sorbian,english-german]",
    ]
    first = sigmagraph.train(write_graph(Path(), tagged), overrides, progress=False).path
    shutil.copytree(first, "moved")
    sources = [row["english"] for row in ROWS]
    run = sigmagraph.load("moved")
    assert run.translate(sources, "english", "sorbian") == [row["sorbian"] for row in ROWS]
    assert not set("óčž") & set("".join(run.translate(sources, "english", "german")))

    rows = [{"english": TEXTS[1], "kven": "miäs"}]
    more = {
        "languages": {"kven": {"code": "fkv_Latn"}},
        "corpora": {"more": write_corpus(Path(), "more", rows, rows[0])},
    }
    grown = sigmagraph.train(more, ["start_from=moved", "train.steps=0"], progress=False)
    assert grown.network.backbones[0].added[-2:] == ["ä", "<fkv_Latn>"]
    assert grown.translate(sources, "english", "sorbian") == [row["sorbian"] for row in ROWS]


@pytest.mark.parametrize("family", ["gpt2", "marian", "mbart"])
@pytest.mark.parametrize("estimator", ["back_translation", "straight_through", "reinforce"])
def test_an_estimator_trains_adapters_or_is_refused(tagged, tmp_path, family, estimator):
    tagged["model"]["name"] = str(tiny_model(family, tmp_path))
    tagged |= {"routes": "english-german-english", "estimator": estimator}
    if family == "marian" and estimator == "straight_through":  # it reads German in other pieces
        with pytest.raises(UserError, match="that model's tokenizer"):
            plan_of(tagged)
        return
    trainer = Trainer(plan_of(tagged))
    assert 0 < abs(trainer.step().loss) < 1000
    assert all(w.any() for name, w in trainer.network.named_parameters() if "lora_B" in name)


def test_a_frozen_model_is_refused_where_it_could_not_know_the_direction(tagged, tmp_path):
    model = {"kind": "pretrained", "name": str(tiny_model("marian", tmp_path)), "frozen": True}
    with pytest.raises(UserError, match="frozen it goes one way"):
        plan_of(tagged | {"model": model})


def test_a_frozen_teacher_grounds_the_way_back_and_translates_each_text_once(
    config, tiny_t5, monkeypatch
):
    teacher = {"kind": "pretrained", "name": str(tiny_t5), "frozen": True, "max_length": 9}
    config["corpora"] = {name: config["corpora"][name] for name in config["languages"]}
    config["edges"] = [
        {"latin -> digits": {"model": teacher}},
        "digits -> latin",
        "latin <-> greek",
    ]
    plan = plan_of(config)
    assert [route.name for route in plan.routes] == ["latin-digits-latin"]
    assert plan.grounded == {("latin", "digits"), ("digits", "latin")}

    seen, search = [], PretrainedEdge.search
    monkeypatch.setattr(
        PretrainedEdge, "search", lambda e, s, *a: seen.extend(s.rows()) or search(e, s, *a)
    )
    run = sigmagraph.train(write_graph(Path(), config), ["train.steps=40"], progress=False)
    assert 400 <= len(seen) < 410  # of 1,280 draws; a search is repeated for an unknown token
    assert run.route("digits", "latin") == ("digits", "latin")
    saved = weights_of(run.path).values()
    assert all(any(torch.equal(w, each) for each in saved) for w in weights_of(tiny_t5).values())


@pytest.mark.slow
def test_adapters_without_pairs_give_way_to_a_pivot_that_had_some(adapted):
    run = sigmagraph.train(adapted, ["train.steps=60", "train.batch_size=4"], progress=False)
    assert run.graph.edges["latin", "greek"]["grounded"]
    assert run.route("latin", "greek") == ("latin", "digits", "greek")
    assert run.route("latin", "digits") == ("latin", "digits")


def test_a_teacher_teaches_a_pivot_beside_pairs(config, tiny_t5):
    teacher = {"kind": "pretrained", "name": str(tiny_t5), "frozen": True}
    config["languages"] = dict.fromkeys(config["languages"])
    config["edges"] = [{"greek -> latin": {"model": teacher}}, "latin <-> digits"]
    assert "greek-latin-digits" in [route.name for route in plan_of(config).routes]


@pytest.mark.parametrize(
    "keys", [{"model": {"lora": 2, "prefix": "ab"}}, {"model": {"lora": None}, "sharing": "edge"}]
)
def test_a_frozen_edge_keeps_its_backbone_when_the_graph_grows(adapted, keys):
    adapted |= keys | {"model": adapted["model"] | keys["model"]}
    adapted["edges"] = ["digits -> latin", "digits -> greek"][: 1 + ("sharing" in keys)]
    corpora = {name: adapted["corpora"][name] for name in ("stone", "tablet")}
    if "sharing" not in keys:
        del adapted["languages"]["greek"], corpora["tablet"]
    old = sigmagraph.train(adapted | {"corpora": corpora}, ["train.steps=9"], progress=False)
    more = {"languages": {}, "corpora": corpora, "edges": "latin -> digits", "freeze": True}
    grown = sigmagraph.train(more, [f"start_from={old.path}", "train.steps=9"], progress=False)
    pair = ["3 1 6 5"], ["cafe"], "digits", "latin"
    assert grown.score(*pair) == old.score(*pair)


def test_a_line_is_translated_alike_beside_a_longer_one(tagged):
    run = sigmagraph.train(tagged, ["train.steps=1", "routes=english-german"], progress=False)
    lines = TEXTS[1], " ".join(TEXTS * 2)
    alone = [run.translate([line], "english", "german")[0] for line in lines]
    assert run.translate(lines, "english", "german") == alone


@pytest.mark.parametrize("family", ["t5", "mbart50", "marian_tagged", "gpt2"])
def test_text_that_looks_like_a_special_token_stays_text(tmp_path, family):
    tokenizer = PretrainedTokenizer(name=str(tiny_model(family, tmp_path))).fit(())
    tokens = tokenizer.split(text := ">>deu<< a </s> <pad> <unk> de_DE <|endoftext|> a")
    assert tokenizer.join(tokens) == text
    assert {">>deu<<", *tokenizer.backend.all_special_tokens}.isdisjoint(tokens)


def test_a_damaged_tokenizer_is_named(adapted):
    del adapted["corpora"]["exam"]
    path = sigmagraph.train(write_graph(Path(), adapted), ["train.steps=0"], progress=False).path
    saved = json.loads((path / "pretrained.json").read_text())
    for each in saved.values():
        each["tokenizer"]["learned"] = each["tokenizer"]["learned"][400:]
    (path / "pretrained.json").write_text(json.dumps(saved))
    with pytest.raises(UserError, match=r"pretrained\.json is missing or damaged"):
        sigmagraph.load(path)


@pytest.mark.parametrize("shape", [(1, 7), (3, 5, 7), (40, 7)])
def test_a_wide_linear_map_is_a_linear_map(shape):
    linear, x = WideLinear(7, 13), torch.randn(shape)
    with torch.no_grad():
        assert_close(linear(x), x @ linear.weight.T + linear.bias)
