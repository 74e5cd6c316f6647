"""Parsers, grammars and their estimators against enumeration, and from the user's side."""

from collections import Counter
from functools import cache

import pytest
import torch
from enumeration import all_trees, brackets, indicators, labellings, spans
from torch.testing import assert_close
from toys import plan_of

import sigmagraph
from languages.listops import ListOps
from languages.sentences import Sentences
from sigmagraph import Decoding, UserError
from sigmagraph.data.text.trees import Brackets
from sigmagraph.decoding.sampling import sample
from sigmagraph.edges.base import Relaxation
from sigmagraph.estimators.base import ESTIMATORS, Lesson
from sigmagraph.nn.symbols import Symbols
from sigmagraph.structure.sparsemap import sparsemap
from sigmagraph.training.step.trainer import Trainer

PARSERS = ["pyramid", "shift_reduce", "chart", "distances"]
GRAMMAR = {"kind": "pcfg", "nonterminals": 2, "preterminals": 2, "width": 8, "restarts": 2}
TEXTS = ["a b c a", "b", "c a b b a", "a c", "b c a"]
ROWS = [{"text": text, "label": label} for text, label in zip(TEXTS, "xyxyy", strict=True)]


def graph(model, rows=ROWS, **changes):
    languages = {"text": {}, "tree": {"latent": {"trees": "text"}}, "label": {}}
    edges = ["text -> tree", {"tree -> label": {"model": {"kind": "recursive", "width": 8}}}]
    config = {"languages": languages, "edges": edges, "corpora": {"main": {"rows": rows}}}
    return config | {"model": model, "train": {"hold_out": 0}} | changes


def edges(model, **changes):
    """With weights that are large enough for trees to differ in their probability."""
    network = Trainer(plan_of(graph(model, **changes))).network.double()
    with torch.no_grad():
        for weight in network.parameters():
            weight *= 1.7
    if isinstance(model, dict):  # a grammar, whose second restart has won
        rules = network.edges["text", "tree"].rules
        rules.race.steps.fill_(rules.race.length), rules.race.winner.fill_(1)
        rules.binary.data *= 20
    return *network.along(("text", "tree", "label")), network


def posterior(parser, text):
    """Each tree's probability, summed over the orders in which the parser can build it."""
    found, chances = parser.search(parser.source.read([text]), 30), Counter()
    for tree, log_prob in zip(parser.target.write(found), found.log_prob.tolist(), strict=True):
        chances[tree] += torch.tensor(log_prob, dtype=torch.float64).exp().item()
    return chances


MODELS = pytest.mark.parametrize(
    "model", [*PARSERS, GRAMMAR, GRAMMAR | {"compound": 3}], ids=[*PARSERS, "pcfg", "compound"]
)


@MODELS
def test_a_parser_is_a_distribution_over_all_trees_and_samples_from_it(model):
    parser, *_ = edges(model)
    source = parser.source.read(TEXTS)
    torch.manual_seed(0)
    with torch.no_grad():
        drawn = parser.generate(source.repeat(1500), sample)
        assert_close(drawn.log_prob, parser.score(source.repeat(1500), drawn))
    texts, best = parser.target.write(drawn), parser.generate(source)
    assert parser.search(source, 1).rows() == best.rows()
    for row, text in enumerate(TEXTS):
        chances, counts = posterior(parser, text), Counter(texts[1500 * row : 1500 * (row + 1)])
        assert set(+chances) == set(map(brackets, all_trees(text.split())))
        assert chances.total() == pytest.approx(1)
        assert max(abs(counts[tree] / 1500 - chances[tree]) for tree in counts | chances) < 0.04
        alone = parser.generate(parser.source.read([text]))
        assert alone.rows() == [best.rows()[row]]
        assert_close(alone.log_prob[0], best.log_prob[row])
    assert parser.score(source, parser.target.read(["( a b c a b c )"] * 5)).isneginf().all()
    assert parser.generate(Symbols.of([[]])).rows() == [[]]


