"""Watching what routes say in their hidden languages, and warning when it degenerates."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from sigmagraph.data.text.language import Language
from sigmagraph.graph.paths import Hop
from sigmagraph.planning.plan import Plan

log = logging.getLogger(__name__)

ENOUGH = 256  # rows, before anything is said of them
EARLY = 0.25  # the share of training in which nonsense is to be expected
SOME = 0.05  # of the pairs. If more are copies, to copy is no collapse.

_WARNINGS = {
    "empty": "most hidden texts are empty",
    "truncated": "most hidden texts never end, and are cut at the length limit",
    "copied": "most hidden texts only copy their source",
    "repeated": "many different sources get the same hidden text",
}


@dataclass
class _Counts:
    """What one hop has written since it was last reported."""

    rows: int = 0
    symbols: int = 0
    empty: int = 0
    truncated: int = 0
    copied: int = 0
    used: set[int] = field(default_factory=set)
    inputs: set[tuple[int, ...]] = field(default_factory=set)
    outputs: set[tuple[int, ...]] = field(default_factory=set)


class Monitor:
    """Counts of what each generated hop writes."""

    def __init__(self, copies: Callable[[Hop], bool] = lambda _: False) -> None:
        """`copies` says of an edge whether to copy is often right."""
        self._copies, self._hops = copies, dict[str, Hop]()
        self._tallies: dict[str, tuple[_Counts, Language]] = {}
        self._warned: set[tuple[str, str]] = set()

    def observe(
        self,
        name: str,
        languages: tuple[Language | None, Language],
        sequences: Sequence[Sequence[list[int]]],
        hop: Hop = ("", ""),
    ) -> None:
        """One hop of a route: the languages at its ends, and what it read and wrote.

        Several sources have no one language.
        """
        before, language = languages
        self._hops[name] = hop
        counts, _ = self._tallies.setdefault(name, (_Counts(), language))
        for source, output in zip(*sequences, strict=True):
            counts.rows += 1
            counts.symbols += len(output)
            counts.empty += not output
            counts.truncated += len(output) >= language.limit
            if before:
                counts.copied += _spelling(before, source) == _spelling(language, output) != ""
            counts.used.update(output)
            counts.inputs.add(tuple(source))
            counts.outputs.add(tuple(output))

    def report(self, progress: float, everything: bool = False) -> dict[str, float]:
        """Metrics of the hops that have been seen often enough since they were last reported."""
        metrics: dict[str, float] = {}
        for name, (counts, language) in list(self._tallies.items()):
            if counts.rows < ENOUGH and not everything:
                continue
            del self._tallies[name]
            rates = {
                key: getattr(counts, key) / counts.rows for key in ("empty", "truncated", "copied")
            }
            rates["repeated"] = max(0, 1 - len(counts.outputs) / len(counts.inputs))
            if progress > EARLY and counts.rows >= ENOUGH:
                self._warn(name, rates, language)
            rates["length"] = counts.symbols / counts.rows
            rates["symbol_use"] = min(1, len(counts.used) / max(1, len(language.vocabulary.tokens)))
            metrics |= {f"hidden/{key}/{name}": value for key, value in rates.items()}
        return metrics

    def _warn(self, name: str, rates: dict[str, float], language: Language) -> None:
        remedy = "train longer on pairs first (schedule.shift_at)"
        if language.options.latent:
            remedy = "try bottleneck=gumbel or estimator=relaxed"
        for key, words in _WARNINGS.items():
            if key == "truncated" and language.options.latent:  # a code may well fill its room
                continue
            if rates[key] <= (0.8 if key == "repeated" else 0.5):
                continue
            if key == "copied" and self._copies(self._hops[name]):
                continue
            if (name, key) not in self._warned:
                self._warned.add((name, key))
                log.warning(
                    f"{name} has collapsed: {words} ({rates[key]:.0%}). If it does not recover, "
                    f"lower train.learning_rate, or {remedy}."
                )
            return


def copies(plan: Plan, hop: Hop) -> bool:
    """Whether some of an edge's pairs are copies. For one without pairs, any edge's count."""
    languages = plan.data.languages
    hops = [hop] if plan.rows(*hop) else [(a, b) for a, b in plan.examples if a != b]
    same = [
        _spelling(languages[a], source) == _spelling(languages[b], target)
        for a, b in hops[:20]
        for source, target in plan.pairs((a, b), 200)
    ]
    return sum(same) > SOME * len(same)


def _spelling(language: Language, ids: Sequence[int]) -> str:
    return language.tokenizer.join(language.vocabulary.decode(ids))
