"""Metrics as sums over rows, so that one bootstrap serves them all."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any

import numpy as np
from rapidfuzz.distance import Levenshtein
from sacrebleu.metrics import BLEU, CHRF
from sacrebleu.metrics.base import Metric
from scipy.stats import bootstrap

from sigmagraph.data.text.language import Language

References = Sequence[Sequence[str]]
"""For each row, one or more right answers."""

RESAMPLES = 1000


def _ratio(sums: np.ndarray) -> float:
    return float(sums[0] / max(sums[1], 1))


@dataclass(frozen=True)
class Statistics:
    counts: np.ndarray  # [rows, counts]
    formula: Callable[[np.ndarray], float] = _ratio  # from the counts' sums to the metric
    signature: str = ""  # sacrebleu's

    def value(self) -> float:
        return self.formula(self.counts.sum(0))


def sentence_accuracy(
    outputs: Sequence[str], references: References, language: Language
) -> Statistics:
    same = language.options.comparable
    pairs = zip(outputs, references, strict=True)
    return Statistics(np.array([(same(output) in map(same, right), 1) for output, right in pairs]))


def token_accuracy(
    outputs: Sequence[str], references: References, language: Language
) -> Statistics:
    """Position by position over the reference, EOS included. The best reference counts."""

    def count(output: str, reference: str) -> tuple[int, int]:
        generated, right = [*language.split(output), None], [*language.split(reference), None]
        return sum(a == b for a, b in zip(generated, right, strict=False)), len(right)

    return _by_closest(count, max, outputs, references)


def character_error_rate(
    outputs: Sequence[str], references: References, language: Language
) -> Statistics:
    """Edits per character of the reference. The closest reference counts."""

    def count(output: str, reference: str) -> tuple[int, int]:
        generated, right = map(language.options.comparable, (output, reference))
        return Levenshtein.distance(generated, right), len(right)

    return _by_closest(count, min, outputs, references)


def _by_closest(
    count: Callable[[str, str], tuple[int, int]],
    best: Callable[..., tuple[int, int]],
    outputs: Sequence[str],
    references: References,
) -> Statistics:
    pairs = zip(outputs, references, strict=True)
    return Statistics(
        np.array([best((count(y, r) for r in right), key=_ratio) for y, right in pairs])
    )


def by_sacrebleu(metric: Metric, outputs: Sequence[str], references: References) -> Statistics:
    """sacrebleu's own two halves of `corpus_score`, as its own bootstrap uses them."""
    counts = metric._extract_corpus_statistics(outputs, list(zip_longest(*references)))
    return Statistics(
        np.array(counts),
        lambda sums: metric._compute_score_from_stats(sums.tolist()).score,
        str(metric.get_signature()),
    )


def statistics_of(
    outputs: Sequence[str],
    references: References,
    language: Language,
    names: Sequence[str] = ("sentence_accuracy", "token_accuracy", "bleu", "chrf", "cer"),
    bleu_tokenizer: str = "13a",
) -> dict[str, Statistics]:
    ways: dict[str, Callable[[], Statistics]] = {
        "sentence_accuracy": lambda: sentence_accuracy(outputs, references, language),
        "token_accuracy": lambda: token_accuracy(outputs, references, language),
        "bleu": lambda: by_sacrebleu(
            BLEU(tokenize=bleu_tokenizer, force=True), outputs, references
        ),
        "chrf": lambda: by_sacrebleu(CHRF(), outputs, references),
        "cer": lambda: character_error_rate(outputs, references, language),
    }
    return {name: ways[name]() for name in names}


def intervals(statistics: Mapping[str, Statistics]) -> dict[str, list[float]]:
    """95% percentile bootstrap intervals over the rows."""
    ends = np.percentile(_resampled(list(statistics.values())), [2.5, 97.5], axis=1)
    return dict(zip(statistics, ends.T.tolist(), strict=True))


def paired_difference(own: Sequence[Statistics], base: Sequence[Statistics]) -> dict[str, Any]:
    """Between two groups' means, with every run scored on the same resampled rows (Koehn 2004)."""
    resampled = _resampled([*own, *base])
    gaps = resampled[: len(own)].mean(0) - resampled[len(own) :].mean(0)
    own_mean, base_mean = (np.mean([each.value() for each in group]) for group in (own, base))
    low, high = np.percentile(gaps, [2.5, 97.5]).tolist()
    against = min((gaps <= 1e-12).sum(), (gaps >= -1e-12).sum())
    p_value = min(1.0, 2 * (int(against) + 1) / (len(gaps) + 1))
    return {"difference": float(own_mean - base_mean), "low": low, "high": high, "p_value": p_value}


def _resampled(statistics: Sequence[Statistics]) -> np.ndarray:
    """[tallies, resamples]: their values on rows drawn with replacement."""
    rows = np.arange(len(statistics[0].counts))
    if len(rows) < 2:
        return np.array([[counts.value()] for counts in statistics])

    def values(samples: np.ndarray, axis: int) -> np.ndarray:
        times = np.stack(
            [np.bincount(each, minlength=len(rows)) for each in np.atleast_2d(samples)]
        )
        sums = (np.rint(times.astype(float) @ each.counts).astype(int) for each in statistics)
        return np.array([list(map(t.formula, s)) for t, s in zip(statistics, sums, strict=True)])

    rng = np.random.default_rng(0)
    found = bootstrap(
        (rows,), values, n_resamples=RESAMPLES, batch=100, method="percentile", rng=rng
    )
    return np.asarray(found.bootstrap_distribution)