def test_a_chart_gives_each_tree_the_softmax_of_its_spans_and_finds_the_best():
    parser, *_ = edges("chart")
    source, trees = parser.source.read(TEXTS[2:3]), list(map(brackets, all_trees(TEXTS[2].split())))
    expected = (indicators(5) * parser.span_scores(source)).sum((1, 2)).log_softmax(0)
    assert_close(parser.score(source.repeat(14), parser.target.read(trees)), expected)
    assert parser.target.write(parser.search(source, 3)) == [trees[n] for n in expected.topk(3)[1]]


def test_distances_split_at_the_greatest_gap_first():
    parser, *_ = edges("distances")
    source = parser.source.read(TEXTS[2:3])
    distances = parser.spans(parser.source.embed(source), source.mask, 2)[0, :4, 1].tolist()

    def split(words, gaps):
        if not gaps:
            return words[0]
        n = gaps.index(max(gaps))
        return split(words[: n + 1], gaps[:n]), split(words[n + 1 :], gaps[n + 1 :])

    expected = brackets(split(TEXTS[2].split(), distances))
    assert parser.target.write(parser.generate(source)) == [expected]


@pytest.mark.parametrize("kind", ["shift_reduce", "pyramid"])
def test_a_policy_scores_a_tree_as_a_plain_parser_does(kind):
    parser, *_ = edges(kind)
    policy, source = parser.policy, parser.source.read(TEXTS[2:3])
    *words, _ = policy(parser.source.embed(source))[0]

    def actions(tree):
        return [*actions(tree[0]), *actions(tree[1]), 1] if isinstance(tree, tuple) else [0]

    for tree in all_trees(TEXTS[2].split()):
        stack, buffer, log_prob = [], list(words), 0
        for reduces in actions(tree):
            if kind == "shift_reduce" and len(stack) > 1 and buffer:
                chance = policy.pair(torch.cat([*stack[-2:], buffer[0]])).sigmoid()[0]
                log_prob += (chance if reduces else 1 - chance).log()
            if kind == "pyramid" and reduces:
                nodes = torch.stack(stack + buffer)
                scores = policy.pair(torch.cat([nodes[:-1], nodes[1:]], 1))[:, 0]
                log_prob += scores.log_softmax(0)[len(stack) - 2]
            stack.append(policy.cell(stack.pop(-2), stack.pop()) if reduces else buffer.pop(0))
        assert_close(parser.score(source, parser.target.read([brackets(tree)]))[0], log_prob)


def test_a_grammar_sums_its_derivations_and_parses_to_the_most_expected_spans():
    parser, *_ = edges(GRAMMAR)
    for text in "a b c a", "b":
        source, words = parser.source.read([text]), text.split()
        rules, _ = parser.rules(source, parser.source.dictionary(), False)
        trees = all_trees(range(len(words)))
        joint = torch.stack(
            [
                torch.stack([rules.roots[0, root] + score for root, score in own]).logsumexp(0)
                for own in (labellings(tree, rules.words[0], rules.binary[0]) for tree in trees)
            ]
        )
        written = parser.target.read(texts := list(map(brackets, all_trees(words))))
        assert_close(parser.log_likelihood(source, Symbols.of([[]]))[0], joint.logsumexp(0))
        assert_close(parser.log_likelihood(source.repeat(len(trees)), written), joint)
        assert_close(parser.score(source.repeat(len(trees)), written), joint.log_softmax(0))
        expected = (joint.softmax(0)[:, None, None] * indicators(len(words))).sum(0)
        best = max(trees, key=lambda tree: sum(expected[span] for span in spans(tree)))
        assert parser.target.write(parser.generate(source)) == [texts[trees.index(best)]]


def test_the_compound_bound_is_below_the_likelihood_by_importance_sampling():
    parser, *_ = edges(GRAMMAR | {"compound": 1})
    source = parser.source.read(TEXTS[:1]).repeat(4000)
    nothing = Symbols.of([[]] * 4000)
    torch.manual_seed(0)
    with torch.no_grad():
        parser.rules.gaussian.weight.zero_()
        parser.rules.gaussian.bias.copy_(torch.tensor([0.0, 0.0]))  # the prior itself
        from_prior = parser.log_likelihood(source, nothing)
        parser.rules.gaussian.bias.copy_(torch.tensor([1.0, -1.0]))
        bound = parser.log_likelihood(source, nothing).mean()
        _, divergence = parser.rules(source, parser.source.dictionary(), False)
    assert from_prior.std() > 0.01 and bound < from_prior.exp().mean().log()
    normal = torch.distributions.Normal
    expected = torch.distributions.kl_divergence(normal(1, torch.tensor(-0.5).exp()), normal(0, 1))
    assert divergence[0].item() == pytest.approx(expected.item())


