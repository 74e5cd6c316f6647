"""Hidden Markov models against enumeration and hmmlearn, and what they learn."""

import json
import random
import textwrap
from collections import Counter
from itertools import pairwise, product
from pathlib import Path

import numpy as np
import pytest
import torch
from hmmlearn.hmm import CategoricalHMM
from torch.testing import assert_close
from toys import plan_of

import sigmagraph
from languages.sentences import Sentences
from sigmagraph import UserError
from sigmagraph.data.text.vocabulary import EOS, PAD
from sigmagraph.decoding.sampling import sample
from sigmagraph.nn.symbols import Symbols
from sigmagraph.training.step.trainer import Trainer

TEXTS = ["a b a c", "b b", "c a b", "a", "c c a b", "b a"]
ROWS = list(Sentences(count=700).rows(None))
STATES, SPLITS = [3, 4, 5], ["valid", "test"]


def column(name, rows=ROWS):
    return {"rows": [{name: row[name]} for row in rows]}


def classes(latent=(), **changes):
    config = {
        "languages": {"text": {}, "tags": {"latent": {"symbols": 3, **dict(latent)}}},
        "corpora": {"main": {"rows": [{"text": text} for text in TEXTS]}},
        "model": {"kind": "hmm", "restarts": 1},
    }
    return Trainer(plan_of(config | changes))


def cipher(**changes):
    return {
        "languages": {"cipher": {"tokenizer": "char"}, "text": {"tokenizer": "char"}},
        "corpora": {"secret": column("cipher", ROWS[:60]), "plain": column("text", ROWS[200:])},
        "model": {"kind": "hmm", "restarts": 8, "race": 30},
    } | changes


def joint(edge, ids, path):
    """From the model's definition, with plain probabilities."""
    emits, goes = edge.tables.emissions[0, :, 2:].softmax(1), edge.tables.transitions[0]
    goes = goes[:, [EOS, *STATES]].softmax(1)
    chance = torch.stack([goes[a, max(0, b - 2)] for a, b in pairwise([PAD, *path, EOS])]).prod()
    emitters = path * len(ids) if edge.mixture else path
    return (
        chance * torch.stack([emits[z, x - 2] for z, x in zip(emitters, ids, strict=True)]).prod()
    )


def paths(edge, ids):
    every = product(STATES, repeat=1 if edge.mixture else len(ids))
    return {path: joint(edge, ids, path) for path in every}


@pytest.fixture(params=[{}, {"max_length": 1}], ids=["chain", "mixture"])
def trainer(request):
    return classes(request.param)


def test_sums_scores_best_paths_and_samples_equal_enumeration(trainer):
    edge = trainer.network.double().edges["text", "tags"]
    source = edge.source.read(TEXTS)
    likelihoods = edge.log_likelihood(source, nothing := Symbols.of([[]] * len(TEXTS)))
    hardest = edge.log_likelihood(source, nothing, hard=True)
    best, beams = edge.generate(source), edge.search(source, 3)
    torch.manual_seed(0)
    for row, ids in enumerate(source.rows()):
        every = {path: chance.item() for path, chance in paths(edge, ids).items()}
        total, ranked = sum(every.values()), sorted(every, key=every.get, reverse=True)
        assert likelihoods[row].exp().item() == pytest.approx(total)
        assert hardest[row].exp().item() == pytest.approx(every[ranked[0]])
        assert tuple(best.rows()[row]) == ranked[0]
        assert list(map(tuple, beams.rows()[3 * row : 3 * row + 3])) == ranked[:3]
        one = Symbols.of([ids])
        posterior = edge.score(one.repeat(len(every)), Symbols.of(list(every))).exp()
        assert posterior.tolist() == pytest.approx([each / total for each in every.values()])
        drawn = Counter(map(tuple, edge.generate(one.repeat(20_000), sample).rows()))
        assert max(abs(drawn[path] / 20_000 - every[path] / total) for path in every) < 0.012
        known = edge.log_likelihood(one, Symbols.of([ranked[1]])).exp().item()
        assert known == pytest.approx(every[ranked[1]])
    assert edge.score(source, Symbols.of([[3] * 9] * len(TEXTS))).isneginf().all()


