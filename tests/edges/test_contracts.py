"""What must hold of every registered model, bottleneck and estimator, in every pairing."""

from itertools import product

import numpy as np
import pytest
import torch
from torch.testing import assert_close
from toys import GENERAL_ESTIMATORS, SOURCES, TARGETS, plan_of, varied_edges

from sigmagraph import UserError
from sigmagraph.edges.base import Relaxation
from sigmagraph.edges.counts.edge import Counts
from sigmagraph.edges.structured.base import Structured
from sigmagraph.nn.bottlenecks import BOTTLENECKS
from sigmagraph.nn.models.base import MODELS
from sigmagraph.nn.symbols import Symbols
from sigmagraph.training.step.trainer import Trainer

# The structured models, and the estimators that only they or functions take, are in structure/.
# `counts` has no bottleneck and no gradient, and is in test_counts.py.
KINDS = [k for k in MODELS.kinds() if not isinstance(MODELS.parse(k), Structured | Counts)]
KINDS.append("copying")
source, target = Symbols.of(SOURCES), Symbols.of(TARGETS)


def refusal(model, bottleneck, estimator=None):
    """The words with which a combination must be refused, if it cannot work."""
    if bottleneck == "vq" and model in ("pretrained", "copying", "monotonic"):
        return "scores distances"
    exact = "marginal", "reinforce", "ppo", "self_training"
    if bottleneck in ("sparsemax", "entmax") and estimator in exact:
        return "exact likelihoods"
    return None


def configured(config, model, tiny_t5):
    if model == "pretrained":
        own = {"tokenizer": {"kind": "huggingface", "file": tiny_t5}}
        languages = dict.fromkeys(config["languages"], own)
        options = {"kind": model, "name": str(tiny_t5), "lora": 2}
        return config | {"languages": languages, "model": options}
    if model == "copying":
        languages = {name: own | {"vocabulary": "all"} for name, own in config["languages"].items()}
        return config | {"languages": languages, "copy_head": True}
    own = type(MODELS.parse(model)).model_fields
    return config | {
        "model": {"kind": model} | {k: v for k, v in config["model"].items() if k in own}
    }


@pytest.fixture(
    params=[pair for pair in product(KINDS, BOTTLENECKS.kinds()) if not refusal(*pair)],
    ids="-".join,
)
def edges(request, config, tiny_t5):
    model, bottleneck = request.param
    if model == "pretrained":
        config = configured(config, model, tiny_t5)
        network = Trainer(
            plan_of(config, bottleneck=bottleneck, edges=["latin <-> digits", "digits -> greek"])
        ).network
        return network.double().eval().along(("latin", "digits", "latin"))
    options = {"copy_head": True} if model == "copying" else {"model": {"kind": model}}
    return varied_edges(bottleneck, **options)[:2]


def test_an_edge_keeps_its_contract(edges):
    there, back = edges
    close = {"rtol": 1e-5, "atol": 1e-5}  # T5 normalises in single precision

    # A step at a time equals all at once, and a beam of one is greedy.
    said, scores = there.generate(source), there.score(source, target)
    assert_close(said.log_prob, there.score(source, said), **close)
    assert there.search(source, 1).rows() == said.rows()
    found = there.search(source, 3)
    assert_close(found.log_prob, there.score(source.repeat(3), found), **close)

    # Batched equals single, so padding changes nothing.
    for row, (x, z) in enumerate(zip(SOURCES, TARGETS, strict=True)):
        assert there.generate(Symbols.of([x])).rows() == [said.rows()[row]]
        assert_close(there.score(Symbols.of([x]), Symbols.of([z]))[0], scores[row], **close)

    # Only symbols cross a bottleneck.
    for passage in Relaxation(), Relaxation(feedback=False):
        hidden = there.generate(source, passage=passage)
        assert hidden.vectors.requires_grad
        plain = back.score(Symbols.of(hidden.rows()), source)
        assert_close(back.score(hidden, source), plain, rtol=1e-12, atol=0)


def pairings():
    """Triples in which every pair of kinds meets, and meets in a workable triple if it can."""
    triples = list(product(KINDS, BOTTLENECKS.kinds(), GENERAL_ESTIMATORS))
    np.random.default_rng(0).shuffle(triples)
    met = set()
    for a, b, c in sorted(triples, key=lambda triple: bool(refusal(*triple))):
        if not met.issuperset(pairs := [(a, b), (a, c), (b, c)]):
            met.update(pairs)
            yield a, b, c


@pytest.mark.parametrize(("model", "bottleneck", "estimator"), list(pairings()))
def test_a_combination_trains_or_is_refused_with_the_reason(
    config, tiny_t5, model, bottleneck, estimator
):
    config = configured(config, model, tiny_t5) | {"bottleneck": bottleneck, "estimator": estimator}
    config |= {"routes": "latin-digits-greek-latin", "sharing": "edge"}
    config["edges"] = ["latin -> digits", "digits -> greek", "greek -> latin"]
    if words := refusal(model, bottleneck, estimator):
        with pytest.raises(UserError, match=words):
            plan_of(config)
        return
    trainer = Trainer(plan_of(config, {"batch_size": 4, "weight_decay": 0}))
    hops = trainer.network.along(trainer.plan.routes[0].walk)
    before = [[p.clone() for module in edge.modules for p in module.parameters()] for edge in hops]
    assert all(np.isfinite(trainer.step().loss) for _ in range(2))
    after = [[p for module in edge.modules for p in module.parameters()] for edge in hops]
    learned = [not all(map(torch.equal, *weights)) for weights in zip(before, after, strict=True)]
    assert learned == ([False, False, True] if estimator == "back_translation" else [True] * 3)