def root(composer, tree):
    if isinstance(tree, tuple):
        return composer.encoder.cell(root(composer, tree[0]), root(composer, tree[1]))
    return composer.encoder(composer.source.embed(composer.source.read([tree]))[0, 0])


def test_the_composer_equals_plain_recursion():
    _, composer, _ = edges("chart")
    trees = [tree for text in TEXTS for tree in all_trees(text.split())]
    found = composer.roots(composer.source.read(map(brackets, trees)))
    assert_close(found, torch.stack([root(composer, tree) for tree in trees]))


@pytest.mark.parametrize("kind", PARSERS)
def test_only_a_tree_crosses_straight_through_and_the_parser_gets_a_gradient(kind):
    parser, composer, network = edges(kind, bottleneck="gumbel")
    source, labels = parser.source.read(TEXTS), composer.target.read("xyxyy")
    hard = parser.generate(source, passage=Relaxation())
    scores = composer.score(hard, labels)
    assert_close(scores, composer.score(Symbols(hard.ids, hard.mask), labels))
    soft = parser.generate(source, passage=Relaxation(softness=1))
    plain = composer.score(Symbols(soft.ids, soft.mask), labels)
    differs = (composer.score(soft, labels) - plain).abs() > 1e-9
    assert differs.tolist() == [len(text.split()) > 2 for text in TEXTS]
    assert gradient(scores.sum(), network, kind).abs().sum() > 0


def gradient(loss, network, prefix=""):
    weights = [w for name, w in network.named_parameters() if name.startswith(prefix)]
    found = torch.autograd.grad(loss, weights, materialize_grads=True, retain_graph=True)
    return torch.cat([each.flatten() for each in found])


def enumerated(parser, composer, text="a b c a"):
    """Every way to parse the text: its log-probability, and the composer's loss."""
    source = parser.source.read([text])
    found = parser.search(source, 6)
    trees = found.select(found.log_prob.isfinite())
    label = composer.target.read("x").repeat(len(trees))
    return parser.score(source.repeat(len(trees)), trees), composer.loss(trees, label)


def lesson_of(parser, composer, rows=1, **more):
    source, target = parser.source.read(["a b c a"] * rows), composer.target.read("x" * rows)
    return Lesson([parser, composer], source, target, **more)


@pytest.mark.parametrize("kind", PARSERS)
@pytest.mark.parametrize(
    "estimator",
    [{"kind": "reinforce"}, {"kind": "reinforce", "baseline": "greedy"}, {"kind": "ppo"}],
)
def test_the_mean_sampled_gradient_is_the_enumerated_one(kind, estimator):
    parser, composer, network = edges(kind)
    log_probs, losses = enumerated(parser, composer)
    exact = (log_probs.exp() * (losses + 0.05 * log_probs)).sum()
    torch.manual_seed(0)
    estimator = ESTIMATORS.parse(estimator | {"entropy": 0.05})
    found = estimator.loss(lesson_of(parser, composer, 5000)).total / 5000
    for part in kind, "recursive":
        ours, expected = gradient(found, network, part), gradient(exact, network, part)
        assert (ours - expected).norm() < 0.08 * expected.norm()


@pytest.mark.parametrize("clip", [0.05, 100])
def test_ppo_weighs_the_old_policy_s_samples_by_the_clipped_ratio(clip):
    parser, composer, network = edges("chart")
    old = network.copy()
    with torch.no_grad():
        old.edges["text", "tree"].spans.score.weight *= 0.5
    hops = old.along(("text", "tree", "label"))
    source = parser.source.read(["a b c a"])
    trees = hops[0].search(source, 5)
    losses = composer.loss(trees, composer.target.read("xxxxx")).detach()
    ratio = (parser.score(source.repeat(5), trees) - trees.log_prob).exp()
    excess = losses - losses[0]  # above the greedy tree's
    clipped = torch.maximum(excess * ratio, excess * ratio.clamp(1 - clip, 1 + clip))
    expected = gradient((trees.log_prob.exp() * clipped).sum(), network, "chart")
    unclipped = gradient((trees.log_prob.exp() * excess * ratio).sum(), network, "chart")
    assert torch.allclose(expected, unclipped) == (clip > 1)
    torch.manual_seed(0)
    estimator = ESTIMATORS.parse({"kind": "ppo", "entropy": 0, "clip": clip})
    found = estimator.loss(lesson_of(parser, composer, 5000, teachers=hops)).total / 5000
    assert (gradient(found, network, "chart") - expected).norm() <= 0.08 * expected.norm()


