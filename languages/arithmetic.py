"""Arithmetic questions in English, programs for them, and an executor for the programs."""

import operator
import random
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated

from pydantic import Field

from sigmagraph.config.options import Count
from sigmagraph.data.io.rows import Row
from sigmagraph.data.sources import SOURCES, Source

OPERATIONS = {"+": operator.add, "-": operator.sub, "*": operator.mul}
PHRASES = {
    "+": ["the sum of {} and {}", "the total of {} and {}"],
    "-": ["the difference of {} and {}", "the rest after taking {1} from {0}"],
    "*": ["the product of {} and {}", "the area of {} by {}"],
}
LARGEST = 30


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
    """Questions with one or two operations on the numbers 1 to 30. No program comes twice."""

    kind: str = "arithmetic"
    count: Annotated[int, Field(gt=0, le=20_000)] = 5000
    seed: Count = 0

    def columns(self) -> Sequence[str]:
        return "question", "program", "answer"

    def rows(self, data_dir: Path | None) -> Iterator[Row]:
        rng, seen = random.Random(self.seed), set[str]()

        def term(operations: int) -> tuple[str, str]:
            if not operations:
                number = str(rng.randint(1, LARGEST))
                return number, number
            sign, first = rng.choice(list(OPERATIONS)), rng.randrange(operations)
            (left, a), (right, b) = term(first), term(operations - 1 - first)
            return rng.choice(PHRASES[sign]).format(left, right), f"{sign} {a} {b}"

        while len(seen) < self.count:
            phrase, program = term(rng.randint(1, 2))
            if program not in seen:
                seen.add(program)
                answer = str(execute(program))
                yield {"question": f"what is {phrase}", "program": program, "answer": answer}
