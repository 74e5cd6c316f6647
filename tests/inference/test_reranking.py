"""Unpaired text and attested pairs at translation."""

import json
import shutil
from collections import Counter
from itertools import pairwise

import numpy as np
import pytest
import torch
from scipy.optimize import minimize
from toys import (
    cipher_config,
    cipher_rows,
    everything,
    toy_network,
    translator_of,
    write_corpus,
    write_graph,
)

import sigmagraph
from sigmagraph.graph.paths import Path
from sigmagraph.inference.hypothesis import GREEDY, Decoding
from sigmagraph.inference.lookup import Attested
from sigmagraph.inference.proposing import log_probs
from sigmagraph.inference.reranking import HOPE, candidates
from sigmagraph.inference.routing import Router
from sigmagraph.inference.system import System
from sigmagraph.inference.translator import Translator
from sigmagraph.lm.lexical import ROUNDS, UNSEEN, LexicalModel
from sigmagraph.lm.ngram import NGramModel
from sigmagraph.nn.cells import Cells
from sigmagraph.nn.symbols import Symbols
from sigmagraph.training.weighing import best_weights

HOP, LISTED = Path.of("x", "z"), ["ab", "abc", "dddd", "c"]


@pytest.fixture
def network():
    return toy_network(model={"kind": "monotonic"}).eval()


@pytest.fixture
def model(network):
    language = network.languages["z"]
    rows = [language.read(word) for word in LISTED]
    return NGramModel(rows, len(language.vocabulary), 3, rows)


def test_the_word_list_has_its_words_and_none_of_their_parts_also_once_saved(network, model):
    rows, language = everything([3, 4, 5, 6], 4), network.languages["z"]
    batch = Symbols.of(rows)
    for each in model, NGramModel.restore(model.saved(), model.symbols):
        found = [row for row, has in zip(rows, each.lists(batch), strict=True) if has]
        assert sorted(map(language.decode, found)) == sorted(LISTED)
        assert torch.equal(each.log_probs(batch), model.log_probs(batch))


def test_a_search_of_the_word_list_finds_its_words_with_their_own_scores(network, model):
    system = System(network, language_models={"z": model})
    [free], [both] = (candidates(system, HOP, ["abd"], GREEDY, own) for own in ([], ["word_list"]))
    found = {each.text: each.log_prob for each in both}
    assert found.keys() == {each.text for each in free} | set(LISTED) and len(found) > len(free)
    scores = translator_of(network).score(["abd"] * 4, LISTED, HOP)
    assert [found[word] for word in LISTED] == pytest.approx(scores)


def test_a_reranked_beam_is_in_the_order_of_its_weighted_features(network, model):
    weights = {"edge": 0.5, "way_back": 0.7, "language_model": 0.3, "word_list": 2, "length": 1}
    plain, language = translator_of(network), network.languages["z"]

    def merit(text):
        own = model.log_probs(Symbols.of([language.read(text)])).sum()
        there, back = (
            plain.score(["abd"], [text], HOP),
            plain.score([text], ["abd"], Path.of("z", "x")),
        )
        return 0.5 * there[0] + 0.7 * back[0] + 0.3 * own + 2 * (text in LISTED) + len(text)

    system = System(network, rerankers={HOP.ends: weights}, language_models={"z": model})
    every = [each.text for each in candidates(system, HOP, ["abd"], GREEDY, weights)[0]]
    [found] = Translator(system, Decoding(beam=5)).translate(["abd"], HOP)
    assert [each.text for each in found] == sorted(every, key=merit, reverse=True)[:5]
    unranked = Translator(system, Decoding(rerank=False)).translate(["abd"], HOP)
    assert list(unranked) == list(plain.translate(["abd"], HOP))


def test_several_sources_are_reranked_by_the_way_back_to_each_of_them():
    network, path = toy_network("xyz", sharing="language").eval(), Path((), (), "z")
    row, read = (("x", "abd"), ("y", "ca")), network.languages["z"].read
    router = Router(network.spec, network.edges.keys(), multi_source={"z": ["x", "y"]})
    cells = Cells.gather([[(name, tuple(read(text))) for name, text in row]], "z")
    lexical = LexicalModel(Symbols.of([read("ab")]), cells, 7)
    weights, plain = {"edge": 0.5, "way_back": 0.7, "lexical": 2}, translator_of(network)

    def there(text):
        return log_probs(network, path, [row], [text])[0]

    def back(text):
        return sum(plain.score([text], [cell], Path.of("z", name))[0] for name, cell in row)

    system = System(network, rerankers={path.key: weights}, lexical_models={"z": lexical})
    texts = [each.text for each in candidates(system, path, [row], GREEDY, [])[0]]
    hopeful = {text: back(text) for text in texts if there(text) > max(map(there, texts)) - HOPE}
    assert 1 < len(hopeful) < len(texts)
    merits = {
        text: 0.5 * there(text)
        + 0.7 * hopeful.get(text, min(hopeful.values()))
        + 2 * lexical.score(Symbols.of([read(text)]), cells).item()
        for text in texts
    }
    [found] = Translator(system, Decoding(beam=10), router).translate([row], path)
    odds = {each.text: np.log(each.probability) - merits[each.text] for each in found}
    assert len(odds) == 10 and np.ptp(list(odds.values())) < 1e-2


