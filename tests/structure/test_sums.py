"""The dynamic programs against enumeration, torch-struct and a general solver."""

from itertools import pairwise, product

import numpy as np
import pytest
import torch
import torch_struct
from enumeration import all_trees, indicators, labellings
from scipy.optimize import nnls
from torch.nn import functional as F
from torch.testing import assert_close

from sigmagraph.structure.chain import forward
from sigmagraph.structure.chart import derivations, inside, whole
from sigmagraph.structure.semirings import IMPOSSIBLE, LOG, MAX, marginals
from sigmagraph.structure.sparsemap import sparsemap

SEMIRINGS = pytest.mark.parametrize(
    ("semiring", "total", "theirs"),
    [(LOG, torch.logsumexp, torch_struct.LogSemiring), (MAX, torch.amax, torch_struct.MaxSemiring)],
    ids=["log", "max"],
)


def random(*shape):
    return 2 * torch.randn(shape, dtype=torch.float64)


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def assert_same_with_marginals(ours, slow, scores):
    assert_close(ours(scores), slow(scores))
    [expected] = torch.autograd.grad(slow(scores := scores.clone().requires_grad_()).sum(), scores)
    assert_close(marginals(ours, scores), expected)


@SEMIRINGS
def test_a_chain_equals_its_paths_and_torch_struct(semiring, total, theirs):
    first, transitions, emissions = random(3), random(3, 3), random(4, 3)

    def ours(emissions):
        *_, last = forward(first[None, None], transitions[None], emissions[:, None, None], semiring)
        return semiring.sum(last.flatten(), 0)

    def slow(emissions):
        scores = [
            first[path[0]]
            + sum(transitions[a, b] + emissions[n, b] for n, (a, b) in enumerate(pairwise(path)))
            for path in product(range(3), repeat=5)
        ]
        return total(torch.stack(scores), 0)

    def peer(emissions):
        edges = (
            transitions.T + emissions[:, :, None] + (torch.arange(4) == 0)[:, None, None] * first
        )
        return torch_struct.LinearChain(theirs).sum(edges[None].float())[0].double()

    assert_same_with_marginals(ours, slow, emissions)
    assert_close(ours(emissions), peer(emissions), rtol=1e-5, atol=1e-5)
    assert_close(marginals(ours, emissions), marginals(peer, emissions), rtol=1e-4, atol=1e-4)


@SEMIRINGS
def test_a_chain_of_the_second_order_equals_its_paths(semiring, total, theirs):
    first, transitions = random(3, 3), random(3, 3, 3)

    def ours(emissions):
        start, steps = first.T[None, :, None], transitions.transpose(0, 1)[None]
        *_, last = forward(start, steps, emissions[:, None, None], semiring)
        return semiring.sum(last.flatten(), 0)

    def slow(emissions):
        scores = [
            first[path[:2]]
            + sum(transitions[path[n : n + 3]] + emissions[n, path[n + 2]] for n in range(3))
            for path in product(range(3), repeat=5)
        ]
        return total(torch.stack(scores), 0)

    assert_same_with_marginals(ours, slow, random(3, 3))


@SEMIRINGS
def test_a_chart_equals_its_trees_and_torch_struct(semiring, total, theirs):
    lengths = torch.tensor([6, 1, 4, 2])

    def ours(scores):
        return whole(inside(scores, semiring), lengths)

    def slow(scores):
        rows = zip(scores, lengths.tolist(), strict=True)
        return torch.stack([total((indicators(n, 6) * own).sum((1, 2)), 0) for own, n in rows])

    def peer(scores):
        by_ends = torch.stack([scores[:, first].roll(first, 1) for first in range(6)], 1)
        return torch_struct.CKY_CRF(theirs).sum(by_ends[..., None].float(), lengths).double()

    assert_same_with_marginals(ours, slow, scores := random(4, 6, 6))
    assert_close(ours(scores), peer(scores), rtol=1e-5, atol=1e-5)
    assert_close(marginals(ours, scores), marginals(peer, scores), rtol=1e-4, atol=1e-4)


@SEMIRINGS
def test_a_grammar_equals_its_derivations_and_torch_struct(semiring, total, theirs):
    words, rules, roots = random(4, 2), random(2, 4, 4), random(2)
    padded = F.pad(words, (2, 0), value=IMPOSSIBLE)  # there, nonterminals give no words

    def ours(rules):
        table = derivations(padded[None], rules[None], semiring=semiring)
        return semiring.sum(table[0, 0, -1, :2] + roots, 0)

    def slow(rules):
        found = (each for tree in all_trees(range(4)) for each in labellings(tree, padded, rules))
        return total(torch.stack([roots[symbol] + score for symbol, score in found]), 0)

    def peer(rules):
        scores = tuple(each[None].float() for each in (words, rules, roots))
        return torch_struct.CKY(theirs).sum(scores)[0].double()

    assert_same_with_marginals(ours, slow, rules)
    assert_close(ours(rules), peer(rules), rtol=1e-5, atol=1e-5)
    assert_close(marginals(ours, rules), marginals(peer, rules), rtol=1e-4, atol=1e-4)


def test_a_long_text_of_rare_words_does_not_underflow_in_single_precision():
    words, rules = random(1, 50, 3) - 12, random(1, 3, 36).log_softmax(2).view(1, 3, 6, 6)
    roots = torch.zeros(1, 3)
    expected = torch_struct.CKY().sum((words.float(), rules.float(), roots))
    assert_close(
        derivations(F.pad(words.float(), (3, 0), value=IMPOSSIBLE), rules.float())[
            :, 0, -1
        ].logsumexp(1),
        expected,
    )


def test_sparsemap_is_the_nearest_point_of_the_hull_and_has_its_gradient():
    trees, scores = indicators(5).flatten(1), random(12, 25) * torch.linspace(0.02, 1, 12)[:, None]

    def best(flat):
        return marginals(lambda x: inside(x.view(-1, 5, 5), MAX)[:, 0, -1], flat)

    def mean(scores, most=40):
        structures, chances = sparsemap(scores, best, most)
        assert (chances >= 0).all()
        assert_close(chances.sum(1), torch.ones(len(scores)).double())
        return (chances[:, None] @ structures)[:, 0]

    # Least squares over all 14 trees, with a heavy row that makes the weights add up to 1.
    system = np.vstack([trees.T, np.full(len(trees), 1e5)])
    weights = np.array([nnls(system, np.append(own, 1e5))[0] for own in scores.numpy()])
    assert_close(mean(scores), torch.from_numpy(weights) @ trees, atol=1e-4, rtol=0)
    assert len(set((sparsemap(scores, best, 40)[1] > 0).sum(1).tolist())) > 2
    assert torch.autograd.gradcheck(mean, scores[4:6].clone().requires_grad_(), fast_mode=True)
    distances = [(mean(scores, most) - scores).square().sum(1) for most in (1, 2, 3, 40)]
    assert all((more <= fewer + 1e-9).all() for fewer, more in pairwise(distances))
