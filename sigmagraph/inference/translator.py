"""Translating and scoring text along a route."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import groupby, islice
from typing import Annotated, NamedTuple, Self, TypeVar, cast

import numpy as np
import torch
from pydantic import Field, PositiveFloat, model_validator
from scipy.special import logsumexp

from sigmagraph.config.options import Count, Options, Positive
from sigmagraph.data.text.vocabulary import UNK
from sigmagraph.decoding.sampling import sampler
from sigmagraph.edges.base import Edge
from sigmagraph.edges.function import FunctionEdge
from sigmagraph.edges.learned import LearnedEdge
from sigmagraph.edges.multi_source import Cells, MultiSourceEdge
from sigmagraph.edges.network import Network
from sigmagraph.edges.retokenized import RetokenizedEdge
from sigmagraph.graph.paths import Hop, Walk, hops_of, is_multi_source
from sigmagraph.nn.models.transformer import TransformerDecoder
from sigmagraph.nn.symbols import Symbols

T = TypeVar("T")
Row = tuple[tuple[str, str], ...]
"""Languages, each with its text: what a multi-source hop reads."""

Input = str | Row


class Decoding(Options):
    """How to search. The default is greedy."""

    beam: Positive = 1
    length_penalty: Annotated[float, Field(ge=0, le=10)] = 1.0
    samples: Count = 0  # draw this many translations instead of searching
    temperature: PositiveFloat = 1.0
    top_k: Positive | None = None
    seed: Count = 0
    batch_size: Positive = 128

    @model_validator(mode="after")
    def _search_or_sample(self) -> Self:
        if self.samples and self.beam > 1:
            raise ValueError("choose a beam or samples, not both")
        return self


GREEDY = Decoding()


@dataclass(frozen=True)
class Hypothesis:
    """One translation of a line, with its scores."""

    text: str
    log_prob: float = 0.0  # summed over the carried ways of reaching this text
    score: float = 0.0  # what hypotheses are ranked by: log_prob / length ** length_penalty
    intermediate: tuple[str, ...] = ()  # the pivots' texts on the likeliest of those ways


class _Partial(NamedTuple):
    """A hypothesis on its way: `text` is in the language that the route has reached."""

    text: Input
    log_prob: float = 0.0
    score: float = 0.0
    earlier: tuple[Input, ...] = ()  # the source, and the pivots' texts


class Output(NamedTuple):
    """What one edge wrote."""

    text: str
    length: int  # in symbols, with EOS
    log_prob: float


def for_inference(network: Network, device: torch.device) -> Network:
    """The network in double precision, ready to translate.

    In single precision, rounding differs with a batch's shape and can flip a close choice.
    The decoder's kernel works on each row alone, so it can stay in single precision.
    """
    for module in network.modules():
        if isinstance(module, TransformerDecoder):
            module.kernel_dtype = torch.float32
    return network.to(device, torch.float32 if device.type == "mps" else torch.float64).eval()


class Translator:
    """Searches along routes.

    Text, not ids, passes between hops, so a pivot route equals its hops run one by one.
    Routes share hops, so it remembers what it has found: make a new one when the weights change.
    """

    def __init__(self, network: Network, decoding: Decoding = GREEDY) -> None:
        self.network = network
        self.decoding = decoding
        self._known: dict[Hop, dict[Input, list[Output]]] = {}

    def translate(
        self, texts: Sequence[Input], walk: Walk, numbers: Sequence[int] = ()
    ) -> list[list[Hypothesis]]:
        """Each text's hypotheses, best first. Sampling is seeded by the texts' `numbers`."""
        return [
            [Hypothesis(str(y), p, score, tuple(map(str, via[1:]))) for y, p, score, via in beam]
            for beam in self._along(texts, walk, numbers)
        ]

    def best(self, texts: Sequence[Input], walk: Walk) -> list[str]:
        """Each text's best translation."""
        return [hypotheses[0].text for hypotheses in self.translate(texts, walk)]

    @torch.inference_mode()
    def score(self, sources: Sequence[Input], targets: Sequence[str], walk: Walk) -> list[float]:
        """log p(target | source), summed over the hypotheses carried to the last hop."""
        carried, hop = self._along(sources, walk[:-1]), (walk[-2], walk[-1])
        ways = [(line, each) for line, beam in enumerate(carried) for each in beam]
        inputs, outputs = [each.text for _, each in ways], [targets[line] for line, _ in ways]

        def score(rows: list[int]) -> list[float]:
            given, wanted = [inputs[row] for row in rows], [outputs[row] for row in rows]
            edge, source = self._read(hop, given)
            if isinstance(edge, FunctionEdge):
                return [0 if ok else -np.inf for ok in map(edge.agrees, map(str, given), wanted)]
            return edge.score(source, edge.target.read(wanted)).tolist()

        scored = zip(ways, self._in_batches(score, outputs), strict=True)
        return [
            float(logsumexp([each.log_prob + last for (_, each), last in group]))
            for _, group in groupby(scored, key=lambda way: way[0][0])
        ]

    @torch.inference_mode()
    def forced_hits(
        self, sources: Sequence[Input], targets: Sequence[str], hop: Hop
    ) -> list[tuple[int, int]]:
        """For each target, how many symbols are guessed given the true earlier ones, of how many.

        An unknown symbol is never guessed, nor one beyond the length limit.
        """

        def count(rows: list[int]) -> list[tuple[int, int]]:
            edge, source = self._read(hop, [sources[row] for row in rows])
            assert isinstance(edge, LearnedEdge)
            wanted = [targets[row] for row in rows]
            target = edge.target.read(wanted)
            guesses = edge.force(source, target).logits.argmax(-1)
            hits = ((guesses == target.ids) & (guesses != UNK)).sum(1).tolist()
            lengths = (len(edge.target.language.split(text)) + 1 for text in wanted)
            return list(zip(hits, lengths, strict=True))

        return self._in_batches(count, targets)

    def _read(self, hop: Hop, inputs: Sequence[Input]) -> tuple[Edge, Symbols]:
        """A hop's edge, and a batch for it."""
        network = self.network
        if is_multi_source(hop):
            rows = [
                [(name, tuple(network.languages[name].read(text))) for name, text in row]
                for row in cast(Sequence[Row], inputs)
            ]
            cells = Cells.gather(rows, [hop[1]] * len(rows), network.device)
            return MultiSourceEdge.of(network.edges, cells), cells
        edge = network.edges[hop]
        if isinstance(edge, RetokenizedEdge):  # the inner edge reads and writes text itself
            edge = edge.inner
        return edge, edge.source.read(map(str, inputs))

    @torch.inference_mode()
    def _along(
        self, texts: Sequence[Input], walk: Walk, numbers: Sequence[int] = ()
    ) -> list[list[_Partial]]:
        copies = self.decoding.samples or 1
        carried = [[_Partial(text)] for text in texts for _ in range(copies)]
        generators = [
            np.random.default_rng([self.decoding.seed, number, copy])
            for number in numbers or range(len(texts))
            for copy in range(self.decoding.samples)
        ]
        for hop in hops_of(walk):
            carried = self._cross(hop, carried, generators)
        return [
            [each for beam in carried[start : start + copies] for each in beam]
            for start in range(0, len(carried), copies)
        ]

    def _cross(
        self, hop: Hop, carried: list[list[_Partial]], generators: list[np.random.Generator]
    ) -> list[list[_Partial]]:
        texts = [each.text for beam in carried for each in beam]
        if generators:
            found = iter(self._search(hop, texts, generators))
        else:
            known = self._known.setdefault(hop, {})
            new = [text for text in dict.fromkeys(texts) if text not in known]
            known.update(zip(new, self._search(hop, new, []), strict=True))
            found = (known[text] for text in texts)
        return [self._merge([(each, next(found)) for each in beam]) for beam in carried]

    def _search(
        self, hop: Hop, texts: list[Input], generators: list[np.random.Generator]
    ) -> list[list[Output]]:
        decoding = self.decoding
        if isinstance(function := self.network.edges.get(hop), FunctionEdge):
            split, answers = function.target.language.split, map(function.apply, map(str, texts))
            return [[Output(answer, len(split(answer)) + 1, 0)] for answer in answers]

        def search(rows: list[int]) -> list[list[Output]]:
            edge, source = self._read(hop, [texts[row] for row in rows])
            if generators:
                own = [generators[row] for row in rows]
                pick = sampler(own, edge.target.limit, decoding.temperature, decoding.top_k)
                generated = edge.generate(source, pick)
            elif decoding.beam == 1:
                generated = edge.generate(source)
            else:
                generated = edge.search(source, decoding.beam, decoding.length_penalty)
            assert generated.log_prob is not None
            found = map(
                Output,
                edge.target.write(generated),
                generated.mask.sum(1).tolist(),
                generated.log_prob.tolist(),
            )
            return [
                [each for each in islice(found, decoding.beam) if each.log_prob != -np.inf]
                for _ in rows
            ]

        return self._in_batches(search, texts)

    def _merge(self, ways: list[tuple[_Partial, list[Output]]]) -> list[_Partial]:
        """Add up the ways that spell the same text, and keep the best texts."""
        by_text: dict[str, list[tuple[float, int, _Partial]]] = {}
        for before, outputs in ways:
            for text, length, log_prob in outputs:
                by_text.setdefault(text, []).append((before.log_prob + log_prob, length, before))
        merged = []
        for text, same in by_text.items():
            total = float(np.logaddexp.reduce([way[0] for way in same]))
            _, length, before = max(same, key=lambda way: way[0])
            score = total / length**self.decoding.length_penalty
            merged.append(_Partial(text, total, score, (*before.earlier, before.text)))
        return sorted(merged, key=lambda each: -each.score)[: self.decoding.beam]

    def _in_batches(self, work: Callable[[list[int]], list[T]], texts: Sequence[Input]) -> list[T]:
        """Work on rows of like length together, and return the results in the rows' order."""
        order = sorted(range(len(texts)), key=lambda row: len(texts[row]))
        results: dict[int, T] = {}
        for start in range(0, len(order), self.decoding.batch_size):
            rows = order[start : start + self.decoding.batch_size]
            results.update(zip(rows, work(rows), strict=True))
        return [results[row] for row in range(len(texts))]
