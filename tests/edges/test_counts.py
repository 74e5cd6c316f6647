"""The model `counts`: as an edge of its own, as a teacher, and beside a neural model."""

from collections import Counter

import numpy as np
import pytest
import torch
from inflections import graph_of, paradigms, rows_of, stems
from torch.testing import assert_close
from toys import cipher_rows, plan_of

import sigmagraph
from sigmagraph import Decoding, UserError
from sigmagraph.decoding.sampling import sample
from sigmagraph.edges.counts.moves import classes_of
from sigmagraph.edges.counts.weights import Weights
from sigmagraph.graph.paths import Path
from sigmagraph.inference.proposing import propose
from sigmagraph.runs.folder import RunFolder
from sigmagraph.training.step.trainer import Trainer

ALONE = Decoding(rerank=False, lookup=False)
WORD_PHONES = Path.of("word", "phones")


def spoken(word):
    """l is silent at the end, g is soft before e and i, and v is two sounds."""
    word = word.removesuffix("l").replace("ge", "je").replace("gi", "ji").replace("v", "fw")
    return " ".join(word.upper())


def lexicon(count, seed):
    words = [stem + "l" * (n % 3 == 0) for n, stem in enumerate(stems(count, seed))]
    return [{"word": word, "phones": spoken(word)} for word in words]


@pytest.fixture(scope="module")
def counted(tmp_path_factory, store):
    out = tmp_path_factory.mktemp("counted") / "run"
    return sigmagraph.train(graph_of(lexicon(150, 0), model="counts", out=out), progress=False)


def test_it_learns_additions_drops_and_contexts_in_no_steps(counted):
    exam = lexicon(60, 1)
    beams = counted.search([row["word"] for row in exam], "word", "phones", decoding=ALONE)
    assert sum(b[0].text == row["phones"] for b, row in zip(beams, exam, strict=True)) >= 57
    assert RunFolder(counted.path).info().steps == 0


def test_its_lists_are_distinct_and_scored_as_single_pairs_are(counted):
    edge = counted.network.double().edges["word", "phones"]
    source = edge.source.read(words := ["gevagil", "ba", "lll"])
    found = edge.search(source, 4)
    assert_close(found.log_prob, edge.score(source.repeat(4), found))
    assert len({*map(tuple, found.rows()[:4])}) == 4
    assert (found.log_prob.view(3, 4).diff() <= 0).all()
    assert (found.log_prob.view(3, 4).exp().sum(1) <= 1).all()
    for row, word in enumerate(words):
        assert edge.search(edge.source.read([word]), 4).rows() == found.rows()[4 * row :][:4]


def test_samples_come_as_often_as_their_scores_say():
    rows = [{"a": stem, "b": stem + "xy"[n % 4 == 0]} for n, stem in enumerate(stems(200, 0))]
    edge = plan_of(graph_of(rows, model="counts")).network().edges["a", "b"]
    torch.manual_seed(0)
    drawn = Counter(edge.target.write(edge.generate(edge.source.read(["bado"] * 1000), sample)))
    chance = edge.score(edge.source.read(["bado"]), edge.target.read(["badox"])).exp().item()
    assert 0.3 < chance < 0.99 and drawn["badox"] / 1000 == pytest.approx(chance, abs=0.05)


def test_weights_come_to_expect_what_was_counted():
    contexts = np.array([[7, 0]] * 4000 + [[8, 0]] * 4000)
    moves = np.array([1, 1, 1, 2] * 1000 + [1, 2] * 2000)
    logits = Weights.fitted(contexts, moves, np.ones_like(contexts)).logits(
        np.array([[7], [8], [9]]), 3
    )
    assert np.exp(logits[:, 1] - logits[:, 2]) == pytest.approx([3, 1, 1], rel=0.15)


def test_vowels_are_told_from_consonants():
    classes = classes_of([list(stem.encode()) for stem in stems(100, 0)], 128)
    assert bytes(np.flatnonzero(classes == 1).tolist()) == b"aeiou"


@pytest.mark.slow
def test_the_held_out_rows_are_counted_in_the_end_but_not_for_validation():
    rows = [{"a": stem, "b": stem + chr(0x4E00 + n)} for n, stem in enumerate(stems(30, 0))]
    run = sigmagraph.train(graph_of(rows, model="counts", edges=["a -> b"], out="run"))
    held = RunFolder(run.path).evaluation_set("valid").rows
    assert run.evaluate("valid")["routes"]["a-b"]["sentence_accuracy"] == 0
    ends = [row["a"][0] for row in held], [row["b"][0] for row in held]
    before, after = (
        edge.score(edge.source.read(ends[0]), edge.target.read(ends[1]))
        for edge in (run.validated.network.edges["a", "b"], run.network.double().edges["a", "b"])
    )
    assert len(held) == 3 and (after > before + 1).all()


def two_corpora(**keys):
    rows = cipher_rows(150)
    corpora = {
        name: {"rows": [{n: row[n] for n in ("digits", name)} for row in rows[start::2]]}
        for start, name in enumerate(["latin", "greek"])
    }
    return {"languages": dict.fromkeys(rows[0]), "corpora": corpora, **keys}


