"""Reading a new table of inflected forms, whichever layout the run was trained on."""

import logging
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import Any

from sigmagraph.data.guessing import paradigms
from sigmagraph.data.guessing.layout import find_header
from sigmagraph.data.guessing.paradigms import likeness
from sigmagraph.data.io.grid import header_key
from sigmagraph.data.io.guess_marks import HEADER
from sigmagraph.data.tables.options import TableOptions, open_table
from sigmagraph.data.tables.sampling import sample_of

log = logging.getLogger(__name__)


def keys_for_paradigms(
    table: Path,
    options: TableOptions,
    names: Sequence[str],
    lemmas: Collection[str],
    is_cell: Callable[[str], bool],
) -> dict[str, Any]:
    """How a table of either layout is read for a run that inflects, unless its headers say so.

    `names` are the languages of the lemmas, the forms and the bundles, and `lemmas` are
    the headers that training had for the first.
    """
    if not isinstance(opened := open_table(table, options), Sequence):
        return {}
    (lemma, form, bundle), layout = names, find_header(table, opened, True)
    headers, rows = sample_of(table, layout)
    if paradigms.is_data(headers, rows):
        own = dict(zip((paradigms.LEMMA, paradigms.FORM, paradigms.FEATURES), names, strict=True))
        roles = paradigms.roles([headers, *rows], range(3))
        return {"columns": {own[roles[n]]: n + 1 for n in roles}, "header": False} if roles else {}
    cells = [n for n, header in enumerate(headers) if is_cell(header)]
    others = [
        n for n, header in enumerate(headers) if n not in cells and header not in ("", HEADER)
    ]
    if not (cells and others):
        return {}
    named = set(map(header_key, [lemma, *lemmas]))
    filled = {n: sum(bool(row[n]) for row in rows) for n in others}
    ranks = {
        n: (header_key(headers[n]) in named, likeness(rows, n, cells), filled[n]) for n in others
    }
    key = max(others, key=ranks.__getitem__)
    for header in (skip := [headers[n] for n in others if n != key]):
        log.info(f"left out column {header!r}: the run knows few of its tags, or none")
    stack = {"header": bundle, "cell": form, "skip": skip}
    return {"columns": {lemma: headers[key]}, "stack": stack}
