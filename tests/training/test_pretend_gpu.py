"""Whole runs of each model on a pretend GPU, which raises where a real one would."""

import pytest
import torch
from families import TEXTS, tiny_model
from pretend_gpu import GPU, DeviceError, PretendGpu
from toys import CHANGES, GENERAL_ESTIMATORS, cipher_rows, cognate_rows

import sigmagraph

slow = pytest.mark.slow
TREES = [
    {"text": text, "label": label}
    for text, label in zip(["a b c a", "b", "c a b b a", "a c", "b c a"], "xyxyy", strict=True)
]


@pytest.fixture(autouse=True)
def gpu():
    with PretendGpu() as gpu:
        yield gpu


def train(graph, *settings, steps=4, resume=False):
    """The run, saved and opened again on the device."""
    settings = [f"train.device={GPU}", "train.precision=bfloat16", "out=run", *settings]
    run = sigmagraph.train(
        graph, [*settings, f"train.steps={steps}"], progress=False, resume=resume
    )
    assert run.network.device == GPU
    return run


def assert_usable(run, rows, source, target):
    sources, targets = ([row[name] for row in rows] for name in (source, target))
    assert run.evaluate(rows)["routes"]
    assert len(run.translate(sources, source, target, beam=2)) == len(rows)
    assert len(run.score(sources, targets, source, target)) == len(rows)
    assert len(run.fill([row | {target: ""} for row in rows])) == len(rows)


def cipher(**changes):
    """Pairs, and unpaired text for round trips."""
    rows = cipher_rows(60)
    corpora = {
        "pairs": {"rows": [{name: row[name] for name in ("latin", "greek")} for row in rows[:30]]},
        "text": {"rows": [{"greek": row["greek"]} for row in rows[30:]]},
    }
    languages = {name: {"tokenizer": "char"} for name in ("latin", "greek")}
    return {"languages": languages, "corpora": corpora} | changes


def assert_learns_cipher(*settings, **changes):
    run = train(cipher(**changes), "train.validate_every=1.0", *settings)
    rows = [{name: row[name] for name in run.languages} for row in cipher_rows(3, seed=1)]
    assert_usable(run, rows, "latin", "greek")


@pytest.mark.parametrize(
    "mistake",
    [
        lambda x: x + torch.ones(2),
        lambda x: torch.ones(2)[x.long()],
        lambda x: torch.stack([x.sum(), torch.tensor(1.0)]),
        lambda x: x.exp()[:1].numpy(),
        lambda x: x.double(),
    ],
)
def test_the_pretend_gpu_refuses_what_a_real_one_does(mistake):
    x = torch.ones(2, device=GPU)
    mistake((x[torch.arange(2)] * torch.tensor(1.0)).cpu())
    with pytest.raises(DeviceError):
        mistake(x)


def test_a_lexicon_with_an_ensemble_a_reranker_a_word_list_and_lookup():
    rows = [{name: row[name] for name in ("North", "East")} for row in cognate_rows(130)]
    corpora = {
        "pairs": {"rows": rows[:100]},
        "words": {"rows": [{"East": row["East"]} for row in rows]},
        "check": {"rows": rows[100:], "split": "valid"},
    }
    graph = {"languages": {"North": {}, "East": {}}, "edges": "North -> East", "corpora": corpora}
    run = train(graph, "routes=supervised", "train.validate_every=1.0")
    assert (run.network.spec.model.kind, run.network.spec.ensemble) == ("monotonic", 3)
    assert "word_list" in run._folder.info().rerankers["North-East"]
    assert_usable(run, rows[98:102], "North", "East")


def test_a_word_list_of_several_languages():
    rows = cognate_rows(104)
    graph = {"languages": dict.fromkeys(CHANGES), "corpora": {"main": {"rows": rows[4:]}}}
    run = train(graph, "train.validate_every=1.0")
    assert run.network.spec.model.kind == "aligner"
    assert_usable(run, rows[:4], "North", "East")
    run.check(rows[:4])


