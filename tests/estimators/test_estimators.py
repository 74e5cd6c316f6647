"""Estimators against sums over a hidden space that is small enough to enumerate."""

import math
from dataclasses import replace

import pytest
import torch
from torch.testing import assert_close
from toys import everything, toy_network

from sigmagraph.data.text.vocabulary import EOS
from sigmagraph.edges.function import FunctionEdge
from sigmagraph.estimators.back_translation import BackTranslation, sample_plausible
from sigmagraph.estimators.base import Lesson
from sigmagraph.estimators.gradient import Relaxed, StraightThrough
from sigmagraph.estimators.marginal import Marginal
from sigmagraph.estimators.reinforce import Reinforce
from sigmagraph.lm.ngram import NGramModel
from sigmagraph.nn.symbols import Symbols

LIMIT = 2
SPACE = everything([2, 3, 4], LIMIT)  # 13 sequences
ROWS = [[3, 4], [4]]


@pytest.fixture
def network():
    return toy_network("xyz", "ab", LIMIT, model={"layers": 1})


def lesson_on(network, walk, **more):
    return Lesson(network.along(tuple(walk)), Symbols.of(ROWS), Symbols.of(ROWS), **more)


def generating(edge, source):
    """log p of each sequence of the space, a symbol at a time. At the limit, EOS is certain."""
    log_probs = edge.force(Symbols.of([source] * len(SPACE)), Symbols.of(SPACE)).logits.log_softmax(
        -1
    )
    each = [
        sum(log_probs[row, place, symbol] for place, symbol in enumerate([*hidden, EOS][:LIMIT]))
        for row, hidden in enumerate(SPACE)
    ]
    assert torch.stack(each).exp().sum().item() == pytest.approx(1)
    return torch.stack(each)


def explaining(edge, target):
    return edge.score(Symbols.of(SPACE), Symbols.of([target] * len(SPACE)))


def gradient(loss, parameters):
    found = torch.autograd.grad(loss, list(parameters), materialize_grads=True)
    return torch.cat([each.flatten() for each in found])


def assert_same_loss(ours, exact, network):
    assert_close(ours, exact)
    assert_close(gradient(ours, network.parameters()), gradient(exact, network.parameters()))


@pytest.mark.parametrize(
    "estimator",
    [Marginal(candidates=13), Marginal(candidates=20), Marginal(candidates=1500, sample=True)],
)
def test_marginal_is_the_exact_likelihood(network, estimator):
    there, back = network.along(tuple("xzx"))
    exact = -sum((generating(there, row) + explaining(back, row)).logsumexp(0) for row in ROWS)
    assert_same_loss(estimator.loss(lesson_on(network, "xzx")).total, exact, network)
    assert Marginal(candidates=3).loss(lesson_on(network, "xzx")).total > exact


def test_marginal_over_two_hidden_languages(network):
    first, second, last = network.along(tuple("xyzx"))
    middle = torch.stack([generating(second, hidden) for hidden in SPACE])
    joints = (generating(first, row)[:, None] + middle + explaining(last, row) for row in ROWS)
    exact = -sum(joint.logsumexp((0, 1)) for joint in joints)
    assert_same_loss(
        Marginal(candidates=169).loss(lesson_on(network, "xyzx")).total, exact, network
    )


TEXT = [[3, 4], [3, 4], [3], [4, 4, 3, 2, 3], [2]]


def counted(before, symbol, symbols=5):
    """The chance of a symbol after others, by looking through TEXT for each length of context."""
    chance, before = 1 / symbols, [0, 0, 0, *before]
    rows = [[0, 0, 0, *row, EOS] for row in TEXT]
    for n, pull in enumerate(NGramModel(TEXT, symbols).concentrations):
        context = before[len(before) - n :]
        seen = [r[i] for r in rows for i in range(3, len(r)) if r[i - n : i] == context]
        chance = (seen.count(symbol) + pull * chance) / (len(seen) + pull)
    return chance


def likelihoods():
    chances = [[counted(row[:i], s) for i, s in enumerate([*row, EOS])] for row in SPACE]
    return torch.stack([torch.tensor(each).log().sum() for each in chances])


def test_the_prior_counts_ngrams():
    prior, row = NGramModel(TEXT, 5), [4, 4, 3, 2, 4, 3]
    expected = [[counted(row[:i], symbol) for symbol in range(5)] for i in range(7)]
    found = prior.log_scores(Symbols.of([row]))[0].exp()
    assert_close(found, torch.tensor(expected))
    assert_close(found.sum(1), torch.ones(7))
    assert_close(prior.log_probs(Symbols.of(SPACE)).sum(1), likelihoods())


def test_the_prior_tells_a_rule_from_a_chance_gap():
    torch.manual_seed(0)
    random = torch.randint(3, 13, (2, 2000, 6)).tolist()
    seen, fresh = random[0], Symbols.of(random[1])
    assert NGramModel(seen, 13).log_probs(fresh)[:, :3].std() < 0.3
    assert NGramModel(seen * 2, 13).log_probs(fresh)[:, :3].std() < 0.4
    doubled = [row[:1] + row for row in seen]
    right, wrong = NGramModel(doubled, 13).log_probs(Symbols.of([[4, 4], [4, 5]]))[:, 1]
    assert right > -0.01 and wrong < -7


