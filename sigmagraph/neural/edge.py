"""An edge: a transducer with a bottleneck head, from one language's symbols to another's."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from sigmagraph.data.vocabulary import EOS, PAD
from sigmagraph.neural.bottlenecks import Bottleneck
from sigmagraph.neural.symbols import Symbols, eos_mask, expected_eos_mask, straight_through
from sigmagraph.neural.transducer import Decoder, Encoder, State

Pick = Callable[[Tensor, int], Tensor]
"""Chooses [rows] ids from the [rows, symbols] logits at a position."""


def greedy(logits: Tensor, position: int) -> Tensor:
    return logits.argmax(-1)


class Dictionary(nn.Module):
    """Vectors of about unit variance, stored smaller so that Adam moves them like other weights."""

    def __init__(self, size: int, width: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.randn(size, width) * width**-0.5)

    def forward(self) -> Tensor:
        return self.weight * self.weight.shape[1] ** 0.5


@dataclass(frozen=True)
class Alphabet:
    """A language as its edges see it."""

    dictionary: Dictionary
    start: Dictionary  # one row: the decoder's first input. It has no id, so is never generated.
    limit: int  # the most symbols to generate before EOS

    def embed(self, symbols: Symbols) -> Tensor:
        if symbols.vectors is not None:
            return symbols.vectors
        return F.embedding(symbols.ids, self.dictionary())

    def starts(self, rows: int) -> Tensor:
        return self.start().expand(rows, 1, -1)


@dataclass(frozen=True)
class Edge:
    """Refers to modules and owns none, so edges can share them. The network stores each once."""

    source: Alphabet
    target: Alphabet
    encoder: Encoder
    decoder: Decoder
    bottleneck: Bottleneck
    differentiable: bool = True

    def begin(self, source: Symbols) -> State:
        memory = self.encoder(self.source.embed(source), source.mask)
        return self.decoder.begin(memory, source.mask)

    def logits(self, states: Tensor, dictionary: Tensor) -> Tensor:
        logits = self.bottleneck.logits(states, dictionary)
        logits[..., PAD] = -torch.inf
        return logits

    def forced_logits(self, source: Symbols, target: Symbols) -> Tensor:
        """[rows, length, symbols]: the logits at each position, given the true earlier ones."""
        dictionary = self.target.dictionary()
        earlier = F.embedding(target.ids[:, :-1], dictionary)
        inputs = torch.cat([self.target.starts(len(earlier)), earlier], 1)
        return self.logits(self.decoder(inputs, self.begin(source))[0], dictionary)

    def score(self, source: Symbols, target: Symbols) -> Tensor:
        """[rows]: the log-likelihood of each target, EOS included."""
        return _log_likelihood(self.forced_logits(source, target), target, smoothing=0)

    def loss(self, source: Symbols, target: Symbols, smoothing: float = 0) -> Tensor:
        """[rows]: the negated score, with the bottleneck's noise and label smoothing."""
        logits = self.bottleneck.perturb(self.forced_logits(source, target))
        return -_log_likelihood(logits, target, smoothing)

    def generate(
        self,
        source: Symbols,
        pick: Pick = greedy,
        *,
        noise: bool = False,
        eos_gradient: bool = True,
    ) -> Symbols:
        """Encode once, then decode a symbol at a time (eq. 5 and 6).

        Where gradients are on, the result carries vectors, and the exact straight-through
        gradient runs back through them, the decoder's feedback and its cache.
        """
        with _without_dropout(self.encoder, self.decoder):
            return self._generate(source, pick, noise, eos_gradient)

    def _generate(self, source: Symbols, pick: Pick, noise: bool, eos_gradient: bool) -> Symbols:
        state, dictionary = self.begin(source), self.target.dictionary()
        vector = self.target.starts(len(source.ids))
        ended = torch.zeros_like(source.mask[:, 0])
        steps, log_probs, vectors, eos_chances = [], [], [], []
        for position in range(self.target.limit + 1):
            output, state = self.decoder(vector, state)
            logits = self.logits(output[:, 0], dictionary)
            noisy = self.bottleneck.perturb(logits) if noise else logits
            chosen = pick(noisy, position)
            if position == self.target.limit:
                chosen = torch.full_like(chosen, EOS)
            steps.append(chosen)
            log_probs.append(-F.cross_entropy(logits, chosen, reduction="none"))
            if torch.is_grad_enabled():
                scores = self.bottleneck.scores(noisy)
                vector = self.bottleneck.quantize(output[:, 0], scores, dictionary, chosen)[:, None]
                vectors.append(vector)
                eos_chances.append(scores[:, EOS])
            else:
                vector = F.embedding(chosen, dictionary)[:, None]
            ended = ended | (chosen == EOS)
            if ended.all():
                break
        ids = torch.stack(steps, 1)
        mask = eos_mask(ids)
        log_prob = (torch.stack(log_probs, 1) * mask).sum(1)
        carried = None
        if vectors:
            gate = mask.to(vector.dtype)
            if eos_gradient:  # eq. 19
                gate = straight_through(gate, expected_eos_mask(torch.stack(eos_chances, 1)))
            carried = torch.cat(vectors, 1) * gate[..., None]
        return Symbols(ids.masked_fill(~mask, PAD), mask, log_prob, carried)


def _log_likelihood(logits: Tensor, target: Symbols, smoothing: float) -> Tensor:
    log_probs = logits.log_softmax(-1)
    each = log_probs.gather(-1, target.ids[..., None])[..., 0].masked_fill(~target.mask, 0)
    if smoothing:  # spread over every symbol but padding, which has probability zero
        each = each.lerp(log_probs[..., PAD + 1 :].mean(-1) * target.mask, smoothing)
    return each.sum(1)


@contextmanager
def _without_dropout(*modules: nn.Module) -> Iterator[None]:
    """Later hops should learn from what an edge really says, not from a damaged version."""
    training = [module for module in modules if module.training]
    for module in training:
        module.eval()
    try:
        yield
    finally:
        for module in training:
            module.train()
