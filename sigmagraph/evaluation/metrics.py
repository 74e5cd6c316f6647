"""Metrics as sums over rows, so that one bootstrap serves them all."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import zip_longest

import numpy as np
from rapidfuzz.distance import Levenshtein
from sacrebleu.metrics.base import Metric
from scipy.stats import bootstrap

from sigmagraph.data.language import Language

References = Sequence[Sequence[str]]
"""For each row, one or more right answers."""

RESAMPLES = 1000


def _ratio(sums: np.ndarray) -> float:
    return float(sums[0] / max(sums[1], 1))


@dataclass(frozen=True)
class Tally:
    counts: np.ndarray  # [rows, counts]
    formula: Callable[[np.ndarray], float] = _ratio  # from the counts' sums to the metric

    def value(self, rows: np.ndarray | slice = slice(None)) -> float:
        return self.formula(self.counts[rows].sum(0))


def sentence_accuracy(outputs: Sequence[str], references: References, language: Language) -> Tally:
    same = language.options.comparable
    pairs = zip(outputs, references, strict=True)
    return Tally(np.array([(same(output) in map(same, right), 1) for output, right in pairs]))


def token_accuracy(outputs: Sequence[str], references: References, language: Language) -> Tally:
    """Position by position over the reference, EOS included. The best reference counts."""

    def count(output: str, reference: str) -> tuple[int, int]:
        said, right = [*language.split(output), None], [*language.split(reference), None]
        return sum(a == b for a, b in zip(said, right, strict=False)), len(right)

    return _by_closest(count, max, outputs, references)


def character_error_rate(
    outputs: Sequence[str], references: References, language: Language
) -> Tally:
    """Edits per character of the reference. The closest reference counts."""

    def count(output: str, reference: str) -> tuple[int, int]:
        said, right = map(language.options.comparable, (output, reference))
        return Levenshtein.distance(said, right), len(right)

    return _by_closest(count, min, outputs, references)


def _by_closest(
    count: Callable[[str, str], tuple[int, int]],
    best: Callable[..., tuple[int, int]],
    outputs: Sequence[str],
    references: References,
) -> Tally:
    pairs = zip(outputs, references, strict=True)
    return Tally(np.array([best((count(y, r) for r in right), key=_ratio) for y, right in pairs]))


def by_sacrebleu(metric: Metric, outputs: Sequence[str], references: References) -> Tally:
    """sacrebleu's own two halves of `corpus_score`, as its own bootstrap uses them."""
    counts = metric._extract_corpus_statistics(outputs, list(zip_longest(*references)))
    return Tally(
        np.array(counts), lambda sums: metric._compute_score_from_stats(sums.tolist()).score
    )


def intervals(tallies: Mapping[str, Tally]) -> dict[str, list[float]]:
    """95% percentile bootstrap intervals over the rows."""
    rows = np.arange(len(next(iter(tallies.values())).counts))
    if len(rows) < 2:
        return {name: [tally.value()] * 2 for name, tally in tallies.items()}

    def values(samples: np.ndarray, axis: int) -> np.ndarray:
        return np.stack([np.apply_along_axis(t.value, axis, samples) for t in tallies.values()])

    low, high = bootstrap(
        (rows,),
        values,
        n_resamples=RESAMPLES,
        batch=100,
        method="percentile",
        rng=np.random.default_rng(0),
    ).confidence_interval
    return {name: [float(a), float(b)] for name, a, b in zip(tallies, low, high, strict=True)}
