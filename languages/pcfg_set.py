"""PCFG SET (Hupkes et al. 2020): programs that edit strings, and the strings that they give."""

import random
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from string import ascii_uppercase
from typing import Literal

from sigmagraph.config.options import Count, Positive
from sigmagraph.data.io.parts import read_aligned
from sigmagraph.data.io.rows import Row
from sigmagraph.data.sources import SOURCES, Source

from .public import Public

String = list[str]

UNARY: dict[str, Callable[[String], String]] = {
    "copy": lambda x: x,
    "reverse": lambda x: x[::-1],
    "shift": lambda x: x[1:] + x[:1],
    "swap_first_last": lambda x: x[-1:] + x[1:-1] + x[:1] if len(x) > 1 else x,
    "repeat": lambda x: x + x,
    "echo": lambda x: x + x[-1:],
}
BINARY: dict[str, Callable[[String, String], String]] = {
    "append": lambda x, y: x + y,
    "prepend": lambda x, y: y + x,
    "remove_first": lambda x, y: y,
    "remove_second": lambda x, y: x,
}
SYMBOLS = [f"{letter}{number}" for letter in ascii_uppercase for number in range(1, 21)]


def interpret(program: str) -> str:
    """The result of a PCFG SET program.

    >>> interpret("append reverse A1 B2 , echo C3 D4")
    'B2 A1 C3 D4 D4'
    """
    stack: list[String] = [[]]
    for word in reversed(program.split()):
        if word in UNARY:
            stack.append(UNARY[word](stack.pop()))
        elif word in BINARY:
            stack.append(BINARY[word](stack.pop(), stack.pop()))
        elif word == ",":
            stack.append([])
        else:
            stack[-1].insert(0, word)
    return " ".join(stack.pop())


@SOURCES.add
class PcfgSet(Public):
    """PCFG SET: programs that edit strings, and their results."""

    home = "https://github.com/i-machine-think/am-i-compositional"

    kind: str = "pcfg_set"
    part: Literal["train", "dev", "test"] = "train"

    def columns(self) -> Sequence[str]:
        return "program", "result"

    def rows(self, data_dir: Path | None) -> Iterator[Row]:
        folders = "", "pcfgset", "pcfgset/pcfgset", "data/pcfgset/pcfgset"
        programs = self.find(data_dir, f"{self.part}.src", *folders)
        results = self.find(programs.parent, f"{self.part}.tgt", "")
        return read_aligned({"program": [programs], "result": [results]})


@SOURCES.add
class GeneratedPcfgSet(Source):
    """Random programs of the same grammar. The publisher's have other depths and lengths."""

    kind: str = "pcfg_set_generated"
    count: Positive = 65_734
    longest: Positive = 50  # words in a program, or its result
    seed: Count = 0

    def columns(self) -> Sequence[str]:
        return "program", "result"

    def rows(self, data_dir: Path | None) -> Iterator[Row]:
        rng, seen = random.Random(self.seed), set[str]()
        while len(seen) < self.count:
            words = _call(rng, depth=0)
            if len(words) > max(self.longest, 3) or (program := " ".join(words)) in seen:
                continue
            if len((result := interpret(program)).split()) <= max(self.longest, 3):
                seen.add(program)
                yield {"program": program, "result": result}


def _call(rng: random.Random, depth: int) -> list[str]:
    def argument() -> list[str]:
        if rng.random() < 0.8 - 0.07 * depth:
            return _call(rng, depth + 1)
        return rng.choices(SYMBOLS, k=rng.randint(2, 5))

    name = rng.choice([*UNARY, *BINARY])
    return [name, *argument()] if name in UNARY else [name, *argument(), ",", *argument()]
