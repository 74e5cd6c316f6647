"""ListOps (Nangia and Bowman 2018): nested operations on lists of digits, with their trees."""

import random
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from statistics import median
from typing import Annotated

from pydantic import Field

from sigmagraph.config.options import Count
from sigmagraph.data.io.rows import Row
from sigmagraph.data.sources import SOURCES, Source

OPERATIONS: dict[str, Callable[[list[int]], int]] = {
    "[MIN": min,
    "[MAX": max,
    "[MED": lambda values: int(median(values)),
    "[SM": lambda values: sum(values) % 10,
}
NESTED = 0.25  # the chance that an argument is an operation
DEEPEST = 20


@SOURCES.add
class ListOps(Source):
    """Distinct expressions, drawn as the published ones were, of up to `longest` tokens."""

    kind: str = "listops"
    count: Annotated[int, Field(gt=0, le=1_000_000)] = 100_000
    longest: Annotated[int, Field(ge=10, le=128)] = 40
    seed: Count = 0

    def columns(self) -> Sequence[str]:
        return "expression", "tree", "value"

    def rows(self, data_dir: Path | None) -> Iterator[Row]:
        rng, seen = random.Random(self.seed), set[str]()

        def term(depth: int) -> tuple[list[str], str, int]:
            if depth == DEEPEST or (depth > 1 and rng.random() > NESTED):
                digit = rng.randrange(10)
                return [str(digit)], str(digit), digit
            tree = name = rng.choice(list(OPERATIONS))
            tokens, values = [name], list[int]()
            for _ in range(rng.randint(2, 5)):
                words, branch, value = term(depth + 1)
                tokens, tree, values = tokens + words, f"( {tree} {branch} )", [*values, value]
                if len(tokens) > self.longest:  # it will be dropped
                    break
            return [*tokens, "]"], f"( {tree} ] )", OPERATIONS[name](values)

        while len(seen) < self.count:
            tokens, tree, value = term(1)
            if len(tokens) <= self.longest and (text := " ".join(tokens)) not in seen:
                seen.add(text)
                yield {"expression": text, "tree": tree, "value": str(value)}