def test_a_prior_and_a_length_cost_weigh_the_candidates(network):
    there, back = network.along(tuple("xzx"))
    prior = NGramModel(TEXT, 5)
    lengths = torch.tensor(list(map(len, SPACE)), dtype=torch.float64)
    likely = prior.log_probs(Symbols.of(SPACE)).sum(1)
    merit, lesson = 0.5 * likely - 0.25 * lengths, lesson_on(network, "xzx", priors={0: prior})
    options = {"candidates": 13, "prior": 0.5, "length_cost": 0.25}
    exact = -sum(
        (generating(there, row) + explaining(back, row) + merit).logsumexp(0) for row in ROWS
    )
    assert_same_loss(Marginal(**options).loss(lesson).total, exact, network)
    # Back-translation keeps the candidate that explains the target best.
    options |= {"revise": 1, "trust": 0}
    best = [
        SPACE[
            (torch.stack([generating(back, z)[SPACE.index(row)] for z in SPACE]) + merit).argmax()
        ]
        for row in ROWS
    ]
    assert BackTranslation(**options).loss(lesson).hidden[0].rows() == best
    trusting = BackTranslation(**options | {"trust": 1e6}).loss(lesson).hidden[0].rows()
    assert trusting == there.search(lesson.source, 13).rows()[::13] != best


def test_only_the_most_doubtful_rows_are_revised(network):
    there, back = network.along(tuple("xzx"))
    rows = [[3, 4], [4], [3], [4, 4], [4, 3], [3, 3]]
    lesson = Lesson(
        [there, back], Symbols.of(rows), Symbols.of(rows), priors={0: NGramModel(TEXT, 5)}
    )
    guesses, best, some = (
        BackTranslation(revise=share, candidates=13).loss(lesson).hidden[0].rows()
        for share in (0, 1, 0.5)
    )
    assert guesses == there.generate(lesson.source).rows()
    doubts = [
        -generating(back, z)[SPACE.index(row)].item()
        - math.log(min(counted(z[:i], symbol) for i, symbol in enumerate([*z, EOS])))
        for row, z in zip(rows, guesses, strict=True)
    ]
    worst = sorted(range(6), key=doubts.__getitem__)[3:]
    assert some == [(best if row in worst else guesses)[row] for row in range(6)]
    assert some not in (guesses, best)


def test_a_beam_wider_than_the_space_revises_as_the_whole_space_does(network):
    def revised(candidates):
        estimator = BackTranslation(revise=1, trust=0, candidates=candidates)
        return estimator.loss(lesson_on(network, "xzx")).hidden[0].rows()

    assert revised(20) == revised(13)


@pytest.mark.parametrize("walk", ["xzy", "xyzx"])
def test_only_round_trips_are_revised(network, walk):
    lesson = lesson_on(network, walk)
    eager = BackTranslation(revise=1, length_cost=100, candidates=13)
    assert eager.loss(lesson).total == BackTranslation(revise=0).loss(lesson).total
    assert eager.loss(lesson_on(network, "xzx")).hidden[0].rows() == [[], []]


def test_sampled_guesses_follow_the_edge(network):
    torch.manual_seed(0)
    there, back = network.along(tuple("xzx"))
    rows = Symbols.of(ROWS[:1] * 3000)
    drawn = BackTranslation(sample=True, revise=0).loss(Lesson([there, back], rows, rows))
    shares = [drawn.hidden[0].rows().count(each) / 3000 for each in SPACE]
    assert shares == pytest.approx(generating(there, ROWS[0]).exp().tolist(), abs=0.04)


def test_sampling_skips_the_floor_that_smoothing_lays():
    torch.manual_seed(0)
    drawn = sample_plausible(torch.tensor([0.72, 0.24, 0.02, 0.02]).log().expand(4000, 4), 0)
    assert (drawn.bincount() / 4000).tolist() == pytest.approx([0.75, 0.25], abs=0.02)


def test_the_costs_of_a_gradient_estimator(network):
    there, _ = network.along(tuple("xzx"))
    prior = NGramModel(TEXT, 5)
    lesson = lesson_on(network, "xzx", priors={0: prior})
    plain = StraightThrough().loss(lesson)
    length = divergence = 0
    for row, hidden in zip(ROWS, plain.hidden[0].rows(), strict=True):
        said = Symbols.of([hidden])
        own = torch.distributions.Categorical(
            logits=there.force(Symbols.of([row]), said).logits[0, :, 1:]
        )
        usual = prior.log_scores(said)[0, :, 1:]
        divergence += (own.probs * (own.logits - usual)).sum()
        length += (1 - own.probs[:-1, EOS - 1]).cumprod(0).sum()
    costly = StraightThrough(prior=0.5, length_cost=0.25).loss(lesson)
    assert length > 0
    assert_close(costly.total, plain.total + 0.5 * divergence + 0.25 * length)


