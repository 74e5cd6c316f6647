"""SCAN (Lake and Baroni 2018): commands, and the actions that they call for."""

import random
import re
from collections.abc import Iterator, Sequence
from itertools import product
from pathlib import Path
from typing import Literal

from sigmagraph.data.io.lines import read_lines
from sigmagraph.data.io.rows import Row
from sigmagraph.data.sources import SOURCES
from sigmagraph.errors import UserError

from .public import Public

TRAINING_ROWS = 16_728  # as in the public simple split


@SOURCES.add
class Scan(Public):
    """The public simple split, or without `data_dir` another split of the same pairs."""

    home = "https://github.com/brendenlake/SCAN"

    kind: str = "scan"
    part: Literal["train", "test"] = "train"

    def columns(self) -> Sequence[str]:
        return "commands", "actions"

    def rows(self, data_dir: Path | None) -> Iterator[Row]:
        if data_dir:
            name = f"tasks_{self.part}_simple.txt"
            pairs = list(_read(self.find(data_dir, name, "", "scan", "simple_split")))
        else:
            pairs = every_pair()
            random.Random(0).shuffle(pairs)
            pairs = pairs[:TRAINING_ROWS] if self.part == "train" else pairs[TRAINING_ROWS:]
        return ({"commands": command, "actions": actions} for command, actions in pairs)


def _read(path: Path) -> Iterator[tuple[str, str]]:
    for number, line in enumerate(read_lines(path), 1):
        if match := re.fullmatch(r"\s*IN: (.*) OUT: (.*)", line):
            yield match[1], match[2]
        elif line.strip():
            raise UserError(f"{path}, line {number}: expected `IN: ... OUT: ...`")


def every_pair() -> list[tuple[str, str]]:
    """All 20,910 commands of the grammar, with their meanings."""
    verbs = {verb: [f"I_{verb.upper()}"] for verb in ("walk", "look", "run", "jump")}
    phrases = dict(verbs)
    verbs["turn"] = []  # never stands alone
    for (verb, act), side in product(verbs.items(), ("left", "right")):
        turn = [f"I_TURN_{side.upper()}"]
        phrases[f"{verb} {side}"] = turn + act
        phrases[f"{verb} opposite {side}"] = turn * 2 + act
        phrases[f"{verb} around {side}"] = (turn + act) * 4
    clauses = {
        phrase + suffix: acts * times
        for phrase, acts in phrases.items()
        for times, suffix in enumerate(("", " twice", " thrice"), 1)
    }
    commands = dict(clauses)
    for left, right in product(clauses, clauses):
        commands[f"{left} and {right}"] = clauses[left] + clauses[right]
        commands[f"{left} after {right}"] = clauses[right] + clauses[left]
    return [(command, " ".join(acts)) for command, acts in commands.items()]
