"""A model for words: it follows each source with a soft monotonic alignment, and pools them.

Shapes: `rows` examples, each with `sources` cells of `length` symbols, and `steps` target symbols.
"""

from typing import Annotated, Any, NamedTuple

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional as F

from sigmagraph.config.options import Positive
from sigmagraph.nn.models.base import (
    MODELS,
    Decoder,
    Encoder,
    Layered,
    WithDropout,
    projection,
    with_neighbours,
)
from sigmagraph.nn.models.gru import GruLayer

KEY = 16  # the width of attention keys, and of a language's code
JUMPS = -5.0, -1.5, 0.0, -1.5, -3.0, -5.0  # first log-odds: back, stay, and 1, 2, 3 or more ahead


@MODELS.add
class Aligner(Layered):
    """For texts that keep their order, such as the words of related languages."""

    copies = True

    kind: str = "aligner"
    layers: Positive = 1
    dropout: Annotated[float, Field(ge=0, lt=1)] = 0.3

    def encoder(self, dictionary_width: int) -> Encoder:
        return AlignerEncoder(self, dictionary_width)

    def decoder(self, dictionary_width: int) -> Decoder:
        return AlignerDecoder(self, dictionary_width)


class AlignerEncoder(WithDropout, Encoder):
    """Convolutions. Each symbol's memory is two keys, a value, the symbol, and its language."""

    def __init__(self, options: Aligner, dictionary_width: int) -> None:
        super().__init__(options)
        width = options.width
        self.input = projection(dictionary_width, width)
        self.layers = nn.ModuleList(nn.Linear(3 * width, width) for _ in range(options.layers))
        self.output = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 2 * KEY + width))
        self.code = nn.Linear(width, KEY)

    def forward(self, vectors: Tensor, mask: Tensor) -> Tensor:
        return self.tagged(vectors, mask, torch.zeros_like(vectors[:, :1]))

    def tagged(self, vectors: Tensor, mask: Tensor, tags: Tensor) -> Tensor:
        symbols, tags = self.input(vectors), self.input(tags)
        x = self.drop(symbols + tags)
        for layer in self.layers:
            windows = with_neighbours(x * mask[..., None])
            x = x + self.drop(layer(windows).relu())
        return torch.cat([self.output(x), symbols, self.code(tags).expand(-1, x.shape[1], -1)], -1)


class Sources(NamedTuple):
    """What the decoder keeps of its sources. Each has [rows, sources, length] first."""

    keys: Tensor  # for what the decoder looks for next
    match_keys: Tensor  # for the symbol that it has just written
    values: Tensor
    symbols: Tensor
    codes: Tensor  # of their languages, at the first symbol only
    mask: Tensor


class Alignment(NamedTuple):
    """Where the decoder stands in each source. The first input sets what is None."""

    sources: Sources
    origins: Tensor  # [rows]: which of the first rows each has come from
    context: Tensor | None = None  # [rows, 1, width]: the target's tag, and the sources' mean
    pair: Tensor | None = None  # [rows, sources, 1, ...]: how to read each for this target
    hidden: Tensor | None = None  # [rows, 1, width]: the GRU's
    place: Tensor | None = None  # [rows, sources, length]: the last step's attention
    fit: Tensor | None = None  # [rows, sources, 1]: how well each source has matched so far
    done: int = 0  # steps

    def select(self, rows: Tensor) -> "Alignment":
        sources, origins = self.sources, self.origins[rows]
        if not origins.equal(self.origins):  # a beam mostly reorders rows of the same sources
            sources = Sources(*(tensor.index_select(0, rows) for tensor in sources))
        selected: dict[str, Any] = {
            n: x.index_select(0, rows) for n, x in self._asdict().items() if torch.is_tensor(x)
        }
        return self._replace(sources=sources, **selected)


