"""Trees from text alone: classes of words, where phrases end, and the recursive autoencoder."""

import numpy as np
import pytest
import torch
from enumeration import all_trees, brackets
from toys import plan_of

import sigmagraph
from sigmagraph.data.sources import SOURCES
from sigmagraph.data.text.trees import read_tree
from sigmagraph.edges.structured.endings import Endings
from sigmagraph.edges.structured.pcfg import AGREEMENT
from sigmagraph.lm.classes import bigrams, exchanged, of_classes

LANGUAGES = {"text": {}, "tree": {"latent": {"trees": "text"}}}


def phrases(rng, count):
    """A few determiners (3, 4), at times an adjective (5 to 8), and many nouns (9 to 28)."""
    return [
        [rng.integers(3, 5), *rng.integers(5, 9, rng.integers(2)), rng.integers(9, 29)]
        for _ in range(count)
    ]


def test_exchanging_finds_the_classes_of_a_small_language():
    counts = bigrams(phrases(np.random.default_rng(0), 500), 29)
    of = exchanged(counts, 3, np.random.default_rng(0))
    groups = [set(of[words]) for words in (slice(3, 5), slice(5, 9), slice(9, 29), slice(29, 30))]
    assert sorted(map(min, groups)) == sorted(map(max, groups)) == [0, 1, 2, 3]
    assert of_classes(counts, of)[of[9], 3] == 500


def test_phrases_end_as_texts_do_and_a_mirrored_language_has_mirrored_scores():
    texts, scores = phrases(np.random.default_rng(0), 500), []
    for step in 1, -1:
        (endings := Endings(1, 3)).count([text[::step] for text in texts])
        ids = torch.tensor([[3, 5, 9, 4, 10][::step]])
        scores.append(endings.scores(endings(ids), torch.tensor([5]))[0])
    forward, mirrored = scores
    assert forward[0, 2] > forward[0, 4] == 0 > forward[0, 1]
    for start in range(5):
        for width in range(5 - start):
            assert forward[start, width] == pytest.approx(mirrored[4 - start - width, width])


def parser(model):
    texts = [row["text"] for row in SOURCES.parse({"kind": "sentences", "count": 50}).rows(None)]
    corpora = {"main": {"rows": [{"text": text} for text in texts]}}
    torch.manual_seed(0)
    network = plan_of({"languages": LANGUAGES, "corpora": corpora, "model": model}).network()
    return network.double().edges["text", "tree"]


def test_an_ensemble_weighs_a_tree_by_its_grammars_spans():
    edge = parser({"kind": "pcfg", "classes": 4, "restarts": 3, "nonterminals": 2, "width": 8})
    edge.rules.binary.data *= 100
    words = ["the", "fox", "chases", "a", "goose"]
    trees, source = list(map(brackets, all_trees(words))), edge.source.read([" ".join(words)])
    rules, targets = edge._rules(source), edge.target.read(trees)
    spans = torch.zeros(14, 5, 5).double()
    for table, tree in zip(spans, trees, strict=True):
        for start, end in (span for span in read_tree(tree)[1] if span[1] - span[0] > 1):
            table[start, end - start - 1] = 1
    endings = edge._endings(source, rules)
    by_tree = torch.stack([rules.total(endings - 1e4 * (1 - table[..., None])) for table in spans])
    chances = torch.einsum("tg,tij->ij", by_tree.softmax(0), spans) / 3
    scores = (spans * (AGREEMENT * chances + torch.eye(5).flip(0))).sum((1, 2))
    torch.testing.assert_close(edge.score(source.repeat(14), targets), scores.log_softmax(0))
    expected = torch.einsum("t,tij,uij->u", scores.softmax(0), spans, spans).argmax()
    assert edge.target.write(edge.generate(source)) == [trees[expected]]


def test_only_text_with_rare_words_and_no_trees_is_read_in_classes():
    def classes(rows):
        graph = {"languages": LANGUAGES, "corpora": {"main": {"rows": rows}}, "model": "pcfg"}
        return plan_of(graph).experiment.model.classes

    rare = [{"text": f"the w{n} is w{n % 7}"} for n in range(60)]
    assert classes(rare) == 32
    assert classes([{"text": f"the w{n % 5} is w{n % 7}"} for n in range(60)]) == 0
    assert classes([*rare, {"text": "the fox", "tree": "( the fox )"}]) == 0


def test_an_autoencoder_merges_what_it_rebuilds_best():
    edge, texts = parser("autoencoder"), ["the fox chases a lazy goose", "john sleeps", "john"]
    policy, source = edge.policy, edge.source.read(texts)
    losses = -edge.log_likelihood(source, edge.target.read([""] * 3))
    for text, loss, tree in zip(
        texts, losses, edge.target.write(edge.generate(source)), strict=True
    ):
        names, total = text.split(), 0.0
        nodes = list(policy(edge.source.embed(edge.source.read([text])))[0, :-1])
        while len(nodes) > 1:
            pairs = [torch.stack(nodes[n : n + 2]) for n in range(len(nodes) - 1)]
            errors = [
                (policy.pair(policy.cell(*p)) - p.flatten()).square().sum().item() / 2
                for p in pairs
            ]
            n, total = errors.index(min(errors)), total + min(errors)
            nodes[n : n + 2], names[n : n + 2] = [policy.cell(*pairs[n])], [tuple(names[n : n + 2])]
        assert loss.item() == pytest.approx(total) and tree == brackets(names[0])


@pytest.mark.parametrize(
    "changes", [["model=autoencoder"], ["model.classes=8", "model.restarts=2"]]
)
def test_these_parsers_train_and_open_again(changes):
    small = ["corpora.main.source.count=200", "corpora.main.divide.test=10", "train.steps=100"]
    run = sigmagraph.train("grammar", [*small, *changes, "train.log_every=25", "out=run"])
    losses = [r["train/loss"] for r in run._folder.history() if "train/loss" in r]
    assert losses[-1] < losses[0]
    [tree] = run.translate(["the zebra chases a goose"], "text", "tree")
    assert read_tree(tree)[0] == ["the", "zebra", "chases", "a", "goose"]
    assert (
        run.evaluate()["routes"]["text-tree"]["bracket_f1"]
        == run._folder.results()["routes"]["text-tree"]["bracket_f1"]
    )