@pytest.mark.parametrize("hard", [False, True])
@pytest.mark.parametrize("latent", [{}, {"max_length": 1}], ids=["chain", "mixture"])
def test_the_gradient_is_the_expected_counts_and_a_step_normalises_them(latent, hard):
    trainer = classes(latent, estimator={"kind": "em", "hard": hard})
    edge = trainer.network.edges["text", "tags"]
    source, tables = edge.source.read(TEXTS), edge.tables
    emitted, moved = torch.zeros_like(tables.emissions[0]), torch.zeros_like(tables.transitions[0])
    for ids in source.rows():
        every = {path: chance.item() for path, chance in paths(edge, ids).items()}
        every = {max(every, key=every.get): 1} if hard else every
        for path, chance in every.items():
            for z, x in zip(path * len(ids) if latent else path, ids, strict=True):
                emitted[z, x] += chance / sum(every.values())
            for a, b in pairwise([PAD, *path, EOS]):
                moved[a, b] += chance / sum(every.values())
    total = edge.log_likelihood(source, Symbols.of([[]] * len(TEXTS)), hard, counting=True).sum()
    counts = torch.autograd.grad(total, [tables.emissions, tables.transitions])
    assert_close(counts[0][0, 3:], emitted[3:])
    assert_close(counts[1][0, [PAD, *STATES]], moved[[PAD, *STATES]])
    trainer.step()
    used = emitted.sum(1) > 0
    for network in trainer.network, trainer.teacher:
        learned = network.edges["text", "tags"].emissions().exp()
        assert_close(learned[used], (emitted / emitted.sum(1, keepdim=True))[used])


def test_em_follows_hmmlearn_step_by_step():
    trainer = classes()
    edge = trainer.network.edges["text", "tags"]
    # There the end of a text is one more state, which emits one more symbol.
    goes = edge.tables.transitions[0][:, [*STATES, EOS]].detach().double().softmax(1).numpy()
    emits = edge.tables.emissions[0, 3:, 2:].detach().double().softmax(1).numpy()
    peer = CategoricalHMM(4, n_iter=8, tol=-1, init_params="", n_features=5)
    peer.startprob_, peer.transmat_ = goes[PAD], np.vstack([goes[3:], [0, 0, 0, 1]])
    peer.emissionprob_ = np.vstack([np.pad(emits, ((0, 0), (0, 1))), [0, 0, 0, 0, 1]])
    rows = [[*(each - 2 for each in row), 4, 4] for row in edge.source.read(TEXTS).rows()]
    peer.fit(np.concatenate(rows)[:, None], list(map(len, rows)))
    tokens = sum(len(row) - 1 for row in rows)
    ours = [-trainer.step().loss * tokens for _ in range(8)]
    assert ours == pytest.approx(list(peer.monitor_.history), rel=1e-4)


@pytest.mark.parametrize("estimator", ["em", {"kind": "em", "hard": True}])
@pytest.mark.parametrize("latent", [{}, {"max_length": 1}], ids=["chain", "mixture"])
def test_em_never_lowers_the_likelihood_and_keeps_the_best_restart(latent, estimator):
    model = {"kind": "hmm", "restarts": 5, "race": 10}
    corpora = {"one": column("text", ROWS[:150]), "two": column("text", ROWS[150:300])}
    trainer = classes(latent, model=model, corpora=corpora, estimator=estimator)
    losses = [trainer.step().loss for _ in range(9)]
    edge = trainer.network.copy().edges["text", "tags"]
    source, each = edge.source.read(row["text"] for row in ROWS[:300]), []
    for restart in range(5):
        edge.tables.race.winner.fill_(restart)
        each.append(edge.log_likelihood(source, Symbols.of([[]] * 300), estimator != "em").sum())
    losses += [trainer.step().loss for _ in range(11)]
    assert torch.stack(each).argmax() == trainer.teacher.edges["text", "tags"].tables.race.winner
    assert len({x.item() for x in each}) == 5
    assert all(after <= before + 1e-5 for before, after in pairwise(losses))
    assert losses[-1] < losses[0] - 0.3