@slow
def test_the_cycle_through_a_row_s_gaps():
    rows = cognate_rows(104)
    table = [*rows[4:28], *(row | {"North": ""} for row in rows[28:])]
    graph = {"languages": dict.fromkeys(CHANGES), "corpora": {"main": {"rows": table}}}
    run = train(graph, "train.validate_every=1.0", "schedule.keep=0.01")
    assert run._folder.info().draws["gaps"]
    assert_usable(run, rows[:4], "East", "North")


@pytest.mark.parametrize(
    "model",
    [
        "transformer",
        "gru",
        pytest.param("decoder_only", marks=slow),
        pytest.param("hmm", marks=slow),
    ],
)
def test_a_model_with_round_trips(model):
    assert_learns_cipher(model=model)


@slow
@pytest.mark.parametrize(
    "setting",
    [
        *(f"estimator={kind}" for kind in GENERAL_ESTIMATORS),
        *(f"bottleneck={kind}" for kind in ("gumbel", "vq", "sparsemax", "entmax")),
    ],
)
def test_an_estimator_or_a_bottleneck(setting):
    model = {"kind": "gru" if "estimator" in setting else "transformer", "width": 16, "layers": 1}
    settings = "estimator=straight_through", "routes=greek-latin-greek", setting
    assert_learns_cipher(*settings, model=model)


@slow
def test_a_run_resumes():
    graph = cipher(model="gru", train={"optimizer": "muon", "lookahead": 1, "keep": "average"})
    train(graph, steps=2)
    assert train(graph, resume=True)._folder.info().steps == 4


@slow
@pytest.mark.parametrize(
    ("parser", "estimator"),
    [
        ("pyramid", "reinforce"),
        ("pyramid", "straight_through"),
        ("shift_reduce", "ppo"),
        ("chart", "sparsemap"),
        ("chart", "relaxed"),
        ("distances", "relaxed"),
    ],
)
def test_a_parser(parser, estimator):
    graph = {
        "languages": {"text": {}, "tree": {"latent": {"trees": "text"}}, "label": {}},
        "edges": ["text -> tree", {"tree -> label": {"model": "recursive"}}],
        "corpora": {"main": {"rows": TREES}},
    }
    run = train(graph, f"model={parser}", f"estimator={estimator}")
    assert len(run.translate(["a b c"], "text", "tree", beam=2)) == 1
    assert run.evaluate(TREES)["routes"]


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("word_classes", []),
        ("grammar", []),
        pytest.param("grammar", ["model.compound=3"], marks=slow),
        pytest.param("word_classes", ["estimator=exact"], marks=slow),
        pytest.param("topics", [], marks=slow),
        pytest.param("soft_programs", [], marks=slow),
        pytest.param("weak_parsing", ["corpora.sums.divide.pairs.question-answer=20"], marks=slow),
    ],
    ids=str,
)
def test_a_shipped_graph_with_a_latent_language(name, settings):
    corpus = "corpora.sums" if name in ("soft_programs", "weak_parsing") else "corpora.main"
    few = [f"{corpus}.source.count=240", f"{corpus}.divide.test=4"]
    assert train(name, *few, *settings, "train.validate_rows=4").evaluate()["routes"]


@pytest.mark.parametrize(
    ("family", "options"),
    [
        ("t5", {"lora": 2, "add_letters": True}),
        pytest.param("nllb", {}, marks=slow),
        pytest.param("marian", {"lora": 2}, marks=slow),
        pytest.param("llama", {"lora": 2}, marks=slow),
        pytest.param("t5", {"frozen": True}, marks=slow),
    ],
    ids=str,
)
def test_a_pretrained_model(family, options, tmp_path):
    model = {"kind": "pretrained", "name": str(tiny_model(family, tmp_path)), **options}
    rows = [{"english": TEXTS[1], "german": TEXTS[2]}, {"english": "a cat", "german": "kätze"}]
    graph = {
        "languages": {name: {"code": f"{name[:3]}_Latn", "max_length": 16} for name in rows[0]},
        "corpora": {"pairs": {"rows": rows}, "text": {"rows": [{"english": "a mat"}]}},
        "model": model,
    }
    if options.get("frozen"):
        graph["edges"] = [{"english -> german": {"model": graph.pop("model")}}, "german -> english"]
    assert_usable(train(graph, "train.lookup=false"), rows, "english", "german")
