"""One stack of layers that reads the source and goes on to write the target."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from sigmagraph.nn.attention import KeysValues
from sigmagraph.nn.models.base import MODELS, Decoder, Encoder, WithDropout, projection
from sigmagraph.nn.models.transformer import Layer, SourceInput, Transformer
from sigmagraph.nn.positions import positions


@MODELS.add
class DecoderOnly(Transformer):
    """A prefix language model: one stack of layers for the source and the target."""

    kind: str = "decoder_only"

    def encoder(self, dictionary_width: int) -> Encoder:
        return SourceInput(self, dictionary_width)

    def decoder(self, dictionary_width: int) -> Decoder:
        return PrefixDecoder(self, dictionary_width)


class Prefix(NamedTuple):
    """The key/value cache."""

    mask: Tensor  # [rows, source length]
    past: list[KeysValues]  # for each layer: the source's, then the target's so far

    def select(self, rows: Tensor) -> "Prefix":
        return Prefix(self.mask[rows], [layer.select(rows) for layer in self.past])


class PrefixDecoder(WithDropout, Decoder[Prefix]):
    """The one stack. The source sees all of itself, at negative positions, clear of padding."""

    options: DecoderOnly

    def __init__(self, options: DecoderOnly, dictionary_width: int) -> None:
        super().__init__(options)
        self.input = projection(dictionary_width, options.width)
        self.layers = nn.ModuleList(Layer(options) for _ in range(options.layers))
        self.output = nn.Sequential(
            nn.LayerNorm(options.width), nn.Linear(options.width, dictionary_width)
        )

    def begin(self, memory: Tensor, mask: Tensor, steps: int) -> Prefix:
        table = positions(mask.shape[1] + 1, self.options.head_width, memory).rotations
        rotation = table[mask.sum(1, keepdim=True) - mask.cumsum(1) + 1].conj()
        x, past = memory, []
        for layer in self.layers:
            x, present = layer(x, rotation, mask[:, None, None], None)
            past.append(present)
        return Prefix(mask, past)

    def forward(self, vectors: Tensor, state: Prefix) -> tuple[Tensor, Prefix]:
        rows, steps, _ = vectors.shape
        done = state.past[0].keys.shape[2] - state.mask.shape[1]
        end = done + steps
        causal = state.mask.new_ones(steps, end).tril(done).expand(rows, -1, -1)
        visible = torch.cat([state.mask[:, None].expand(-1, steps, -1), causal], -1)[:, None]
        rotation = positions(end, self.options.head_width, vectors).rotations[done:end]
        waves = positions(end, self.options.width, vectors).waves[done:end]
        x, past = self.drop(self.input(vectors) + waves), []
        for layer, before in zip(self.layers, state.past, strict=True):
            x, present = layer(x, rotation, visible, before)
            past.append(present)
        return self.output(x), Prefix(state.mask, past)
