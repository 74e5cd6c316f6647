"""Why a translation deserves a second look, and the one warning that counts such lines."""

import logging
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from sigmagraph.data.text.language import Language, Reading

log = logging.getLogger(__name__)

MOST_NAMED = 5  # lines, and tokens, for each flag in a warning


@dataclass(frozen=True)
class Flags:
    """What was unusual on the way from a line to its translation. It is false if nothing was."""

    unknown: tuple[str, ...] = ()  # tokens that the source language does not have
    read_as: tuple[tuple[str, str], ...] = ()  # such tokens, each with the twin that was read
    by_word: bool = False  # it was translated word by word, unasked
    too_long: bool = False  # far longer than any training text
    in_parts: bool = False  # for that reason, it was translated a sentence or a piece at a time
    input_cut: bool = False  # at `max_length`
    output_cut: bool = False  # the length limit ended it, and not the model
    unknown_avoided: bool = False  # the model would rather have written the unknown token

    @classmethod
    def of(cls, reading: Reading, language: Language) -> "Flags":
        """Those of a source text."""
        return cls(
            reading.unknown,
            reading.twins,
            too_long=len(reading.tokens) > language.limit,
            input_cut=len(reading.tokens) > language.options.max_length,
        )

    @classmethod
    def of_cells(
        cls, cells: Iterable[tuple[str, str]], languages: Mapping[str, Language]
    ) -> "Flags":
        """Those of several texts, each after the name of its language."""
        flags = cls()
        for name, text in cells:
            flags |= cls.of(languages[name].reading(text), languages[name])
        return flags

    def raised(self) -> dict[str, Any]:
        """The flags that are set, by name."""
        return {name: value for name, value in vars(self).items() if value}

    def __bool__(self) -> bool:
        return any(vars(self).values())

    def __or__(self, other: "Flags") -> "Flags":
        if not (self and other):
            return self or other
        both = self.raised()
        for name, value in other.raised().items():
            both[name] = value is True or tuple(dict.fromkeys((*both.get(name, ()), *value)))
        return Flags(**both)


_MEANINGS = {
    "unknown": "unknown tokens",
    "read_as": "tokens that training saw only in another case or form, and that were read so",
    "by_word": "several words, translated one by one since training had only single words",
    "too_long": "far more tokens than any training text",
    "in_parts": "a translation that was joined from those of its sentences or pieces",
    "input_cut": "more tokens than max_length, of which the rest were not read",
    "output_cut": "an output that was cut at the length limit",
    "unknown_avoided": "a next-best output, since the best has a token outside the vocabulary",
}


class Tally:
    """Counts flagged lines in bounded memory, for one warning at the end."""

    def __init__(self, unit: str = "line") -> None:
        self._unit, self._lines, self._flagged = unit, 0, 0
        self._counts = Counter[str]()
        self._first: dict[str, list[int | str]] = {}
        self._tokens: dict[str, dict[str, None]] = {}
        self._phrases = False

    def add(self, number: int | str, flags: Flags) -> None:
        """Count the line of this number, or name."""
        self._lines += 1
        self._flagged += bool(flags)
        self._phrases |= " " in flags.unknown
        for name, value in flags.raised().items():
            self._counts[name] += 1
            if self._counts[name] <= MOST_NAMED:
                self._first.setdefault(name, []).append(number)
                tokens = map(_shown, () if value is True else value)
                self._tokens.setdefault(name, {}).update(dict.fromkeys(tokens))

    def warn(self, advice: str = "") -> None:
        """Log the warning, if any line was flagged."""
        if not self._flagged:
            return
        said = [f"{self._flagged:,} of {self._lines:,} {self._unit}s may be wrong{advice}:"]
        for name in filter(self._counts.get, _MEANINGS):
            count, tokens = self._counts[name], list(self._tokens[name])[:MOST_NAMED]
            numbers = ", ".join(map(str, self._first[name])) + ", …" * (count > MOST_NAMED)
            such = f", such as {', '.join(tokens)}" if tokens else ""
            unit = self._unit + "s" * (count > 1)
            said.append(f"  {count:,} with {_MEANINGS[name]}{such} ({unit} {numbers})")
        if self._phrases:
            said.append(
                "  Training never saw a space. `translate --by-word` takes each word alone."
            )
        log.warning("\n".join(said))


def _shown(token: str | tuple[str, str]) -> str:
    return f"{token!r:.40}" if isinstance(token, str) else " as ".join(map(_shown, token))
