"""Recognising training rows by their hashes, so that a leak into the scored rows is told of."""

import hashlib
import logging
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import combinations

import numpy as np

from sigmagraph.data.corpus import Corpus
from sigmagraph.data.text.language import Language

log = logging.getLogger(__name__)

MOST_LABELS = 20  # more texts than these may be a list of words, however often each stands
MOST_NAMED = 5  # languages in a warning

Hashes = Mapping[str, np.ndarray]
"""A corpus without its text: for each of its languages, a number for each row."""


def report_overlap(
    corpora: Sequence[Corpus], languages: Mapping[str, Language], given: Collection[str]
) -> None:
    """Say how many validation and test rows, or sides of them, training also sees."""
    held = [corpus for corpus in corpora if corpus.split in ("valid", "test")]
    if held:
        report_seen(held, training_hashes(corpora, languages), languages, given)


def training_hashes(corpora: Sequence[Corpus], languages: Mapping[str, Language]) -> list[Hashes]:
    """What is needed to recognise the training rows."""
    return [_hashes(c.spelled_out(), languages) for c in corpora if c.split == "train"]


def report_seen(
    held: Sequence[Corpus],
    training: Sequence[Hashes],
    languages: Mapping[str, Language],
    given: Collection[str],
) -> None:
    """Warn of each of these corpora that has rows, or sides of rows, that training had.

    A pair is another pair beside another text of a language that edges are `given`.
    """
    for corpus in held:
        hashes = {  # tags recur by design
            name: texts
            for name, texts in _hashes(corpus, languages).items()
            if not languages[name].options.bundle
        }
        pairs = np.zeros(len(corpus), bool)
        for pair in combinations(hashes.keys() - given, 2):
            pairs |= _seen(hashes, training, [*pair, *hashes.keys() & given])
        texts = [name for name in hashes if not _are_labels(_texts(name, training))]
        sides = {name: int(_seen(hashes, training, (name,)).sum()) for name in texts or hashes}
        if seen := [f"{count:,} in {name}" for name, count in sides.items() if count]:
            log.warning(
                f"corpus '{corpus.name}' overlaps the training data: of its {len(corpus):,} "
                f"{corpus.split} rows, {pairs.sum():,} are training pairs too; the same text is "
                f"seen for {', '.join(seen[:MOST_NAMED])}{', …' * (len(seen) > MOST_NAMED)}"
            )


def paired_in_training(
    rows: Sequence[Mapping[str, str]],
    beside: Collection[str],
    training: Sequence[Hashes],
    languages: Mapping[str, Language],
) -> np.ndarray:
    """[rows]: whether a training row has all of a row's cells, beside one of these languages."""
    pairs, shapes = [], dict[tuple[str, ...], list[int]]()
    for corpus in training:
        if (paired := np.any([corpus[n] != 0 for n in beside if n in corpus], axis=0)).any():
            pairs.append({name: column[paired] for name, column in corpus.items()})
    for number, row in enumerate(rows):
        shapes.setdefault(tuple(row), []).append(number)
    seen = np.zeros(len(rows), bool)
    for names, numbers in shapes.items() if pairs else ():
        hashes = {n: _column((rows[k][n] for k in numbers), languages[n]) for n in names}
        seen[numbers] = _seen(hashes, pairs, names)
    return seen


def before_refit(
    training: Sequence[Hashes],
    valid: Sequence[Mapping[str, Sequence[str]]],
    languages: Mapping[str, Language],
) -> list[Hashes]:
    """The corpora but those that were held out, which are known by having only validation texts."""
    texts = {
        name: np.append(_column((t for row in valid for t in row.get(name, ())), language), 0)
        for name, language in languages.items()
    }
    return [c for c in training if not all(np.isin(c[n], texts[n]).all() for n in c)]


def listed_by_vocabulary(name: str, language: Language, training: Sequence[Hashes]) -> bool:
    """Whether most of a language's training texts are tokens, and not labels that rows share."""
    if not training:
        return language.longest == 1
    spelled = (language.join([token]) for token in language.vocabulary.tokens)
    tokens = _column(spelled, language)
    distinct = np.unique(texts := _texts(name, training))
    return bool(2 * np.isin(distinct, tokens).sum() > len(distinct) and not _are_labels(texts))


def _texts(name: str, training: Sequence[Hashes]) -> np.ndarray:
    texts = np.concatenate([np.zeros(0, np.int64), *(c[name] for c in training if name in c)])
    return texts[texts != 0]


def _are_labels(texts: np.ndarray) -> bool:
    return len(np.unique(texts)) <= min(MOST_LABELS, len(texts) / 10)


def _hashes(corpus: Corpus, languages: Mapping[str, Language]) -> Hashes:
    return {name: _column(texts, languages[name]) for name, texts in corpus.texts.items()}


def _column(texts: Iterable[str], language: Language) -> np.ndarray:
    return np.fromiter(map(_hash, map(language.options.comparable, texts)), np.int64)


def _hash(text: str) -> int:
    """The same in every process, unlike `hash`. The empty text has 0."""
    digest = hashlib.blake2b(text.encode(), digest_size=8).digest() if text else b""
    return int.from_bytes(digest, signed=True)


def _seen(held: Hashes, others: Sequence[Hashes], names: Sequence[str]) -> np.ndarray:
    """[rows]: whether some other row has the same texts in all these languages."""

    def joined(hashes: Hashes) -> np.ndarray:
        return np.sum([hashes[name] * (2 * place + 1) for place, name in enumerate(names)], axis=0)

    wanted = joined(held)
    seen = np.zeros(len(wanted), bool)
    for other in others:
        if all(name in other for name in names):
            known = np.sort(joined(other))
            seen |= known[np.searchsorted(known, wanted) % len(known)] == wanted
    return seen & np.all([held[name] != 0 for name in names], axis=0)
