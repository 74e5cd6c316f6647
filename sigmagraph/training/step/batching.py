"""Drawing a route's batches."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from sigmagraph.data import batches
from sigmagraph.data.batches import Sequences, by_length, by_weight, draw_batch, even_sample
from sigmagraph.data.batches.gaps import GapRows
from sigmagraph.data.batches.masking import MaskedRows
from sigmagraph.data.batches.renaming import copied_symbols, interchangeable, renamed, restemmed
from sigmagraph.data.inflection import Inflection
from sigmagraph.edges.multi_source import written_together
from sigmagraph.edges.network import Network
from sigmagraph.edges.structured.hmm import HmmEdge
from sigmagraph.graph.paths import Hop, Walk
from sigmagraph.graph.routes import (
    DENOISING,
    LIKELIHOOD,
    SUPERVISED,
    MultiSourceRoute,
    Route,
    RowCycle,
    UnpairedRoute,
)
from sigmagraph.nn.cells import Cells
from sigmagraph.nn.symbols import Symbols
from sigmagraph.planning.plan import Plan
from sigmagraph.training.step.distributed import ONE_PROCESS, ProcessGroup

RENAMED_FROM = 20_000  # pairs, at most, show which tokens are only copied
PIECE = 150  # tokens; a chain is serial, so an hmm learns from longer texts in pieces
WHOLE_BATCH = 1500  # padded tokens
WAY_BACK = 0.2  # of the multi-source batches, where no other route teaches single edges
ROW = 4  # examples that a row of a cycle counts as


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
        self._gap_rows, self._stems = cache(self._rows_lacking), cache(self._copied)
        single = (route for route in plan.routes if not isinstance(route, MultiSourceRoute))
        self._way_back = WAY_BACK * all(route.kind != SUPERVISED for route in single)
        self._explained, self._whole = cache(plan.data.explained), cache(self._all_of)

    def of_step(
        self,
        route: Route,
        walk: Walk,
        rng: np.random.Generator,
        held_out: bool,
        step: int,
        needs: Mapping[str, float] = {},
    ) -> Sequence[Batch]:
        """A step's batches. Those of an hmm are always the same, so EM never loses likelihood."""
        if route.kind == LIKELIHOOD and isinstance(edge := self.network.along(walk)[0], HmmEdge):
            return self._whole((walk[0], walk[1]), edge.sample, edge.mixture)
        return [
            self.draw(route, walk, rng, held_out, step, needs)
            for _ in range(self.options.accumulate)
        ]

    def draw(
        self,
        route: Route,
        walk: Walk,
        rng: np.random.Generator,
        held_out: bool = False,
        step: int = 0,
        needs: Mapping[str, float] = {},
    ) -> Batch:
        """This rank's share of a batch that is drawn for the whole group."""
        options, group = self.options, self.group
        size, tokens = options.batch_size * group.size, options.batch_tokens
        if isinstance(route, RowCycle):
            return self._of_gaps(route, walk[1], rng, held_out, -(-size // ROW))
        sides: list[str] = []
        if isinstance(route, MultiSourceRoute) and (inflection := self._inflection(route)):
            walk = inflection.lemma, inflection.form  # neither is ever hidden
            sides = [source for source, _ in route.hops if source != inflection.lemma]
        elif isinstance(route, MultiSourceRoute):
            way_back = rng.random() < self._way_back
            source, answers = self.masked(route, rng, size, needs, held_out, way_back, group)
            return self._batch(source, answers, answers)
        ends, data = (walk[0], walk[-1]), self.plan.data
        if isinstance(route, UnpairedRoute):
            rows = self._explained(walk[0], walk[1], held_out)
        else:
            rows = data.examples(*ends, held_out) if held_out else self.plan.examples[ends]
        if options.longest:
            longest = options.longest.at(step / options.steps)
            rows = [examples.up_to(longest, rng) for examples in rows]
        whole = draw_batch(rows, rng, size, tokens and tokens * group.size, options.buckets)
        if route.kind == SUPERVISED:
            whole = self._with_other_names(whole, ends, rng)
        sources, targets = whole.sources, whole.targets
        if sides:
            return self._batch(self._beside(whole, ends, sides), targets, targets)
        if route.kind == DENOISING:
            sources = [options.noise.damage(row, rng) for row in sources]
        counted = sources if isinstance(route, UnpairedRoute) else targets
        batch = self._batch(Symbols.of(group.shard(sources), self.device), targets, counted)
        imitated = route.imitates if isinstance(route, UnpairedRoute) else None
        if name := self.plan.experiment.given.get(imitated or (walk[-2], walk[-1])):
            cells = [data.ids[whole.corpus][name][row] for row in whole.rows]
            given = Symbols.of(group.shard(cells), self.device)
            return Batch(
                replace(batch.source, given=given), replace(batch.target, given=given), *batch[2:]
            )
        return batch

    def _inflection(self, route: MultiSourceRoute) -> Inflection | None:
        sources, bundles = [source for source, _ in route.hops], self.plan.experiment.bundles
        return Inflection.read(bundles, sources, route.path.target) if route.path else None

    def _with_other_names(
        self, whole: batches.Batch, hop: Hop, rng: np.random.Generator
    ) -> batches.Batch:
        share, edge = self.options.rename, self.network.edges[hop]
        if not share or edge.source.dictionary is not edge.target.dictionary:
            return whole
        if getattr(self.plan.experiment.model, "copies", False):
            return restemmed(whole, self._stems(hop), share, rng)
        if (ids := self._renamed(hop)) and (share == 1 or rng.random() < share):
            return renamed(whole, ids, len(edge.source.language.vocabulary), rng)
        return whole

    def _beside(self, whole: batches.Batch, hop: Hop, sides: list[str]) -> Cells:
        """This rank's share of the sources, each with the side inputs of its row."""
        ids = self.plan.data.ids[whole.corpus]
        rows = (
            [(hop[0], source), *((name, ids[name][row]) for name in sides if name in ids)]
            for source, row in zip(whole.sources, whole.rows, strict=True)
        )
        cells = [[(name, tuple(text.tolist())) for name, text in row if len(text)] for row in rows]
        shard = self.group.shard(cells)
        return Cells.gather(shard, [hop[1]] * len(shard), self.device)

    def masked(
        self,
        route: MultiSourceRoute,
        rng: np.random.Generator,
        size: int,
        needs: Mapping[str, float],
        held_out: bool = False,
        way_back: bool = False,
        group: ProcessGroup = ONE_PROCESS,
    ) -> tuple[Cells, list[np.ndarray]]:
        """This rank's share of some hidden cells' sources, and all those cells."""
        tables = self._masked_rows(route, held_out)
        table = by_weight(tables, [table.weight(needs) for table in tables], rng)
        examples = table.draw(rng, size, self.options.buckets, needs, way_back)
        shard = group.shard(examples)
        cells = Cells.gather([e.sources for e in shard], [e.target for e in shard], self.device)
        return cells, [example.answer for example in examples]

    def _of_gaps(
        self, route: RowCycle, hidden: str, rng: np.random.Generator, held_out: bool, size: int
    ) -> Batch:
        tables = self._gap_rows(route, hidden, held_out)
        _, table = by_weight(tables, [weight * len(table.rows) for weight, table in tables], rng)
        shard = self.group.shard(rows := table.draw(rng, size, self.options.buckets))
        cells = Cells.gather(shard, [hidden] * len(shard), self.device)
        tokens = sum(len(ids) + 1 for row in rows for _, ids in row)
        return Batch(cells, cells, self._weight(rows), tokens)

    def _rows_lacking(
        self, route: RowCycle, hidden: str, held_out: bool
    ) -> list[tuple[float, GapRows]]:
        tables = self.plan.data.tables(held_out)
        return [(weight, GapRows(ids, hidden, route.sources[hidden])) for weight, ids in tables]

    def _weight(self, rows: list[Any]) -> int:
        return self.group.size if len(rows) >= self.group.size else 1

    def _batch(self, source: Symbols, targets: list[Any], counted: list[Any]) -> Batch:
        target = Symbols.of(self.group.shard(targets), self.device)
        return Batch(source, target, self._weight(targets), sum(map(len, counted)) + len(counted))

    def _all_of(self, hop: Hop, most: int, whole_texts: bool) -> list[Batch]:
        """About `most` tokens of the source's text, with the hidden text where a row has one."""
        rows = even_sample(self._explained(*hop), most, None if whole_texts else PIECE)
        return [
            self._batch(Symbols.of(self.group.shard(sources), self.device), targets, sources)
            for sources, targets in by_length(rows, WHOLE_BATCH)
        ]

    def _tables_of(self, route: MultiSourceRoute, held_out: bool) -> list[MaskedRows]:
        data, hops = self.plan.data, set(route.hops)

        def table(weight: float, ids: dict[str, Sequences], targets: list[str]) -> MaskedRows:
            symbols = data.languages[targets[0]].vocabulary.tokens
            alike = [name for name in ids if data.languages[name].vocabulary.tokens == symbols]
            rename, strays = self.options.rename, self.options.strays
            return MaskedRows(ids, weight, hops, targets, rename=rename, alike=alike, strays=strays)

        return [
            table(weight, ids, targets)
            for targets in written_together(self.network.edges, route.hops)
            for weight, ids in data.tables(held_out)
        ]

    def _interchangeable(self, hop: Hop) -> list[int]:
        return interchangeable(self.plan.pairs(hop, RENAMED_FROM))

    def _copied(self, hop: Hop) -> np.ndarray:
        return copied_symbols(list(self.plan.pairs(hop, RENAMED_FROM)))
