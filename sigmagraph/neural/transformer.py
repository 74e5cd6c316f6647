"""A pre-norm transformer encoder-decoder with a key/value cache."""

from dataclasses import dataclass
from typing import Annotated, Self, cast

import torch
from pydantic import Field, model_validator
from torch import Tensor, nn
from torch.nn import functional as F

from sigmagraph.config.options import Positive
from sigmagraph.neural.attention import CrossAttention, KeysValues, SelfAttention
from sigmagraph.neural.positions import positions
from sigmagraph.neural.transducer import MODELS, Decoder, Encoder, Model, projection


@MODELS.add
class Transformer(Model):
    kind: str = "transformer"
    layers: Positive = 2
    heads: Positive = 4
    feed_forward: Positive = 2  # the hidden layer's size, in widths
    dropout: Annotated[float, Field(ge=0, lt=1)] = 0.1
    conv: int = 0

    @model_validator(mode="after")
    def _heads_divide_width(self) -> Self:
        if self.width % (2 * self.heads):
            raise ValueError(f"width {self.width} must be a multiple of 2 x {self.heads} heads")
        return self

    def encoder(self, dictionary_width: int) -> Encoder:
        return TransformerEncoder(self, dictionary_width)

    def decoder(self, dictionary_width: int) -> Decoder:
        return TransformerDecoder(self, dictionary_width)


class Dropping(nn.Module):
    """Dropout that costs no call when it is off, as generation is bound by the number of calls."""

    def __init__(self, options: Transformer) -> None:
        super().__init__()
        self.options = options

    def drop(self, x: Tensor) -> Tensor:
        return F.dropout(x, self.options.dropout) if self.training else x


class Layer(Dropping):
    """Self-attention, then attention to a source where there is one, then a feed-forward net."""

    def __init__(self, options: Transformer) -> None:
        super().__init__(options)
        width, hidden = options.width, options.width * options.feed_forward
        self.norm = nn.LayerNorm(width)
        self.attention = SelfAttention(width, options.heads)
        self.feed_forward = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, hidden), nn.ReLU(), nn.Linear(hidden, width)
        )


class EncoderLayer(Layer):
    def forward(self, x: Tensor, rotation: Tensor, visible: Tensor) -> Tensor:
        x = x + self.drop(self.attention(self.norm(x), rotation, visible, None)[0])
        return x + self.drop(self.feed_forward(x))


class TransformerEncoder(Dropping, Encoder):
    def __init__(self, options: Transformer, dictionary_width: int) -> None:
        super().__init__(options)
        self.input = projection(dictionary_width, options.width)
        self.layers = nn.ModuleList(EncoderLayer(options) for _ in range(options.layers))
        self.norm = nn.LayerNorm(options.width)
        if options.conv == 1:
            self.conv = nn.Linear(3 * options.width, 2 * options.width)

    def forward(self, vectors: Tensor, mask: Tensor) -> Tensor:
        width, length = self.options.width, mask.shape[1]
        rotation = positions(length, width // self.options.heads, vectors).rotations[:length]
        x = self.input(vectors)
        if self.options.conv == 1:
            p = nn.functional.pad(x * mask[..., None], (0, 0, 1, 1))
            x = x + nn.functional.glu(
                self.conv(self.drop(torch.cat([p[:, :-2], p[:, 1:-1], p[:, 2:]], -1)))
            )
        # Half of a vector counts from the start and half from the end, where place value lives.
        waves = positions(length, width // 2, x).waves
        remaining = mask.sum(1, keepdim=True) - mask.cumsum(1)
        x = x + torch.cat([waves[:length].expand(len(x), -1, -1), waves[remaining]], -1)
        x = self.drop(x)
        for layer in self.layers:
            x = layer(x, rotation, mask[:, None, None])
        return self.norm(x)


@dataclass(frozen=True)
class Cache:
    visible: Tensor  # [rows, 1, 1, source length]
    source: list[KeysValues]  # for each layer
    past: list[KeysValues]  # for each layer; empty before the first step

    def select(self, rows: Tensor) -> "Cache":
        return Cache(
            self.visible.index_select(0, rows),
            [layer.select(rows) for layer in self.source],
            [layer.select(rows) for layer in self.past],
        )


class DecoderLayer(Layer):
    def __init__(self, options: Transformer) -> None:
        super().__init__(options)
        self.source_norm = nn.LayerNorm(options.width)
        self.source_attention = CrossAttention(options.width, options.heads)

    def forward(
        self, x: Tensor, rotation: Tensor, causal: Tensor | None, cache: Cache, depth: int
    ) -> tuple[Tensor, KeysValues]:
        past = cache.past[depth] if cache.past else None
        mixed, present = self.attention(self.norm(x), rotation, causal, past)
        x = x + self.drop(mixed)
        read = self.source_attention(self.source_norm(x), cache.source[depth], cache.visible)
        x = x + self.drop(read)
        return x + self.drop(self.feed_forward(x)), present


class TransformerDecoder(Dropping, Decoder[Cache]):
    def __init__(self, options: Transformer, dictionary_width: int) -> None:
        super().__init__(options)
        self.input = projection(dictionary_width, options.width)
        self.layers = nn.ModuleList(DecoderLayer(options) for _ in range(options.layers))
        self.output = nn.Sequential(
            nn.LayerNorm(options.width), nn.Linear(options.width, dictionary_width)
        )

    def begin(self, memory: Tensor, mask: Tensor) -> Cache:
        source = [cast(DecoderLayer, layer).source_attention.read(memory) for layer in self.layers]
        return Cache(mask[:, None, None], source, past=[])

    def forward(self, vectors: Tensor, state: Cache) -> tuple[Tensor, Cache]:
        width, steps = self.options.width, vectors.shape[1]
        done = state.past[0].keys.shape[2] if state.past else 0
        end = done + steps
        causal = state.visible.new_ones(steps, end).tril(done) if steps > 1 else None
        rotation = positions(end, width // self.options.heads, vectors).rotations[done:end]
        x = self.drop(self.input(vectors) + positions(end, width, vectors).waves[done:end])
        past = []
        for depth, layer in enumerate(self.layers):
            x, present = layer(x, rotation, causal, state, depth)
            past.append(present)
        return self.output(x), Cache(state.visible, state.source, past)
