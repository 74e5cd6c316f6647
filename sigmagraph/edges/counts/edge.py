"""The model `counts`, and its edge."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from sigmagraph.data.text.vocabulary import EOS, PAD, UNK
from sigmagraph.decoding.beam import beam_search
from sigmagraph.decoding.sampling import Pick, greedy, roll_out
from sigmagraph.edges.base import Edge, Relaxation
from sigmagraph.edges.counts.alignment import Alignment
from sigmagraph.edges.counts.moves import Sources, State, classes_of
from sigmagraph.edges.counts.weights import Weights
from sigmagraph.errors import UserError
from sigmagraph.nn.cells import Cells
from sigmagraph.nn.models.base import MODELS, Model
from sigmagraph.nn.symbols import Symbols
from sigmagraph.structure.lattice import ADD, DROP

MOST_TOKENS = 3000  # of a language
CELLS = 100_000  # of the lattices of one batch
ALIGNED = 5000  # pairs, at most, that EM runs on
APART = 1 << 20  # the tags of one side input from those of the next
WAYS = 3  # that even a greedy search follows, since a move may show its worth only later

Example = tuple[Sequence[int], Sequence[int], Sequence[int]]
"""The ids of a source, of its tags, and of its target."""


@MODELS.add
class Counts(Model):
    """A transducer for words that keep their order. It is fitted at once, and takes no steps."""

    frozen: ClassVar[bool] = True

    kind: str = "counts"


class CountTables(nn.Module):
    """What has been counted of one edge. It holds hashes, from which words can be guessed."""

    classes: Tensor  # of the source's ids, and then of the target's

    def __init__(self) -> None:
        super().__init__()
        self.alignment = Alignment(0, 0)
        self._fill({name: torch.zeros(0) for name in ("classes", *Weights._fields)})

    def count(self, examples: Sequence[Example], sources: int, targets: int, copies: bool) -> None:
        """Align the pairs, and count each move in its contexts."""
        examples = sorted(examples, key=lambda example: len(example[0]))
        read, _, written = zip(*examples, strict=True)
        texts = ([*read, *written],) * 2 if copies else (read, written)
        classes = list(map(classes_of, texts, (sources, targets)))
        self.cpu().alignment = Alignment(sources, targets, copies)
        some = _batches(examples[:: 1 + len(examples) // ALIGNED])
        self.alignment.fit([(source, target) for source, _, target in some])
        parts = []
        for source, tags, target in _batches(examples):
            through = Sources(source.ids.numpy(), tags, *classes)
            states, moves = self.followed(through, source, target)
            contexts = through.contexts(states)
            parts.append(
                (contexts, moves, np.broadcast_to(through.paces.astype("f"), contexts.shape))
            )
        hashes, made, paces = zip(*parts, strict=True)
        weights = Weights.fitted(_stacked(hashes), np.concatenate(made), _stacked(paces))
        arrays = weights._asdict() | {"classes": np.concatenate(classes)}
        self._fill({name: torch.from_numpy(array) for name, array in arrays.items()})

    def followed(
        self, through: Sources, source: Symbols, target: Symbols
    ) -> tuple[State, np.ndarray]:
        """Every state on the way of each pair's best alignment, and the move that is made there."""
        ends = (Symbols.of(end.rows(), self.classes.device) for end in (source, target))
        rows, places, steps, kinds = self.alignment.best(*ends).cpu().numpy().T
        read, ids = source.ids.cpu().numpy()[rows, places], target.ids.cpu().numpy()[rows, steps]
        copied = (read == ids) & bool(self.alignment.copies)
        made = np.select([kinds == DROP, kinds == ADD, copied], [0, ids, 1], -through.size + ids)
        cuts = np.bincount(rows, minlength=len(source)).cumsum()[:-1]
        moves = Symbols.of(np.split(made + through.size, cuts)).ids.numpy().T
        states = [State.first(np.arange(len(source)))]
        for move in moves[:-1]:
            states.append(through.after(states[-1], move)[0])
        real = moves.ravel() != PAD
        every = State(*map(np.concatenate, zip(*states, strict=True)))
        return every.select(real), moves.ravel()[real]

    def saved(self) -> dict[str, Tensor]:
        """What a run stores of it."""
        return dict(self.named_buffers())

    @classmethod
    def restore(cls, saved: Mapping[str, Tensor]) -> "CountTables":
        """The inverse of `saved`."""
        (tables := cls()).load_state_dict(saved)
        return tables

    def _load_from_state_dict(self, saved: Mapping[str, Tensor], prefix: str, *rest: Any) -> None:
        """Its tables are as large as the saved ones."""
        for name in self.saved().keys() & {key.removeprefix(prefix) for key in saved}:
            self._fill({name: torch.empty_like(saved[prefix + name])})
        super()._load_from_state_dict(saved, prefix, *rest)

    def _fill(self, buffers: Mapping[str, Tensor]) -> None:
        for name, tensor in buffers.items():
            module, _, leaf = name.rpartition(".")
            self.get_submodule(module).register_buffer(leaf, tensor)


