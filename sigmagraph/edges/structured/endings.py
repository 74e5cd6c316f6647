"""What guides a grammar on real text: classes of words, and where texts end.

On a little real text, a grammar that branches always to one side is as likely as any, so
likelihood cannot find the trees. But each text is a phrase, and so shows how phrases end.
"""

from collections.abc import Sequence

import numpy as np
import scipy
import torch
from torch import Tensor, nn

from sigmagraph.data.text.vocabulary import UNK
from sigmagraph.lm.classes import bigrams, exchanged, of_classes

MOST_WORDS = 30_000  # the ids beyond these are read as unknown
LIKE_THE_REST = 5  # made-up words in each class, which end texts as often as all words do
TRUST = 0.7  # the weight of a class's log-odds of ending a text, for ending a phrase
LAST = 0.5  # the log-odds of the word that does end the text


class Endings(nn.Module):
    """For each restart, its own classes of words, with their log-odds of ending a text.

    Where texts begin with more varied words than they end with, it looks at beginnings instead.
    Phrases then share their first words, as they do in a language that puts its heads last.
    """

    classes: Tensor
    odds: Tensor
    mirrored: Tensor

    def __init__(self, restarts: int, classes: int) -> None:
        super().__init__()
        self.register_buffer("classes", torch.zeros(restarts, MOST_WORDS, dtype=torch.int16))
        self.register_buffer("odds", torch.zeros(restarts, classes))
        self.register_buffer("mirrored", torch.tensor(False))

    def count(self, texts: Sequence[Sequence[int]]) -> None:
        """Find the classes, unless an earlier run's grammars have learned theirs."""
        if self.odds.any():
            return
        counts = bigrams(
            [[n if n < MOST_WORDS else UNK for n in text] for text in texts], MOST_WORDS
        )
        first, last = counts[[-1]].toarray()[0], counts[:, [-1]].toarray()[:, 0]
        # Unknown words all differ.
        variety = [
            scipy.stats.entropy([*np.delete(c, UNK), *[1] * int(c[UNK])]) for c in (first, last)
        ]
        self.mirrored.fill_(bool(variety[0] > variety[1]))
        counts = counts.T.tocsr() if self.mirrored else counts
        for restart, (classes, odds) in enumerate(zip(self.classes, self.odds, strict=True)):
            of = exchanged(
                counts, len(odds), np.random.default_rng([restart, torch.initial_seed()])
            )
            pairs = of_classes(counts, of)[:-1]
            usual = pairs[:, -1].sum() / pairs.sum()
            shares = (pairs[:, -1] + LIKE_THE_REST * usual) / (pairs.sum(1) + LIKE_THE_REST)
            odds.copy_(torch.from_numpy(np.log(shares / usual)))
            classes.copy_(torch.from_numpy(np.where(counts.sum(1) > 0, of, of[UNK])[:-1]))

    def forward(self, ids: Tensor) -> Tensor:
        """[restarts * rows, words]: the classes of [rows, words] ids."""
        return self.classes[:, ids.where(ids < MOST_WORDS, UNK)].flatten(0, 1).long()

    def scores(self, classes: Tensor, lengths: Tensor) -> Tensor:
        """A table of spans, by how well each ends."""
        odds = self.odds.gather(1, classes.view(len(self.odds), -1)).view_as(classes)
        places = torch.arange(classes.shape[1]).to(classes)
        ends = (places[:, None] + places * ~self.mirrored).clamp_max(len(places) - 1)
        return TRUST * (odds[:, ends] - LAST) * ~self.outermost(lengths, len(places))

    def outermost(self, lengths: Tensor, size: int) -> Tensor:
        """A table of spans: those that end with their texts."""
        places = torch.arange(size).to(lengths)
        if self.mirrored:
            return (places[:, None] == 0).expand(len(lengths), size, size)
        return places[:, None] + places >= lengths.view(-1, 1, 1) - 1
