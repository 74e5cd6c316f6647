"""Several edges as one, which reads any of a row's cells and writes another of them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional as F

from sigmagraph.data.text.vocabulary import PAD
from sigmagraph.edges.base import Edge
from sigmagraph.edges.ensemble import Ensemble, members_of
from sigmagraph.edges.learned import LearnedEdge
from sigmagraph.edges.transducer import Transducer, TransducerState
from sigmagraph.graph.paths import Hop
from sigmagraph.nn.symbols import Symbols

Cell = tuple[str, tuple[int, ...]]
"""A language, and the ids of a text in it."""


@dataclass(frozen=True, kw_only=True)
class Cells(Symbols):
    """A batch in which each example has several sources.

    `ids` and `mask` have a row for each distinct cell, so that one which several examples read is
    encoded once.
    """

    languages: Sequence[str]  # of each cell
    picks: Tensor  # [examples, sources]: each example's cells, and then -1
    targets: Sequence[str]  # the language that each example is to be written in

    @classmethod
    def gather(
        cls, examples: Sequence[Sequence[Cell]], targets: Sequence[str], device: torch.device
    ) -> "Cells":
        """A batch from each example's sources."""
        places: dict[Cell, int] = {}
        most = max(map(len, examples))
        picks = [
            [places.setdefault(cell, len(places)) for cell in cells] + [-1] * (most - len(cells))
            for cells in examples
        ]
        cells = Symbols.of([ids for _, ids in places], device)
        return cls(
            cells.ids,
            cells.mask,
            languages=[language for language, _ in places],
            picks=torch.tensor(picks, device=device),
            targets=targets,
        )

    def __len__(self) -> int:
        return len(self.picks)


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
        return _by_name(vectors, self.targets)

    def begin(self, source: Symbols, steps: int) -> TransducerState:
        assert isinstance(source, Cells)
        picks = source.picks.clamp_min(0)
        memory = self._encoded(source).index_select(0, picks.flatten()).unflatten(0, picks.shape)
        mask = source.mask[picks] & (source.picks >= 0)[..., None]
        copyable = None
        if self.copy_head:
            copies = mask.new_tensor([bool(self.readers[n].copy_head) for n in source.languages])
            ids = source.ids[picks].masked_fill(~(mask & copies[picks][..., None]), PAD)
            copyable = memory.flatten(1, 2), ids.flatten(1)
        return self._first(self.decoder.begin_several(memory, mask, steps), copyable)

    def _encoded(self, cells: Cells) -> Tensor:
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
            vectors = F.embedding(cells.ids[rows], edge.source.dictionary())
            parts.append(edge.encoder.tagged(vectors, cells.mask[rows], tags[rows]))
        order = torch.tensor([cell for rows in groups.values() for cell in rows]).argsort()
        return torch.cat(parts)[order] if len(parts) > 1 else parts[0]


def refusal(edges: Mapping[Hop, Edge], hops: Iterable[Hop]) -> str | None:
    """The reason why these edges cannot be read together, if they cannot."""
    decoders: dict[str, object] = {}
    for source, target in hops:
        if not (members := members_of(edges[source, target])):
            return f"{source}-{target} is a function, or a pretrained or structured model"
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
