"""An edge that learns: a decoder that goes a step at a time, under a bottleneck head."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from sigmagraph.data.text.vocabulary import EOS, PAD, UNK
from sigmagraph.decoding.beam import beam_search
from sigmagraph.decoding.constraints import Allowed, Constrained
from sigmagraph.decoding.sampling import Pick, greedy
from sigmagraph.decoding.scorer import StepScorer, checks_for_end
from sigmagraph.edges.base import Edge, Relaxation
from sigmagraph.nn.bottlenecks import Bottleneck, Softmax
from sigmagraph.nn.symbols import Symbols, eos_mask, expected_eos_mask, straight_through


class Decoded(NamedTuple):
    """What a decoder gives for some inputs, and its state after them."""

    outputs: Tensor  # [rows, steps, width]
    logits: Tensor  # [rows, steps, symbols]
    state: Any


@dataclass(frozen=True)
class LearnedEdge(Edge):
    """An autoregressive edge. A subclass says how to encode a source and decode some inputs."""

    bottleneck: Bottleneck
    allowed: Allowed | None = field(default=None, kw_only=True)  # constrains a beam search
    temperature: float = field(default=1.0, kw_only=True)  # divides the logits
    writes_unknown: bool = field(default=True, kw_only=True)

    @property
    @abstractmethod
    def modules(self) -> Sequence[nn.Module]:
        """Those with dropout."""

    @abstractmethod
    def begin(self, source: Symbols, steps: int) -> Any:
        """Encode the source, for at most `steps` decoder inputs. The state can `select` rows."""

    @abstractmethod
    def decode(self, vectors: Tensor, state: Any, dictionary: Tensor) -> Decoded:
        """Read [rows, steps, width] further inputs, and give logits for each."""

    def stepwise(self, state: Any, steps: int) -> Any:
        """A first state made faster for going one input at a time. Each state is then used once."""
        return state

    def start(self, rows: int) -> Tensor:
        """[rows, 1, width]: the decoder's first input."""
        return self.target.start().expand(rows, 1, -1)

    @property
    def exact(self) -> bool:
        return self.bottleneck.exact

    @property
    def reads_vectors(self) -> bool:
        return not self.source.language.is_trees  # a parser's soft choices are no symbols' vectors

    def tempered(self, progress: float) -> Self:
        temperature = self.bottleneck.temperature.at(progress)
        return self if temperature == self.temperature else replace(self, temperature=temperature)

    def log_scores(self, logits: Tensor) -> Tensor:
        """The log-probabilities of the next symbol."""
        tempered = logits if self.temperature == 1 else logits / self.temperature
        log_scores = self.bottleneck.log_scores(tempered)
        if not self.writes_unknown:  # after the softmax, so that the others keep their scores
            log_scores[..., UNK] = -torch.inf
        return log_scores

    def force(self, source: Symbols, target: Symbols) -> Decoded:
        """Teacher forcing: decode every position at once, given the true earlier ones."""
        return self._force(self.begin(source, target.ids.shape[1]), target)

    def _force(self, state: Any, target: Symbols) -> Decoded:
        dictionary = self.target.dictionary()
        return self.decode(self.inputs(target, dictionary), state, dictionary)

    def inputs(self, target: Symbols, dictionary: Tensor) -> Tensor:
        """[rows, length, width]: the decoder's inputs under teacher forcing."""
        earlier = F.embedding(target.ids[:, :-1], dictionary)
        return torch.cat([self.start(len(earlier)), earlier], 1)

    def logits_of(self, source: Symbols, target: Symbols) -> Tensor:
        """[symbols in the target, symbols]: the forced logits without those of padding."""
        return self.force(source, target).logits[target.mask]

    def score(self, source: Symbols, target: Symbols) -> Tensor:
        return self._each_score(source, target).sum(1)

    def chance(self, source: Symbols, said: Symbols) -> Tensor:
        with self.without_dropout():  # and the EOS at the limit is forced, so it is certain
            return self._each_score(source, said)[:, : self.target.limit].sum(1)

    def short_cut(self, source: Symbols, target: Symbols) -> Tensor | None:
        """[rows, length]: the target's plain log-probabilities, if there is a quick way to them."""
        return None

    @property
    def _is_plain(self) -> bool:
        return type(self.bottleneck) is Softmax and not self.target.language.options.latent

    def _each_score(self, source: Symbols, target: Symbols) -> Tensor:
        plain = self._is_plain and self.temperature == 1 and self.writes_unknown
        grammar = self.target.language.grammar
        if plain and not grammar and (short := self.short_cut(source, target)) is not None:
            return short
        logits = self.logits_of(source, target)
        if grammar:
            logits = logits.masked_fill(~self.target.grammatical(target)[target.mask], -torch.inf)
        log_scores = self.log_scores(logits)
        by_symbol = log_scores.gather(1, target.ids[target.mask][:, None])[:, 0]
        return target.spread(by_symbol)

    def loss(self, source: Symbols, target: Symbols, smoothing: float = 0) -> Tensor:
        plain = self._is_plain and not smoothing
        if plain and (short := self.short_cut(source, target)) is not None:
            return -short.sum(1)
        logits, ids = self.logits_of(source, target), target.ids[target.mask]
        if (noise := self.bottleneck.noise(logits.shape, logits)) is not None:
            logits = logits + noise
        losses = self.bottleneck.loss(logits, ids)
        if smoothing:  # this form holds for the sparse losses too (Peters and Martins 2021)
            losses = losses + smoothing * _Smoothing.apply(logits, ids)
        return target.spread(losses).sum(1)

    def search(self, source: Symbols, width: int, length_penalty: float = 0) -> Symbols:
        with self.without_dropout(), torch.no_grad():
            scorer: StepScorer = _Scorer(self, source)
            if self.target.language.grammar:
                scorer = Constrained(scorer, self.target.following, renormalise=True)
            if self.allowed:
                scorer = Constrained(scorer, self.allowed)
            return beam_search(scorer, width, length_penalty, self.explore)

    def generate(
        self, source: Symbols, pick: Pick = greedy, passage: Relaxation | None = None
    ) -> Symbols:
        with self.without_dropout():
            noise = None
            if passage:
                shape = len(source), self.target.limit + 1, len(self.target.language.vocabulary)
                noise = self.bottleneck.noise(shape, self.target.dictionary.weight)
            state, rows = self._begun(source, pick), len(source)
            if passage and not passage.feedback and torch.is_grad_enabled():
                return self._replay(state, rows, pick, passage, noise)
            return self._roll_out(state, rows, pick, passage, noise)

    def _begun(self, source: Symbols, pick: Pick) -> Any:
        """The first state for generating. A source that has several samples is encoded once."""
        steps = self.target.limit + 1
        if pick is greedy or type(source) is not Symbols or source.vectors is not None:
            return self.begin(source, steps)
        new = F.pad(source.ids.diff(dim=0).any(1), (1, 0), value=True)
        return self.begin(source.select(new), steps).select(new.cumsum(0) - 1)

    def _roll_out(
        self, state: Any, rows: int, pick: Pick, passage: Relaxation | None, noise: Tensor | None
    ) -> Symbols:
        """Decode a symbol at a time (eq. 5 and 6).

        The exact straight-through gradient runs back through the decoder's inputs and its cache.
        """
        limit, dictionary = self.target.limit, self.target.dictionary()
        state, vector = self.stepwise(state, limit + 1), self.start(rows)
        ended, unchecked = set[int](), list[Tensor]()
        steps, log_probs, carried = list[Tensor](), [], []
        for position in range(limit + 1):
            outputs, logits, state = self.decode(vector, state, dictionary)
            if self.target.language.grammar:
                earlier = torch.cat([vector[:, :0, 0].long(), *steps], 1)
                allowed = self.target.following(earlier, logits.shape[-1])
                logits = logits.masked_fill(~allowed[:, None], -torch.inf)
            log_scores = choosing = self.log_scores(logits.squeeze(1))
            if noise is not None:
                logits = logits + noise[:, position, None]
                choosing = self.log_scores(logits.squeeze(1))
            picked = pick(choosing, position)
            unchecked.append(torch.full_like(picked, EOS) if position == limit else picked)
            steps.append(chosen := unchecked[-1].unsqueeze(1))
            log_probs.append(log_scores.gather(1, chosen))
            if passage and (torch.is_grad_enabled() or passage.softness):
                carried.append(self._quantize(outputs, logits, chosen, dictionary, passage))
                vector = carried[-1][0]
            else:
                vector = torch.embedding(dictionary, chosen)
            if checks_for_end(position, chosen.device):  # in Python, which is quicker than torch
                while unchecked:
                    if EOS in (column := unchecked.pop().tolist()):
                        ended.update(row for row, symbol in enumerate(column) if symbol == EOS)
                if len(ended) == rows:
                    break
        length = int(eos_mask(torch.cat(steps, 1)).sum(1).max())
        del steps[length:], log_probs[length:], carried[length:]
        mask = eos_mask(ids := torch.cat(steps, 1))
        generated = Symbols(
            ids.masked_fill(~mask, PAD), mask, (torch.cat(log_probs, 1) * mask).sum(1)
        )
        if not (passage and carried):
            return generated
        vectors, scores = (torch.cat(tensors, 1) for tensors in zip(*carried, strict=True))
        return _carrying(generated, vectors, scores, passage)

    def _replay(
        self, state: Any, rows: int, pick: Pick, passage: Relaxation, noise: Tensor | None
    ) -> Symbols:
        """Generate without gradients, then make the same choices again in one parallel pass."""
        with torch.inference_mode():
            generated = self._roll_out(state, rows, pick, passage, noise)
        generated = replace(
            generated, ids=generated.ids.clone(), mask=generated.mask.clone()
        )  # autograd needs copies
        outputs, logits, _ = self._force(state, generated)
        if self.target.language.grammar:
            logits = logits.masked_fill(~self.target.grammatical(generated), -torch.inf)
        if noise is not None:
            logits = logits + noise[:, : logits.shape[1]]
        carried = self._quantize(outputs, logits, generated.ids, self.target.dictionary(), passage)
        return _carrying(generated, *carried, passage)

    def _quantize(
        self, outputs: Tensor, logits: Tensor, ids: Tensor, dictionary: Tensor, passage: Relaxation
    ) -> tuple[Tensor, Tensor]:
        """The chosen rows and the scores. As in the paper, row and surrogate both train `D`."""
        scores = self.bottleneck.scores(logits / self.bottleneck.temperature.at(passage.progress))
        surrogate = self.bottleneck.surrogate(outputs, scores, dictionary)
        vectors = straight_through(F.embedding(ids, dictionary), surrogate)
        if passage.softness:
            vectors = vectors.lerp((scores @ dictionary).to(vectors), passage.softness)
        return vectors, scores

    @contextmanager
    def without_dropout(self) -> Iterator[None]:
        """Turn dropout off. Later hops should learn from what an edge really writes."""
        training = [module for module in self.modules if module.training]
        # cuDNN has no backward pass for an RNN in eval mode, so its rate is set to 0 instead.
        parts = (part for module in training for part in module.modules())
        rates = {part: part.dropout for part in parts if isinstance(part, nn.RNNBase)}
        for module in training:
            module.eval()
        for rnn in rates:
            rnn.train().dropout = 0.0
        try:
            yield
        finally:
            for module in training:
                module.train()
            for rnn, rate in rates.items():
                rnn.dropout = rate


