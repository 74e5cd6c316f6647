"""A table whose gaps are to be filled: reading its cells, and saving a copy with guesses in it."""

import logging
import os
import sys
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from openpyxl.utils import get_column_letter

from sigmagraph.data.guessing.labels import CODES, code_cells, labels_of
from sigmagraph.data.guessing.layout import Layout, Turned, find_columns, guess_format
from sigmagraph.data.guessing.quoting import guess_quotes
from sigmagraph.data.io.formats import FORMATS, delimited_writer
from sigmagraph.data.io.formats.delimited import Delimited
from sigmagraph.data.io.formats.delimited_writer import DelimitedCopy, inert, with_texts
from sigmagraph.data.io.formats.xlsx import writer as xlsx_writer
from sigmagraph.data.io.formats.xlsx.reader import Worksheet
from sigmagraph.data.io.grid import Address, Columns, Entry, Guessed, Record
from sigmagraph.data.io.guess_marks import HEADER, GuessMarks
from sigmagraph.data.io.outputs import Writer
from sigmagraph.data.io.rows import Label
from sigmagraph.data.tables.options import TableOptions, open_table
from sigmagraph.data.tables.reading import Table
from sigmagraph.data.tables.records import data_records
from sigmagraph.data.text.normalisation import trimmed
from sigmagraph.errors import UserError

log = logging.getLogger(__name__)

_WRITTEN = {suffix: kind for kind in ("csv", "tsv") for suffix in FORMATS[kind].suffixes}
_WRITTEN[".xlsx"] = "xlsx"

Entries = Mapping[tuple[int, str], Entry]  # by row and language
Rows = Mapping[int, list[str]]  # by line


