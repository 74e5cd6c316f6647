"""The metrics. To add one, write its function here under `@metric`.

A metric is a formula over counts that add up over rows, so that one bootstrap serves them all.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import NamedTuple

import numpy as np
import sacrebleu.metrics.base
from rapidfuzz.distance import Levenshtein
from sacrebleu.metrics import BLEU, CHRF

from sigmagraph.data.text.language import Language
from sigmagraph.data.text.scripts import HAN, KANA, UNSPACED
from sigmagraph.errors import UserError

# The others download a model or need a package that is not installed with this one.
BLEU_TOKENIZERS = ("auto", "13a", "intl", "zh", "char", "none")
LONG_ENOUGH = 0.1  # the share of the rows that must have a 4-gram, for BLEU to mean anything


class Unsuited(UserError):
    """A metric would mislead on these references. The message says why."""


class Outputs(NamedTuple):
    """What is scored: a route's output for each row, beside the row's right answers."""

    texts: Sequence[str]
    references: Sequence[Sequence[str]]
    language: Language
    bleu_tokenizer: str = "auto"
    forced_hits: Sequence[tuple[int, int]] | None = None  # see `Translator.forced_hits`


def _ratio(sums: np.ndarray) -> float:
    return float(sums[0] / max(sums[1], 1))


@dataclass(frozen=True)
class Statistics:
    """A metric's sufficient statistics for each row."""

    counts: np.ndarray  # [rows, counts]
    formula: Callable[[np.ndarray], float] = _ratio  # from the counts' sums to the metric
    signature: str = ""  # sacrebleu's

    def value(self) -> float:
        """The metric over all the rows."""
        return self.formula(self.counts.sum(0))

    def of_rows(self, rows: np.ndarray) -> float:
        """The metric over some of the rows."""
        return self.formula(self.counts[rows].sum(0))

    def by_row(self) -> list[float]:
        """The metric of each row alone."""
        return list(map(self.formula, self.counts))


Measure = Callable[[Outputs], Statistics]


class Metric(NamedTuple):
    """How a metric is measured and shown."""

    measure: Measure
    heading: str  # of its column in a table
    digits: int  # after the point
    forced: bool  # whether it needs `forced_hits`, which only a learned direct edge has
    scores: Collection[str]  # the kinds of language that it suits


METRICS: dict[str, Metric] = {}


def kind_of(language: Language) -> str:
    """What a language's texts are, for scoring."""
    return "trees" if language.is_trees else "classes" if language.options.latent else "text"


def metric(
    heading: str, digits: int = 3, forced: bool = False, scores: Collection[str] = ("text",)
) -> Callable[[Measure], Measure]:
    """Register a function as the metric of its name, for every report, table and log."""

    def register(measure: Measure) -> Measure:
        METRICS[measure.__name__] = Metric(measure, heading, digits, forced, scores)
        return measure

    return register


@metric("sentences", scores=["text", "trees"])
def sentence_accuracy(outputs: Outputs) -> Statistics:
    """Exact match with any reference, whatever the spacing."""

    def same(text: str) -> str:
        return outputs.language.options.comparable(outputs.language.written(text))

    return _by_closest(outputs, max, lambda text, right: (same(text) == same(right), 1))


@metric("tokens")
def token_accuracy(outputs: Outputs) -> Statistics:
    """Position by position over the reference, EOS included."""

    def count(text: str, reference: str) -> tuple[int, int]:
        tokens, right = ([*outputs.language.split(side), None] for side in (text, reference))
        return sum(a == b for a, b in zip(tokens, right, strict=False)), len(right)

    return _by_closest(outputs, max, count)


@metric("forced", forced=True)
def teacher_forced_token_accuracy(outputs: Outputs) -> Statistics:
    """Token accuracy, given the true earlier tokens."""
    return Statistics(np.array(outputs.forced_hits))