@pytest.mark.parametrize("kind", PARSERS)
def test_a_wide_beam_gives_the_exact_marginal_likelihood(kind):
    parser, composer, network = edges(kind)
    log_probs, losses = enumerated(parser, composer)
    exact = -(log_probs - losses).logsumexp(0)
    found = ESTIMATORS.parse({"kind": "marginal", "candidates": 9}).loss(
        lesson_of(parser, composer)
    )
    assert_close(found.total, exact)
    assert_close(gradient(found.total, network), gradient(exact, network))


def test_sparsemap_takes_the_expected_loss_of_its_trees():
    parser, composer, network = edges("chart")
    parser.spans.score.weight.data *= 0.1
    lesson, trees = lesson_of(parser, composer), indicators(4).flatten(1)
    scores = parser.span_scores(lesson.source).flatten(1)
    chosen, chances = sparsemap(scores, lambda x: trees[(x @ trees.T).argmax(1)], 8)
    written = composer.source.read(map(brackets, all_trees("abca")))
    losses = composer.loss(written, lesson.target.repeat(5))[(chosen[0] @ trees.T).argmax(1)]
    assert (chances > 0).sum() > 1
    found, exact = ESTIMATORS.parse("sparsemap").loss(lesson).total, chances[0] @ losses
    assert_close(found, exact)
    assert_close(gradient(found, network), gradient(exact, network))


@pytest.mark.parametrize("kind", PARSERS)
@pytest.mark.parametrize("estimator", ESTIMATORS.kinds())
def test_a_parser_and_an_estimator_train_together_or_are_refused(kind, estimator):
    config = graph(kind, routes={"text-tree-label": {"estimator": estimator}})
    works = {"straight_through", "replay", "relaxed", "reinforce", "ppo", "marginal"}
    if estimator not in works and (kind, estimator) != ("chart", "sparsemap"):
        with pytest.raises(UserError, match=f"{estimator} cannot train"):
            plan_of(config)
        return
    trainer = Trainer(plan_of(config, {"weight_decay": 0}))
    before = {name: weight.clone() for name, weight in trainer.network.named_parameters()}
    assert all(torch.tensor(trainer.step().loss).isfinite() for _ in range(2))
    changed = {n for n, w in trainer.network.named_parameters() if not torch.equal(w, before[n])}
    assert {kind, "recursive_encoder"} <= {name.split(":")[0] for name in changed}


def test_brackets_come_back_as_they_were():
    for tree in all_trees(["a", "1", "é", "height", "b"]):
        assert Brackets().join(Brackets().split(brackets(tree))) == brackets(tree)
    assert Brackets().join(Brackets().split("(((a)) (b\n c d))")) == "( a ( b ( c d ) ) )"
    penn = "( (S (NP (-NONE- *)) (VP (VB a) (NP b c)) (. .)))"
    assert Brackets().join(Brackets().split(penn)) == "( ( a ( b c ) ) . )"


@cache
def listops(count):
    names = {"text": "expression", "tree": "tree", "label": "value"}
    rows = ListOps(count=count, longest=12).rows(None)
    return [{name: row[column] for name, column in names.items()} for row in rows]


def test_a_parser_learns_from_trees_and_another_imitates_it_from_text():
    rows = listops(700)
    config = graph("shift_reduce", [{"text": r["text"], "tree": r["tree"]} for r in rows[:600]])
    config["languages"] = {"text": {}} | {n: {"latent": {"trees": "text"}} for n in ("tree", "own")}
    config["edges"] = ["text -> tree", {"text -> own": {"model": "pyramid"}}]
    config |= {"routes": {"text-tree": {}, "text-own": {"imitates": "tree"}}}
    run = sigmagraph.train(config, ["schedule=in_order", "train.steps=300"], progress=False)
    exam = [{"text": r["text"], "tree": r["tree"], "own": r["tree"]} for r in rows[600:]]
    scores = run.evaluate(exam)["routes"]
    assert scores["text-tree"]["bracket_f1"] > 0.95 and scores["text-own"]["bracket_f1"] > 0.95


