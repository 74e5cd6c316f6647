"""A language model of one language's text, counted and not trained."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from sigmagraph.data.text.vocabulary import EOS, PAD
from sigmagraph.lm.counts import Counts, contexts, extended, load_counts, prefixes, whole
from sigmagraph.nn.symbols import Symbols

ORDER = 4
CONCENTRATIONS = tuple(2.0**power for power in range(-2, 11))

Rows = Iterable[Sequence[int] | np.ndarray]


class NGramModel(nn.Module):
    """An n-gram model with Dirichlet smoothing towards the order below (MacKay and Peto 1995).

    Counts know from the first step which sequences never occur, and no edge can bend them. The
    concentration is the one that best predicts each symbol from all the others, so that in a
    language like random digits a chance gap in the counts does not pass for a rule.
    """

    def __init__(self, rows: Rows, symbols: int, order: int = ORDER, listed: Rows = ((),)) -> None:
        """`listed` is its word list: the texts that it knows as a whole."""
        super().__init__()
        text = [tuple(map(int, row)) for row in rows]
        self.contexts, self.grams = map(Counts, _ngrams(text, order))
        self.symbols, listed = symbols, list(listed)
        # A row's twin would predict it, and so make every gap look like a rule.
        self.concentrations = _best_concentrations(dict.fromkeys(text), symbols, order)
        batches = (
            Symbols.of(listed[start : start + 4096]) for start in range(0, len(listed), 4096)
        )
        self.prefixes = Counts(torch.cat([prefixes(batch.ids)[batch.mask] for batch in batches]))

    def saved(self) -> dict[str, Tensor]:
        """What a run stores of it: counts of hashes, and no text."""
        concentrations = torch.tensor(self.concentrations)
        return dict(self.named_buffers()) | {"concentrations": concentrations}

    @classmethod
    def restore(cls, saved: Mapping[str, Tensor], symbols: int) -> "NGramModel":
        """The inverse of `saved`."""
        model = cls([()], symbols, 1)
        model.concentrations = saved["concentrations"].tolist()
        load_counts(model, saved)
        return model

    def lists(self, output: Symbols) -> Tensor:
        """[rows]: whether each is in the word list."""
        return self.prefixes.of(whole(output.ids)) > 0

    def continuing(self, ids: Tensor, symbols: int) -> Tensor:
        """[rows, symbols]: which symbols follow each row's [rows, length] ids in the word list."""
        begun = prefixes(F.pad(ids, (0, 1)))[:, -1:]  # as if padding followed
        return self.prefixes.of(begun - PAD + torch.arange(symbols).to(ids)) > 0

    def log_probs(self, output: Symbols) -> Tensor:
        """[rows, length]: the log-probability of each symbol, and 0 for padding."""
        return (
            self._chances(output.ids, output.ids[..., None])[..., 0]
            .log()
            .masked_fill(~output.mask, 0)
        )

    def log_scores(self, output: Symbols) -> Tensor:
        """[rows, length, symbols]: that of every symbol, in the place of the one written."""
        return self._chances(output.ids, torch.arange(self.symbols).to(output.ids)).log()

    def _chances(self, ids: Tensor, following: Tensor) -> Tensor:
        chances = torch.full((), 1 / self.symbols, device=ids.device)
        before = contexts(ids, len(self.concentrations))
        for hashes, concentration in zip(before, self.concentrations, strict=True):
            counts = self.grams.of(extended(context := hashes[..., None], following))
            chances = _smoothed(counts, self.contexts.of(context), chances, concentration)
        return chances


def _ngrams(rows: Iterable[Sequence[int]], order: int) -> tuple[Tensor, Tensor]:
    """[orders, symbols in the text]: the hashes of the contexts, alone and with their symbols."""
    ending = [EOS, *[PAD] * (order - 1)]  # end to end, since one long row would pad all the others
    ids = torch.tensor([[symbol for row in rows for symbol in (*row, *ending)]])
    before = torch.stack([hashes[ids != PAD] for hashes in contexts(ids, order)])
    return before, extended(before, ids[ids != PAD])


def _best_concentrations(rows: Iterable[Sequence[int]], symbols: int, order: int) -> list[float]:
    totals, counts = (Counts(hashes).of(hashes) - 1 for hashes in _ngrams(rows, order))
    concentrations, chances = list[float](), torch.tensor(1 / symbols)
    for count, total in zip(counts, totals, strict=True):
        fits = [
            _smoothed(count, total, chances, concentration).log().mean().item()
            for concentration in CONCENTRATIONS
        ]
        concentrations.append(CONCENTRATIONS[fits.index(max(fits))])
        chances = _smoothed(count, total, chances, concentrations[-1])
    return concentrations


def _smoothed(count: Tensor, total: Tensor, towards: Tensor, concentration: float) -> Tensor:
    return (count + concentration * towards) / (total + concentration)