@metric("BLEU", digits=1)
def bleu(outputs: Outputs) -> Statistics:
    """Corpus BLEU, by sacrebleu, with a tokenizer that suits the references' script."""
    name = outputs.bleu_tokenizer
    suited = _bleu_tokenizer("".join(right[0] for right in outputs.references))
    scorer = BLEU(
        lowercase=bool(outputs.language.options.lowercase),
        tokenize=suited if name == "auto" else name,
        force=True,
    )
    long = sum(
        all(len(scorer.tokenizer(text).split()) >= scorer.max_ngram_order for text in right)
        for right in outputs.references
    )
    if long < LONG_ENOUGH * len(outputs.references):
        advice = f"; try --bleu-tokenizer {suited}" * (name not in ("auto", suited))
        raise Unsuited(f"the references are too short for BLEU, which needs four words{advice}")
    return _by_sacrebleu(scorer, outputs)


@metric("chrF", digits=1)
def chrf(outputs: Outputs) -> Statistics:
    """Corpus chrF, by sacrebleu."""
    return _by_sacrebleu(CHRF(lowercase=bool(outputs.language.options.lowercase)), outputs)


@metric("CER")
def cer(outputs: Outputs) -> Statistics:
    """The character error rate: edits for each character of the reference."""
    language, same = outputs.language, outputs.language.options.comparable

    def count(text: str, reference: str) -> tuple[int, int]:
        text, reference = (language.written(same(side)) for side in (text, reference))
        return Levenshtein.distance(text, reference), len(reference)

    return _by_closest(outputs, min, count)


@metric("token errors")
def token_error_rate(outputs: Outputs) -> Statistics:
    """Edits for each token of the reference: the phone error rate, or the word error rate."""

    def count(text: str, reference: str) -> tuple[int, int]:
        tokens, right = map(outputs.language.split, (text, reference))
        return Levenshtein.distance(tokens, right), len(right)

    return _by_closest(outputs, min, count)


@metric("edits")
def edit_distance(outputs: Outputs) -> Statistics:
    """The mean number of tokens, such as phones, to insert, delete or replace in a row."""
    split = outputs.language.split
    return _by_closest(outputs, min, lambda a, b: (Levenshtein.distance(split(a), split(b)), 1))


def overall(sentence_accuracy: float, chrf: float) -> float:
    """One score from 0 to 1. Exact match alone is blind on free text, and chrF on logical forms."""
    return (sentence_accuracy + chrf / 100) / 2


def overall_of(scores: Mapping[str, float]) -> float:
    """The same from a route's scores. A hidden language has a score of its own."""
    if "chrf" in scores:
        return overall(scores["sentence_accuracy"], scores["chrf"])
    return scores.get("bracket_f1") or scores.get("many_to_one", 0.0)


def _by_closest(
    outputs: Outputs,
    best: Callable[..., tuple[int, int]],
    count: Callable[[str, str], tuple[int, int]],
) -> Statistics:
    """Each row's counts against the reference that suits its output best."""
    pairs = zip(outputs.texts, outputs.references, strict=True)
    return Statistics(
        np.array([best((count(text, r) for r in right), key=_ratio) for text, right in pairs])
    )


def _bleu_tokenizer(text: str) -> str:
    """`zh` for Chinese, `char` for the other scripts without spaces, and otherwise `13a`.

    >>> [_bleu_tokenizer(each) for each in ("Tokyo (東京) is big", "我用iPhone", "東京です", "ไทย")]
    ['13a', 'zh', 'char', 'char']
    """
    unspaced, han = len(UNSPACED.findall(text)), len(HAN.findall(text))
    if 4 * unspaced < sum(map(str.isalpha, text)) or not unspaced:
        return "13a"
    return "zh" if 2 * han > unspaced and 20 * len(KANA.findall(text)) < han else "char"


def _by_sacrebleu(scorer: sacrebleu.metrics.base.Metric, outputs: Outputs) -> Statistics:
    """sacrebleu's own two halves of `corpus_score`, as its own bootstrap uses them."""
    normalised = outputs.language.normalised
    texts = list(map(normalised, outputs.texts))
    references = list(zip_longest(*(map(normalised, right) for right in outputs.references)))
    return Statistics(
        np.array(scorer._extract_corpus_statistics(texts, references)),
        lambda sums: scorer._compute_score_from_stats(sums.tolist()).score,
        str(scorer.get_signature()),
    )
