"""What one hop of a network writes for some texts, and what it makes of given ones."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from itertools import chain
from typing import TypeVar, cast

import numpy as np
import torch

from sigmagraph.data.text.vocabulary import UNK
from sigmagraph.decoding.constraints import Allowed
from sigmagraph.decoding.sampling import sampler
from sigmagraph.edges.base import Edge
from sigmagraph.edges.function import FunctionEdge
from sigmagraph.edges.learned import LearnedEdge
from sigmagraph.edges.network import Network
from sigmagraph.errors import UserError
from sigmagraph.graph.paths import Path
from sigmagraph.inference.hypothesis import GREEDY, Beam, Decoding, Hypothesis, Input
from sigmagraph.inference.text_edge import TextEdge
from sigmagraph.inference.threads import side_by_side
from sigmagraph.nn.symbols import Symbols

T = TypeVar("T")

HALVED = 80  # so many rows make two batches at least, which two threads can share
BATCH_HYPOTHESES = 2048  # a batch shrinks to hold no more than these,
BATCH_SCORES = 1 << 22  # and no more scores of symbols at once than these
MOST_SCORES = 25_000_000  # that one line's beam may hold at once: about a gigabyte in all


def function_of(network: Network, leg: Path) -> FunctionEdge | None:
    """The edge of a hop, if that is a function."""
    edge = network.edges[leg.ends] if leg.is_edge else None
    return edge if isinstance(edge, FunctionEdge) else None


@torch.inference_mode()
def propose(
    network: Network,
    leg: Path,
    texts: Sequence[Input],
    decoding: Decoding = GREEDY,
    generators: Sequence[np.random.Generator] = (),
    allowed: Allowed | None = None,
) -> list[Beam]:
    """Each text's beam, or a sample from its generator. `allowed` may leave a beam empty."""
    if function := function_of(network, leg):
        split, answers = function.target.language.split, (function.apply(*_texts(t)) for t in texts)
        return [[Hypothesis(answer, length=len(split(answer)) + 1)] for answer in answers]
    learned = TextEdge(network, leg)
    symbols = len(learned.target.vocabulary)
    if decoding.beam > (widest := MOST_SCORES // symbols):
        raise UserError(
            f"a beam of {decoding.beam:,} over the {symbols:,} tokens of {leg.target} needs too "
            f"much memory. The widest is {widest:,}."
        )

    def search(rows: list[int]) -> list[Beam]:
        def generate(edge: Edge, source: Symbols, places: Sequence[int]) -> Symbols:
            if generators:
                drawing = [generators[rows[place]] for place in places]
                pick = sampler(drawing, edge.limit, decoding.temperature, decoding.top_k)
                return edge.generate(source, pick)
            if decoding.beam == 1:
                return edge.generate(source)
            if isinstance(edge, LearnedEdge):
                edge = replace(edge, allowed=allowed)
            return edge.search(source, decoding.beam, decoding.length_penalty)

        return learned.write([texts[row] for row in rows], generate, decoding.allow_unknown)

    fitting = min(BATCH_HYPOTHESES, BATCH_SCORES // symbols) // decoding.beam
    return _in_batches(search, texts, min(fitting, decoding.batch_size))


@torch.inference_mode()
def log_probs(
    network: Network,
    leg: Path,
    sources: Sequence[Input],
    targets: Sequence[str],
    decoding: Decoding = GREEDY,
) -> list[float]:
    """log p(target | source) of each pair."""
    if function := function_of(network, leg):
        pairs = zip(sources, targets, strict=True)
        return [0 if function.agrees(right, *_texts(text)) else -np.inf for text, right in pairs]
    learned = TextEdge(network, leg)
    read, ids = cache(learned.read), cache(learned.target.read)  # a way back repeats both

    def score(rows: list[int]) -> list[float]:
        pairs = [(targets[row], read(sources[row])) for row in rows]
        edge, source = learned.batch([source for _, source in pairs])
        written = [learned.ids(text, s) if s.typed else ids(text) for text, s in pairs]
        return edge.score(source, Symbols.of(written, network.device)).tolist()

    return _in_batches(score, targets, _forced_rows(learned, decoding))


@torch.inference_mode()
def forced_hits(
    network: Network,
    leg: Path,
    sources: Sequence[Input],
    targets: Sequence[str],
    decoding: Decoding = GREEDY,
) -> list[tuple[int, int]]:
    """For each target, how many symbols are guessed given the true earlier ones, of how many.

    An unknown symbol is never guessed, nor one beyond the length limit.
    """
    learned = TextEdge(network, leg)

    def count(rows: list[int]) -> list[tuple[int, int]]:
        edge, source = learned.batch([learned.read(sources[row]) for row in rows])
        wanted = [targets[row] for row in rows]
        target = edge.target.read(wanted)
        guesses = cast(LearnedEdge, edge).force(source, target).logits.argmax(-1)
        hits = ((guesses == target.ids) & (guesses != UNK)).sum(1).tolist()
        lengths = (len(edge.target.language.split(text)) + 1 for text in wanted)
        return list(zip(hits, lengths, strict=True))

    return _in_batches(count, targets, _forced_rows(learned, decoding))


def _texts(text: Input) -> list[str]:
    return [text] if isinstance(text, str) else [cell for _, cell in text]


def _forced_rows(edge: TextEdge, decoding: Decoding) -> int:
    """How many rows a batch may have when all their positions are scored at once."""
    fitting = MOST_SCORES // (len(edge.target.vocabulary) * (edge.target.limit + 1))
    return min(fitting, decoding.batch_size)


def _in_batches(work: Callable[[list[int]], list[T]], texts: Sequence[Input], most: int) -> list[T]:
    """Work on rows of like length together, and return the results in the rows' order."""
    order, size = sorted(range(len(texts)), key=lambda row: len(texts[row])), max(1, most)
    if len(order) >= HALVED:  # on any number of threads, since batches decide the rounding
        size = min(size, -(-len(order) // 2))
    batches = [order[start : start + size] for start in range(0, len(order), size)]
    results = dict(zip(order, chain(*side_by_side(work, batches)), strict=True))
    return [results[row] for row in range(len(texts))]