def warmed_up(estimator, lesson):
    """The lesson with a baseline that has learned its costs, while the edges stood still."""
    if not (memory := estimator.memory()):
        return lesson
    lesson = replace(lesson, memory=memory.double())
    optimizer = torch.optim.Adam([*memory.parameters(), torch.zeros(1, requires_grad=True)], 0.02)
    for _ in range(60):
        optimizer.zero_grad()
        estimator.model_copy(update={"samples": 4}).loss(lesson).total.backward()
        optimizer.step()
    return lesson


def mean_gradient(estimator, lesson, parameters, rounds=30):
    torch.manual_seed(0)
    lesson = warmed_up(estimator, lesson)
    losses = (estimator.loss(lesson).total for _ in range(rounds))
    return torch.stack([gradient(loss, parameters) for loss in losses]).mean(0)


def error(found, exact):
    return ((found - exact).norm() / exact.norm()).item()


@pytest.mark.parametrize(
    ("baseline", "entropy"), [("samples", 0), ("mean", 0), ("critic", 0), ("samples", 0.5)]
)
def test_the_mean_reinforce_gradient_is_the_exact_one(network, baseline, entropy):
    there, back = network.along(tuple("xzx"))
    estimator = Reinforce(baseline=baseline, entropy=entropy, samples=600)
    parameters = [*there.decoder.parameters(), *back.decoder.parameters()]
    chances = [generating(there, row) for row in ROWS]
    costs = [entropy * lp - explaining(back, row) for lp, row in zip(chances, ROWS, strict=True)]
    exact = sum(chance.exp() @ cost for chance, cost in zip(chances, costs, strict=True))
    mean = mean_gradient(estimator, lesson_on(network, "xzx"), parameters)
    # Each edge apart, or the reader's large gradient would hide the generator's.
    for ours, right in zip(mean.chunk(2), gradient(exact, parameters).chunk(2), strict=True):
        assert error(ours, right) < 0.15


@pytest.mark.parametrize("baseline", ["mean", "critic"])
def test_a_baseline_that_has_learned_lowers_the_variance(network, baseline):
    torch.manual_seed(0)
    estimator, parameters = (
        Reinforce(baseline=baseline),
        list(network.edges["x", "z"].decoder.parameters()),
    )
    lesson = warmed_up(estimator, lesson_on(network, "xzx"))

    def variance(fresh):
        lessons = (
            replace(lesson, memory=estimator.memory().double()) if fresh else lesson
            for _ in range(30)
        )
        return (
            torch.stack([gradient(estimator.loss(each).total, parameters) for each in lessons])
            .var(0)
            .sum()
        )

    assert variance(fresh=False) < variance(fresh=True) / 3


def test_a_route_into_a_function_learns_from_the_reward(network):
    there = network.edges["x", "z"]
    tidy = FunctionEdge(there.target, there.source, "tidy", lambda text: "".join(sorted(set(text))))
    lesson = replace(lesson_on(network, "xzx"), hops=[there, tidy])
    winners = [[3, 4], [4, 3]], [[4], [4, 4]]

    def chances():
        pairs = zip(ROWS, winners, strict=True)
        return torch.stack(
            [generating(there, row)[list(map(SPACE.index, won))].exp().sum() for row, won in pairs]
        )

    assert_same_loss(Marginal(candidates=13).loss(lesson).total, -chances().log().sum(), network)
    parameters = list(there.decoder.parameters())
    found = mean_gradient(Reinforce(samples=300, entropy=0), lesson, parameters, rounds=20)
    assert error(found, gradient(-chances().sum(), parameters)) < 0.1
    hopeless = replace(lesson, hops=[there, replace(tidy, function=lambda text: 1 / 0)])
    assert Marginal().loss(hopeless).total == 0


def test_relaxed_starts_soft_and_finishes_hard(network):
    def loss(estimator, progress):
        return estimator.loss(lesson_on(network, "xzx", progress=progress)).total

    assert loss(Relaxed(), 0.3) != loss(StraightThrough(), 0.3)
    assert_same_loss(loss(Relaxed(), 0.6), loss(StraightThrough(), 0.6), network)
    assert_same_loss(loss(Relaxed(then="marginal"), 0.6), loss(Marginal(), 0.6), network)
    assert loss(Relaxed(then="marginal"), 0.3) == loss(Relaxed(), 0.3)


def test_greedy_estimators_share_the_plain_loss(network):
    there, back = network.along(tuple("xzx"))
    lesson = lesson_on(network, "xzx")
    plain = -back.score(Symbols.of(there.generate(lesson.source).rows()), lesson.target).sum()
    for estimator in StraightThrough(), BackTranslation(revise=0):
        total, tokens, _ = estimator.loss(lesson)
        assert (total.item(), tokens) == (pytest.approx(plain.item()), 5)
