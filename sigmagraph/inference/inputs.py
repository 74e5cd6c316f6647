"""The lines and tables that a user gives to be translated: checked, and in the run's spelling."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from sigmagraph.data.guessing.gaps import MarkCounter
from sigmagraph.data.io.rows import Label, first_texts, texts_of
from sigmagraph.data.loading import CorpusOptions, notation_of
from sigmagraph.data.tables.cells import with_answers, without_marks
from sigmagraph.data.tables.reading import Table
from sigmagraph.data.text.language import Language
from sigmagraph.data.text.normalisation import clean
from sigmagraph.data.text.twins import plain
from sigmagraph.errors import UserError, unknown
from sigmagraph.graph.budget import spaced
from sigmagraph.inference.flags import Flags, Tally

log = logging.getLogger(__name__)

Line = str | Sequence[str | None] | Mapping[str, str | None]
"""A text. For several sources: cells parted by tabs, a list of cells, or cells by language."""


class ParsedTable(NamedTuple):
    """A table whose gaps are to be filled."""

    answers: list[dict[str, list[str]]]  # each row's cells that are text, by language
    known: list[dict[str, str]]  # the first answer of each
    gaps: list[tuple[int, str]]  # rows and languages
    labels: list[Label]


class Inputs:
    """Reads lines as rows."""

    def __init__(
        self, languages: Mapping[str, Language], missing: Sequence[Sequence[str] | None] = ()
    ) -> None:
        """`missing` has each training corpus's marks for a gap."""
        self._marks = {mark for marks in missing for mark in marks or ()}
        self._usual_marks = [] not in missing
        self._languages = languages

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
            self._row(_cells(line, names, number, self._marks))
            for number, line in enumerate(lines, first_line)
        ]

    @property
    def words(self) -> list[str]:
        """The languages in whose cells brackets, commas and slashes can only be notation."""
        return [name for name, language in self._languages.items() if language.has_plain_words]

    def table(self, table: Table, options: CorpusOptions, marks: Sequence[str]) -> ParsedTable:
        """A table whose gaps hold one of the marks.

        Other marks are no text either: training's, and the usual ones unless it turned those off.
        """
        part = "form" if table.is_long else "column"
        if absent := [name for name in self._languages if name not in table.languages]:
            log.warning(f"the table has no {part} for {', '.join(absent[:12])}")
        counter = MarkCounter()
        rows = list(counter.watch(table.rows))
        cells = [{name: clean("".join(texts_of(row[name])[:1])) for name in row} for row in rows]
        others = self._marks.union(counter.marks(rare=True) if self._usual_marks else ())
        if others := others.intersection(t for row in cells for t in row.values()) - set(marks):
            log.warning(
                f"cells that hold {' or '.join(map(repr, sorted(others)))} are neither read nor "
                "filled. To fill them, name the mark with --missing (in Python, missing=)."
            )
        others.update(marks)
        parted = with_answers(without_marks(rows, others), options.answer_separator or {})
        rows = list(without_marks(parted, others))
        if options.notation:
            notation = notation_of(first_texts(spaced(rows, 2000)), table, options, self.words)
            rows = list(map(notation.read, rows))
            notation.report("the table")
        answers = [
            {n: texts for n in row if (texts := self._answers(n, texts_of(row[n])))} for row in rows
        ]
        self.check_lengths(known := first_texts(answers))
        labels = table.labels() or [Label()] * len(rows)
        self.warn(known, "row", [str(label) for label in labels if table.is_long])
        gaps = [(i, name) for i, row in enumerate(cells) for name in row if row[name] in marks]
        return ParsedTable(answers, known, gaps, labels)

    def _answers(self, name: str, texts: Iterable[str]) -> list[str]:
        return [read for text in texts for read in self._row({name: text}).values()]

    def check_lengths(self, rows: Iterable[Mapping[str, str]], first_line: int = 1) -> None:
        """Refuse a text of which a model would read only the beginning."""
        for number, row in enumerate(rows, first_line):
            for name, text in row.items():
                language = self._languages[name]
                if (tokens := len(language.split(text))) > (most := language.options.max_length):
                    raise UserError(
                        f"line {number}: its {name} text has {tokens:,} tokens, and the run reads "
                        f"at most {most:,} (languages.{name}.max_length). Cut it into short lines."
                    )

    def warn(self, rows: Iterable[Mapping[str, str]], unit: str, names: Sequence[str] = ()) -> None:
        """Count, in one warning, the rows that are unlike the training text."""
        tally = Tally(unit)
        for number, row in enumerate(rows, 1):
            tally.add(
                names[number - 1] if names else number, Flags.of_cells(row.items(), self._languages)
            )
        tally.warn()

    def _row(self, cells: Mapping[str, str]) -> dict[str, str]:
        """The cells that have something to read, which an unknown invisible mark is not."""
        return {
            name: self._languages[name].written(cell)
            for name, cell in cells.items()
            if plain(cell).strip() or self._languages[name].reading(cell).tokens
        }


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
