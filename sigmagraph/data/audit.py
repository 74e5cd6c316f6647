"""Checks on whether scores will mean what they seem to: leaked rows and unknown tokens."""

import hashlib
import logging
from collections.abc import Mapping, Sequence
from itertools import combinations

import numpy as np

from sigmagraph.data.batches import Sequences
from sigmagraph.data.corpus import Corpus
from sigmagraph.data.text.language import Language
from sigmagraph.data.text.vocabulary import UNK

log = logging.getLogger(__name__)

MANY_UNKNOWN = 0.05
MOST_LABELS = 20  # more texts than these may be a list of words, however often each stands
MOST_NAMED = 5  # languages in a warning

Hashes = Mapping[str, np.ndarray]
"""A corpus without its text: for each of its languages, a number for each row."""


def report_overlap(corpora: Sequence[Corpus], languages: Mapping[str, Language]) -> None:
    """Say how many validation and test rows, or sides of them, training also sees."""
    held = [corpus for corpus in corpora if corpus.split in ("valid", "test")]
    if held:
        report_seen(held, training_hashes(corpora, languages), languages)


def training_hashes(corpora: Sequence[Corpus], languages: Mapping[str, Language]) -> list[Hashes]:
    """What is needed to recognise the training rows."""
    return [_hashes(c.spelled_out(), languages) for c in corpora if c.split == "train"]


def report_seen(
    held: Sequence[Corpus], training: Sequence[Hashes], languages: Mapping[str, Language]
) -> None:
    """Warn of each of these corpora that has rows, or sides of rows, that training had."""
    for corpus in held:
        own = _hashes(corpus, languages)
        pairs = np.zeros(len(corpus), bool)
        for pair in combinations(own, 2):
            pairs |= _seen(own, training, pair)
        sides = {name: int(_seen(own, training, (name,)).sum()) for name in own}
        if seen := [f"{count:,} in {name}" for name, count in sides.items() if count]:
            log.warning(
                f"corpus '{corpus.name}' overlaps the training data: of its {len(corpus):,} "
                f"{corpus.split} rows, {pairs.sum():,} are training pairs too; the same text is "
                f"seen for {', '.join(seen[:MOST_NAMED])}{', …' * (len(seen) > MOST_NAMED)}"
            )


def listed_by_vocabulary(name: str, language: Language, training: Sequence[Hashes]) -> bool:
    """Whether most of a language's training texts are tokens, and not labels that rows share."""
    if not training:
        return language.longest == 1
    texts = np.concatenate([corpus.get(name, np.zeros(0, np.int64)) for corpus in training])
    spelled = (language.join([token]) for token in language.vocabulary.tokens)
    tokens = np.fromiter(map(_hash, map(language.options.comparable, spelled)), np.int64)
    distinct = np.unique(texts := texts[texts != 0])
    labels = len(distinct) <= MOST_LABELS and len(texts) >= 10 * len(distinct)
    return bool(2 * np.isin(distinct, tokens).sum() > len(distinct) and not labels)


def _hashes(corpus: Corpus, languages: Mapping[str, Language]) -> Hashes:
    return {
        name: np.fromiter(map(_hash, map(languages[name].options.comparable, texts)), np.int64)
        for name, texts in corpus.texts.items()
    }


def _hash(text: str) -> int:
    """The same in every process, unlike `hash`. The empty text has 0."""
    digest = hashlib.blake2b(text.encode(), digest_size=8).digest() if text else b""
    return int.from_bytes(digest, signed=True)


def _seen(own: Hashes, others: Sequence[Hashes], names: Sequence[str]) -> np.ndarray:
    """[rows]: whether some other row has the same texts in all these languages."""

    def joined(hashes: Hashes) -> np.ndarray:
        return np.sum([hashes[name] * (2 * place + 1) for place, name in enumerate(names)], axis=0)

    wanted = joined(own)
    seen = np.zeros(len(wanted), bool)
    for other in others:
        if all(name in other for name in names):
            known = np.sort(joined(other))
            seen |= known[np.searchsorted(known, wanted) % len(known)] == wanted
    return seen & np.all([own[name] != 0 for name in names], axis=0)


def report_unknown(
    corpora: Sequence[Corpus],
    ids: Mapping[str, Mapping[str, Sequences]],
    languages: Mapping[str, Language],
) -> dict[str, dict[str, float]]:
    """The share of tokens that the vocabulary lacks, by split and language."""
    counts: dict[str, dict[str, np.ndarray]] = {}
    for corpus in corpora:
        for name, texts in corpus.texts.items() if corpus.split != "unused" else ():
            if languages[name].options.latent:  # its labels are not its symbols
                continue
            if corpus.split == "train":
                flat = ids[corpus.name][name].ids
            else:
                flat = np.array([i for text in texts for i in languages[name].encode(text)])
            sums = counts.setdefault(corpus.split, {}).setdefault(name, np.zeros(2))
            sums += np.count_nonzero(flat == UNK), len(flat)
    rates = {
        split: {
            name: float(missing / max(total, 1)) for name, (missing, total) in statistics.items()
        }
        for split, statistics in counts.items()
    }
    worst = [(*max((rates[s].get(name, 0), s) for s in rates), name) for name in languages]
    many = sorted((each for each in worst if each[0] > MANY_UNKNOWN), reverse=True)
    for rate, split, name in many[:MOST_NAMED]:
        log.warning(
            f"{rate:.0%} of the {name} tokens in the {split} rows are unknown. A finer "
            f"tokenizer would cover more: languages.{name}.tokenizer=bpe, or char"
        )
    if len(many) > MOST_NAMED:
        log.warning(
            f"{len(many) - MOST_NAMED} more languages have many; `--dry-run --all` shows them"
        )
    return rates


def report_growth(
    earlier: Mapping[str, Language],
    languages: Mapping[str, Language],
    ids: Mapping[str, Mapping[str, Sequences]],
) -> None:
    """Say what an earlier run's languages have gained, and what frozen ones cannot take in."""
    gained: dict[str, None] = {}
    for name, before in earlier.items():
        gained |= dict.fromkeys(languages[name].vocabulary.tokens[len(before.vocabulary.tokens) :])
        texts = [own[name] for own in ids.values() if name in own]
        longest = max((int(each.lengths.max()) for each in texts), default=0)
        if longest > languages[name].limit:
            log.warning(
                f"some {name} texts have {longest} tokens, but {name} is frozen, so "
                f"translations into it end at {before.limit}"
            )
        if languages[name] is before and (unknown := sum((e.ids == UNK).sum() for e in texts)):
            log.warning(
                f"{unknown:,} {name} tokens are not in its vocabulary, and stay unknown because "
                f"{name} is frozen. Without `freeze` they are learned."
            )
    if gained:
        log.info(f"{len(gained):,} new tokens join the vocabulary: {list(gained)[:12]}")
