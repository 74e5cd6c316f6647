"""Several edges as one: from a row's cells into one language, and from there back to the row."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import cast

import torch
from torch import Tensor
from torch.nn import functional as F

from sigmagraph.data.text.vocabulary import PAD
from sigmagraph.decoding.sampling import Pick, greedy
from sigmagraph.edges.base import Edge, Relaxation
from sigmagraph.edges.ensemble import Ensemble, members_of
from sigmagraph.edges.learned import LearnedEdge
from sigmagraph.edges.transducer import Transducer, TransducerState
from sigmagraph.graph.paths import Hop
from sigmagraph.nn.cells import Cells
from sigmagraph.nn.models.monotonic import MonotonicDecoder, Places
from sigmagraph.nn.symbols import Symbols

TAG = 0.5  # of a symbol's weight, since a bundle has several


@dataclass(frozen=True, kw_only=True)
class MultiSourceEdge(Transducer):
    """Each source is read by its own edge's encoder, and their one decoder attends to them all.

    It has no weights of its own, and with one source it equals that source's edge. It serves the
    batch that it was made for.
    """

    readers: Mapping[str, Transducer]  # by source
    writers: Mapping[str, Transducer]  # by target
    targets: Sequence[str]

    @classmethod
    def of(cls, edges: Mapping[Hop, Edge], cells: Cells) -> LearnedEdge:
        """From edges that `refusal` accepts, into targets that `written_together` groups."""
        hops = dict.fromkeys(
            (cells.languages[cell], target)
            for target, picks in zip(cells.targets, cells.picks.tolist(), strict=True)
            for cell in picks
            if cell >= 0
        )
        members = zip(*(members_of(edges[hop]) for hop in hops), strict=True)
        by_hop = (dict(zip(hops, readers, strict=True)) for readers in members)
        return Ensemble.of([cls._of(readers, cells) for readers in by_hop])

    @classmethod
    def _of(cls, used: Mapping[Hop, Transducer], cells: Cells) -> "MultiSourceEdge":
        first = max(used.values(), key=lambda edge: bool(edge.copy_head))
        return cls(
            **vars(first),
            readers={source: edge for (source, _), edge in used.items()},
            writers={target: edge for (_, target), edge in used.items()},
            targets=cells.targets,
        )

    def start(self, rows: int) -> Tensor:
        vectors = {name: edge.target.start() for name, edge in self.writers.items()}
        # An estimator repeats and selects a cycle's rows, which all have one target.
        return _by_name(vectors, self.targets if len(vectors) > 1 else [*vectors] * rows)

    def begin(self, source: Symbols, steps: int) -> TransducerState:
        assert isinstance(source, Cells)
        source, side = self._apart(source)
        picks = source.picks.clamp_min(0)
        memory = self._encoded(source, side)
        memory = memory.index_select(0, picks.flatten()).unflatten(0, picks.shape)
        mask = source.mask[picks] & (source.picks >= 0)[..., None]
        copyable = None
        if self.copy_head:
            copies = mask.new_tensor([bool(self.readers[n].copy_head) for n in source.languages])
            ids = source.ids[picks].masked_fill(~(mask & copies[picks][..., None]), PAD)
            copyable = memory.flatten(1, 2), ids.flatten(1)
        state = self.decoder.begin_several(memory, mask, steps)
        if side is not None:
            state = cast(Places, state)._replace(side=side)
        return self._first(state, copyable)

    def follows_one(self, source: Symbols) -> bool:
        return len(self.readers) - len(self._bundles) == 1 and bool(self._bundles)

    @property
    def _bundles(self) -> list[str]:
        """The sources that a monotonic model cannot align with. Others attend to them as usual."""
        readers = self.readers.items() if isinstance(self.decoder, MonotonicDecoder) else ()
        return [name for name, edge in readers if edge.source.language.options.bundle]

    def _apart(self, cells: Cells) -> tuple[Cells, Tensor | None]:
        """The cells without those, and [examples, 1, width]: the sum of their tags' vectors."""
        sums = []
        for name in self._bundles:
            cells, tags = cells.without(name)
            vectors = self.readers[name].source.dictionary.rows(tags) * (tags != PAD)[..., None]
            sums.append(TAG * vectors.sum(1, keepdim=True))
        return cells, torch.stack(sums).sum(0) if sums else None

    def _encoded(self, cells: Cells, side: Tensor | None) -> Tensor:
        """[cells, length, width], in one pass for all the languages that share their modules."""
        groups: dict[object, list[int]] = {}
        for cell, language in enumerate(cells.languages):
            edge = self.readers[language]
            groups.setdefault((edge.encoder, edge.source.dictionary), []).append(cell)
        starts = {name: edge.source.start() for name, edge in self.readers.items()}
        tags = _by_name(starts, cells.languages)
        parts = []
        for rows in groups.values():
            edge = self.readers[cells.languages[rows[0]]]
            if cells.vectors is None:
                vectors = F.embedding(cells.ids[rows], edge.source.dictionary())
            else:
                vectors = cells.vectors[rows]
            if side is None:
                parts.append(edge.encoder.tagged(vectors, cells.mask[rows], tags[rows]))
            else:
                examples = (cells.picks >= 0).nonzero()[rows, 0]
                parts.append(edge.encoder(vectors, cells.mask[rows], side[examples]))
        order = torch.tensor([cell for rows in groups.values() for cell in rows]).argsort()
        return torch.cat(parts)[order] if len(parts) > 1 else parts[0]


