"""The rows from which an unknown table is judged."""

from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from sigmagraph.data.guessing.layout import Layout
from sigmagraph.data.io.grid import Record
from sigmagraph.data.tables.records import data_records
from sigmagraph.data.text.normalisation import clean

SAMPLE = 2000


def some_records(table: Path, layout: Layout) -> list[Record]:
    """The first rows of data."""
    return [
        row
        for row in islice(data_records(table, layout), SAMPLE)
        if row.line >= layout.first.line and not (layout.header and row.cells == layout.first.cells)
    ]


def sample_of(table: Path, layout: Layout) -> tuple[list[str], list[list[str]]]:
    """The first row and some rows of data, as texts of one width."""
    records = [layout.first, *some_records(table, layout)]
    places = range(max(row.width for row in records))
    first, *rows = (["".join(telling([row.cell(n)], ())) for n in places] for row in records)
    return first, rows


def telling(cells: Sequence[Any], missing: Sequence[str]) -> list[str]:
    """The cells that say something about what their column holds."""
    texts = (clean(cell) for cell in cells if isinstance(cell, str))
    return [text for text in texts if text.strip("?-") and text not in missing]
