"""Hard monotonic attention, with every alignment summed out (Yu et al. 2016; Wu et al. 2019).

The decoder stands on one source symbol, and writes from there. Then it stays, or moves on and
perhaps skips some symbols. Only the source's EOS can write EOS. The forward algorithm keeps the
chance of each place given the symbols so far, so the next symbol's probability is exact.

Shapes: `rows` examples, each with `sources` cells of `length` symbols, and `steps` target symbols.
"""

from collections.abc import Callable
from typing import Annotated, Any, NamedTuple

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional as F

from sigmagraph.config.options import Positive
from sigmagraph.data.text.vocabulary import EOS, PAD
from sigmagraph.nn.models.base import MODELS, Decoder, Encoder, Stacked, WithDropout
from sigmagraph.nn.symbols import Symbols

NEVER = -30.0  # a log-probability, or log-odds. It is finite, so that every pair can be learned.


@MODELS.add
class Monotonic(Stacked):
    """For words whose symbols keep their order: spellings, pronunciations, transliterations."""

    copies = True

    kind: str = "monotonic"
    width: Positive = 64
    layers: Positive = 1
    dropout: Annotated[float, Field(ge=0, lt=1)] = 0.3

    def encoder(self, dictionary_width: int) -> Encoder:
        return MonotonicEncoder(self, dictionary_width)

    def decoder(self, dictionary_width: int) -> Decoder:
        return MonotonicDecoder(self, dictionary_width)


class LSTM(nn.LSTM):
    """One layer, never in half precision, for which many CPUs have no LSTM."""

    def __init__(self, inputs: int, width: int) -> None:
        super().__init__(inputs, width, batch_first=True)

    def forward(self, x: Tensor, state: Any = None) -> Any:  # type: ignore[override]
        with torch.autocast(x.device.type, enabled=False):
            return super().forward(x, state)


class MonotonicEncoder(WithDropout, Encoder):
    """Bidirectional LSTMs. Each symbol's memory is its context, and then its own vector."""

    def __init__(self, options: Monotonic, dictionary_width: int) -> None:
        super().__init__(options)
        width = options.width
        inputs = [dictionary_width, *[2 * width] * (options.layers - 1)]
        # Two plain LSTMs, since packing the rows for a bidirectional one is several times slower.
        self.onward, self.backward = (
            nn.ModuleList(LSTM(size, width) for size in inputs) for _ in "><"
        )
        self.output = nn.Linear(2 * width + dictionary_width, width)

    def forward(self, vectors: Tensor, mask: Tensor, side: Tensor | None = None) -> Tensor:
        """A [rows, 1, width] vector of side inputs is in view at every symbol."""
        places = torch.arange(mask.shape[1], device=mask.device)
        mirror = (mask.sum(1, keepdim=True) - 1 - places).remainder(len(places))[..., None]
        x = vectors if side is None else vectors + side
        for onward, backward in zip(self.onward, self.backward, strict=True):
            x = self.drop(x)
            behind = backward(x.take_along_dim(mirror, 1))[0].take_along_dim(mirror, 1)
            x = torch.cat([onward(x)[0], behind], -1)
        x = 3 * x  # an LSTM begins with outputs much smaller than the vectors beside them
        return torch.cat([self.output(self.drop(torch.cat([x, vectors], -1))), vectors], -1)


class Places(NamedTuple):
    """The decoder's state."""

    context: Tensor  # [rows, sources, length, width]
    # [rows, sources, length, symbols]: what copying adds to the logits; at first the own vectors
    copies: Tensor
    mask: Tensor  # [rows, sources, length]
    dictionary: Tensor | None = None  # [symbols, width]
    table: Tensor | None = None  # [symbols, width]: the output layer
    recurrent: Tensor | None = None  # [rows, 2, width]: the LSTM's
    # [rows, sources, length, symbols]: the chance of each place and symbol at the last step
    joint: Tensor | None = None
    side: Tensor | None = None  # [rows, 1, width]: the sum of the tags' vectors

    def select(self, rows: Tensor) -> "Places":
        by_row = (item for item in self._asdict().items() if item[0] not in ("dictionary", "table"))
        return self._replace(**{n: x.index_select(0, rows) for n, x in by_row if x is not None})