@dataclass(frozen=True)
class RowEdge(Edge):
    """The last hop of a cycle such as `*-z-*`: one text gives each cell of a row, by its own edge.

    Its targets are `Cells`, and it only scores them.
    """

    edges: Mapping[Hop, Edge]
    hidden: str  # the language that it reads

    @classmethod
    def of(cls, edges: Mapping[Hop, Edge], hidden: str, rows: Cells) -> "RowEdge":
        first = edges[hidden, rows.languages[0]]
        return cls(first.source, first.target, edges, hidden)

    def score(self, source: Symbols, target: Symbols) -> Tensor:
        return self._summed(source, target, lambda edge, *ends: edge.score(*ends))

    def chance(self, source: Symbols, said: Symbols) -> Tensor:
        return self._summed(source, said, lambda edge, *ends: edge.chance(*ends))

    def loss(self, source: Symbols, target: Symbols, smoothing: float = 0) -> Tensor:
        return self._summed(source, target, lambda edge, *ends: edge.loss(*ends, smoothing))

    def generate(
        self, source: Symbols, pick: Pick = greedy, passage: Relaxation | None = None
    ) -> Symbols:
        raise TypeError("a row ends its route, so it is scored and never written")

    def search(self, source: Symbols, width: int, length_penalty: float = 0) -> Symbols:
        return self.generate(source)

    def _summed(
        self, source: Symbols, rows: Symbols, measure: Callable[[Edge, Symbols, Symbols], Tensor]
    ) -> Tensor:
        assert isinstance(rows, Cells)
        (examples, names, texts), totals = rows.apart(), []
        for group in written_together(self.edges, ((self.hidden, name) for name in names)):
            some = examples.new_tensor([n for n, name in enumerate(names) if name in group])
            cells = Cells(
                source.ids,
                source.mask,
                vectors=source.vectors,
                languages=[self.hidden] * len(source),
                picks=examples[some, None],
                targets=[name for name in names if name in group],
            )
            each = measure(MultiSourceEdge.of(self.edges, cells), cells, texts.select(some))
            totals.append(each.new_zeros(len(source)).index_add(0, examples[some], each))
        return torch.stack(totals).sum(0)


def refusal(edges: Mapping[Hop, Edge], hops: Iterable[Hop]) -> str | None:
    """The reason why these edges cannot be read together, if they cannot."""
    decoders: dict[str, object] = {}
    for source, target in hops:
        if not (members := members_of(edges[source, target])):
            return f"{source}-{target} is a function, or a pretrained, counted or structured model"
        if decoders.setdefault(target, members[0].decoder) is not members[0].decoder:
            return (
                f"the edges into {target} have different decoders. They need one `model` and "
                "`bottleneck`, and `sharing: language` or `all`"
            )
    return None


def written_together(edges: Mapping[Hop, Edge], hops: Iterable[Hop]) -> list[list[str]]:
    """The hops' targets, in groups that one batch can hold: they share decoder and dictionary."""
    groups: dict[object, list[str]] = {}
    for target, hop in {hop[1]: hop for hop in hops}.items():
        edge = members_of(edges[hop])[0]
        groups.setdefault((edge.decoder, edge.target.dictionary), []).append(target)
    return list(groups.values())


def _by_name(vectors: Mapping[str, Tensor], names: Sequence[str]) -> Tensor:
    """[names, 1, width] from a [1, width] vector for each distinct name."""
    places = {name: place for place, name in enumerate(vectors)}
    return torch.stack(list(vectors.values()))[[places[name] for name in names]]
