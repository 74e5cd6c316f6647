"""Grammars, the randomized beam, tempered weights, the memory of programs, and attention."""

from collections import Counter
from dataclasses import replace
from itertools import product

import numpy as np
import pytest
import torch
from torch.testing import assert_close
from toys import plan_of

from languages.arithmetic import execute
from sigmagraph import UserError
from sigmagraph.data.text.grammar import Grammar
from sigmagraph.data.text.vocabulary import EOS, Vocabulary
from sigmagraph.decoding.sampling import sample
from sigmagraph.edges.base import Relaxation
from sigmagraph.estimators.base import ESTIMATORS, Lesson
from sigmagraph.training.step.trainer import Trainer

RULES = {"term": ["sign number number"], "sign": ["+", "*"], "number": [1, 2, 3]}
PROGRAMS = [" ".join(each) for each in product("+*", "123", "123")]
ROWS = [
    {"question": f"q {n % 5} " * (1 + n % 3), "answer": str(execute(p))}
    for n, p in enumerate(PROGRAMS)
]


def config(rules=RULES, rows=ROWS, **changes):
    return {
        "languages": {"question": {}, "program": {"grammar": rules}, "answer": {}},
        "edges": [
            "question -> program",
            {"program -> answer": {"function": "languages.arithmetic.execute"}},
        ],
        "corpora": {"main": {"rows": rows}},
        "model": {"width": 8, "heads": 2, "layers": 1, "dropout": 0},
        "train": {"hold_out": 0, "batch_size": 4, "steps": 6},
    } | changes


@pytest.fixture
def network():
    return Trainer(plan_of(config())).network.double()


def lesson_of(network, answer="4", **more):
    parser, function = hops = network.along(("question", "program", "answer"))
    return Lesson(hops, parser.source.read(["q 1"]), function.target.read([answer]), **more)


def log_probs(network, programs=PROGRAMS):
    parser = network.edges["question", "program"]
    return parser.score(parser.source.read(["q 1"] * len(programs)), parser.target.read(programs))


def gradient(loss, network):
    found = torch.autograd.grad(loss, list(network.parameters()), materialize_grads=True)
    return torch.cat([each.flatten() for each in found])


def derived(rules, longest):
    """Every text of a grammar, by rewriting its leftmost name."""
    texts, todo = set(), {(next(iter(rules)),)}
    seen = set(todo)
    while todo:
        form = todo.pop()
        if (place := next((n for n, word in enumerate(form) if word in rules), None)) is None:
            texts.add(form)
            continue
        forms = {(*form[:place], *own.split(), *form[place + 1 :]) for own in rules[form[place]]}
        todo |= (new := {each for each in forms if len(each) <= longest} - seen)
        seen |= new
    return texts


@pytest.mark.parametrize(
    "rules",
    [
        {"E": ["a", "+ E E"]},
        {"E": ["E + E", "( E )", "a"]},  # left-recursive and ambiguous
        {"S": ["A", "S a"], "A": ["B", "( S )"], "B": ["A", "+ +"]},  # with a cycle
        {"S": ["a Never", "( )"], "Never": ["Never a"]},
    ],
)
def test_a_grammar_allows_exactly_the_beginnings_of_its_texts_within_the_limit(rules):
    vocabulary = Vocabulary("a+()")
    grammar, texts = Grammar(rules, vocabulary), derived(rules, 5)
    ended = [(*vocabulary.encode(text), EOS) for text in texts]
    for prefix in (each for n in range(6) for each in product(range(3, 7), repeat=n)):
        expected = {text[len(prefix)] for text in ended if text[: len(prefix)] == prefix}
        assert set(np.flatnonzero(grammar.allowed(prefix, 5))) == (expected or {EOS})
        assert grammar.accepts(prefix) == ((*prefix, EOS) in ended)


def test_a_pattern_stands_for_the_tokens_that_it_matches():
    grammar = Grammar({"S": ["/ /[0-9]+/"]}, Vocabulary(["/", "12", "a1", "7"]))
    assert np.flatnonzero(grammar.allowed([3], 9)).tolist() == [4, 6]


@pytest.mark.parametrize(
    ("rules", "words"),
    [
        (RULES | {"number": ["/[0-9]+/"]}, "matches no token"),
        (RULES | {"term": ["sign numbr numbr"]}, "no other rule uses 'number'"),
    ],
)
def test_a_grammar_with_a_slip_is_refused_with_the_reason(rules, words):
    with pytest.raises((UserError, ValueError), match=words):
        plan_of(config(rules))


def test_searches_samples_and_scores_keep_to_the_grammar_and_agree(network):
    parser, chances = network.edges["question", "program"], log_probs(network).exp()
    assert chances.sum().item() == pytest.approx(1)
    assert log_probs(network, ["+ 1", "1 + 1", "+ 1 1 1"]).isneginf().all()
    source = parser.source.read(["q 1"])
    found = parser.search(source, 18)
    assert parser.target.write(found) == [PROGRAMS[n] for n in chances.argsort(descending=True)]
    assert_close(found.log_prob.exp(), chances.sort(descending=True).values)
    torch.manual_seed(0)
    counts = Counter(parser.target.write(parser.generate(source.repeat(5000), sample)))
    assert counts.keys() <= set(PROGRAMS)
    assert [counts[each] / 5000 for each in PROGRAMS] == pytest.approx(chances.tolist(), abs=0.02)
    exact, replayed = (
        parser.generate(source, passage=Relaxation(feedback=f)) for f in (True, False)
    )
    assert_close(exact.scores, replayed.scores)