def test_the_lexical_model_is_plain_em_over_symbols_and_their_neighbours():
    pairs = [([3, 4], "x", (5, 6)), ([3], "x", (5,)), ([4, 4, 3], "x", (6, 5)), ([3], "y", (6, 6))]

    def causes(text, name):
        padded = [0, 0, *text]
        return [(name, s) for s in padded[1:]] + [(name, *two) for two in pairwise(padded)]

    def chance(cause, symbol):
        return (links[cause, symbol] + UNSEEN) / (totals[cause] + 9 * UNSEEN)

    links, totals = Counter(), Counter()
    for _ in range(ROUNDS):
        shares = [
            (cause, symbol, chance(cause, symbol) / sum(chance(c, symbol) for c in causes(z, name)))
            for z, name, cell in pairs
            for symbol in cell
            for cause in causes(z, name)
        ]
        links, totals = Counter(), Counter()
        for cause, symbol, share in shares:
            links[cause, symbol] += share
            totals[cause] += share
    rows = Cells.gather([[(name, cell)] for _, name, cell in pairs], "zzzz")
    model = LexicalModel(Symbols.of([z for z, _, _ in pairs]), rows, 9)
    texts, asked = (
        [[4, 3], [8], []],
        [[("x", (5, 6, 7)), ("y", (6,))], [("y", (5,))], [("x", (5,))]],
    )
    expected = [
        sum(np.log(np.mean([chance(c, s) for c in causes(z, n)])) for n, cell in row for s in cell)
        for z, row in zip(texts, asked, strict=True)
    ]
    for each in model, LexicalModel.restore(model.saved(), 9):
        found = each.score(Symbols.of(texts), Cells.gather(asked, "zzz"))
        assert found.tolist() == pytest.approx(expected, rel=1e-4)
        beside = [[("x", (5,)), ("y", (6, 6))], [("x", (5, 6)), ("y", (6,))], [("y", (5,))]]
        counts = each.contradictions(Symbols.of([[3], [3], [3, 4]]), Cells.gather(beside, "zzz"))
        assert counts.tolist() == [0, 2, 0]


def test_fitted_weights_are_the_optimum_of_a_plain_objective():
    rng = np.random.default_rng(0)
    tables = [rng.normal(size=(rng.integers(2, 6), 2)) for _ in range(200)]
    right = [np.argmax(each @ [0.5, 2] + rng.gumbel(size=len(each))) for each in tables]

    def loss(w):
        fit = (np.log(np.exp(t @ w).sum()) - t[r] @ w for t, r in zip(tables, right, strict=True))
        return sum(fit) + ((w[0] - 1) / 0.5) ** 2 / 2 + (w[1] / 2) ** 2 / 2

    gains = [np.eye(len(table))[each] for table, each in zip(tables, right, strict=True)]
    expected = minimize(loss, [0, 0], method="Nelder-Mead").x
    assert best_weights(tables, gains, ["edge", "word_list"]) == pytest.approx(expected, abs=0.01)


def test_the_commonest_attested_answer_is_looked_up_for_a_source_and_its_twin(network):
    rows = [{"x": ["ab"], "z": [answer]} for answer in ("c", "dd", "dd")] + [{"x": ["ba"]}]
    system = System(network, attested=Attested(lambda: rows))
    found = [beam[0] for beam in Translator(system).translate(["ab", "AB", "ba"], HOP)]
    assert [each.text for each in found[:2]] == ["dd", "dd"]
    assert [bool(each.looked_up) for each in found] == [True, True, False]
    assert found[0].log_prob == pytest.approx(translator_of(network).score(["ab"], ["dd"], HOP)[0])


def test_a_looked_up_answer_is_as_likely_as_the_rows_say_also_of_several_cells():
    network = toy_network("xyz", sharing="language").eval()
    pairs = ("ab", "a", "c"), ("ab", "b", "dd"), ("ab", "b", "dd"), ("c", "b", "a")
    rows = [dict(zip("xyz", ([cell] for cell in row), strict=True)) for row in pairs]
    router = Router(network.spec, [("x", "z"), ("y", "z")], multi_source={"z": ["x", "y"]})
    translator = Translator(System(network, attested=Attested(lambda: rows)), router=router)
    lines = [(("x", "ab"),), (("x", "ab"), ("y", "a")), (("x", "c"), ("y", "a"))]
    [one], [both], [new] = translator.translate(lines, Path(("x", "y"), (), "z"))
    assert (one.text, both.text, both.looked_up, new.looked_up) == ("dd", "c", True, False)
    assert (one.probability, both.probability) == pytest.approx((2 / 3, 1), abs=0.05)


def test_a_saved_run_reranks_and_looks_up_without_its_corpora(tmp_path, command):
    """The word list has the answers, and the edge has learned too little to find them alone."""
    (data := tmp_path / "data").mkdir()
    config, rows = cipher_config(data), cipher_rows(200)
    config["corpora"] = {
        "pairs": write_corpus(data, "pairs", rows[:60], ["latin", "digits"]),
        "check": write_corpus(data, "check", rows[60:130], ["latin", "digits"], split="valid"),
        "list": write_corpus(data, "list", rows[60:], ["digits"]),
    }
    del config["languages"]["greek"]
    sigmagraph.train(write_graph(data, config), ["train.steps=100", "routes=supervised", "out=run"])
    shutil.rmtree(data)
    rows = [rows[0], *rows[130:]]
    (tmp_path / "in").write_text("".join(row["latin"] + "\n" for row in rows))

    def translated(*flags):
        ends = "--from=latin", "--to=digits"
        lines = command("translate", "run", *ends, "--input=in", "--json", *flags).out
        found = list(map(json.loads, lines.splitlines()))
        right = sum(
            each["translation"] == row["digits"] for each, row in zip(found, rows, strict=True)
        )
        return right, sum("looked_up" in each for each in found)

    (best, looked_up), (greedy, none) = translated(), translated("--no-rerank", "--no-lookup")
    assert (looked_up, none) == (1, 0) and best >= greedy + 10