class AlignerDecoder(WithDropout, Decoder[Alignment]):
    """Each source is followed by the forward filter of an alignment HMM (Vogel et al. 1996).

    What it attends to is read in the light of the pair of languages, where sound correspondences
    live. Gates then weigh the sources by that, and by how well each has matched so far.
    """

    options: Aligner

    def __init__(self, options: Aligner, dictionary_width: int) -> None:
        super().__init__(options)
        width, gates = options.width, options.heads + 1  # the last gate is for copying
        self.input = projection(dictionary_width, width)
        self.summary, self.gru = nn.Linear(width, width), GruLayer(width, width, batch_first=True)
        self.query, self.match, self.code = (nn.Linear(width, KEY) for _ in range(3))
        self.jumps, self.sameness = nn.Parameter(torch.tensor(JUMPS)), nn.Parameter(torch.ones(()))
        self.pair = nn.Sequential(
            nn.Linear(3 * KEY, width), nn.ReLU(), nn.Linear(width, 2 * width + gates)
        )
        self.before, self.gate = nn.Linear(width, width), nn.Linear(width, gates)
        self.evidence = nn.Linear(2, width + gates, bias=False)
        self.combine, self.mix = nn.Linear(2 * width, 2 * width), nn.Linear(2 * width, width + 1)
        self.output = projection(width, dictionary_width)

    def begin(self, memory: Tensor, mask: Tensor, steps: int) -> Alignment:
        return self.begin_several(memory[:, None], mask[:, None], steps)

    def begin_several(self, memory: Tensor, mask: Tensor, steps: int) -> Alignment:
        width = self.options.width
        keys, match_keys, values, symbols, codes = memory.split([KEY, KEY, width, width, KEY], -1)
        sources = Sources(keys, match_keys, values, symbols, codes[:, :, :1], mask)
        return Alignment(sources, torch.arange(len(mask), device=mask.device))

    def forward(self, vectors: Tensor, state: Alignment) -> tuple[Tensor, Alignment]:
        width, heads, written = self.options.width, self.options.heads, self.input(vectors)
        keys, match_keys, values, symbols, _, mask = state.sources
        if state.context is None:
            state = self._for_target(state, written[:, :1])
        assert state.context is not None and state.pair is not None and state.hidden is not None
        x = self.drop(written + state.context)
        recurrent, hidden = self.gru(x, state.hidden.transpose(0, 1))
        x = x + self.drop(recurrent)

        wanted = _dots(self.query(x) * KEY**-0.5, keys)
        matches = _dots(self.match(written) * KEY**-0.5, match_keys)
        matches = matches + _dots(written * (self.sameness * 3 / width), symbols)
        attention, fits = self._follow(wanted, (matches - 2).sigmoid() + 1e-4, state)
        total = fits.cumsum(2) if state.fit is None else state.fit + fits.cumsum(2)
        counts = torch.arange(1, fits.shape[2] + 1).to(fits) + state.done
        evidence = self.evidence(torch.stack([fits, total / counts.sqrt()], -1))

        scale, shift, trust = state.pair.split([width, width, heads + 1], -1)
        read = torch.addcmul(shift, attention @ values, 1 + scale)
        read = (read + self.before(x)[:, None] + evidence[..., :width]).relu()
        gates = self.gate(read) + evidence[..., width:] + trust
        gates = gates.masked_fill(~mask[..., :1, None], -torch.inf)
        # A slot for no source at all, so that many that agree say more than one.
        gates = F.pad(gates, (0, 0, 0, 0, 0, 1), value=1.0).softmax(1)[:, :-1] * 2

        pooled = (read.unflatten(-1, (heads, -1)) * gates[..., :-1, None]).sum(1).flatten(2)
        copied = (attention * gates[..., -1:]).transpose(1, 2).flatten(2) @ symbols.flatten(1, 2)
        combined = F.gelu(self.combine(torch.cat([self.drop(2 * pooled), x], -1)))
        generating, copying = self.mix(self.drop(combined)).split([width, 1], -1)
        state = state._replace(
            hidden=hidden.transpose(0, 1),
            place=attention[:, :, -1],
            fit=total[..., -1:],
            done=state.done + len(counts),
        )
        return self.output(generating + copying.sigmoid() * copied), state

    def _for_target(self, state: Alignment, tag: Tensor) -> Alignment:
        """Work out once what depends on the target's language, and not on its symbols."""
        *_, symbols, codes, mask = state.sources
        # A side input, such as feature tags, aligns with nothing and is in view at every step.
        shares = F.normalize(F.normalize(mask.to(symbols), 1, -1).flatten(1), 1, -1)
        context = tag + self.summary(4 * shares[:, None] @ symbols.flatten(1, 2))
        target = self.code(tag)[:, None].expand_as(codes)
        pair = self.pair(torch.cat([codes, target, codes * target], -1))
        return state._replace(context=context, pair=pair, hidden=torch.zeros_like(context))

    def _follow(self, wanted: Tensor, matches: Tensor, state: Alignment) -> tuple[Tensor, Tensor]:
        """Attention [rows, sources, steps, length], and each input's log-match with each source.

        The last attention is corrected by the symbol that was then written, moved on by a jump,
        and weighed by what the decoder looks for now.
        """
        places = torch.arange(wanted.shape[-1], device=wanted.device)
        visible = state.sources.mask | (places == 0)  # an absent source must attend to something
        wanted = (wanted.masked_fill(~visible, -torch.inf).softmax(-1) + 1e-6) * visible
        # [from, to], with a first row for the place before the start.
        distances = places - F.pad(places, (1, 0), value=-1)[:, None]
        jumps = self.jumps.exp()[(distances + 1).clamp(0, len(JUMPS) - 1)]
        place, attention, fits = state.place, [], []
        for want, match in zip(wanted.unbind(), matches.unbind(), strict=True):
            if place is None:
                moved, fit = jumps[0], torch.ones_like(want[..., :1])
            else:
                moved, fit = (matched := place * match) @ jumps[1:], matched.sum(-1, keepdim=True)
            place = F.normalize(moved * want, 1, -1, eps=1e-30)
            attention.append(place)
            fits.append(fit)
        return torch.stack(attention, 2), torch.cat(fits, 2).log()


def _dots(queries: Tensor, keys: Tensor) -> Tensor:
    """[steps, rows, sources, length]: each step's query with each source symbol's key."""
    dots = (keys.flatten(1, 2) @ queries.mT).unflatten(1, keys.shape[1:3])
    return dots.permute(3, 0, 1, 2).contiguous()
