import pytest
import torch
from torch.testing import assert_close

from sigmagraph.edges.counts.alignment import Alignment
from sigmagraph.nn.symbols import Symbols
from sigmagraph.structure.lattice import ADD, DROP, PAIR, edits
from sigmagraph.structure.semirings import LOG, MAX, marginals

STEPS = {PAIR: (1, 1), DROP: (1, 0), ADD: (0, 1)}


def paths(read, written, i=0, j=0):
    if (i, j) == (read, written):
        yield []
    for kind, (down, right) in STEPS.items():
        if i + down <= read and j + right <= written:
            yield from ([(i, j, kind), *rest] for rest in paths(read, written, i + down, j + right))


@pytest.mark.parametrize(("semiring", "total"), [(LOG, torch.logsumexp), (MAX, torch.amax)])
def test_sums_and_marginals_are_those_of_all_the_paths(semiring, total):
    moves = torch.randn(4, 4, 5, 3, dtype=torch.float64, generator=torch.manual_seed(0))
    ends = [(3, 4), (2, 1), (0, 3), (3, 0)]

    def slow(moves):
        scores = (
            [sum(row[m] for m in p) for p in paths(*e)] for row, e in zip(moves, ends, strict=True)
        )
        return torch.stack([total(torch.stack(some), 0) for some in scores])

    def fast(moves):
        return edits(moves, *torch.tensor(ends).T, semiring)

    assert_close(fast(moves), slow(moves))
    assert_close(marginals(fast, moves), marginals(slow, moves))


def ids(texts):
    return Symbols.of([[ord(letter) - 60 for letter in text] for text in texts])


def aligned(model, source, target):
    return [
        source[i : i + (kind != ADD)] + ":" + target[j : j + (kind != DROP)]
        for _, i, j, kind in model.best(ids([source]), ids([target])).tolist()
    ]


def test_em_finds_a_silent_letter_between_two_scripts_and_raises_the_likelihood():
    words = ["abh", "hab", "ahb", "bah", "ba", "ab", "cha", "bhc", "cab", "hcc", "ac"]
    source, target = ids(words), ids([word.replace("h", "").upper() for word in words])
    model, likelihoods = Alignment(64, 64), []
    for _ in range(4):
        model.fit([(source, target)], 1)
        likelihoods.append(model.score(source, target).sum().item())
    assert likelihoods == sorted(set(likelihoods))
    assert aligned(model, "chb", "CB") == ["c:C", "h:", "b:B"]


def test_an_affix_stays_whole_and_an_unseen_letter_is_copied():
    words = ["lam", "tol", "mota", "palo", "kit"]
    model = Alignment(64, 64, copies=True)
    model.fit([(ids(words), ids([word + "en" for word in words]))])
    assert aligned(model, "zen", "zenen") == ["z:z", "e:e", "n:n", ":e", ":n"]