@dataclass(frozen=True)
class Sheet:
    """A CSV, TSV or xlsx table in memory, with all that is needed to write it again."""

    path: Path
    languages: list[str]  # from left to right
    rows: list[dict[str, str]]  # trimmed text by language, "" for an empty cell or an old guess
    _labels: list[Label]
    _addresses: list[Mapping[str, Address]]  # of each row's cells
    _records: Sequence[Record]  # as they stand in the file
    _options: TableOptions
    _layout: Layout
    _original: DelimitedCopy | Worksheet

    @classmethod
    def open(
        cls, path: Path, options: TableOptions, columns: Columns, languages: Collection[str]
    ) -> "Sheet":
        """Read the languages that the table has. Of several columns, a language has the first."""
        format_of(path, options)
        grids = open_table(path, options)
        assert isinstance(grids, Sequence)
        stacked = (options.stack.cell, options.stack.header) if options.stack else ()
        languages = [name for name in languages if name not in stacked]
        wanted = {name: columns[name][:1] for name in languages if name in columns}
        if not wanted or any(isinstance(headers[0], str) for headers in wanted.values()):
            wanted = {name: wanted.get(name, [name]) for name in languages}
        layout = find_columns(path, grids, wanted, optional=True, header=options.header)
        places = sorted((indices[0], name) for name, indices in layout.places.items())
        records = [
            row
            for row in data_records(path, layout)
            if (row.filled or any(isinstance(cell, Guessed) for cell in row.cells))
            and not (layout.header and row.cells == layout.first.cells)
            and not (row.line < layout.first.line and len(row.cells) == 1)  # a title
        ]
        # For each record its rows: their cells' places, and any text that a header gives them.
        own = {name: place for place, name in places}
        parts: list[tuple[dict[str, int], dict[str, str]]] = [(own, {})]
        if stack := options.stack:
            cells = stack.cells(layout).items()
            parts = [(own | {stack.cell: at}, {stack.header: text}) for at, text in cells]
        rows = [(record, *part) for record in records for part in parts]
        used = {place for at, _ in parts for place in at.values()}
        labels = labels_of(layout.first, records, used, {} if stack else own)
        turned = layout.grid if isinstance(layout.grid, Turned) else None
        layout = turned.upright if turned else layout
        grid = guess_quotes(layout.grid)
        assert isinstance(grid, Delimited | Worksheet)
        address = turned.address if turned else Address
        return cls(
            path,
            [name for part in parts[:1] for names in part for name in names],
            [{n: trimmed(row.text(at[n])) for n in at} | more for row, at, more in rows],
            [label for label in labels for _ in parts],
            [{n: address(row.line, at[n]) for n in at} for row, at, _ in rows],
            turned.rows[1:] if turned else records,
            options,
            layout,
            DelimitedCopy(grid, layout.first.line) if isinstance(grid, Delimited) else grid,
        )

    def table(self, gap: str = "") -> Table:
        """Its rows. An earlier guess is this mark for a gap."""
        rows = list(map(dict, self.rows))
        for row, name in self.guesses():
            rows[row][name] = gap
        return Table(self.languages, iter(rows), self._labels.copy)

    def guesses(self) -> dict[tuple[int, str], str]:
        """The earlier ones that nobody has edited, by row and language."""
        old, rows = self._earlier_guesses(), enumerate(self._addresses)
        return {(row, name): old[at[name]] for row, at in rows for name in at if at[name] in old}

    def place(self, row: int, language: str) -> str:
        """Where a person finds a cell: `line 12` in a text file, `cell C12` in a workbook."""
        line, place = self._address(row, language)
        if isinstance(self._original, Worksheet):
            return f"cell {get_column_letter(place + 1)}{line}"
        return f"line {line}"

    def text(self, row: int, language: str) -> str:
        """What a cell holds, as it was typed."""
        return self.rows[row][language]

    def check_output(self, out: Path | None, force: bool, command: str = "fill") -> str:
        """The format in which a copy goes to `out`, or a UserError if it cannot go there."""
        return check_output(self.path, out, self._options, force, command)

    def unfillable(self, row: int, language: str) -> str | None:
        """Why no guess can be written in a cell, if none can."""
        if isinstance(self._original, Worksheet):
            return self._original.unfillable(self._address(row, language))
        return None

    def save(
        self, path: Path | None, entries: Entries, *, force: bool = False, marked: bool = True
    ) -> None:
        """Write the table with entries to a file, or to standard output.

        A workbook's notes mark its guesses. A text table gets a column for that, if it is `marked`.
        """
        kind = self.check_output(path, force)
        placed = {
            self._address(*cell): entry._replace(text=trimmed(entry.text))
            for cell, entry in entries.items()
        }
        if kind == "xlsx":
            content = self._as_workbook(placed)
        else:
            content = self._as_text({at: entry.text for at, entry in placed.items()}, kind, marked)
        send(content, path, force)

    def save_sets(
        self, path: Path | None, codes: Mapping[tuple[int, str], str], force: bool
    ) -> None:
        """Write the table with a code beside each of these cells, unless it has one."""
        kind, first = self.check_output(path, force, "cognates"), self._layout.first
        own = {name: at.place for row in self._addresses[:1] for name, at in row.items()}
        if len(set(own.values())) < len(own) or not self._layout.header:
            raise UserError(f"{self.path}: codes need a column for each language, under a header")
        old, rows = code_cells(first, self._records, own.values(), own), self._original.texts()
        lacking = [name for name in own if not any(name in row for row in old)]
        new = {name: place for place, name in enumerate(lacking, max(map(len, rows.values())))}
        texts = {Address(first.line, new[n]): inert(CODES.format(first.cell(own[n]))) for n in new}
        for (row, name), code in codes.items():
            line = self._records[row].line
            at = Address(line, new[name]) if name in new else old[row].get(name)
            if at and not self._labels[row].codes.get(name):
                texts[at] = code
        if isinstance(self._original, Worksheet) and kind == "xlsx":
            content = xlsx_writer.replaced(self._original, {}, texts)
        elif isinstance(self._original, DelimitedCopy) and kind == format_of(
            self.path, self._options
        ):
            content = self._original.replaced(texts)
        else:
            content = written_anew(with_texts(rows, texts), first.line, kind)
        send(content, path, force, "cognates")

    def _address(self, row: int, language: str) -> Address:
        return self._addresses[row][language]

    def _earlier_guesses(self) -> dict[Address, str]:
        return {
            Address(record.line, place): cell.guess
            for record in self._records
            for place, cell in enumerate(record.cells)
            if isinstance(cell, Guessed)
        }

    def _marks(self, rows: Rows, guesses: Mapping[Address, str]) -> dict[Address, str]:
        """The column that lists these guesses: the one that the table has, or a new last one."""
        first, header = self._layout.first, self._layout.header
        marks = GuessMarks(first.cells if header else ())
        columns = (marks.column(cells) for cells in rows.values())
        if (column := next((place for place in columns if place is not None), None)) is None:
            if not guesses:
                return {}
            column = max(map(len, rows.values()))
        by_line: dict[int, dict[int, str]] = {record.line: {} for record in self._records}
        for (line, place), text in guesses.items():
            by_line[line][place] = text
        cells = {
            Address(line, column): marks.of(texts, "".join(rows[line][column : column + 1]))
            for line, texts in by_line.items()
        }
        return cells | ({Address(first.line, column): HEADER} if header else {})

    def _as_workbook(self, entries: Mapping[Address, Entry]) -> bytes:
        rows = self._original.texts()
        kept = {at: text for at, text in self._earlier_guesses().items() if at not in entries}
        if isinstance(self._original, Worksheet):
            # A table that came from CSV has a column of marks, which must give way to the notes.
            lines, marks = {at.line for at in entries}, self._marks(rows, {})
            marks = self._marks(rows, kept) if marks else {}
            texts = {at: text for at, text in marks.items() if at.line in lines}
            return xlsx_writer.replaced(self._original, entries, texts)
        texts = {at: entry.text for at, entry in entries.items()}
        rows = with_texts(rows, texts | self._marks(rows, kept))
        number = {line: n for n, line in enumerate(rows, 1)}  # a quoted cell may span lines
        return xlsx_writer.write(
            list(rows.values()),
            number[self._layout.first.line] if self._layout.header else 0,
            {Address(number[at.line], at.place): entry for at, entry in entries.items()},
        )

    def _as_text(self, guesses: dict[Address, str], kind: str, marked: bool) -> bytes:
        rows = self._original.texts()
        texts = {at: inert(text) for at, text in guesses.items()}
        texts |= self._marks(rows, self._earlier_guesses() | guesses if marked else {})
        if isinstance(self._original, Worksheet):  # what was text there must stay text
            if plain := self._original.unshown():
                more = f" and {len(plain) - 20:,} more" * (len(plain) > 20)
                log.warning(
                    "a text table cannot hold the formatting of these cells, so they are written "
                    f"as the workbook stores them: {', '.join(plain[:20])}{more}"
                )
            rows = {line: list(map(inert, cells)) for line, cells in rows.items()}
        elif kind == format_of(self.path, self._options):
            return self._original.replaced(texts)
        return delimited_writer.write(list(with_texts(rows, texts).values()), kind)


