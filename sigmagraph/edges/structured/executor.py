"""A neural executor (Yin et al. 2016), whose attention can start a program (Mou et al. 2017)."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, groupby
from typing import Annotated

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional as F

from sigmagraph.data.text.vocabulary import EOS, PAD, UNK
from sigmagraph.decoding.scorer import StepScorer
from sigmagraph.edges.base import Edge
from sigmagraph.edges.structured.base import Positions, Site, Structured, StructuredEdge
from sigmagraph.errors import UserError
from sigmagraph.nn.models.base import MODELS
from sigmagraph.nn.models.gru import Gru
from sigmagraph.nn.symbols import Symbols
from sigmagraph.structure.semirings import IMPOSSIBLE, Semiring


@MODELS.add
class Executor(Structured):
    """Answers a question with a cell of a table. Each step softly chooses a column."""

    kind: str = "executor"
    steps: Annotated[int, Field(gt=1, le=16)] = 3  # the last reads, and the others choose rows
    separator: str = "|"  # the token between a table's rows, of which the first names the columns

    def edge(self, site: Site) -> Edge:
        if not site.given or site.given.dictionary is not site.target.dictionary:
            raise site.refuse(
                "an executor answers with a cell of a table. Name the table's language with "
                f"`given`, and give that and {site.hop[1]} one `vocabulary`."
            )
        if self.width % 4:
            raise site.refuse("the width must be a multiple of 4")
        tokens = (len(end.language.vocabulary) for end in (site.source, site.given))
        steps = self.module(site, lambda: Steps(self, *tokens))
        return ExecutorEdge(site.source, site.target, steps, self, second=site.given)

    def rows(self, table: Sequence[str], where: str = "") -> list[list[str]]:
        """The tokens of a table by row, the header first."""
        rows = [[*row] for between, row in groupby(table, self.separator.__eq__) if not between]
        if len(rows) < 2 or len(set(map(len, rows))) > 1:
            raise UserError(
                "a table is its columns' names, and then one or more rows, each after a "
                f"`{self.separator}` and with one token for each column, so join the words of a "
                f"cell with `_`. This one{where} is not: {' '.join(table)!r:.200}"
            )
        return rows


class Steps(nn.Module):
    """It has vectors of its own for the tokens, so that the edges which learn later leave it be."""

    def __init__(self, options: Executor, words: int, cells: int) -> None:
        super().__init__()
        width = options.width
        self.words, self.cells = nn.Embedding(words, width), nn.Embedding(cells, width)
        self.encoder = Gru(width=width, layers=1, heads=1, dropout=0).encoder(width)
        self.reading, self.column = nn.Linear(width, 2 * options.steps), nn.Linear(width, width)
        self.condition, self.score = nn.Linear(width, width), nn.Linear(width, 1)

    def forward(self, question: Symbols, table: Tensor) -> tuple[Tensor, Tensor]:
        """From [batch, 1 + rows, columns] ids: log-attention to rows, and to columns by step."""
        read = self.encoder(self.words(question.ids), question.mask)
        looks = self.reading(read).masked_fill(~question.mask[..., None], IMPOSSIBLE).softmax(1)
        names, conditions = (looks.mT @ read).chunk(2, 1)
        header, cells = self.cells(table[:, 0]), self.cells(table[:, 1:])
        logits = self.column(names) @ header.mT * header.shape[2] ** -0.5
        logits = logits.masked_fill(table[:, :1] == PAD, IMPOSSIBLE)
        *choosing, last = logits.unbind(1)
        for n in range(1, len(choosing)):  # or all steps would settle on the same column
            taken = torch.stack(choosing[:n], 1).argmax(2)
            choosing[n] = choosing[n].scatter(1, taken, IMPOSSIBLE / 2)
        columns = torch.stack([*choosing, last], 1).log_softmax(2)
        meets = self.score((cells[:, None] + self.condition(conditions[:, :-1, None, None])).relu())
        kept = torch.einsum("bsc,bsrc->br", columns[:, :-1].exp(), meets[..., 0])
        return kept.masked_fill(table[:, 1:, 0] == PAD, IMPOSSIBLE).log_softmax(1), columns


@dataclass(frozen=True)
class ExecutorEdge(StructuredEdge):
    """An answer is as likely as the cells that hold it."""

    steps: Steps
    options: Executor

    limit, searches_exactly = 1, False

    def scorer(self, source: Symbols, semiring: Semiring) -> StepScorer:
        cells = self._cells(source, table := self._tables(source))
        chances = cells.new_zeros(len(cells), len(self.target.language.vocabulary))
        chances = chances.scatter_add(1, table[:, 1:].flatten(1), cells)
        ending = F.one_hot(table.new_full((len(table),), EOS), chances.shape[1]).to(chances)
        return Positions(torch.stack([chances, ending], 1), lambda p, _: p.clamp_min(1e-20).log())

    def unknown(self, source: Symbols, table: Sequence[str]) -> str:
        """For one question, the likeliest of its table's tokens that the vocabulary lacks."""
        cells = self._cells(source, ids := self._tables(source))[0]
        place = cells.masked_fill(ids[0, 1:].flatten() != UNK, -1).argmax()
        return [*chain(*self.options.rows(table)[1:])][place]

    def imitated(self, source: Symbols, student: Edge) -> Symbols:
        """Programs that name the columns which the steps attend to, and are otherwise random.

        Where its grammar allows some of the question's tokens, a program takes one of those.
        """
        language, table = student.target.language, self._tables(source)
        if not (grammar := language.grammar):
            raise UserError("only a language with a `grammar` can imitate an executor's attention")
        named = table[:, 0].gather(1, self.steps(source, table)[1].argmax(2))
        attended = [[*language.encode(self.target.language.decode(row))] for row in named.tolist()]
        questions = list(map(language.encode, self.source.write(source)))
        programs = [list[int]() for _ in questions]
        for program, columns, question in zip(programs, attended, questions, strict=True):
            while (allowed := grammar.allowed(program, language.limit)).any():
                if columns and allowed[columns[0]]:
                    program.append(columns.pop(0))
                    continue
                options = [n for n in question if allowed[n]] or np.flatnonzero(allowed).tolist()
                if (symbol := options[torch.randint(len(options), ())]) == EOS:
                    break
                program.append(symbol)
        return Symbols.of(programs, source.ids.device)

    def _cells(self, source: Symbols, table: Tensor) -> Tensor:
        """[batch, rows * columns]: each cell's chance of being the answer."""
        rows, columns = self.steps(source, table)
        return (rows[:, :, None] + columns[:, -1:]).exp().flatten(1)

    def _tables(self, source: Symbols) -> Tensor:
        """[batch, 1 + rows, columns]: ids, with padding."""
        assert source.given
        vocabulary = self.target.language.vocabulary
        texts = map(vocabulary.decode, source.given.rows())
        tables = [[*map(vocabulary.encode, self.options.rows(text))] for text in texts]
        shape = len(tables), max(map(len, tables)), max(len(rows[0]) for rows in tables)
        padded = np.full(shape, PAD)
        for place, rows in zip(padded, tables, strict=True):
            place[: len(rows), : len(rows[0])] = rows
        return torch.from_numpy(padded).to(source.ids)
