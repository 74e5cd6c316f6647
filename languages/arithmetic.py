"""Arithmetic questions in English, programs for them, and an executor for the programs."""

import operator
import random
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from sigmagraph.config.options import Count
from sigmagraph.data.io.rows import Row
from sigmagraph.data.sources import SOURCES, Source

from .numerals import speller

OPERATIONS = {"+": operator.add, "-": operator.sub, "*": operator.mul}
PHRASES = {
    "+": ["the sum of {} and {}", "the total of {} and {}"],
    "-": ["the difference of {} and {}", "the rest after taking {1} from {0}"],
    "*": ["the product of {} and {}", "the area of {} by {}"],
}


def execute(program: str) -> int | None:
    """The value of a program in prefix notation, or None if it is not one.

    >>> execute("- * 3 4 5"), execute("+ 1"), execute("1 2")
    (7, None, None)
    """
    stack: list[int] = []
    for word in reversed(program.split()):
        if word.isdecimal():
            stack.append(int(word))
        elif word in OPERATIONS and len(stack) > 1:
            stack.append(OPERATIONS[word](stack.pop(), stack.pop()))
        else:
            return None
    return stack[0] if len(stack) == 1 else None


@SOURCES.add
class Arithmetic(Source):
    """Questions with operations on the numbers from 1 on. No program comes twice."""

    kind: str = "arithmetic"
    count: Annotated[int, Field(gt=0, le=20_000)] = 5000
    seed: Count = 0
    words: bool = False  # whether questions spell their numbers out
    largest: Annotated[int, Field(gt=1, le=1000)] = 30
    operations: Literal[1, 2] = 2  # at most

    @model_validator(mode="after")
    def _enough_programs(self) -> Self:
        single = len(OPERATIONS) * self.largest**2
        most = single + (self.operations - 1) * 2 * len(OPERATIONS) * self.largest * single
        if self.count > most:
            raise ValueError(f"there are only {most:,} such programs")
        return self

    def columns(self) -> Sequence[str]:
        return "question", "program", "answer"

    def rows(self, data_dir: Path | None) -> Iterator[Row]:
        rng, seen = random.Random(self.seed), set[str]()
        spell = cache(speller("en" if self.words else "digits"))

        def term(operations: int) -> tuple[str, str]:
            if not operations:
                number = rng.randint(1, self.largest)
                return spell(number), str(number)
            sign, first = rng.choice(list(OPERATIONS)), rng.randrange(operations)
            (left, a), (right, b) = term(first), term(operations - 1 - first)
            return rng.choice(PHRASES[sign]).format(left, right), f"{sign} {a} {b}"

        while len(seen) < self.count:
            phrase, program = term(rng.randint(1, self.operations))
            if program not in seen:
                seen.add(program)
                answer = str(execute(program))
                yield {"question": f"what is {phrase}", "program": program, "answer": answer}