def written_anew(rows: Rows, header: int, kind: str) -> bytes:
    """A table in another format than it had. `header` is the line of that row."""
    if kind == "xlsx":
        return xlsx_writer.write(list(rows.values()), list(rows).index(header) + 1, {})
    return delimited_writer.write([list(map(inert, row)) for row in rows.values()], kind)


def send(content: bytes, path: Path | None, force: bool, command: str = "fill") -> None:
    """Write a filled table to a file, or to standard output."""
    if path:
        Writer(command, force).write({path: content})
    else:
        sys.stdout.flush()
        sys.stdout.buffer.write(content)
        sys.stdout.buffer.flush()


def check_output(
    table: Path,
    out: Path | None,
    options: TableOptions | None = None,
    force: bool = False,
    command: str = "fill",
) -> str:
    """The format in which a copy of `table` goes to `out`, or a UserError if it cannot go there."""
    kind = format_of(table, options or TableOptions())
    if out is None:
        return "tsv" if kind == "xlsx" else kind
    if os.path.exists(out) and os.path.exists(table) and out.samefile(table):  # noqa: PTH110
        raise UserError(f"{out} is the table itself, which is never written over. Name a new file.")
    alike = (
        kind != "xlsx" and out.suffix in ("", table.suffix) and out.suffix.lower() not in _WRITTEN
    )
    if not alike:  # UniMorph's files have no suffix
        return new_format(out, force, command)
    Writer(command, force).check(out)
    return kind


def new_format(out: Path, force: bool, command: str) -> str:
    """The format that an output's name asks for, or a UserError if it cannot be written."""
    if out.suffix.lower() not in _WRITTEN:
        raise UserError(f"{out}: the name of the output must end in .csv, .tsv or .xlsx")
    Writer(command, force).check(out)
    return _WRITTEN[out.suffix.lower()]


def format_of(table: Path, options: TableOptions) -> str:
    """That of a table that can be filled."""
    kind = options.format or guess_format(table)
    if kind not in _WRITTEN.values():
        raise UserError(f"{table}: a {kind} file cannot be filled. Save it as CSV, TSV or xlsx.")
    return kind
