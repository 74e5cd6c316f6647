"""The lines and tables that a user gives to be translated: checked, cleaned, and warned about."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from sigmagraph.data.gaps import MarkCounter
from sigmagraph.data.loading import CorpusOptions
from sigmagraph.data.text.language import Language
from sigmagraph.data.text.normalisation import clean
from sigmagraph.data.text.vocabulary import UNK
from sigmagraph.errors import UserError, unknown

log = logging.getLogger(__name__)

Line = str | Sequence[str | None] | Mapping[str, str | None]
"""A text. For several sources: cells parted by tabs, a list of cells, or cells by language."""


class Table(NamedTuple):
    """A table whose gaps are to be filled."""

    known: list[dict[str, str]]  # each row's cells that are text, by language
    gaps: list[tuple[int, str]]  # rows and languages


class Inputs:
    """Reads lines as rows. It warns once for each language of tokens that training never saw."""

    def __init__(
        self, languages: Mapping[str, Language], missing: Sequence[Sequence[str] | None] = ()
    ) -> None:
        """`missing` has each training corpus's marks for a gap."""
        self._marks = {mark for each in missing for mark in each or ()}
        self._usual_marks = [] not in missing
        self._languages = languages
        self._warned: set[str] = set()

    def rows(
        self, lines: Iterable[Line], names: Sequence[str], first_line: int = 1
    ) -> list[dict[str, str]]:
        """Each line's cells by language, without the empty ones."""
        if hasattr(lines, "columns") and len(names) > 1:  # a DataFrame iterates over its headers
            for name in set(names) - set(lines.columns):
                raise UserError(unknown("column", name, map(str, lines.columns)))
            lines = lines.to_dict("records")  # type: ignore[attr-defined]
        whole = isinstance(lines, str | bytes | Mapping) or hasattr(lines, "columns")
        if whole or not isinstance(lines, Iterable):
            given = "one string" if isinstance(lines, str) else f"a {type(lines).__name__}"
            raise UserError(f"expected a list of lines, not {given}")
        return [
            self._row(_cells(line, names, number, self._marks), f"line {number}")
            for number, line in enumerate(lines, first_line)
        ]

    def table(self, options: CorpusOptions, marks: Sequence[str]) -> Table:
        """Rows in memory, whose gaps hold one of the marks.

        Other marks are no text either: training's, and the usual ones unless it turned those off.
        """
        assert options.rows
        names, found = options.rows.objects().select(options.columns, self._languages)
        if absent := [name for name in self._languages if name not in names]:
            log.warning(f"the table has no column for {', '.join(absent[:12])}")
        counter = MarkCounter()
        cells = [{n: clean("".join(c[:1])) for n, c in row.items()} for row in counter.watch(found)]
        others = self._marks.union(counter.marks(rare=True) if self._usual_marks else ())
        if others := others & {text for row in cells for text in row.values()} - set(marks):
            log.warning(
                f"cells that hold {' or '.join(map(repr, sorted(others)))} are neither read nor "
                "filled. To fill them, name the mark with --missing (in Python, missing=)."
            )
        others.update(marks)
        return Table(
            [
                self._row({n: text for n, text in row.items() if text not in others}, f"row {i}")
                for i, row in enumerate(cells, 1)
            ],
            [(i, name) for i, row in enumerate(cells) for name in row if row[name] in marks],
        )

    def _row(self, cells: Mapping[str, str], place: str) -> dict[str, str]:
        """The cells that have text, cleaned. `place` names the row in a warning."""
        row = {name: text for name, cell in cells.items() if (text := clean(cell))}
        for name, text in row.items():
            language = self._languages[name]
            tokens, most = language.split(text), language.options.max_length
            if len(tokens) > most:
                log.warning(f"{place} has {len(tokens):,} {name} tokens; only {most} are read")
            if name not in self._warned and UNK in (ids := language.vocabulary.encode(tokens)):
                self._warned.add(name)
                log.warning(
                    f"{place} has {tokens[ids.index(UNK)]!r}, which training never saw in "
                    f"{name}. It is read as unknown, as are any later such tokens."
                )
        return row


def _cells(line: Any, names: Sequence[str], number: int, marks: set[str]) -> dict[str, str]:
    if len(names) == 1:
        cells = [line]
    elif isinstance(line, str):
        cells = line.split("\t") if line.strip() else [""] * len(names)
    elif isinstance(line, Mapping) and not line.keys().isdisjoint(names):
        cells = [line.get(name) for name in names]
    else:
        cells = list(line) if isinstance(line, list | tuple) else [line]
    cells = ["" if _is_gap(cell) else cell for cell in cells]
    for cell in cells:
        if not isinstance(cell, str):
            raise UserError(f"line {number}: expected text, not {cell!r:.60}")
    if len(cells) < len(names) or any(map(str.strip, cells[len(names) :])):
        raise UserError(
            f"line {number} has {len(cells)} cells, for the {len(names)} sources "
            f"{', '.join(names)}. Part the cells with tabs, and leave a missing one empty."
        )
    named = zip(names, cells, strict=False)
    return {name: cell for name, cell in named if len(names) == 1 or cell.strip() not in marks}


def _is_gap(cell: object) -> bool:
    return cell is None or (str(cell) in ("nan", "<NA>") and not isinstance(cell, str))