class _Scorer:
    """An edge that reads a batch, as a `StepScorer`."""

    def __init__(self, edge: LearnedEdge, source: Symbols) -> None:
        self.edge, self.source, self.limit = edge, source, edge.target.limit
        self.dictionary = edge.target.dictionary()

    def start(self, copies: int) -> tuple[Tensor, Any]:
        edge, count, steps = self.edge, len(self.source), self.limit + 1
        rows = torch.arange(count).to(self.source.ids).repeat_interleave(copies)
        state = edge.stepwise(edge.begin(self.source, steps).select(rows), steps)
        return self._next(edge.start(count)[rows], state)

    def step(self, state: Any, ids: Tensor) -> tuple[Tensor, Any]:
        return self._next(F.embedding(ids, self.dictionary)[:, None], state)

    def select(self, state: Any, rows: Tensor) -> Any:
        return state.select(rows)

    def _next(self, vectors: Tensor, state: Any) -> tuple[Tensor, Any]:
        _, logits, state = self.edge.decode(vectors, state, self.dictionary)
        return self.edge.log_scores(logits[:, 0]), state


def _carrying(generated: Symbols, vectors: Tensor, scores: Tensor, passage: Relaxation) -> Symbols:
    gate = generated.mask.to(vectors.dtype)
    if passage.eos_gradient:  # eq. 19
        gate = straight_through(gate, expected_eos_mask(scores[..., EOS]))
    return replace(generated, vectors=vectors * gate[..., None], scores=scores)


class _Smoothing(torch.autograd.Function):
    """The term that label smoothing adds: how far each right logit is above
    the mean of those that are not forbidden.

    Autograd's own way past the infinities took a quarter of a step with 2,000 symbols.
    """

    @staticmethod
    def forward(ctx: Any, logits: Tensor, ids: Tensor) -> Tensor:
        allowed = logits[0].isfinite().to(logits.dtype)
        ctx.save_for_backward(allowed / allowed.sum(), ids[:, None])
        mean = logits.nan_to_num(neginf=0).sum(1) / allowed.sum()
        return logits.gather(1, ids[:, None])[:, 0] - mean

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        shares, ids = ctx.saved_tensors
        return (-gradient).outer(shares).scatter_add_(1, ids, gradient[:, None]), None
