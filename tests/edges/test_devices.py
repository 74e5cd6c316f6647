"""What GPUs need, as far as a CPU can show it."""

import pytest
import torch
from toys import SOURCES, TARGETS

from sigmagraph import UserError
from sigmagraph.data.text.language import Language
from sigmagraph.data.text.tokenizers import Characters
from sigmagraph.data.text.vocabulary import Vocabulary
from sigmagraph.edges.network import Network, choose_device
from sigmagraph.edges.spec import GraphSpec
from sigmagraph.nn.symbols import Symbols


def test_an_rnn_loses_its_dropout_but_stays_in_the_mode_that_cudnn_can_differentiate():
    spec = GraphSpec(languages={"x": {}, "z": {}}, model={"kind": "gru", "dropout": 0.5})
    languages = {
        n: Language(e, Characters(), Vocabulary("abcdefgh"), 9) for n, e in spec.languages.items()
    }
    edge, modes = Network(spec, languages).edges["x", "z"], []
    rnn = edge.decoder.layers[0]
    rnn.dropout = 0.5
    rnn.register_forward_hook(lambda rnn, *_: modes.append((rnn.training, rnn.dropout)))
    first, second = (edge.chance(Symbols.of(SOURCES), Symbols.of(TARGETS)) for _ in range(2))
    assert (first.equal(second), modes) == (True, [(True, 0), (True, 0)])
    assert (rnn.dropout, edge.decoder.training) == (0.5, True)


@pytest.mark.skipif(torch.cuda.is_available(), reason="the refusal shows which GPU was asked for")
def test_a_rank_asks_for_its_own_gpu(monkeypatch):
    monkeypatch.setenv("LOCAL_RANK", "2")
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 4)
    with pytest.raises(UserError, match="'cuda:2'"):
        choose_device("cuda")
