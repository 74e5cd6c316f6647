"""An edge through a backbone: an encoder-decoder's or a decoder-only model's."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from sigmagraph.data.text.vocabulary import EOS, PAD, UNK
from sigmagraph.decoding.sampling import Pick, greedy
from sigmagraph.edges.base import Relaxation
from sigmagraph.edges.learned import Decoded, LearnedEdge
from sigmagraph.edges.pretrained.backbone import Backbone, Borrowed
from sigmagraph.edges.pretrained.checkpoint import as_decoder_inputs
from sigmagraph.edges.pretrained.cues import Cue
from sigmagraph.errors import UserError
from sigmagraph.nn.bottlenecks import Softmax
from sigmagraph.nn.symbols import Symbols


class _State(NamedTuple):
    """What the model has read, and its own cache."""

    memory: Tensor | None  # the encoder's
    mask: Tensor  # of the source; without an encoder, of all that has been read or waits
    waiting: Tensor  # [rows, length, width]: inputs that go before the decoder's first
    cache: Any = None
    encoded: Any = None  # the class of the encoder's output, without which MoE models fail

    def select(self, rows: Tensor) -> "_State":
        if torch.equal(rows, torch.arange(len(self.mask)).to(rows)):
            return self
        if self.cache is not None:
            self.cache.reorder_cache(rows)
        memory = None if self.memory is None else self.memory[rows]
        return self._replace(memory=memory, mask=self.mask[rows], waiting=self.waiting[rows])


@dataclass(frozen=True)
class PretrainedEdge(LearnedEdge):
    """A backbone that is cued for one direction. Its scores are the model's own."""

    backbone: Backbone
    cue: Cue
    # What a frozen model wrote in training, which asks for the same rows many times.
    remembered: dict[tuple[int, ...], tuple[list[int], float]] = field(default_factory=dict)

    @property
    def modules(self) -> Sequence[nn.Module]:
        return (self.backbone,)

    def given(self, length: int) -> LearnedEdge:
        """It can translate longer texts than it was adapted on, if it was adapted at all."""
        seen = length <= self.source.language.longest and not self.backbone.options.frozen
        return self if seen or self.backbone.habits.keeps_limit else self._unbounded

    @cached_property
    def _unbounded(self) -> Self:
        language = replace(self.target.language, longest=self.target.language.options.max_length)
        return replace(self, target=replace(self.target, language=language))

    @cached_property
    @torch.inference_mode(False)
    def _columns(self) -> tuple[Tensor, Tensor]:
        """For each id of the target: the model's, and itself or the special id that it spells."""
        table, language = self.target.dictionary, self.target.language
        columns = table.columns if isinstance(table, Borrowed) else self.backbone.columns(language)
        same = torch.arange(len(columns))
        for special in PAD, UNK, EOS:  # a model may have one id for all three
            same[columns == columns[special]] = special
        return columns.to(self.backbone.model.device), same.to(self.backbone.model.device)

    def _vectors(self, ids: Sequence[int], rows: int) -> Tensor:
        return self.backbone.embed(torch.tensor(ids, dtype=torch.long)).expand(rows, -1, -1)

    def start(self, rows: int) -> Tensor:
        return self._vectors(self.cue.opening[-1:], rows) / self.backbone.scale

    def begin(self, source: Symbols, steps: int) -> _State:
        backbone, (before, after, opening), rows = self.backbone, self.cue, len(source)
        read = source.mask
        if after[:1] == [backbone.special[EOS]]:
            after = after[1:]
        else:
            read = read & (source.ids != EOS)
        text = self.source.embed(source).to(backbone.model.dtype) * backbone.scale
        vectors = torch.cat([self._vectors(before, rows), text, self._vectors(after, rows)], 1)
        mask = F.pad(read, (len(before), len(after)), value=True)
        # The padding moves out of the middle: to the end for an encoder, and else to the start.
        encodes = backbone.model.config.is_encoder_decoder
        order = mask.byte().argsort(dim=1, descending=encodes, stable=True)
        vectors, mask = vectors.take_along_dim(order[..., None], 1), mask.gather(1, order)
        if not encodes:
            self._check_room(mask.shape[1] + steps)
            return _State(None, mask, vectors)
        self._check_room(max(mask.shape[1], len(opening) - 1 + steps))
        output = backbone.model.get_encoder()(inputs_embeds=vectors, attention_mask=mask)
        return _State(output[0], mask, self._vectors(opening[:-1], rows), encoded=type(output))

    def _check_room(self, length: int) -> None:
        most = getattr(self.backbone.model.config, "max_position_embeddings", None) or length
        if length > most:
            raise UserError(
                f"{self.backbone.options.name} has {most:,} positions, and a text needs "
                f"{length:,}. Lower `max_length`, of the languages and of the model."
            )

    def _logits(self, vectors: Tensor, state: _State, cache: bool) -> tuple[Tensor, _State]:
        """[rows, steps, the model's ids]."""
        backbone, steps, mask = self.backbone, vectors.shape[1], state.mask
        inputs = torch.cat([state.waiting, vectors.to(state.waiting) * backbone.scale], 1)
        more: dict[str, Any]
        if state.memory is None:
            mask = F.pad(mask, (0, steps), value=True)
            places = (mask.cumsum(1) - 1).clamp_min(0)[:, -inputs.shape[1] :]
            more = {"position_ids": places, "logits_to_keep": steps}
        else:
            more = {"encoder_outputs": state.encoded(last_hidden_state=state.memory)}
        if backbone.habits.scales_twice:
            more["decoder_inputs_embeds"] = inputs
        else:
            more |= as_decoder_inputs(backbone.model, inputs)
        logits, kept = backbone.logits(
            attention_mask=mask, cache=state.cache, use_cache=cache, **more
        )
        logits = logits if logits.shape[1] == steps else logits[:, -steps:]
        return logits, state._replace(mask=mask, waiting=inputs[:, :0], cache=kept)

    def decode(self, vectors: Tensor, state: _State, dictionary: Tensor) -> Decoded:
        logits, state = self._logits(vectors, state, cache=True)
        columns, same = self._columns
        logits = logits.log_softmax(-1).index_select(-1, columns).to(dictionary.dtype)
        repeats = same != torch.arange(len(same)).to(same)
        logits = self.target.forbid(logits.masked_fill(repeats, -torch.inf))
        return Decoded(logits, logits, state)

    def log_scores(self, logits: Tensor) -> Tensor:
        """They are not normalised again, though the model has ids that the language lacks."""
        if (
            not isinstance(self.bottleneck, Softmax)
            or self.temperature != 1
            or self.backbone.habits.renormalises
        ):
            return super().log_scores(logits)
        unknown = logits.new_tensor([UNK], dtype=torch.long)
        return logits if self.writes_unknown else logits.index_fill(-1, unknown, -torch.inf)

    def short_cut(self, source: Symbols, target: Symbols) -> Tensor | None:
        if self.backbone.habits.renormalises:
            return None
        earlier = self.target.dictionary.rows(target.ids[:, :-1])
        inputs = torch.cat([self.start(len(target)), earlier], 1)
        logits, _ = self._logits(inputs, self.begin(source, inputs.shape[1]), cache=False)
        ids = self._columns[0][target.ids].flatten()
        losses = F.cross_entropy(logits.flatten(0, 1), ids, reduction="none")
        return -losses.view_as(target.mask).to(earlier) * target.mask

    def _each_score(self, source: Symbols, target: Symbols) -> Tensor:
        return super()._each_score(source, self._writable(target))

    def loss(self, source: Symbols, target: Symbols, smoothing: float = 0) -> Tensor:
        return super().loss(source, self._writable(target), smoothing)

    def _writable(self, target: Symbols) -> Symbols:
        """With the unknown token for each that the model lacks."""
        return Symbols(self._columns[1][target.ids].masked_fill(~target.mask, PAD), target.mask)

    def generate(
        self, source: Symbols, pick: Pick = greedy, passage: Relaxation | None = None
    ) -> Symbols:
        carries = passage and (torch.is_grad_enabled() or passage.softness)
        if carries or pick is not greedy or (passage and type(self.bottleneck) is not Softmax):
            return super().generate(source, pick, passage)
        if self.backbone.options.frozen and (passage or self.remembered) and self.writes_unknown:
            return self._recall(source)
        return self.search(source, 1)  # which, unlike a roll-out, drops the rows that have ended

    def _recall(self, source: Symbols) -> Symbols:
        rows, device = list(map(tuple, source.rows())), source.ids.device
        if new := [row for row in dict.fromkeys(rows) if row not in self.remembered]:
            written = self.search(Symbols.of(new, device), 1)
            assert written.log_prob is not None
            outputs = zip(written.rows(), written.log_prob.tolist(), strict=True)
            self.remembered.update(zip(new, outputs, strict=True))
        ids, log_probs = zip(*(self.remembered[row] for row in rows), strict=True)
        return replace(Symbols.of(ids, device), log_prob=torch.tensor(log_probs, device=device))
