"""Small tables of games, questions about them, programs for those, and an executor."""

import operator
import random
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated

from pydantic import Field

from sigmagraph.config.options import Count
from sigmagraph.data.io.rows import Row
from sigmagraph.data.sources import SOURCES, Source

CITIES = "athens cairo lima oslo paris quito rome seoul sydney tokyo".split()  # noqa: SIM905
# Questions mostly name a column in other words than its header.
NUMERIC = {
    "audience": ["audience", "crowd", "number of spectators"],
    "days": ["duration", "length", "number of days"],
    "medals": ["medal count", "prizes", "number of medals"],
    "nations": ["field", "countries", "number of teams"],
    "area": ["area", "size", "ground"],
}
NAMES = NUMERIC | {"city": ["city", "host", "place"]}
COMPARISONS = {"=": operator.eq, ">": operator.gt, "<": operator.lt}
WORDS = {
    "=": ["is", "equals"],
    ">": ["is above", "is more than", "exceeds"],
    "<": ["is below", "is less than", "is under"],
    "max": ["greatest", "highest", "largest"],
    "min": ["least", "lowest", "smallest"],
}
ROWS, COLUMNS, LARGEST = 6, 4, 20  # of a table: its rows, its numeric columns, and its numbers


def execute(program: str, table: str) -> str | None:
    """The cell that a program picks, or None unless it leaves just one row.

    A step keeps the rows that meet a comparison, or the one with the `max` or `min`, or `all`.
    As in a database, comparisons come first. The program's last word is the column to read.

    >>> table = "city days area | rome 3 9 | oslo 5 4 | lima 8 7"
    >>> execute("days > 4 area max city", table), execute("days > 4 area all city", table)
    ('lima', None)
    """
    header, *cells = (row.split() for row in table.split("|"))
    rows = [dict(zip(header, row, strict=True)) for row in cells]
    *words, wanted = program.split()
    extremes = []
    while words:
        column, operation, *words = words
        if operation == "all":
            continue
        if column not in header or (column == "city" and operation != "="):
            return None
        if operation in COMPARISONS:
            value, *words = words
            meets = COMPARISONS[operation]
            rows = [row for row in rows if meets(row[column].zfill(9), value.zfill(9))]
        else:
            extremes.append((column, max if operation == "max" else min))
    for column, extreme in extremes if rows else ():
        rows = [extreme(rows, key=lambda row: int(row[column]))]
    return rows[0].get(wanted) if len(rows) == 1 else None


@SOURCES.add
class Tables(Source):
    """A new table for each question. That takes a comparison, an extreme or both, and a cell."""

    kind: str = "tables"
    count: Annotated[int, Field(gt=0, le=200_000)] = 30_000
    seed: Count = 0

    def columns(self) -> Sequence[str]:
        return "question", "table", "program", "answer"

    def rows(self, data_dir: Path | None) -> Iterator[Row]:
        rng = random.Random(self.seed)
        for _ in range(self.count):
            numeric, numbers = rng.sample(list(NUMERIC), COLUMNS), range(1, LARGEST + 1)
            columns = {name: list(map(str, rng.sample(numbers, ROWS))) for name in numeric}
            columns = dict(
                rng.sample([*columns.items(), ("city", rng.sample(CITIES, ROWS))], COLUMNS + 1)
            )
            table = " | ".join(map(" ".join, [columns, *zip(*columns.values(), strict=True)]))
            answer, comparison = None, rng.choice(["=", "", ">", "<"])
            while not answer:
                question, program = _question(columns, comparison, rng)
                answer = execute(program, table)
                if comparison in ("<", ">") and answer == execute(
                    program.split(maxsplit=3)[3], table
                ):
                    answer = None  # nobody would add a condition that changes nothing
            yield {"question": question, "table": table, "program": program, "answer": answer}


def _question(
    columns: dict[str, list[str]], comparison: str, rng: random.Random
) -> tuple[str, str]:
    """A question with its program. Half of them need all three steps."""
    first, second, wanted = rng.sample(list(columns), 3)
    values = sorted(columns[first], key=lambda cell: cell.zfill(9), reverse=comparison == "<")
    # A condition leaves three rows or more to choose from.
    value = rng.choice(values if comparison == "=" else values[:-3])
    extreme = rng.choice(["max", "min"])
    a, b, c = (rng.choice(NAMES[name]) for name in (first, second, wanted))
    whose = f"whose {a} {rng.choice(WORDS[comparison or '='])} {value}"
    most = f"with the {rng.choice(WORDS[extreme])} {b}"
    asked = rng.choice(["what is the {} of", "give the {} of", "tell me the {} for"]).format(c)
    if comparison == "=":
        return f"{asked} the game {whose}", f"{first} = {value} {first} all {wanted}"
    if not comparison:
        return f"{asked} the game {most}", f"{second} all {second} {extreme} {wanted}"
    forms = f"{asked} the game {most} {whose}", f"among the games {whose} {asked} the one {most}"
    return rng.choice(forms), f"{first} {comparison} {value} {second} {extreme} {wanted}"
