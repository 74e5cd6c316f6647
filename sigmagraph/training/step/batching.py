"""Drawing a route's batches."""

from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from sigmagraph.data.batches import by_length, by_weight, draw_batch, even_sample
from sigmagraph.data.batches.masking import MaskedRows
from sigmagraph.data.batches.renaming import interchangeable, renamed
from sigmagraph.edges.multi_source import Cells, written_together
from sigmagraph.edges.network import Network
from sigmagraph.edges.structured.hmm import HmmEdge
from sigmagraph.graph.paths import Hop, Walk
from sigmagraph.graph.routes import (
    DENOISING,
    LIKELIHOOD,
    SUPERVISED,
    MultiSourceRoute,
    Route,
    UnpairedRoute,
)
from sigmagraph.nn.symbols import Symbols
from sigmagraph.planning.plan import Plan
from sigmagraph.training.step.distributed import ProcessGroup

RENAMED_FROM = 20_000  # pairs, at most, show which tokens are only copied
PIECE = 150  # tokens; a chain is serial, so an hmm learns from longer texts in pieces
WHOLE_BATCH = 1500  # padded tokens


class Batch(NamedTuple):
    """One process's share of a batch."""

    source: Symbols
    target: Symbols
    weight: float = 1.0  # makes the mean over the processes' shares the sum over the whole batch
    tokens: int = 0  # of the whole batch's targets


class Batches:
    """A plan's rows, as batches for a network."""

    def __init__(self, plan: Plan, network: Network, group: ProcessGroup) -> None:
        self.plan, self.network, self.group = plan, network, group
        self.options, self.device = plan.experiment.train, network.device
        self._masked_rows, self._renamed = cache(self._tables_of), cache(self._interchangeable)
        self._explained, self._whole = cache(plan.data.explained), cache(self._all_of)

    def of_step(
        self, route: Route, walk: Walk, rng: np.random.Generator, held_out: bool, step: int
    ) -> Sequence[Batch]:
        """A step's batches. Those of an hmm are always the same, so EM never loses likelihood."""
        if route.kind == LIKELIHOOD and isinstance(edge := self.network.along(walk)[0], HmmEdge):
            return self._whole((walk[0], walk[1]), edge.sample, edge.mixture)
        return [self.draw(route, walk, rng, held_out, step) for _ in range(self.options.accumulate)]

    def draw(
        self,
        route: Route,
        walk: Walk,
        rng: np.random.Generator,
        held_out: bool = False,
        step: int = 0,
    ) -> Batch:
        """This rank's share of a batch that is drawn for the whole group."""
        options, group = self.options, self.group
        size, tokens = options.batch_size * group.size, options.batch_tokens
        source: Symbols
        if isinstance(route, MultiSourceRoute):
            tables = self._masked_rows(route, held_out)
            table = by_weight(tables, [table.weight for table in tables], rng)
            examples = table.draw(rng, size, options.buckets)
            shard, targets = group.shard(examples), [example.answer for example in examples]
            source = Cells.gather(
                [e.sources for e in shard], [e.target for e in shard], self.device
            )
        else:
            ends, data = (walk[0], walk[-1]), self.plan.data
            if isinstance(route, UnpairedRoute):
                rows = self._explained(walk[0], walk[1], held_out)
            else:
                rows = data.examples(*ends, held_out) if held_out else self.plan.examples[ends]
            if options.longest:
                rows = [
                    examples.up_to(options.longest.at(step / options.steps), rng)
                    for examples in rows
                ]
            whole = draw_batch(rows, rng, size, tokens and tokens * group.size, options.buckets)
            ids = self._renamed(ends) if route.kind == SUPERVISED else []
            if ids and (options.rename == 1 or rng.random() < options.rename):
                whole = renamed(whole, ids, len(data.languages[walk[0]].vocabulary), rng)
            sources, targets = whole.sources, whole.targets
            if route.kind == DENOISING:
                sources = [options.noise.damage(row, rng) for row in sources]
            source = Symbols.of(group.shard(sources), self.device)
            if isinstance(route, UnpairedRoute):
                return self._batch(source, targets, sources)
        return self._batch(source, targets, targets)

    def _batch(self, source: Symbols, targets: list[Any], counted: list[Any]) -> Batch:
        weight = self.group.size if len(targets) >= self.group.size else 1
        target = Symbols.of(self.group.shard(targets), self.device)
        return Batch(source, target, weight, sum(map(len, counted)) + len(counted))

    def _all_of(self, hop: Hop, most: int, whole_texts: bool) -> list[Batch]:
        """About `most` tokens of the source's text, with the hidden text where a row has one."""
        rows = even_sample(self._explained(*hop), most, None if whole_texts else PIECE)
        return [
            self._batch(Symbols.of(self.group.shard(sources), self.device), targets, sources)
            for sources, targets in by_length(rows, WHOLE_BATCH)
        ]

    def _tables_of(self, route: MultiSourceRoute, held_out: bool) -> list[MaskedRows]:
        data, hops = self.plan.data, set(route.hops)

        def table(corpus: str, weight: float, targets: list[str]) -> MaskedRows:
            ids, symbols = data.ids[corpus], data.languages[targets[0]].vocabulary.tokens
            alike = [name for name in ids if data.languages[name].vocabulary.tokens == symbols]
            return MaskedRows(ids, weight, hops, targets, rename=self.options.rename, alike=alike)

        return [
            table(corpus.name, corpus.weight, targets)
            for targets in written_together(self.network.edges, route.hops)
            for corpus in data.corpora
            if corpus.split == "train" or (held_out and corpus.held_out)
            if len(corpus.texts) > 1
        ]

    def _interchangeable(self, hop: Hop) -> list[int]:
        edge = self.network.edges[hop]
        if not self.options.rename or edge.source.dictionary is not edge.target.dictionary:
            return []
        return interchangeable(self.plan.pairs(hop, RENAMED_FROM))
