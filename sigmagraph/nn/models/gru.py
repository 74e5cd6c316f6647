"""A recurrent encoder-decoder with attention."""

from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from sigmagraph.nn.attention import CrossAttention, KeysValues
from sigmagraph.nn.models.base import MODELS, Decoder, Encoder, Layered, WithDropout


@MODELS.add
class Gru(Layered):
    """A recurrent encoder-decoder with attention."""

    kind: str = "gru"

    def encoder(self, dictionary_width: int) -> Encoder:
        return GruEncoder(self, dictionary_width)

    def decoder(self, dictionary_width: int) -> Decoder:
        return GruDecoder(self, dictionary_width)


class GruLayer(nn.GRU):
    """On a GPU it leaves autocast, where cuDNN would take float16 and lose small gradients."""

    def forward(self, x: Any, state: Tensor | None = None) -> Any:
        weight = next(self.parameters())
        if weight.is_cpu:
            return super().forward(x, state)
        with torch.autocast(weight.device.type, enabled=False):
            return super().forward(x.to(weight.dtype), None if state is None else state.to(weight))


class GruEncoder(WithDropout, Encoder):
    """Bidirectional GRUs."""

    def __init__(self, options: Gru, dictionary_width: int) -> None:
        super().__init__(options)
        self.input = nn.Linear(dictionary_width, options.width)
        self.layers = nn.ModuleList(
            GruLayer(options.width, options.width // 2, batch_first=True, bidirectional=True)
            for _ in range(options.layers)
        )
        self.norm = nn.LayerNorm(options.width)

    def forward(self, vectors: Tensor, mask: Tensor) -> Tensor:
        x, lengths = self.input(vectors), mask.sum(1).cpu()
        for layer in self.layers:
            packed = pack_padded_sequence(self.drop(x), lengths, True, enforce_sorted=False)
            x = x + pad_packed_sequence(layer(packed)[0], True, total_length=mask.shape[1])[0]
        return self.norm(x)


class Recurrence(NamedTuple):
    """The decoder's hidden state, and the source that it attends to."""

    visible: Tensor  # [rows, 1, 1, source length]
    source: KeysValues
    hidden: Tensor  # [layers, rows, width]

    def select(self, rows: Tensor) -> "Recurrence":
        return Recurrence(self.visible[rows], self.source.select(rows), self.hidden[:, rows])


class GruDecoder(WithDropout, Decoder[Recurrence]):
    """GRU layers. Each attends after its recurrence, so the next remembers what was attended to."""

    def __init__(self, options: Gru, dictionary_width: int) -> None:
        super().__init__(options)
        width = options.width
        self.input = nn.Linear(dictionary_width, width)
        self.first_state = nn.Linear(width, options.layers * width)
        self.layers = nn.ModuleList(
            GruLayer(width, width, batch_first=True) for _ in range(options.layers)
        )
        self.attention = CrossAttention(width, options.heads)
        self.output = nn.Sequential(
            nn.Linear(width, width),
            nn.Tanh(),
            nn.LayerNorm(width),
            nn.Linear(width, dictionary_width),
        )

    def begin(self, memory: Tensor, mask: Tensor, steps: int) -> Recurrence:
        summary = (memory * mask[..., None]).sum(1) / mask.sum(1, keepdim=True)
        hidden = self.first_state(summary).tanh().unflatten(1, (len(self.layers), -1))
        return Recurrence(mask[:, None, None], self.attention.read(memory), hidden.transpose(0, 1))

    def forward(self, vectors: Tensor, state: Recurrence) -> tuple[Tensor, Recurrence]:
        x, hidden = self.input(vectors), []
        for layer, before in zip(self.layers, state.hidden, strict=True):
            recurrent, after = layer(self.drop(x), before[None].contiguous())
            x = x + recurrent + self.attention(recurrent, state.source, state.visible)
            hidden.append(after)
        return self.output(self.drop(x)), state._replace(hidden=torch.cat(hidden))