@pytest.mark.parametrize("explore", [0.3, 1])
def test_a_randomized_beam_of_one_is_epsilon_greedy(network, explore):
    parser = network.edges["question", "program"]
    source, chances = parser.source.read(["q 1"]), log_probs(network).exp().view(2, 3, 3)
    expected = torch.ones(2, 3, 3)
    for step in chances.sum((1, 2))[:, None, None], chances.sum(2)[..., None], chances:
        dim = max(n for n in range(3) if step.shape[n] > 1)
        expected *= explore / step.shape[dim] + (1 - explore) * (step == step.amax(dim, True))
    torch.manual_seed(0)
    exploring = replace(parser, explore=explore)
    counts = Counter(parser.target.write(exploring.search(source.repeat(4000), 1)))
    found = [counts[each] / 4000 for each in PROGRAMS]
    assert found == pytest.approx(expected.flatten().tolist(), abs=0.02)
    wide = exploring.search(source, 6)
    programs = parser.target.write(wide)
    assert len(set(programs)) == 6
    assert_close(wide.log_prob, log_probs(network, programs).sort(descending=True).values)


@pytest.mark.parametrize("beta", [0, 0.4, 1])
def test_programs_that_work_are_weighed_by_their_probability_to_the_power_beta(network, beta):
    working = log_probs(network, [each for each in PROGRAMS if execute(each) == 4])
    weights = working.detach().exp() ** beta
    estimator = ESTIMATORS.parse({"kind": "marginal", "candidates": 18, "beta": beta})
    found = estimator.loss(lesson_of(network)).total
    assert_close(found, -working.logsumexp(0))
    expected = gradient(-(weights / weights.sum()) @ working, network)
    assert_close(gradient(found, network), expected)


def test_programs_that_missed_one_answer_are_remembered_for_their_own(network):
    def estimator(candidates, remember=4):
        return ESTIMATORS.parse(
            {"kind": "marginal", "candidates": candidates, "remember": remember}
        )

    memory = estimator(1).memory()
    estimator(18).loss(lesson_of(network, "9", memory=memory))
    (saved := estimator(1).memory()).load_state_dict(memory.state_dict())
    for answer in 2, 4, 6:
        exact = -log_probs(network, [p for p in PROGRAMS if execute(p) == answer]).logsumexp(0)
        assert_close(estimator(1).loss(lesson_of(network, str(answer), memory=saved)).total, exact)
    estimator(18, remember=1).loss(lesson_of(network, memory=memory))
    assert {len(each) for each in memory.programs.values()} == {1}


def test_a_run_with_a_memory_goes_on_as_if_it_had_not_stopped():
    graph = config(estimator={"kind": "marginal", "sample": True, "remember": 3})
    whole, first, second = (Trainer(plan_of(graph)) for _ in range(3))
    expected = [whole.step().loss for _ in range(6)]
    found = [first.step().loss for _ in range(3)]
    second.load_state_dict(first.state_dict())
    assert found + [second.step().loss for _ in range(3)] == expected


def test_attention_brings_the_mean_result_to_the_answer_until_the_next_takes_over(network):
    mean = log_probs(network).exp() @ torch.tensor(list(map(execute, PROGRAMS))).double()
    exact = (mean.asinh() - np.arcsinh(9)) ** 2 / 2  # Huber's loss, this near to the answer
    then = {"kind": "marginal", "candidates": 18}
    estimator = ESTIMATORS.parse({"kind": "attention", "then": then})
    found = estimator.loss(lesson_of(network, "9", progress=0.4)).total
    assert_close(found, exact)
    assert_close(gradient(found, network), gradient(exact, network))
    hard = estimator.loss(lesson_of(network, "9", progress=0.5)).total
    assert_close(hard, -log_probs(network, ["* 3 3"])[0])


def test_a_curriculum_draws_short_sources_first_and_keeps_drawing_them():
    graph = config(
        train={"hold_out": 0, "steps": 100, "longest": {"start": 0, "end": 6, "over": 0.5}}
    )
    trainer, rng = Trainer(plan_of(graph)), np.random.default_rng(0)
    [route] = trainer.plan.routes

    def longest(step):
        batches = (trainer.batches.draw(route, route.walk, rng, step=step) for _ in range(40))
        return {batch.source.ids.shape[1] - 1 for batch in batches}

    assert [longest(0), longest(40), longest(90)] == [{2}, {2, 4}, {2, 4, 6}]


def test_what_cannot_work_is_named(caplog):
    with pytest.raises(UserError, match="allows no text"):
        plan_of(config({"term": ["+ term"]}))
    with pytest.raises(ValueError, match="not a regular expression"):
        plan_of(config({"term": ["/(/"]}))
    with pytest.raises(UserError, match="averages numbers"):
        rows = [{"question": "q", "answer": "many"}]
        Trainer(plan_of(config(rows=rows, estimator="attention"))).step()
    plan_of(config(rows=[row | {"program": "+ 1"} for row in ROWS]))
    assert "18 of 18 program texts break its grammar" in caplog.text
