"""Setting validation rows aside, where the graph file names none."""

import logging
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

import numpy as np

from sigmagraph.data.corpus import Corpus, EvaluationSet
from sigmagraph.data.items import first_items, shuffled
from sigmagraph.data.text.normalisation import clean

log = logging.getLogger(__name__)

MOST_HELD_OUT = 500  # rows of one corpus


def hold_out(
    corpora: Sequence[Corpus],
    share: float,
    earlier: EvaluationSet | None = None,
    old_languages: Collection[str] = (),
    lemma: str | None = None,
) -> Iterator[Corpus]:
    """The corpora, with pairs set aside, or unpaired text if there are no pairs at all.

    A run that continues another keeps that run's validation rows, `earlier`, since its weights
    have learned the others. The forms of a `lemma` stay together, since new ones are the test.
    """
    paired = any(corpus.split == "train" and len(corpus.texts) > 1 for corpus in corpora)
    given = any(corpus.split == "valid" for corpus in corpora)
    for corpus in corpora:
        count = 0 if given else min(int(len(corpus) * share), MOST_HELD_OUT)
        if corpus.split != "train" or (paired and len(corpus.texts) == 1) or not count:
            yield corpus
            continue
        of = f"of the {len(corpus):,} rows of '{corpus.name}'"
        items = items_of(corpus, lemma)
        again = _found_again(corpus, earlier) if earlier else np.arange(0)
        if 0 < len(held := np.flatnonzero(np.isin(items, items[again]))) < len(corpus):
            log.info(f"the {len(held):,} {of} that the earlier run validated on stay held out")
        else:
            order = shuffled(items, 0)
            held = np.sort(order[first_items(items[order], np.ones(len(order)), count)])
            if lemma and not len(held) and len(np.unique(items)) > 2:  # each lemma is too large
                held = np.flatnonzero(items == items[order[0]])
            others = (c.texts for c in corpora if c.split == "train" and c is not corpus)
            held = _sparing(corpus, items, held, set(old_languages).union(*others))
            log.info(
                f"no corpus has `split: valid`, so {len(held):,} {of} are held out for validation "
                "(train.hold_out=0 keeps them)"
            )
            if len(corpus.texts.keys() & set(old_languages)) > 1:
                log.warning(
                    f"none {of} is a validation row of the earlier run. If that run trained on "
                    "these rows, the validation scores will be too good."
                )
        yield corpus.take(np.delete(np.arange(len(corpus)), held))
        if len(held):
            name = f"{corpus.name}.held_out"
            yield replace(corpus.take(held), name=name, split="valid", held_out=True)


def items_of(corpus: Corpus, lemma: str | None) -> np.ndarray:
    """[rows]: a number that one item's rows share. Unless `group_by` says more, a lemma is one."""
    if lemma is None or lemma not in corpus.texts or corpus.grouping.stated:
        return corpus.items()
    return replace(corpus.grouping, sources=[lemma], stated=True).items(corpus.texts)


def _found_again(corpus: Corpus, earlier: EvaluationSet) -> np.ndarray:
    """For each earlier row the one most like it, if half of its cells or more are unchanged."""
    # Cleaned, since an editor may respell a letter.
    rows = [{name: clean(cell[0]) for name, cell in row.items()} for row in earlier.rows]
    wanted = {cell for row in rows for cell in row.items()}
    places: dict[tuple[str, str], list[int]] = {}
    for name, texts in corpus.texts.items():
        for number, text in enumerate(map(clean, texts)):
            if (name, text) in wanted:
                places.setdefault((name, text), []).append(number)
    matches = []
    for row in rows:
        shared = [number for cell in row.items() for number in places.get(cell, ())]
        numbers, counts = np.unique(shared, return_counts=True)
        if shared and row.keys() <= corpus.texts.keys():
            alone = (counts == counts.max()).sum() == 1  # a label, say, is in many rows
            if counts.max() == len(row) or (alone and 2 * counts.max() >= len(row)):
                matches.append(numbers[counts.argmax()])
    matched = np.unique(matches).astype(int)
    # A few matches are chance: another corpus, that happens to have some of the same words.
    possible = sum(row.keys() <= corpus.texts.keys() for row in rows)
    return matched if possible <= 4 * len(matched) else matched[:0]


def _sparing(
    corpus: Corpus, items: np.ndarray, held: np.ndarray, elsewhere: Collection[str]
) -> np.ndarray:
    """The held rows, less the items that would leave a language with no training text at all."""
    for name, texts in corpus.texts.items():
        if name not in elsewhere and not np.delete(texts.filled(), held).any():
            held = held[~np.isin(items[held], items[texts.filled()])]
    return held