class MonotonicDecoder(WithDropout, Decoder[Places]):
    """An LSTM over the symbols so far, joined with each source symbol's memory."""

    gives_logits = True

    def __init__(self, options: Monotonic, dictionary_width: int) -> None:
        super().__init__(options)
        width = options.width
        self.lstm = LSTM(dictionary_width, width)
        self.history = nn.Linear(width + dictionary_width, width, bias=False)
        self.output = nn.Linear(width, dictionary_width, bias=False)
        self.gates = nn.Linear(width, 3)  # the log-odds to leave, to skip, and to copy
        self.gates.bias.data = torch.tensor([1.0, -2.0, 0.0])

    def begin(self, memory: Tensor, mask: Tensor, steps: int) -> Places:
        return self.begin_several(memory[:, None], mask[:, None], steps)

    def begin_several(self, memory: Tensor, mask: Tensor, steps: int) -> Places:
        context, vectors = memory.split([self.options.width, self.output.out_features], -1)
        return Places(context, vectors, mask)

    def knowing(self, state: Places, dictionary: Callable[[], Tensor]) -> Places:
        scaled = (vectors := dictionary()) * self.output.out_features**-0.5
        # The head is linear, so the table can be projected once in place of every output.
        table, copies = scaled @ self.output.weight, state.copies @ scaled.T
        return state._replace(dictionary=vectors, table=table, copies=copies)

    def forward(self, vectors: Tensor, state: Places) -> tuple[Tensor, Places]:
        dictionary, mask = state.dictionary, state.mask
        assert dictionary is not None
        history, recurrent = self._history(vectors, state)
        # [steps, rows, sources, length, ...] from here on.
        joined = (state.context + history.transpose(0, 1).contiguous()[:, :, None, None]).relu_()
        leave, skip, logits = self._heads(joined, state.copies, _inner(mask), state)
        emissions = logits.softmax(-1)

        written = F.linear(vectors, dictionary, dictionary.square().sum(1) / -2).argmax(-1).T
        written = written[:, :, None, None, None].expand(-1, *mask.shape, 1)
        matches = (emissions[:-1].gather(-1, written[1:])[..., 0] + 1e-20).unbind()
        moves = _moves(leave, skip, mask, state.joint is None).unbind()
        if state.joint is None:
            place = F.pad(torch.ones_like(leave[0, ..., :1]), (0, mask.shape[-1] - 1))
        else:
            place = F.normalize(state.joint.gather(-1, written[0])[..., 0], 1, -1, 1e-37)
        places = []
        for step, move in enumerate(moves):
            if step:
                place = place * matches[step - 1]
                place = place / place.sum(-1, keepdim=True)
            places.append(place := (place[..., None] * move).sum(-2))
        where = torch.stack(places)
        log_probs = ((where[..., None, :] @ emissions)[..., 0, :] + 1e-30).log()
        present = F.normalize(mask[..., :1].to(log_probs), 1, 1)
        joint = (emissions[-1] + 1e-20).mul_(where[-1, ..., None])
        logits = (log_probs * present).sum(2).transpose(0, 1)
        return logits, state._replace(recurrent=recurrent, joint=joint)

    def log_probs(self, vectors: Tensor, state: Places, target: Symbols) -> Tensor:
        """[rows, steps]: those of a target's symbols, from the first state of a single source.

        This is half the work of `forward`, since it leaves out padding and all the other symbols.
        """
        mask, (history, _) = state.mask[:, 0], self._history(vectors, state)
        step, row, place = (target.mask.T[..., None] & mask).nonzero(as_tuple=True)
        read, written = row * mask.shape[1] + place, row * history.shape[1] + step

        def at(x: Tensor, cells: Tensor) -> Tensor:
            return x.flatten(0, -2).index_select(0, cells)

        joined = at(state.context, read).add_(at(history, written)).relu_()
        inner = _inner(mask).take(read)
        leave, skip, logits = self._heads(joined, at(state.copies, read), inner, state)
        surprise = F.cross_entropy(logits, target.ids.take(written), reduction="none")
        cells = torch.stack([(-surprise).exp(), leave, skip], -1)
        grid = cells.new_zeros(history.shape[1], *mask.shape, 3)
        matches, leave, skip = grid.index_put((step, row, place), cells).unbind(-1)
        here, chances = F.pad(cells.new_ones(len(mask), 1, 1), (0, 0, 0, mask.shape[1] - 1)), []
        for move in _moves(leave, skip, mask, True) * (matches[:, :, None] + 1e-20):
            here = (here * move).sum(1)[..., None]
            chances.append(here.sum(1, keepdim=True))
            here = here / chances[-1]
        return torch.cat(chances, 1)[..., 0].log() * target.mask

    def _history(self, vectors: Tensor, state: Places) -> tuple[Tensor, Tensor]:
        """[rows, steps, width]: what the symbols so far say, and then the LSTM's state."""
        x = self.drop(vectors if state.side is None else vectors + state.side)
        before = state.recurrent
        initial = None if before is None else tuple(before.transpose(0, 1).contiguous().split(1))
        history, after = self.lstm(x, initial)
        history = self.history(self.drop(torch.cat([history, x], -1)))
        return history, torch.cat(after).transpose(0, 1)

    def _heads(
        self, joined: Tensor, copies: Tensor, inner: Tensor, state: Places
    ) -> tuple[Tensor, Tensor, Tensor]:
        """At some steps and places: the log-odds to leave and to skip, and the symbols' logits."""
        assert state.table is not None
        leave, skip, copy = self.gates(joined).unbind(-1)
        logits = F.linear(joined, state.table).addcmul_(copy.sigmoid()[..., None], copies)
        values = logits.detach()  # a constant changes no gradient, and autograd would copy it all
        values[..., PAD] += NEVER
        values[..., EOS] += NEVER * inner
        return leave, skip, logits


def _inner(mask: Tensor) -> Tensor:
    """All places but the source's EOS and its padding."""
    return F.pad(mask[..., 1:], (0, 1))


def _moves(leave: Tensor, skip: Tensor, mask: Tensor, first: bool) -> Tensor:
    """[steps, ..., from, to]: the chance of each move, from the log-odds at each place."""
    last = ~_inner(mask)
    leave, skip = leave.masked_fill(last, NEVER), skip.masked_fill(last, NEVER)
    if first:  # nothing is written yet, so to leave the first place is to skip it
        leave = torch.cat([skip[:1], leave[1:]])
    skipped = F.logsigmoid(skip)
    total = skipped.cumsum(-1)
    away, arrive = F.logsigmoid(leave) - total, total - skip  # log(1 - p) = log p - log-odds
    onward = (away[..., None] + arrive[..., None, :]).clamp(-60, 0).exp().triu(1)
    return onward + torch.diag_embed((-leave).sigmoid())
