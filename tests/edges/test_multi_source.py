"""An edge that reads several cells, against the plain edges that it is made of."""

import pytest
import torch
from torch.testing import assert_close
from toys import toy_network

from sigmagraph.edges.multi_source import MultiSourceEdge, RowEdge, refusal, written_together
from sigmagraph.nn.cells import Cells
from sigmagraph.nn.models.base import MODELS, Architecture
from sigmagraph.nn.symbols import Symbols

X, Y, Z = ("x", (3, 4, 5)), ("y", (6,)), ("z", (4, 4, 6, 3, 5))
EXAMPLES, ANSWERS = [[X, Y], [Y], [X], [Y, X]], [[3, 4], [5], [6, 6, 3], [3, 4]]
CPU = torch.device("cpu")


def scores(network, examples, targets, answers):
    cells = Cells.gather(examples, targets, CPU)
    return MultiSourceEdge.of(network.edges, cells).score(cells, Symbols.of(answers))


ARCHITECTURES = [kind for kind in MODELS.kinds() if issubclass(MODELS._parts[kind], Architecture)]


@pytest.fixture(params=[*ARCHITECTURES, "copying"])
def network(request):
    own = {"copy_head": True} if request.param == "copying" else {"model": {"kind": request.param}}
    return toy_network("xyz", sharing="language", **own)


def test_one_source_is_its_own_edge_and_a_batch_equals_its_rows(network):
    together = scores(network, EXAMPLES, "zzzz", ANSWERS)
    for row, (cells, answer) in enumerate(zip(EXAMPLES, ANSWERS, strict=True)):
        assert_close(together[row], scores(network, [cells], "z", [answer])[0])
        if len(cells) == 1:
            [(name, ids)] = cells
            plain = network.edges[name, "z"].score(Symbols.of([ids]), Symbols.of([answer]))
            assert_close(together[row], plain[0])
    assert together[0] != scores(network, [[X]], "z", ANSWERS[:1])[0]


def test_the_way_back_to_a_row_is_the_sum_over_its_cells_own_edges(network):
    rows = Cells.gather(EXAMPLES, "zzzz", CPU).repeat(2).select(torch.tensor([0, 3, 5, 6]))
    hidden = Symbols.of(ANSWERS)
    plain = [
        sum(network.edges["z", n].score(Symbols.of([z]), Symbols.of([ids]))[0] for n, ids in row)
        for z, row in zip(ANSWERS, EXAMPLES, strict=True)
    ]
    assert_close(RowEdge.of(network.edges, "z", rows).score(hidden, rows), torch.stack(plain))


def test_search_agrees_with_scoring(network):
    cells = Cells.gather(EXAMPLES, "zzzz", CPU)
    edge = MultiSourceEdge.of(network.edges, cells)
    found = edge.search(cells, 3)
    repeated = [each for each in EXAMPLES for _ in range(3)]
    assert_close(found.log_prob, scores(network, repeated, "z" * 12, found.rows()))
    assert edge.generate(cells).rows() == edge.search(cells, 1).rows()


def test_one_batch_writes_several_languages_where_they_share_everything():
    languages = {name: {"vocabulary": "one", "max_length": 6} for name in "xyz"}
    network = toy_network("xyz", sharing="all", model={"kind": "aligner"}, languages=languages)
    examples, targets = [[X, Y], [Z, X], [Y, Z]], "zyx"
    alone = [
        scores(network, [e], t, [a])[0] for e, t, a in zip(examples, targets, ANSWERS, strict=False)
    ]
    assert_close(scores(network, examples, targets, ANSWERS[:3]), torch.stack(alone))
    assert_close(*scores(network, [[X, Y], [Y, X]], "zz", [[3], [3]]))  # in any order
    hops = [("x", "y"), ("x", "z")]
    assert written_together(network.edges, hops) == [["y", "z"]]
    assert written_together(toy_network("xyz", sharing="all").edges, hops) == [["y"], ["z"]]


def test_edges_with_decoders_of_their_own_are_refused():
    assert "different decoders" in refusal(toy_network("xyz").edges, [("x", "z"), ("y", "z")])