@pytest.fixture(scope="module")
def parsed(tmp_path_factory, store):
    folder = tmp_path_factory.mktemp("trees")
    config = graph("chart", [*ROWS, {"text": "( b ) c", "label": "x"}], estimator="ppo")
    config["corpora"]["exam"] = {"rows": ROWS, "split": "test"}
    return sigmagraph.train(config, ["train.steps=3", f"out={folder}/run"], progress=False)


def test_translate_prints_brackets_with_every_word_of_the_line(parsed, command, tmp_path):
    (tmp_path / "lines").write_text("a zebra ( c\n\nb\n", encoding="utf-8")
    done = command("translate", parsed.path, "--from=text", "--to=tree", "--input=lines")
    first, *others = done.out.splitlines()
    assert first in map(brackets, all_trees(["a", "zebra", "-LRB-", "c"]))
    assert others == ["", "( b )"]
    [[found]] = parsed.search(["a b c"], "text", "label")
    assert parsed.translate(found.intermediate, "tree", "label") == [found.text]
    [drawn] = parsed.search(["a b c"], "text", "tree", decoding=Decoding(samples=40))
    assert {each.text for each in drawn} == {"( a ( b c ) )", "( ( a b ) c )"}
    assert parsed.evaluate()["routes"]["text-tree-label"]["grounded"]
    assert parsed.translate(["b"], "text", "tree", vote=True) == ["( b )"]
    assert command("inspect", parsed.path).code == 0


def test_evaluate_scores_brackets_beside_the_three_baselines(parsed, caplog):
    text = "a b c a b"
    [own] = parsed.translate([text], "text", "tree")
    plain = "( ( a b ) ( c a b ) )"  # two spans; a binary tree has three
    labelled = "(ROOT (S (NP (X a) (X b)) (VP (X c) (X a) (X b))))"
    for tree in plain, labelled, "((a b)(c a b))":
        scores = parsed.evaluate([{"text": text, "tree": tree}])["routes"]["text-tree"]
        baselines = [
            scores[f"{name}_f1"] for name in ("left_branching", "right_branching", "balanced")
        ]
        assert baselines == pytest.approx([2 / 5, 2 / 5, 4 / 5])
    assert parsed.evaluate([{"text": text, "tree": own}])["routes"]["text-tree"]["bracket_f1"] == 1
    rows = [{"text": "a b c", "tree": "( a b )"}, {"text": text, "tree": own}]
    scores = parsed.evaluate(rows[:1])["routes"]["text-tree"]
    assert "as many in its tree" in scores["notes"]["bracket_f1"]
    assert parsed.evaluate(rows)["routes"]["text-tree"]["bracket_f1"] == 1
    assert "leaves out 1 of 2 rows" in caplog.text


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"model": "gru"}, "only a parser can write trees"),
        ({"edges": ["text -> tree", "tree -> label"]}, "pyramid parses"),
        ({"rows": [{"text": "a b", "tree": "( a ( b c ) )", "label": "x"}]}, "has 3 words"),
        ({"rows": [{"text": "a b", "tree": "( a b", "label": "x"}]}, "leaves a bracket open"),
        ({"routes": {"text-tree": {"imitates": "label"}}}, "needs text -> label"),
    ],
)
def test_a_graph_of_trees_that_cannot_work_is_refused_with_the_reason(changes, words):
    with pytest.raises((UserError, ValueError), match=words):
        plan_of(graph(**{"model": "pyramid"} | changes))


@pytest.mark.slow
def test_a_pcfg_recovers_the_trees_of_a_generated_grammar():
    run = sigmagraph.train("grammar", progress=False)
    assert run.evaluate()["routes"]["text-tree"]["bracket_f1"] > 0.8
    text = next(Sentences().rows(None))["text"] + " zebra"
    assert run.translate([text], "text", "text", "tree") == [text]
