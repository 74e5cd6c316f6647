"""A lexical model: which symbols of one language give which in the others, counted by EM."""

import zlib
from collections.abc import Mapping, Sequence

import torch
from torch import Tensor, nn

from sigmagraph.data.text.vocabulary import EOS
from sigmagraph.lm.counts import Counts, contexts, extended, load_counts, whole
from sigmagraph.nn.cells import Cells
from sigmagraph.nn.symbols import Symbols

ROUNDS = 5
UNSEEN = 0.002  # the count that every link starts with


class LexicalModel(nn.Module):
    """IBM Model 1 (Brown et al. 1993), from a text to each other cell of its row.

    A symbol's cause is one of the text's symbols, two neighbours, or nothing. Counts learn a rare
    correspondence from a single row, which a network does not, and no cycle can bend them.
    """

    def __init__(self, texts: Symbols, rows: Cells, symbols: int) -> None:
        super().__init__()
        self.symbols = symbols
        self.texts, self.pairs = map(Counts, _pairs(texts, rows)[1:])
        _, causes, links, real = _links(texts, rows)
        effect = torch.arange(real[..., 0].numel()).view(*real.shape[:2], 1)
        causes, links, effect = (x.expand_as(real)[real] for x in (causes, links, effect))
        self.causes, self.links = Counts(causes), Counts(links)
        cause = torch.searchsorted(self.causes.keys, causes)
        link = torch.searchsorted(self.links.keys, links)
        chances = torch.ones(len(link))
        for _ in range(ROUNDS):
            shares = chances / effect.bincount(chances)[effect]
            self.causes.counts, self.links.counts = cause.bincount(shares), link.bincount(shares)
            chances = self._chances(self.links.counts[link], self.causes.counts[cause])

    def saved(self) -> dict[str, Tensor]:
        """What a run stores of it."""
        return dict(self.named_buffers())

    @classmethod
    def restore(cls, saved: Mapping[str, Tensor], symbols: int) -> "LexicalModel":
        """The inverse of `saved`."""
        model = cls(Symbols.of([[]]), Cells.gather([[("", (EOS + 1,))]], [""]), symbols)
        load_counts(model, saved)
        return model

    def score(self, texts: Symbols, rows: Cells) -> Tensor:
        """[rows]: the log-probability of the symbols in each row's cells, given their number."""
        examples, causes, links, real = _links(texts, rows)
        chances = self._chances(self.links.of(links), self.causes.of(causes))
        by_symbol = ((chances * real).sum(2) / real.sum(2)).where(real.any(2), 1).log()
        return by_symbol.new_zeros(len(rows)).index_add(0, examples, by_symbol.sum(1))

    def contradictions(self, texts: Symbols, rows: Cells) -> Tensor:
        """[rows]: the cells in whose language the text has been seen only beside other texts.

        A sound change has no exceptions, so words that were alike stay alike.
        """
        examples, known, pairs = _pairs(texts, rows)
        contradicted = (self.texts.of(known) > 0) & (self.pairs.of(pairs) == 0)
        return examples.bincount(contradicted.float(), len(rows))

    def _chances(self, links: Tensor, causes: Tensor) -> Tensor:
        return (links + UNSEEN) / (causes + UNSEEN * self.symbols)


def _tags(names: Sequence[str], like: Tensor) -> Tensor:
    return like.new_tensor([zlib.crc32(name.encode()) for name in names])


def _pairs(texts: Symbols, rows: Cells) -> tuple[Tensor, Tensor, Tensor]:
    """For each cell: its row, a hash of that row's text with its language, and with itself too."""
    examples, names, cells = rows.apart()
    known = extended(whole(texts.ids)[examples], _tags(names, examples))
    return examples, known, extended(known, whole(cells.ids))


def _links(texts: Symbols, rows: Cells) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Each cell's row. Then, by cell, symbol and cause: the cause's hash, the hash of the cause
    with the symbol, and whether neither is padding.
    """
    examples, names, cells = rows.apart()
    _, *grams = contexts(texts.ids, 3)
    causes = extended(torch.cat(grams, 1)[examples], _tags(names, examples)[:, None])[:, None]
    written = cells.mask & (cells.ids != EOS)
    real = texts.mask[examples].repeat(1, len(grams))[:, None] & written[..., None]
    return examples, causes, extended(causes, cells.ids[..., None]), real
