"""Telling of tokens that a vocabulary lacks, or has gained."""

import logging
from collections.abc import Mapping, Sequence

import numpy as np

from sigmagraph.data.batches import Sequences
from sigmagraph.data.corpus import Corpus
from sigmagraph.data.text.language import Language
from sigmagraph.data.text.vocabulary import UNK

log = logging.getLogger(__name__)

MANY_UNKNOWN = 0.05
MOST_NAMED = 5  # languages that get a warning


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
    parsed = {latent.trees for each in languages.values() if (latent := each.options.latent)}
    free = [name for name in languages if name not in parsed]  # the leaves of trees must be words
    worst = [(*max((rates[s].get(name, 0), s) for s in rates), name) for name in free]
    many = sorted((entry for entry in worst if entry[0] > MANY_UNKNOWN), reverse=True)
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
        texts = [columns[name] for columns in ids.values() if name in columns]
        longest = max((int(sequences.lengths.max()) for sequences in texts), default=0)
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