def test_trigrams_score_a_text_as_enumeration_does():
    rows = {"a": {"rows": [{"x": "pqp"}]}, "b": {"rows": [{"z": t} for t in ("aab", "abb", "ba")]}}
    config = {"languages": {"x": {}, "z": {}}, "corpora": rows, "edges": ["x -> z"]}
    trainer = Trainer(plan_of(config, model={"kind": "hmm", "restarts": 1, "race": 1}))
    trainer.step()
    edge = trainer.network.edges["x", "z"]
    source, emits = edge.source.read(["pqp", "q"]), edge.emissions().exp()
    goes = edge.tables.trigrams[0].exp() * torch.tensor([0, 1, 0, 1, 1])
    goes = goes / goes.sum(2, keepdim=True)
    for ids, found in zip(
        source.rows(), edge.log_likelihood(source, Symbols.of([[], []])), strict=True
    ):
        total = 0
        for path in product([3, 4], repeat=len(ids)):
            states = PAD, PAD, *path, EOS
            moves = [goes[states[n : n + 3]] for n in range(len(path) + 1)]
            total += torch.stack(
                [*moves, *map(emits.__getitem__, zip(path, ids, strict=True))]
            ).prod()
        assert_close(found.exp(), total)


def share_right(outputs, references):
    return np.mean([a == b for a, b in zip("".join(outputs), "".join(references), strict=True)])


def test_a_cipher_is_read_in_both_directions_from_a_saved_run():
    run = sigmagraph.train(cipher(), ["out=run"], progress=False)
    plain, secret = ([row[name] for row in ROWS[:60]] for name in ("text", "cipher"))
    run = sigmagraph.load(run.path)
    assert share_right(run.translate(secret, "cipher", "text"), plain) > 0.99
    assert share_right(run.translate(plain, "text", "cipher"), secret) > 0.99
    [whole] = run.translate([" ".join(secret)], "cipher", "text")  # far longer than any it has seen
    assert share_right([whole], [" ".join(plain)]) > 0.99
    records = map(json.loads, (run.path / "metrics.jsonl").read_text().splitlines())
    assert sum("loss/cipher-text" in json.dumps(each) for each in records) == 42


@pytest.mark.slow
@pytest.mark.parametrize("estimator", ["em", "exact"])
def test_a_cipher_on_one_line_whose_spaces_are_letters_too_is_read(estimator):
    text = " ".join(row["text"] for row in ROWS[:100])
    letters = sorted(set(text))
    key = dict(
        zip(
            letters,
            random.Random(0).sample("αβγδεζηθικλμνξοπρστυφχψω0123456789", len(letters)),
            strict=True,
        )
    )
    config = cipher(edges=["cipher -> text"], model="hmm", estimator=estimator)
    config["corpora"]["secret"] = {"rows": [{"cipher": (secret := "".join(map(key.get, text)))}]}
    run = sigmagraph.train(config, ["out=run"], progress=False)
    assert share_right(run.translate([secret], "cipher", "text"), [text]) > 0.99


@pytest.mark.slow
def test_an_hmm_grounds_a_neural_edge_without_any_pair():
    edges = [{"cipher -> text": {"model": cipher()["model"]}}, "text -> cipher"]
    config = cipher(edges=edges, model={"kind": "monotonic"}, train={"steps": 400, "hold_out": 0})
    run = sigmagraph.train(config, ["out=run"], progress=False)
    assert run.graph.edges["text", "cipher"]["grounded"]
    exam = [{name: row[name] for name in ("text", "cipher")} for row in ROWS[60:120]]
    assert run.evaluate(exam)["routes"]["text-cipher"]["cer"] < 0.05


