"""The usual edge: an encoder, a decoder and, between languages of one vocabulary, a copy head."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, cast

import torch
from torch import Tensor, nn

from sigmagraph.data.text.vocabulary import PAD
from sigmagraph.edges.learned import Decoded, LearnedEdge
from sigmagraph.nn.models.base import Decoder, Encoder, State
from sigmagraph.nn.models.monotonic import MonotonicDecoder, Places
from sigmagraph.nn.symbols import Symbols


class CopyHead(nn.Module):
    """A pointer: source positions compete with the vocabulary in one softmax (Gu et al. 2016).

    Pointing at a position needs no knowledge of the word there, so it carries over to words
    that no pair has.
    """

    def __init__(self, dictionary_width: int, width: int) -> None:
        super().__init__()
        self.query = nn.Linear(dictionary_width, width)

    def point(self, outputs: Tensor, memory: Tensor) -> Tensor:
        """[rows, steps, source length]: each source position's logit."""
        return self.query(outputs) @ memory.mT * memory.shape[-1] ** -0.5

    @staticmethod
    def mix(logits: Tensor, pointed: Tensor, ids: Tensor) -> Tensor:
        """Add each position's odds to those of the symbol that `ids` has there."""
        pointed = pointed.to(logits.dtype).masked_fill(ids == PAD, -torch.inf)
        top = torch.maximum(logits.amax(-1, keepdim=True), pointed.amax(-1, keepdim=True)).detach()
        total = (logits - top).exp().scatter_add(-1, ids, (pointed - top).exp())
        return (total + torch.finfo(total.dtype).tiny).log() + top


class TransducerState(NamedTuple):
    """What a transducer keeps between steps."""

    decoder: State
    copyable: tuple[Tensor, Tensor] | None  # the encoder's memory, and the source's ids

    def select(self, rows: Tensor) -> "TransducerState":
        copyable = self.copyable and (self.copyable[0][rows], self.copyable[1][rows])
        return TransducerState(self.decoder.select(rows), copyable)


@dataclass(frozen=True)
class Transducer(LearnedEdge):
    """An edge made of an encoder and a decoder that are trained from scratch."""

    encoder: Encoder
    decoder: Decoder
    copy_head: CopyHead | None = None

    @property
    def modules(self) -> Sequence[nn.Module]:
        return self.encoder, self.decoder

    def begin(self, source: Symbols, steps: int) -> TransducerState:
        tags = self.source.start().expand(len(source), 1, -1)
        memory = self.encoder.tagged(self.source.embed(source), source.mask, tags)
        copyable = (memory, source.ids) if self.copy_head else None
        return self._first(self.decoder.begin(memory, source.mask, steps), copyable)

    def _first(self, state: State, copyable: tuple[Tensor, Tensor] | None) -> TransducerState:
        return TransducerState(self.decoder.knowing(state, self.target.dictionary), copyable)

    def _logits(self, outputs: Tensor, dictionary: Tensor) -> Tensor:
        if not self.decoder.gives_logits:
            outputs = self.bottleneck.logits(outputs, dictionary)
        return outputs if outputs.dtype == dictionary.dtype else outputs.to(dictionary.dtype)

    def follows_one(self, source: Symbols) -> bool:
        """Whether each row has one text to align with."""
        return True

    def short_cut(self, source: Symbols, target: Symbols) -> Tensor | None:
        # Several sources' opinions are normalised again.
        if not (isinstance(self.decoder, MonotonicDecoder) and self.follows_one(source)):
            return None
        state = cast(Places, self.begin(source, target.ids.shape[1]).decoder)
        return self.decoder.log_probs(self.inputs(target, self.target.dictionary()), state, target)

    def logits_of(self, source: Symbols, target: Symbols) -> Tensor:
        dictionary, state = self.target.dictionary(), self.begin(source, target.ids.shape[1])
        outputs = self.decoder.packed(self.inputs(target, dictionary), state.decoder, target.mask)
        logits = self._logits(outputs, dictionary)
        if self.copy_head and state.copyable:
            (memory, ids), places = state.copyable, target.mask.nonzero(as_tuple=True)
            pointed = self.copy_head.point(target.spread(outputs), memory)
            logits = self.copy_head.mix(logits, pointed[places], ids[places[0]])
        return self.target.forbid(logits)

    def stepwise(self, state: TransducerState, steps: int) -> TransducerState:
        return TransducerState(self.decoder.stepwise(state.decoder, steps), state.copyable)

    def decode(self, vectors: Tensor, state: TransducerState, dictionary: Tensor) -> Decoded:
        outputs, inner = self.decoder(vectors, state.decoder)
        if outputs.dtype != dictionary.dtype:  # out of half precision
            outputs = outputs.to(dictionary.dtype)
        logits = self._logits(outputs, dictionary)
        if self.copy_head and state.copyable:
            memory, ids = state.copyable
            pointed = self.copy_head.point(outputs, memory)
            logits = self.copy_head.mix(logits, pointed, ids[:, None].expand_as(pointed))
        return Decoded(outputs, self.target.forbid(logits), TransducerState(inner, state.copyable))
