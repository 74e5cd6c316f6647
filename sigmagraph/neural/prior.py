"""A language model of one language's text: a transducer that is given nothing to read."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from sigmagraph.data.language import Language
from sigmagraph.neural.alphabet import Alphabet, Dictionary
from sigmagraph.neural.bottlenecks import Softmax
from sigmagraph.neural.models.decoder_only import DecoderOnly
from sigmagraph.neural.symbols import Symbols
from sigmagraph.neural.transducer import Transducer


class Judgement(NamedTuple):
    log_scores: Tensor  # [rows, length, symbols]
    log_prob: Tensor  # [rows]


class Prior(nn.Module):
    """It shares no weights, so the edges that it judges cannot bend it."""

    def __init__(self, language: Language) -> None:
        super().__init__()
        model = DecoderOnly(convolution=False)
        self.dictionary = Dictionary(torch.randn(len(language.vocabulary), model.width))
        self.start = Dictionary(torch.randn(1, model.width))
        self.encoder, self.decoder = model.encoder(model.width), model.decoder(model.width)
        alphabet = Alphabet(language, self.dictionary, self.start)
        self.edge = Transducer(alphabet, alphabet, Softmax(), self.encoder, self.decoder)

    @torch.no_grad()
    def judge(self, said: Symbols) -> Judgement:
        nothing = Symbols.of([[]] * len(said.ids), said.ids.device)
        with self.edge.without_dropout():
            log_scores = self.edge.force(nothing, said).logits.log_softmax(-1)
        each = log_scores.gather(-1, said.ids[..., None])[..., 0]
        return Judgement(log_scores, each.masked_fill(~said.mask, 0).sum(1))
