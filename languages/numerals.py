"""Numbers, written in digits or spelled out by the Unicode CLDR's rules."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Annotated, Self

import numpy as np
from pydantic import Field, field_validator, model_validator
from unicode_rbnf import RbnfEngine

from sigmagraph.config.options import Count, Positive
from sigmagraph.data.io.rows import Row
from sigmagraph.data.sources import SOURCES, Source
from sigmagraph.errors import unknown


@SOURCES.add
class Numerals(Source):
    """Distinct numbers, with every count of digits as likely as any other until it runs out.

    Drawn evenly, nine in ten would have the full length, and `342` would hardly ever be seen.
    """

    kind: str = "numerals"
    spellings: dict[str, str] = {"english": "en", "digits": "digits", "german": "de"}
    count: Positive = 10_000
    below: Annotated[int, Field(gt=0, le=10**15)] = 1_000_000
    seed: Count = 0

    @field_validator("spellings")
    @classmethod
    def _known_codes(cls, spellings: dict[str, str]) -> dict[str, str]:
        known = ["digits", *RbnfEngine.get_supported_languages()]
        for code in spellings.values():
            if code not in known:
                raise ValueError(unknown("spelling", code, known))
        return spellings

    @model_validator(mode="after")
    def _enough_numbers(self) -> Self:
        if self.count > self.below:
            raise ValueError(f"there are not {self.count:,} numbers below {self.below:,}")
        return self

    def columns(self) -> Sequence[str]:
        return list(self.spellings)

    def rows(self, data_dir: Path | None) -> Iterator[Row]:
        spellers = {name: speller(code) for name, code in self.spellings.items()}
        for number in self.numbers():
            yield {name: spell(number) for name, spell in spellers.items()}

    def numbers(self) -> Iterator[int]:
        rng = np.random.default_rng(self.seed)
        longest, left = len(str(self.below - 1)), self.count
        for digits in range(1, longest + 1):
            low, high = 10 ** (digits - 1) * (digits > 1), min(10**digits, self.below)
            fair = max(left // (longest - digits + 1), left - (self.below - high))
            taken = min(high - low, fair)
            yield from (low + rng.choice(high - low, taken, replace=False)).tolist()
            left -= taken


def speller(code: str) -> Callable[[int], str]:
    """What writes a number in the language of this code, or in `digits`."""
    if code == "digits":
        return str
    engine = RbnfEngine.for_language(code)
    usual = [engine.format_number(1).text_ruleset]  # or it spells every gender and case too
    return lambda number: engine.format_number(number, ruleset_names=usual).text
