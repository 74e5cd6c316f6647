"""Reading a table: from a file in any format to each language's cells."""

import logging
import re
from collections.abc import Callable, Collection, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

from sigmagraph.data.guessing.labels import labels_of
from sigmagraph.data.guessing.layout import (
    Layout,
    find_columns,
    guess_format,
)
from sigmagraph.data.io.formats.delimited import Delimited
from sigmagraph.data.io.formats.lexicon import PROBABILITY, VARIANT, Lexicon
from sigmagraph.data.io.grid import (
    Columns,
    Record,
)
from sigmagraph.data.io.long import LongTable
from sigmagraph.data.io.objects import Objects
from sigmagraph.data.io.rows import Label, Row
from sigmagraph.data.tables.long import long_layout, long_objects, read_long, wanted_of
from sigmagraph.data.tables.options import TableOptions, open_table
from sigmagraph.data.tables.records import data_records
from sigmagraph.errors import UserError, unknown

log = logging.getLogger(__name__)


class Table(NamedTuple):
    """A table by its languages."""

    languages: list[str]
    rows: Iterator[Row]
    labels: Callable[[], list[Label]] = list  # of the rows, if it has any
    is_long: bool = False


def select(
    table: Objects | LongTable, options: TableOptions, columns: Columns, languages: Collection[str]
) -> Table:
    """The rows of a table that names its fields. Those may be the columns of a long word list."""
    if isinstance(table, Objects):
        if not (long := long_objects(table, options, wanted_of(columns, languages))):
            return Table(*table.select(columns, languages))
        table = long
    return Table(*table.select(columns, languages), table.labels, True)


def read_table(
    path: Path, options: TableOptions, columns: Columns, languages: Collection[str]
) -> Table:
    """The table's languages and rows. Without `columns`, headers are the languages' names."""
    table = open_table(path, options)
    if isinstance(table, Objects | LongTable):
        return select(table, options, columns, languages)
    if long := long_layout(path, table, options, wanted_of(columns, languages)):
        return select(read_long(path, *long), options, columns, languages)
    stacked = [options.stack.cell, options.stack.header] if options.stack else []
    for name in (name for name in stacked if languages and name not in languages):
        raise UserError(f"stack: {unknown('language', name, languages)}")
    wanted = columns or {name: [name] for name in languages if name not in stacked}
    layout = find_columns(path, table, wanted, optional=not columns, header=options.header)
    first, places = layout.first, layout.places
    if len(places) < len(wanted) and first.filled > len(places) and not stacked:
        log.warning(  # a misspelt header would otherwise lose its language without a word
            f"{path}: of the headers {list(map(str, first.cells))[:12]}, only those of "
            f"{', '.join(places)} name a language. Set `columns` to say which are meant."
        )
    if options.format is None:
        _report_other_conventions(path, layout)
    records = data_records(path, layout, report=True)

    def cells(row: Record) -> dict[str, list[str]]:
        return {name: list(map(row.text, indices)) for name, indices in places.items()}

    def labels() -> list[Label]:
        used, firsts = {*chain(*places.values())}, {name: places[name][0] for name in places}
        return labels_of(first, list(data_records(path, layout)), used, firsts)

    if not options.stack:
        return Table(list(places), map(cells, records), labels)
    headers = options.stack.cells(layout)
    rows = (
        cells(row) | dict(zip(stacked, ([row.text(place)], [header]), strict=True))
        for row in records
        for place, header in headers.items()
        if row.text(place).strip()
    )
    return Table([*places, *stacked], rows)


def _report_other_conventions(path: Path, layout: Layout) -> None:
    """Warn of the first line that a lexicon's reader would not take for plain text."""
    if not isinstance(grid := layout.grid, Delimited) or isinstance(grid, Lexicon):
        return
    used = {place for indices in layout.places.values() for place in indices}
    lexicon = "If this is a pronouncing dictionary, say `format: lexicon`"
    for row in islice(data_records(path, layout), 2000):
        first, second = row.text(0).strip(), row.text(1).strip()
        if grid.comments is None and (mark := re.match(r";;;|(#|//)(?=#* \w)", first)):
            sign, advice = first, f'If it is a comment, say `comment: "{mark[0]}"`'
        elif 0 in used and " " not in first and " " in second and VARIANT.search(first):
            sign, advice = first, lexicon
        elif 1 in used and not layout.header and row.width > 2 and PROBABILITY.fullmatch(second):
            sign, advice = second, lexicon
        else:
            continue
        log.warning(
            f"{path}, line {row.line}: {sign[:40]!r} is read as text. {advice}; "
            f"otherwise `format: {guess_format(path)}` silences this."
        )
        return
