"""A pre-norm transformer encoder-decoder with a key/value cache."""

from typing import Any, NamedTuple, cast

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from sigmagraph.config.options import Positive
from sigmagraph.nn.attention import CrossAttention, KeysValues, SelfAttention
from sigmagraph.nn.kernel.compiler import kernel, suits_kernel
from sigmagraph.nn.kernel.linear import Linear
from sigmagraph.nn.kernel.stepwise import KernelState, Kind, Sublayer, Tape
from sigmagraph.nn.models.base import (
    MODELS,
    Decoder,
    Encoder,
    Layered,
    WithDropout,
    projection,
    with_neighbours,
)
from sigmagraph.nn.packing import PADDED, Packing
from sigmagraph.nn.positions import Positions, positions


@MODELS.add
class Transformer(Layered):
    """A pre-norm transformer encoder-decoder."""

    kind: str = "transformer"
    feed_forward: Positive = 2  # the hidden layer's size, in widths
    convolution: bool = True  # mix each source symbol with its neighbours first

    def encoder(self, dictionary_width: int) -> Encoder:
        return TransformerEncoder(self, dictionary_width)

    def decoder(self, dictionary_width: int) -> Decoder:
        return TransformerDecoder(self, dictionary_width)


class SourceInput(WithDropout, Encoder):
    """Source vectors with their neighbours and their positions."""

    def __init__(self, options: Transformer, dictionary_width: int) -> None:
        super().__init__(options)
        width = options.width
        self.input = projection(dictionary_width, width)
        self.neighbours = Linear(3 * width, 2 * width) if options.convolution else None

    def forward(self, vectors: Tensor, mask: Tensor) -> Tensor:
        x, length = self.input(vectors), mask.shape[1]
        if self.neighbours:
            windows = with_neighbours(self.drop(x).masked_fill(~mask[..., None], 0))
            x = x + F.glu(self.neighbours(windows))
        # Half of a vector counts from the start and half from the end, where place value lives.
        waves = positions(length, self.options.width // 2, x).waves
        remaining = mask.sum(1, keepdim=True) - mask.cumsum(1)
        places = torch.cat([waves[:length].expand(len(x), -1, -1), waves[remaining]], -1)
        return self.drop(x + places)


class Layer(WithDropout):
    """Self-attention, then attention to a source if it is given one, then a feed-forward net."""

    options: Transformer

    def __init__(self, options: Transformer, reads_source: bool = False) -> None:
        super().__init__(options)
        width, hidden = options.width, options.width * options.feed_forward
        self.norm = nn.LayerNorm(width)
        self.attention = SelfAttention(width, options.heads)
        if reads_source:
            self.source_norm = nn.LayerNorm(width)
            self.source_attention = CrossAttention(width, options.heads)
        self.feed_forward = nn.Sequential(
            nn.LayerNorm(width), Linear(width, hidden), nn.ReLU(), Linear(hidden, width)
        )

    def forward(
        self,
        x: Tensor,
        rotation: Tensor,
        visible: Tensor | None,
        past: KeysValues | None,
        source: tuple[KeysValues, Tensor] | None = None,
        packing: Packing = PADDED,
    ) -> tuple[Tensor, KeysValues]:
        mixed, present = self.attention(self.norm(x), rotation, visible, past, packing)
        x = x + self.drop(mixed)
        if source:
            x = x + self.drop(self.source_attention(self.source_norm(x), *source, packing))
        return x + self.drop(self.feed_forward(x)), present

    def sublayers(self, source: KeysValues) -> list[Sublayer]:
        """The same sums as `forward` without dropout, for the kernel."""
        inner, other, scale = self.attention, self.source_attention, self.options.head_width**-0.5
        queries, keys, values = inner.project.weight.chunk(3)
        project, query = torch.cat([queries * scale, keys, values]), other.query.weight * scale
        norm, enter, _, leave = cast(Any, self.feed_forward)
        read = source.keys, source.values
        return [
            Sublayer(Kind.ATTEND_TO_PAST, self.norm, project, None, inner.output),
            Sublayer(Kind.ATTEND_TO_SOURCE, self.source_norm, query, None, other.output, read),
            Sublayer(Kind.FEED_FORWARD, norm, enter.weight, enter.bias, leave),
        ]


class TransformerEncoder(SourceInput):
    """Layers of self-attention over the source."""

    options: Transformer

    def __init__(self, options: Transformer, dictionary_width: int) -> None:
        super().__init__(options, dictionary_width)
        self.layers = nn.ModuleList(Layer(options) for _ in range(options.layers))
        self.norm = nn.LayerNorm(options.width)

    def forward(self, vectors: Tensor, mask: Tensor) -> Tensor:
        x, length = super().forward(vectors, mask), mask.shape[1]
        rotation = positions(length, self.options.head_width, x).rotations[:length]
        x = (packing := Packing.of(mask)).pack(x)
        for layer in self.layers:
            x, _ = layer(x, rotation, mask[:, None, None], None, None, packing)
        return packing.pad(self.norm(x))


class Cache(NamedTuple):
    """The key/value cache."""

    visible: Tensor  # [rows, 1, 1, source length]
    source: list[KeysValues]  # for each layer
    past: list[KeysValues]  # for each layer; empty before the first step

    def select(self, rows: Tensor) -> "Cache":
        return Cache(
            self.visible.index_select(0, rows),
            [layer.select(rows) for layer in self.source],
            [layer.select(rows) for layer in self.past],
        )


class TransformerDecoder(WithDropout, Decoder[Cache | KernelState]):
    """Causal layers that attend to the source. Generation runs them in the kernel if it can."""

    options: Transformer

    def __init__(self, options: Transformer, dictionary_width: int) -> None:
        super().__init__(options)
        self.input = projection(dictionary_width, options.width)
        self.layers = nn.ModuleList(Layer(options, True) for _ in range(options.layers))
        self.output = nn.Sequential(
            nn.LayerNorm(options.width), nn.Linear(options.width, dictionary_width)
        )

    def begin(self, memory: Tensor, mask: Tensor, steps: int) -> Cache:
        source = [cast(Layer, layer).source_attention.read(memory) for layer in self.layers]
        return Cache(mask[:, None, None], source, past=[])

    def stepwise(self, state: Cache | KernelState, steps: int) -> Cache | KernelState:
        assert isinstance(state, Cache)
        like = state.source[0].keys
        dtype = cast(Layer, self.layers[0]).attention.output.weight.dtype
        if not (like.is_cpu and suits_kernel(self.options.width) and kernel(dtype)):
            return state
        layers = zip(self.layers, state.source, strict=True)
        sublayers = [part for layer, seen in layers for part in cast(Layer, layer).sublayers(seen)]
        norm, output = cast(Any, self.output)
        if not torch.is_grad_enabled() and output.in_features == output.out_features:
            weight, bias = output.weight.to(dtype), output.bias.to(dtype)
            sublayers.append(Sublayer(Kind.OUTPUT, norm, weight, bias, output))
        rotations = positions(steps, self.options.head_width, like).rotations[:steps]
        table = Positions(positions(steps, self.options.width, like).waves[:steps], rotations)
        return KernelState.of(Tape(sublayers, self.options.heads, table, state.visible[:, 0, 0]))

    def forward(
        self, vectors: Tensor, state: Cache | KernelState
    ) -> tuple[Tensor, Cache | KernelState]:
        if isinstance(state, KernelState):
            if vectors.shape[-1] != self.options.width:
                vectors = self.input(vectors)
            x, state = state.step(vectors + state.tape.waves[state.position])
            return x if state.tape.gives_output else self.output(x), state
        return self._layers(vectors, state, PADDED)

    def packed(self, vectors: Tensor, state: Cache | KernelState, mask: Tensor) -> Tensor:
        assert isinstance(state, Cache)
        outputs, _ = self._layers(vectors, state, packing := Packing.of(mask))
        return outputs[mask] if packing.places is None else outputs

    def _layers(self, vectors: Tensor, state: Cache, packing: Packing) -> tuple[Tensor, Cache]:
        steps, done = vectors.shape[1], state.past[0].keys.shape[2] if state.past else 0
        end = done + steps
        causal = state.visible.new_ones(steps, end).tril(done) if steps > 1 else None
        rotation = positions(end, self.options.head_width, vectors).rotations[done:end]
        waves = positions(end, self.options.width, vectors).waves[done:end]
        x, past = self.drop(packing.pack(self.input(vectors) + waves)), []
        for depth, layer in enumerate(self.layers):
            before = state.past[depth] if done else None
            source = state.source[depth], state.visible
            x, present = layer(x, rotation, causal, before, source, packing)
            past.append(present)
        return self.output(x), Cache(state.visible, state.source, past)
