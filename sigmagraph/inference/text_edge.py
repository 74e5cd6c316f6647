"""A learned hop from text to text: twins on the way in, and no unknown token on the way out."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import cycle, islice
from typing import NamedTuple

import numpy as np
import scipy
from rapidfuzz.distance import Levenshtein

from sigmagraph.data.text.tokenizers import Characters
from sigmagraph.data.text.vocabulary import UNK
from sigmagraph.edges.base import Edge
from sigmagraph.edges.counts.edge import CountedEdge
from sigmagraph.edges.learned import LearnedEdge
from sigmagraph.edges.multi_source import MultiSourceEdge
from sigmagraph.edges.network import Network
from sigmagraph.edges.retokenized import RetokenizedEdge
from sigmagraph.edges.structured.base import StructuredEdge
from sigmagraph.edges.structured.executor import ExecutorEdge
from sigmagraph.graph.paths import Path
from sigmagraph.inference.flags import Flags
from sigmagraph.inference.hypothesis import Beam, Hypothesis, Input, cells_of
from sigmagraph.nn.cells import Cells
from sigmagraph.nn.models.monotonic import Monotonic
from sigmagraph.nn.symbols import Symbols

Outputs = list[tuple[list[int], float]]  # ids, and their log-probability

Generate = Callable[[Edge, Symbols, Sequence[int]], Symbols]
"""Gives the same number of outputs for each row of a batch. The last argument numbers the rows."""


class Source(NamedTuple):
    """What a hop reads of one input."""

    cells: list[tuple[str, list[str]]]  # languages, each with its tokens
    flags: Flags = Flags()
    typed: Sequence[tuple[list[str], list[str]]] = ()  # letters as they are read, and as they were


class TextEdge:
    """The edge of a hop, or the edges of a multi-source hop, with the way to their ids and back."""

    def __init__(self, network: Network, leg: Path) -> None:
        self._network, self._leg, self.languages = network, leg, network.languages
        self._edge: Edge | None = None  # several sources get theirs with each batch
        if not leg.is_multi_source:
            edge = network.edges[leg.ends]  # one with tokenizers of its own is given text directly
            self._edge = edge.inner if isinstance(edge, RetokenizedEdge) else edge
            ends = self._edge.source.language, self._edge.target.language
            self.languages = self.languages | dict(zip(leg.ends, ends, strict=True))
        self.target = self.languages[leg.target]

    def read(self, text: Input) -> Source:
        """The tokens that are read of an input, and what was unusual about them."""
        cells, flags, typed = [], Flags(), []
        for name, cell in cells_of(text, self._leg):
            language = self.languages[name]
            reading = language.reading(cell)
            cells.append((name, reading.tokens[: language.options.max_length]))
            flags |= Flags.of(reading, language)
            if reading.twins and language.vocabulary.tokens == self.target.vocabulary.tokens:
                own = language.split(cell)
                # Only a capital is new for being rare. Other twins are better spellings.
                if isinstance(language.tokenizer, Characters) and len(own) == len(reading.tokens):
                    pairs = zip(own, reading.tokens, strict=True)
                    kept = [old if old.lower() == new.lower() else new for old, new in pairs]
                    typed.append((reading.tokens, kept))
        return Source(cells, flags, typed)

    def batch(self, sources: Sequence[Source]) -> tuple[Edge, Symbols]:
        """The edge, and these sources as its batch."""
        network, languages = self._network, self.languages
        rows = [
            [(name, tuple(languages[name].vocabulary.encode(tokens))) for name, tokens in cells]
            for cells, *_ in sources
        ]
        if self._edge:
            columns = zip(*rows, strict=True)
            source, *given = (Symbols.of([ids for _, ids in c], network.device) for c in columns)
            return self._edge, replace(source, given=given[0]) if given else source
        cells = Cells.gather(rows, [self._leg.target] * len(rows), network.device)
        for name in dict.fromkeys(cells.languages):  # a counted edge reads one word, and any tags
            edge = None if name in network.spec.bundles else network.edges[name, self._leg.target]
            if isinstance(edge, CountedEdge):
                return edge, cells
        return MultiSourceEdge.of(network.edges, cells), cells

    def write(self, texts: Sequence[Input], generate: Generate, allow_unknown: bool) -> list[Beam]:
        """Each input's outputs.

        An unknown token in one stands for one of the source's, if the two share a vocabulary.
        Where the source has none to give, the search is repeated without that token.
        """
        sources, limits = list(map(self.read, texts)), dict[int, int]()

        def beams(rows: Iterable[int], unknown: bool) -> Iterator[tuple[int, Outputs]]:
            for edge, batch, group in self._batches(sources, rows):
                limits.update(dict.fromkeys(group, edge.target.limit))
                if not unknown and isinstance(edge, LearnedEdge):
                    edge = replace(edge, writes_unknown=False)
                made = generate(edge, batch, group)
                assert made.log_prob is not None
                outputs = zip(made.rows(), made.log_prob.tolist(), strict=True)
                for row in group:
                    beam = islice(outputs, len(made) // len(group))
                    yield row, [(ids, log_prob) for ids, log_prob in beam if log_prob != -np.inf]

        written = dict(beams(range(len(sources)), True))
        if isinstance(edge := self._edge, StructuredEdge):
            return [
                [self._spelled(edge, source, *output) for output in written[row]]
                for row, source in enumerate(sources)
            ]
        again = [
            row
            for row, beam in (() if allow_unknown else written.items())
            if any(UNK in ids for ids, _ in beam) and not self._carriable(sources[row])
        ]
        for row, beam in beams(again, False):
            flags = sources[row].flags | Flags(unknown_avoided=UNK in written[row][0][0])
            written[row], sources[row] = beam, sources[row]._replace(flags=flags)
        return [
            [self._output(source, *output, limits[row]) for output in written[row]]
            for row, source in enumerate(sources)
        ]

    def _batches(
        self, sources: Sequence[Source], rows: Iterable[int]
    ) -> Iterator[tuple[Edge, Symbols, list[int]]]:
        """The rows, in a batch for each length limit, so that none depends on the others."""
        groups: dict[tuple[int, int], list[int]] = {}
        for row in rows:
            length, times = len(sources[row].cells[0][1]), self._times_as_long(sources[row])
            limit = self._edge.given(length).target.limit if self._edge else 0
            groups.setdefault((limit, times), []).append(row)
        for (_, times), group in groups.items():
            edge, batch = self.batch([sources[row] for row in group])
            edge = edge.given(len(sources[group[0]].cells[0][1]))
            if times > 1 and isinstance(edge, LearnedEdge) and not self.target.options.latent:
                language = replace(
                    edge.target.language, longest=times * edge.target.language.longest
                )
                edge = replace(edge, target=replace(edge.target, language=language))
            yield edge, batch, group

    def _times_as_long(self, source: Source) -> int:
        """By what factor a source exceeds the training texts. Its output may do so too."""
        cells = source.cells if source.flags.too_long else ()
        return max((-(-len(tokens) // self.languages[n].longest) for n, tokens in cells), default=1)

    def _spelled(
        self, edge: StructuredEdge, source: Source, ids: list[int], log_prob: float
    ) -> Hypothesis:
        text = self.target.join(edge.spelled(source.cells[0][1], ids))
        if isinstance(edge, ExecutorEdge) and UNK in ids:
            text = edge.unknown(self.batch([source])[1], source.cells[1][1])
        return Hypothesis.written(text, len(ids), log_prob, source.flags)

    def _output(self, source: Source, ids: list[int], log_prob: float, limit: int) -> Hypothesis:
        target, flags = self.target, source.flags
        tokens = target.vocabulary.decode(ids)
        if UNK in ids and (places := self._carriable(source)):
            carried = (source.cells[c][1][p] for c, p in self._origins(source, places, ids))
            tokens = [next(carried) if n == UNK else t for n, t in zip(ids, tokens, strict=True)]
        tokens = self._as_typed(source, tokens)
        if len(ids) >= limit and not (target.options.latent or target.grammar):
            flags |= Flags(output_cut=True)
        text = self._network.languages[self._leg.target].written(target.join(tokens))
        return Hypothesis.written(text, len(ids), log_prob, flags)

    def _as_typed(self, source: Source, tokens: list[str]) -> list[str]:
        """An output, in which each copied letter that was read as its twin is itself again."""
        for read, typed in source.typed:
            for block in Levenshtein.editops(read, tokens).as_matching_blocks():
                tokens[block.b : block.b + block.size] = typed[block.a : block.a + block.size]
        return tokens

    def ids(self, text: str, source: Source) -> list[int]:
        """The ids of an output, in which such letters are their twins, as in its source."""
        twins = {own: twin for cell in source.typed for twin, own in zip(*cell, strict=True)}
        tokens = self.target.split(text)[: self.target.options.max_length]
        return self.target.vocabulary.encode(map(twins.get, tokens, tokens))

    def _carriable(self, source: Source) -> list[tuple[int, int]]:
        """The cell and the place of each unknown token whose language has the target's tokens."""
        vocabulary = self.target.vocabulary
        return [
            (cell, place)
            for cell, (name, tokens) in enumerate(source.cells)
            if self.languages[name].vocabulary.tokens == vocabulary.tokens
            for place, number in enumerate(vocabulary.encode(tokens))
            if number == UNK
        ]

    def _origins(
        self, source: Source, places: list[tuple[int, int]], ids: list[int]
    ) -> list[tuple[int, int]]:
        """For each unknown token of an output, the place in the source that it was copied from.

        That is the one without which it is least likely, which any kind of edge can tell.
        """
        in_order = isinstance(self._network.spec.model, Monotonic) and len(places) == ids.count(UNK)
        if len(places) == 1 or in_order or not isinstance(self.batch([source])[0], LearnedEdge):
            return list(islice(cycle(places), ids.count(UNK)))  # as a counted edge does, too
        left = []
        for cell, place in places:
            cells = [(name, list(tokens)) for name, tokens in source.cells]
            cells[cell][1][place] = self.target.vocabulary.tokens[-1]  # the rarest, so like a name
            edge, batch = self.batch([Source(cells)])
            assert isinstance(edge, LearnedEdge)
            output = Symbols.of([ids], batch.ids.device)
            logits = edge.force(batch, output).logits[output.ids == UNK]
            left.append(edge.log_scores(logits)[:, UNK].tolist())
        return [places[place] for place in _matched(np.array(left))]


def _matched(costs: np.ndarray) -> list[int]:
    """A row for each column. None is used twice before all are used, and ties keep their order.

    >>> _matched(np.array([[0, -5], [-5, 0]])), _matched(np.zeros((2, 2)))
    ([1, 0], [0, 1])
    """
    costs = costs + 0.1 * abs(np.subtract(*np.indices(costs.shape)))
    chosen = costs.argmin(0)
    rows, columns = scipy.optimize.linear_sum_assignment(costs)
    chosen[columns] = rows
    return list(chosen.tolist())