def _batches(examples: Sequence[Example]) -> list[tuple[Symbols, np.ndarray, Symbols]]:
    costs = np.cumsum([(len(source) + 1) * (len(target) + 1) for source, _, target in examples])
    groups = np.split(np.arange(len(examples)), np.flatnonzero(np.diff(costs // CELLS)) + 1)
    sides = (map(Symbols.of, zip(*(examples[n] for n in rows), strict=True)) for rows in groups)
    return [(source, _tags(tags.ids), target) for source, tags, target in sides]


def _stacked(tables: Sequence[np.ndarray]) -> np.ndarray:
    width = max(table.shape[1] for table in tables)
    return np.vstack([np.pad(table, ((0, 0), (0, width - table.shape[1]))) for table in tables])


def _within(texts: Symbols, size: int) -> Symbols:
    """A later run may have added tokens, which are unknown to what was counted."""
    return Symbols(texts.ids.where(texts.ids < size, UNK), texts.mask)


def _tags(ids: Tensor) -> np.ndarray:
    """In the one order that counting and translating both give them."""
    tags = ids.where(ids != EOS, PAD).sort(descending=True).values.cpu().numpy()
    return np.asarray(tags[:, tags.any(0)])


@dataclass(frozen=True)
class CountedEdge(Edge):
    """Each move has odds that its contexts multiply. A pair scores what its best alignment does."""

    tables: CountTables
    bundles: Sequence[str]  # the side inputs that it reads

    learns = differentiable = reads_vectors = exact = False

    def count(self, examples: Sequence[Example]) -> None:
        """Fit it to these pairs, in the place of any earlier ones."""
        read, written = (len(end.language.vocabulary) for end in (self.source, self.target))
        self.tables.count(examples, read, written, self.source.dictionary is self.target.dictionary)

    @property
    def limit(self) -> int:
        return self.source.language.options.max_length + self.target.language.options.max_length

    def generate(
        self, source: Symbols, pick: Pick = greedy, passage: Relaxation | None = None
    ) -> Symbols:
        if pick is greedy:
            return self.search(source, 1)
        scorer = _Scorer(self, source)
        return self._written(source, scorer, roll_out(scorer, pick), 1)

    def search(self, source: Symbols, width: int, length_penalty: float = 0) -> Symbols:
        scorer, ways = _Scorer(self, source), max(width, WAYS)
        moves = beam_search(scorer, ways, 0)
        texts = self._written(source, scorer, moves, ways)
        assert moves.log_prob is not None and texts.log_prob is not None
        ids, lengths = texts.ids.unflatten(0, (-1, ways)), texts.mask.sum(1).view(-1, ways)
        repeated = (ids[:, :, None] == ids[:, None]).all(3).tril(-1).any(2)
        empty = repeated | moves.log_prob.isinf().view_as(repeated).to(ids.device)
        scores = texts.log_prob.view_as(empty).masked_fill(empty, -torch.inf)
        best = (scores / lengths**length_penalty).topk(width).indices
        rows = best + ways * torch.arange(len(best)).to(best)[:, None]
        return replace(texts.select(rows.flatten()), log_prob=scores.gather(1, best).flatten())

    def score(self, source: Symbols, target: Symbols) -> Tensor:
        scorer = _Scorer(self, source)
        states, moves = self.tables.followed(
            scorer.through, scorer.words, _within(target, scorer.size)
        )
        each = scorer.log_probs(states).numpy()[np.arange(len(moves)), moves].clip(min=-30)
        return self.target.dictionary.weight.new_tensor(np.bincount(states.row, each))

    def _written(self, source: Symbols, scorer: "_Scorer", moves: Symbols, copies: int) -> Symbols:
        state, columns = State.first(np.arange(len(source)).repeat(copies)), []
        for move in moves.ids.numpy().T:
            copied = scorer.typed[state.row, state.place]
            state, ids = scorer.through.after(state, move)
            columns.append(np.where(move == scorer.size + 1, copied, ids))
        texts = Symbols.of([row[row > EOS] for row in np.stack(columns, 1)], source.ids.device)
        return replace(texts, log_prob=self.score(source.repeat(copies), texts))


class _Scorer:
    """An edge that reads a batch, as a `StepScorer` of moves."""

    def __init__(self, edge: CountedEdge, source: Symbols) -> None:
        if not len(edge.tables.classes):
            raise UserError(
                "nothing was counted for this edge, since no pairs of words have both its ends"
            )
        self.words, tags = source, [source.ids[:0, :0].new_zeros(len(source), 0)]
        if isinstance(source, Cells):
            for place, name in enumerate(edge.bundles):
                source, own = source.without(name)
                tags.append((own + place * APART) * (own != PAD))
            self.words = Symbols.select(source, source.picks[:, 0])
        tables, self.typed = edge.tables, self.words.ids.cpu().numpy()
        read, self.size = tables.alignment.pairs.shape
        self.words = _within(self.words, read)
        ids, classes = self.words.ids.cpu().numpy(), np.split(tables.classes.cpu().numpy(), [read])
        self.through = Sources(ids, _tags(torch.cat(tags, 1)), *classes)
        self._weights = Weights(*(tables.get_buffer(n).cpu().numpy() for n in Weights._fields))
        self._copies, self._most = bool(tables.alignment.copies), edge.target.limit
        self.limit = ids.shape[1] + self._most

    def log_probs(self, state: State) -> Tensor:
        """[states, moves]."""
        size = self.size
        logits = self._weights.logits(self.through.contexts(state), 2 * size).astype(float)
        logits[self.through.forbidden(state)] = -np.inf
        logits[:, size + 1] -= 0 if self._copies else np.inf
        return torch.from_numpy(logits).log_softmax(1)

    def start(self, copies: int) -> tuple[Tensor, Any]:
        rows = np.arange(len(self.words)).repeat(copies)
        return self.log_probs(state := State.first(rows)), (state, 0 * rows)

    def step(self, state: Any, ids: Tensor) -> tuple[Tensor, Any]:
        (place, added), moves, size = state, ids.numpy(), self.size
        place, added = self.through.after(place, moves)[0], added + (moves > size + 1)
        log_probs = np.zeros((len(moves), 2 * size))
        if (going := moves > EOS).any():
            log_probs[going] = self.log_probs(place.select(going)).numpy()
        log_probs[added >= self._most, size + 2 :] = -np.inf  # so that every text ends
        return torch.from_numpy(log_probs), (place, added)

    def select(self, state: Any, rows: Tensor) -> Any:
        return state[0].select(rows.numpy()), state[1][rows.numpy()]