def test_pairs_fix_their_hidden_texts_and_uneven_ones_are_named(caplog):
    pairs = [{name: row[name] for name in ("text", "tags")} for row in ROWS]
    pairs[0]["tags"] += " Noun"
    config = {"languages": {"text": {}, "tags": {}}, "corpora": {"main": {"rows": pairs[:600]}}}
    model = {"kind": "hmm", "restarts": 1, "race": 1, "order": 2}
    trainer = Trainer(plan_of(config, model=model, edges=["text -> tags"]))
    assert "differ in length as unpaired text: 1 of" in caplog.text
    trainer.step()
    edge = trainer.teacher.edges["text", "tags"]
    found = edge.target.write(edge.generate(edge.source.read(row["text"] for row in pairs[600:])))
    assert found == [row["tags"] for row in pairs[600:]]


def test_signs_between_spaces_are_tokens_and_groups_of_five_are_named(caplog):
    def plan(spelled):
        rows = [{"cipher": spelled(row["cipher"])} for row in ROWS[:60]]
        corpora = {"secret": {"rows": rows}, "other": column("text")}
        return plan_of({"languages": {"cipher": {}, "text": {}}, "corpora": corpora}, model="hmm")

    languages = plan(lambda text: " ".join(str(ord(sign)) for sign in text)).data.languages
    assert languages["cipher"].split("97 110") == ["97", "110"]
    assert languages["text"].split("a b") == ["a", " ", "b"] and "groups" not in caplog.text
    plan(lambda text: " ".join(textwrap.wrap(text.replace(" ", ""), 5)))
    assert "cipher comes in groups of 5" in caplog.text


def test_labels_only_score_the_classes(command):
    rows = [{name: row[name] for name in ("text", "tags")} for row in ROWS]
    corpora = {split: {"rows": rows[n::7], "split": split} for n, split in enumerate(SPLITS)}
    config = {"languages": {"text": {}, "tags": {"latent": {"symbols": 3}}}, "model": "hmm"}
    config["corpora"] = corpora | {"main": column("text")}
    run = sigmagraph.train(config, ["train.steps=3", "out=run"], progress=False)
    assert "valid/chrf/text-tags" not in (run.path / "metrics.jsonl").read_text()
    [(route, scores)] = run.evaluate()["routes"].items()
    found = " ".join(run.translate([row["text"] for row in rows[1::7]], "text", "tags")).split()
    met = Counter(zip(found, " ".join(row["tags"] for row in rows[1::7]).split(), strict=True))
    best = sum(max(n for (own, _), n in met.items() if own == each) for each in set(found))
    assert route == "text-tags" and "chrf" not in scores
    assert scores["many_to_one"] == pytest.approx(best / len(found))
    table = command("compare", "run", "--metric=many_to_one").out
    assert table.count(f"{best / len(found):.3f}") == 2 and "text-tags-text" not in table
    assert command("inspect", "run", "--out=page.html").code == 0
    page = Path("page.html").read_text("utf-8")
    assert "<th>many-to-one</th><th>commonest label</th>" in page
    assert f"<th>text-tags</th><td>{best / len(found):.3f}</td>" in page
    assert "back to text" in page and "back to tags" not in page and "worst errors" not in page


def test_a_stopped_run_goes_on_as_if_it_had_not_stopped():
    def start():
        return Trainer(plan_of(cipher(model={"kind": "hmm", "restarts": 2, "race": 2})))

    whole, first, second = start(), start(), start()
    expected = [whole.step().loss for _ in range(5)]
    found = [first.step().loss for _ in range(3)]
    second.load_state_dict(first.state_dict())
    assert found + [second.step().loss for _ in range(2)] == expected


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"edges": ["tags -> text"]}, "can only be the way back"),
        ({"model": "transformer"}, "key is required"),
        ({"latent": {"max_length": 5}}, "no `max_length` but 1"),
        ({"train": {"lookahead": 1}}, "needs the last one's tables"),
        ({"routes": {"text-tags-text": {"estimator": "marginal"}}}, "`em` and `exact` train"),
        ({"model": {"kind": "hmm", "restarts": 10**7}}, "Lower model.restarts"),
        ({"corpora": {"main": {"rows": [{"text": "a", "tags": "X"}]}}}, "split: test"),
    ],
)
def test_a_graph_that_cannot_work_is_refused_with_the_reason(changes, words):
    with pytest.raises((UserError, ValueError), match=words):
        classes(**changes)
