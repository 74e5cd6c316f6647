"""Dividing one aligned corpus into test rows, validation rows, pairs and unpaired text."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Annotated, Any, Self

import numpy as np
from pydantic import BeforeValidator, model_validator

from sigmagraph.config.options import Amount, Count, Options, Share, count_of
from sigmagraph.data.corpus import Corpus, Split
from sigmagraph.data.items import first_items, shuffled
from sigmagraph.errors import UserError, unknown

_EVERY = "*"


def _by_languages(value: Any) -> Any:
    return value if isinstance(value, dict) else {} if value is None else {_EVERY: value}


Amounts = Annotated[dict[str, Amount], BeforeValidator(_by_languages)]
"""One amount of whole rows, or an amount for each group of languages, written `a-b`."""


class Division(Options):
    """How to divide a corpus. Parts are dealt in the order of these keys, and share no item."""

    test: Amounts = {}  # shares are of all rows
    valid: Amounts = {}
    train: Amount | None = None  # how many rows training may use; by default all that are left
    pairs: Amounts = {}  # shares are of the training rows
    supervision_ratio: Share | None = None  # the paper's name for `pairs` as a share
    unpaired: dict[str, Amount] | None = None  # shares are of what pairs leave; by default even
    seed: Count = 0

    @model_validator(mode="after")
    def _one_way_to_count_pairs(self) -> Self:
        if self.pairs and self.supervision_ratio is not None:
            raise ValueError("give `pairs` or `supervision_ratio`; set the other to null")
        return self

    def apply(self, corpus: Corpus) -> Iterator[Corpus]:
        """The parts of a corpus, each named `corpus.part`."""
        deck = _Deck(corpus, self.seed)
        yield from deck.deal("test", "test", self.test, len(corpus))
        yield from deck.deal("valid", "valid", self.valid, len(corpus))
        unused = deck.left[:0]
        if self.train is not None:
            usable = deck.draw("train", count_of(self.train, len(corpus)), [])
            unused, deck.left = deck.left, usable
        ratio = self.supervision_ratio
        pairs = self.pairs if ratio is None else {_EVERY: ratio}
        if not pairs and self.unpaired is None:  # nothing asked for: the rest stays as it is
            pairs = {_EVERY: 1.0}
        yield from deck.deal("pairs", "train", pairs, len(deck.left))
        even: dict[str, int | float] = dict.fromkeys(corpus.texts, 1 / len(corpus.texts))
        unpaired = even if self.unpaired is None else self.unpaired
        yield from deck.deal("unpaired", "train", unpaired, len(deck.left))
        unused = np.sort(np.concatenate([unused, deck.spare, deck.left]))
        if len(unused):  # so that the counts add up
            yield replace(corpus.take(unused), name=f"{corpus.name}.unused", split="unused")


class _Deck:
    """A corpus's rows, shuffled, that have not been dealt yet."""

    def __init__(self, corpus: Corpus, seed: int) -> None:
        self.corpus, self.items = corpus, corpus.items()
        self.left = shuffled(self.items, seed)
        self.spare = self.left[:0]  # rows that lack a language of the part that their item went to

    def draw(
        self, part: str, count: int, languages: list[str], *, exact: bool = True
    ) -> np.ndarray:
        """The rows of the next items that have text in all these languages."""
        fits = np.ones(len(self.left), bool)
        if languages:
            fits = self.corpus.filled(languages)[self.left] == len(languages)
        if exact and fits.sum() < count:
            raise UserError(
                f"corpora.{self.corpus.name}.divide.{part} asks for {count:,} rows, "
                f"but only {fits.sum():,} of the {len(self.corpus):,} are left for it"
            )
        items = self.items[self.left]
        taken = first_items(items, fits, count)
        if count and fits.any() and not taken.any():  # one item too large is better than no part
            taken = items == items[fits][0]
        self.spare = np.concatenate([self.spare, self.left[taken & ~fits]])
        drawn, self.left = self.left[taken & fits], self.left[~taken]
        return drawn

    def deal(
        self, part: str, split: Split, amounts: dict[str, int | float], total: int
    ) -> Iterator[Corpus]:
        """A corpus for each amount, of the next rows. Shares are of `total`."""
        where = f"corpora.{self.corpus.name}.divide.{part}"
        if sum(amount for amount in amounts.values() if isinstance(amount, float)) > 1 + 1e-9:
            raise UserError(f"{where}: the shares add up to more than 1")
        for group, amount in amounts.items():
            languages = [] if group == _EVERY else group.split("-")
            for language in languages:
                if language not in self.corpus.texts:
                    raise UserError(f"{where}: {unknown('language', language, self.corpus.texts)}")
            label = f"{part}.{group}" if languages else part
            count = count_of(amount, total)
            rows = self.draw(label, count, languages, exact=isinstance(amount, int))
            if len(rows):
                taken = self.corpus.take(np.sort(rows), languages)
                yield replace(taken, name=f"{self.corpus.name}.{label}", split=split)