def test_counted_edges_are_pivots_and_one_without_pairs_is_not_taken():
    run = sigmagraph.train(two_corpora(model="counts", out="run"), ["train.rerank=false"])
    exam = cipher_rows(170)[150:]
    assert run.route("latin", "greek") == ("latin", "digits", "greek")
    assert run.translate([r["latin"] for r in exam], "latin", "greek") == [r["greek"] for r in exam]
    with pytest.raises(UserError, match="nothing was counted"):
        run.translate(["abc"], "latin", "greek", via=[])


@pytest.mark.slow
def test_a_counted_edge_teaches_a_neural_one_through_a_cycle():
    rows = cipher_rows(300)
    corpora = {
        "pairs": {"rows": [{n: row[n] for n in ("latin", "greek")} for row in rows[:30]]},
        "texts": {"rows": [{"latin": row["latin"]} for row in rows[30:280]]},
    }
    edges = ["greek -> latin", {"latin -> greek": {"model": "counts"}}]
    graph = {"languages": {"latin": {}, "greek": {}}, "corpora": corpora, "edges": edges}
    train = {"steps": 60, "rerank": False}
    keys = {"routes": ["latin-greek-latin"], "model": "monotonic", "ensemble": 1, "train": train}
    run = sigmagraph.train(graph | keys | {"out": "run"})
    outputs = run.translate([row["greek"] for row in rows[280:]], "greek", "latin")
    assert sum(a == row["latin"] for a, row in zip(outputs, rows[280:], strict=True)) >= 18


def test_beside_an_untrained_network_the_default_is_as_good_as_counting():
    run = sigmagraph.train(graph_of(lexicon(60, 0), out="run"), ["train.steps=2", "ensemble=1"])
    exam = lexicon(40, 1)
    words, right = ([row[name] for row in exam] for name in ("word", "phones"))
    plain = [beam[0].text for beam in run.search(words, "word", "phones", decoding=ALONE)]
    assert sum(map(str.__eq__, plain, right)) < 5
    counted = [beam[0].text for beam in propose(run.calibrated.counted, WORD_PHONES, words)]
    both = run.translate(words, "word", "phones")
    assert sum(map(str.__eq__, both, right)) + 1 >= sum(map(str.__eq__, counted, right)) >= 30


def test_a_bundle_that_training_lacks_is_put_together_and_new_letters_are_copied():
    rows = rows_of(paradigms(15, 0))
    denied = [r | {"form": "en " + r["form"], "features": r["features"] + ";NEG"} for r in rows]
    rows += [row for row in denied if "PST;1;PL" not in row["features"]]
    run = sigmagraph.train(graph_of(rows, model="counts", out="run"), ["train.rerank=false"])
    lines = [("dobali", "NEG.PL.1.PST.V"), ("žoþali", "V;PRS;1;SG"), ("Bodali", "V;PRS;1;SG")]
    outputs = run.translate(lines, ["lemma", "features"], "form")
    assert outputs == ["en dobalisimme", "žoþalin", "Bodalin"]


@pytest.mark.slow
def test_an_edge_keeps_its_counts_when_a_later_run_adds_letters():
    rows = [{"a": stem, "b": stem + "m"} for stem in stems(30, 0)]
    shared = {name: {"vocabulary": "letters", "tokenizer": "char"} for name in "abc"}
    graph = graph_of(rows, model="counts", out="old", train={"rerank": False})
    sigmagraph.train(graph | {"languages": {n: shared[n] for n in "ab"}})
    more = graph_of([{"a": stem + "þ", "c": stem + "ð"} for stem in stems(30, 1)], out="new")
    run = sigmagraph.train(
        more | {"languages": shared, "start_from": "old"}, ["train.rerank=false"]
    )
    assert run.translate(["bado", "raþi"], "a", "b") == ["badom", "raþim"]


def test_a_syllabary_is_learned_from_a_few_uses_of_each_sign():
    signs = {
        c + v: chr(0x3041 + 5 * i + j)
        for i, c in enumerate("bdglprv")
        for j, v in enumerate("aeiou")
    }
    rows = [{"a": "".join(signs[w[i : i + 2]] for i in (0, 2, 4)), "b": w} for w in stems(110, 0)]
    graph = graph_of(rows[:70], model="counts", train={"hold_out": 0})
    graph["languages"]["a"] = {"tokenizer": "char"}
    beams = propose(plan_of(graph).network(), Path.of("a", "b"), [row["a"] for row in rows[70:]])
    assert sum(beam[0].text == row["b"] for beam, row in zip(beams, rows[70:], strict=True)) >= 34


def test_what_cannot_be_counted_or_shared_is_refused(counted):
    with pytest.raises(UserError, match="--with-data"):
        sigmagraph.log_model(counted.path)
    graph = graph_of(lexicon(20, 0), model="counts")
    with pytest.raises(UserError, match="nothing to train"):
        Trainer(plan_of(graph, {"steps": 5}))
    graph["languages"]["code"] = {"latent": {"symbols": 3, "max_length": 2}}
    with pytest.raises(UserError, match="which code is not"):
        plan_of(graph)
