"""Translating and scoring text along a route."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, groupby, islice
from typing import Annotated, Any, NamedTuple, Self, TypeVar, cast

import numpy as np
import torch
from pydantic import Field, PositiveFloat, model_validator

from sigmagraph.config.options import Count, Options, Positive
from sigmagraph.data.text.vocabulary import UNK
from sigmagraph.decoding.constraints import Allowed
from sigmagraph.decoding.sampling import sampler
from sigmagraph.edges.base import Edge
from sigmagraph.edges.function import FunctionEdge
from sigmagraph.edges.learned import LearnedEdge
from sigmagraph.edges.network import Network
from sigmagraph.errors import UserError
from sigmagraph.graph.paths import Hop, Walk, hops_of
from sigmagraph.inference.flags import Flags
from sigmagraph.inference.parts import parts_of
from sigmagraph.inference.text_edge import Input as Input
from sigmagraph.inference.text_edge import Output, TextEdge
from sigmagraph.inference.threads import side_by_side
from sigmagraph.nn.kernel.compiler import kernel, suits_kernel
from sigmagraph.nn.kernel.linear import Linear
from sigmagraph.nn.symbols import Symbols

T = TypeVar("T")

HALVED = 80  # so many rows make two batches at least, which two threads can share
BATCH_HYPOTHESES = 2048  # a batch shrinks to hold no more than these,
BATCH_SCORES = 1 << 22  # and no more scores of symbols at once than these
MOST_SCORES = 25_000_000  # that one line's beam may hold at once: about a gigabyte in all
REMEMBERED = 100_000  # hypotheses of a hop, unless they are words, of which text has only so many


class Decoding(Options):
    """How to search. The default is greedy, but for what validation has found better."""

    beam: Annotated[int, Field(gt=0, le=1000)] = 1
    length_penalty: Annotated[float, Field(ge=0, le=10)] = 1.0
    samples: Annotated[int, Field(ge=0, le=100_000)] = 0  # draw these instead of searching
    temperature: PositiveFloat = 1.0
    top_k: Positive | None = None
    seed: Count = 0
    batch_size: Positive = 128  # at most
    by_word: bool | None = None  # by default where the source was trained on single words
    allow_unknown: bool = False  # whether the unknown token may be written
    rerank: bool = True  # where the run has weights for it, and `length_penalty` is 1
    lookup: bool = True  # whether a source that a training pair has gets that pair's answer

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
    score: float = 0.0  # ranks them: log_prob / length ** length_penalty, or the reranker's
    intermediate: tuple[str, ...] = ()  # the pivots' texts on the likeliest of those ways
    flags: Flags = field(default_factory=Flags)  # why it deserves a second look
    looked_up: bool = False  # whether a training pair gave it, or a word or a pivot's text of it

    def record(self) -> dict[str, Any]:
        """As `translate --json` and a served model give it, with the flags that are set."""
        return {
            "translation": self.text,
            "intermediate": list(self.intermediate),
            "log_prob": round(self.log_prob, 6),
            "score": round(self.score, 6),
            **self.flags.raised(),
            **({"looked_up": True} if self.looked_up else {}),
        }


class _Partial(NamedTuple):
    """A hypothesis on its way: `text` is in the language that the route has reached."""

    text: Input
    log_prob: float = 0.0
    length: int = 1
    earlier: tuple[Input, ...] = ()  # the source, and the pivots' texts
    flags: Flags = Flags()
    bonus: float = 0.0
    looked_up: bool = False

    def followed_by(self, word: "_Partial") -> "_Partial":
        return _Partial(
            f"{self.text} {word.text}".strip(),
            self.log_prob + word.log_prob,
            self.length + word.length,
            tuple(f"{a} {b}".strip() for a, b in zip(self.earlier, word.earlier, strict=True)),
            self.flags | word.flags,
            self.bonus + word.bonus,
            self.looked_up or word.looked_up,
        )


def for_inference(network: Network, device: torch.device) -> Network:
    """The network ready to translate, in double precision on the CPU. Most GPUs are slow at that.

    In single precision, rounding differs with a batch's shape and can flip a close choice.
    The kernel works on each row alone, so the weights that it takes can stay in single precision.
    So do pretrained models, which would take twice the time and the memory.
    """
    network.to(device, torch.float32).eval()
    if device.type != "cpu":
        return network
    own = [names for hop, names in network.uses.items() if hop not in network.spec.pretrained]
    for name in set[str]().union(*own):
        for module in network.get_submodule(name).double().modules():
            if isinstance(module, Linear) and suits_kernel(min(module.weight.shape)):
                module.to(torch.float32 if kernel(torch.float32) else torch.float64)
    return network


class Translator:
    """Searches along routes.

    Text, not ids, passes between hops, so a pivot route equals its hops run one by one.
    Routes share hops, so it remembers what it has found: make a new one when the weights change.
    """

    def __init__(
        self, network: Network, decoding: Decoding = GREEDY, allowed: Allowed | None = None
    ) -> None:
        """`allowed` constrains the beams, which may then come out empty."""
        self.network, self._allowed = network, allowed
        self.decoding = decoding
        self._known: dict[Hop, dict[Input, list[Output]]] = {}

    def translate(
        self, texts: Sequence[Input], walk: Walk, numbers: Sequence[int] = ()
    ) -> list[list[Hypothesis]]:
        """Each text's hypotheses, best first. Sampling is seeded by the texts' `numbers`."""
        for hop in () if self._by_word(walk[0]) else hops_of(walk):
            if len(self._known.get(hop, ())) * self.decoding.beam > REMEMBERED:
                del self._known[hop]
        phrases = [self._parts(text, (walk[0], walk[1])) for text in texts]
        words = [word for phrase in phrases for word in phrase]
        seeds = [  # apart for each word of a line
            number + (place << 32)
            for number, phrase in zip(numbers or range(len(texts)), phrases, strict=True)
            for place in range(len(phrase))
        ]
        beams = iter(self._along(words, walk, seeds))
        joined = [self._joined([*islice(beams, len(phrase))]) for phrase in phrases]
        return [list(map(self._hypothesis, beam)) for beam in joined]

    def best(self, texts: Sequence[Input], walk: Walk) -> list[str]:
        """Each text's best translation."""
        return [hypotheses[0].text for hypotheses in self.translate(texts, walk)]

    @torch.inference_mode()
    def score(self, sources: Sequence[Input], targets: Sequence[str], walk: Walk) -> list[float]:
        """log p(target | source), summed over the hypotheses carried to the last hop."""
        carried = self._along(list(map(_Partial, sources)), walk[:-1])
        hop = walk[-2], walk[-1]
        ways = [(line, each) for line, beam in enumerate(carried) for each in beam]
        inputs, outputs = [each.text for _, each in ways], [targets[line] for line, _ in ways]

        def score(rows: list[int]) -> list[float]:
            edge, source = learned.batch([learned.read(inputs[row]) for row in rows])
            return edge.score(source, edge.target.read(outputs[row] for row in rows)).tolist()

        if isinstance(function := self.network.edges.get(hop), FunctionEdge):
            last = [0 if ok else -np.inf for ok in map(function.agrees, map(str, inputs), outputs)]
        else:
            learned = TextEdge(self._network_of(hop), hop)
            last = self._in_batches(score, outputs, _forced_rows(learned))
        scored = zip(ways, last, strict=True)
        return [
            float(np.logaddexp.reduce([each.log_prob + own for (_, each), own in group]))
            for _, group in groupby(scored, key=lambda way: way[0][0])
        ]

    @torch.inference_mode()
    def forced_hits(
        self, sources: Sequence[Input], targets: Sequence[str], hop: Hop
    ) -> list[tuple[int, int]]:
        """For each target, how many symbols are guessed given the true earlier ones, of how many.

        An unknown symbol is never guessed, nor one beyond the length limit.
        """
        learned = TextEdge(self._network_of(hop), hop)

        def count(rows: list[int]) -> list[tuple[int, int]]:
            edge, source = learned.batch([learned.read(sources[row]) for row in rows])
            wanted = [targets[row] for row in rows]
            target = edge.target.read(wanted)
            guesses = cast(LearnedEdge, edge).force(source, target).logits.argmax(-1)
            hits = ((guesses == target.ids) & (guesses != UNK)).sum(1).tolist()
            lengths = (len(edge.target.language.split(text)) + 1 for text in wanted)
            return list(zip(hits, lengths, strict=True))

        return self._in_batches(count, targets, _forced_rows(learned))

    def _network_of(self, hop: Hop) -> Network:
        return self.network

    def _by_word(self, source: str) -> bool:
        language, asked = self.network.languages.get(source), self.decoding.by_word
        return bool(language and (language.single_words if asked is None else asked))

    def _parts(self, text: Input, hop: Hop) -> list[_Partial]:
        """The parts of a line that are translated alone: its words, its sentences, or all of it."""
        if not isinstance(text, str):
            return [_Partial(text)]
        parts, flags, spec = [text], Flags(), self.network.spec
        if self._by_word(hop[0]) and len(words := text.split()) > 1:
            parts, flags = words, Flags(by_word=not self.decoding.by_word)
        if isinstance(self.network.edges[hop], FunctionEdge):  # which reads any length
            return [_Partial(part, flags=flags) for part in parts]
        language = TextEdge(self.network, hop).languages[hop[0]]
        # Their outputs grow with their input, where other models' end at the length limit.
        unbounded = hop in spec.pretrained or hop in spec.structured
        most = language.options.max_length if unbounded else language.limit
        pieces = [piece for part in parts for piece in parts_of(part, language, most)]
        if len(pieces) > len(parts):
            flags |= Flags(too_long=True, in_parts=True)
        return [_Partial(piece, flags=flags) for piece in pieces]

    def _joined(self, beams: Sequence[list[_Partial]]) -> list[_Partial]:
        """The hypotheses of a line from its parts'. By halves, or the time would be quadratic."""
        if len(beams) == 1:
            return beams[0]
        first, second = (
            self._joined(beams[: len(beams) // 2]),
            self._joined(beams[len(beams) // 2 :]),
        )
        if self.decoding.samples:
            return list(map(_Partial.followed_by, first, second))
        beam = self.decoding.beam
        pairs = (a.followed_by(b) for i, a in enumerate(first, 1) for b in second[: beam // i])
        return sorted(pairs, key=self._rank, reverse=True)[:beam]

    def _hypothesis(self, found: _Partial) -> Hypothesis:
        pivots = tuple(map(str, found.earlier[1:]))
        text, score = str(found.text), self._rank(found)
        return Hypothesis(text, found.log_prob, score, pivots, found.flags, found.looked_up)

    def _rank(self, hypothesis: _Partial) -> float:
        merit = hypothesis.log_prob + hypothesis.bonus
        return float(merit / hypothesis.length**self.decoding.length_penalty)

    @torch.inference_mode()
    def _along(
        self, texts: Sequence[_Partial], walk: Walk, numbers: Sequence[int] = ()
    ) -> list[list[_Partial]]:
        copies = self.decoding.samples or 1
        carried = [[text] for text in texts for _ in range(copies)]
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
            found = iter(self.outputs(hop, texts, generators))
        else:
            known = self._known.setdefault(hop, {})
            new = [text for text in dict.fromkeys(texts) if text not in known]
            known.update(zip(new, self.outputs(hop, new), strict=True))
            found = (known[text] for text in texts)
        return [self._merge([(each, next(found)) for each in beam]) for beam in carried]

    @torch.inference_mode()
    def outputs(
        self, hop: Hop, texts: Sequence[Input], generators: Sequence[np.random.Generator] = ()
    ) -> list[list[Output]]:
        """What one hop writes for each text: its beam, or a sample from its generator."""
        decoding = self.decoding
        if isinstance(function := self.network.edges.get(hop), FunctionEdge):
            split, answers = function.target.language.split, map(function.apply, map(str, texts))
            return [[Output(answer, len(split(answer)) + 1, 0)] for answer in answers]

        learned = TextEdge(self._network_of(hop), hop)
        symbols = len(learned.target.vocabulary)
        if decoding.beam > (widest := MOST_SCORES // symbols):
            raise UserError(
                f"a beam of {decoding.beam:,} over the {symbols:,} tokens of {hop[1]} needs too "
                f"much memory. The widest is {widest:,}."
            )

        def search(rows: list[int]) -> list[list[Output]]:
            def generate(edge: Edge, source: Symbols, places: Sequence[int]) -> Symbols:
                if generators:
                    own = [generators[rows[place]] for place in places]
                    pick = sampler(own, edge.limit, decoding.temperature, decoding.top_k)
                    return edge.generate(source, pick)
                if decoding.beam == 1:
                    return edge.generate(source)
                if isinstance(edge, LearnedEdge):
                    edge = replace(edge, allowed=self._allowed)
                return edge.search(source, decoding.beam, decoding.length_penalty)

            return learned.write([texts[row] for row in rows], generate, decoding.allow_unknown)

        hypotheses = min(BATCH_HYPOTHESES, BATCH_SCORES // symbols)
        return self._in_batches(search, texts, hypotheses // decoding.beam)

    def _merge(self, ways: list[tuple[_Partial, list[Output]]]) -> list[_Partial]:
        """Add up the ways that spell the same text, and keep the best texts."""
        by_text: dict[str, list[_Partial]] = {}
        for before, outputs in ways:
            earlier = (*before.earlier, before.text)
            for text, length, log_prob, flags, bonus, looked_up in outputs:
                notes = before.flags | flags, before.bonus + bonus, before.looked_up or looked_up
                way = _Partial(text, before.log_prob + log_prob, length, earlier, *notes)
                by_text.setdefault(text, []).append(way)
        merged = [
            max(same, key=lambda way: way.log_prob)._replace(
                log_prob=float(np.logaddexp.reduce([way.log_prob for way in same]))
            )
            for same in by_text.values()
        ]
        return sorted(merged, key=self._rank, reverse=True)[: self.decoding.beam]

    def _in_batches(
        self, work: Callable[[list[int]], list[T]], texts: Sequence[Input], most: int
    ) -> list[T]:
        """Work on rows of like length together, and return the results in the rows' order."""
        order = sorted(range(len(texts)), key=lambda row: len(texts[row]))
        size = max(1, min(self.decoding.batch_size, most))
        if len(order) >= HALVED:  # on any number of threads, since batches decide the rounding
            size = min(size, -(-len(order) // 2))
        batches = [order[start : start + size] for start in range(0, len(order), size)]
        results = dict(zip(order, chain(*side_by_side(work, batches)), strict=True))
        return [results[row] for row in range(len(texts))]


def _forced_rows(edge: TextEdge) -> int:
    """How many rows a batch may have when all their positions are scored at once."""
    return MOST_SCORES // (len(edge.target.vocabulary) * (edge.target.limit + 1))
