"""A long word list whose gaps are to be filled. Each guess becomes a new row."""

import os
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from sigmagraph.data.guessing.layout import Layout, guess_format
from sigmagraph.data.guessing.quoting import guess_quotes
from sigmagraph.data.io.formats import cldf, delimited_writer
from sigmagraph.data.io.formats.delimited import Delimited
from sigmagraph.data.io.formats.delimited_writer import DelimitedCopy, inert
from sigmagraph.data.io.formats.xlsx.reader import Worksheet
from sigmagraph.data.io.grid import Address, Columns, header_key
from sigmagraph.data.io.guess_marks import GuessMarks
from sigmagraph.data.io.long import Form, LongTable, new_ids
from sigmagraph.data.io.outputs import Writer
from sigmagraph.data.tables.long import long_layout, read_long, wanted_of
from sigmagraph.data.tables.options import TableOptions, open_table
from sigmagraph.data.tables.reading import Table
from sigmagraph.data.tables.sheet import Entries, check_output, format_of, send, written_anew
from sigmagraph.data.text.spelling import is_spaced
from sigmagraph.errors import UserError

MARKS, PROBABILITY = "Guessed_By_Sigmagraph", "Guess_Probability"


@dataclass(frozen=True)
class LongSheet:
    """The list in memory, with all that is needed to write it again."""

    path: Path
    words: LongTable
    ids: Mapping[str, str]  # the list's, by the run's languages
    _options: TableOptions
    _original: Layout | cldf.Dataset

    @classmethod
    def open(
        cls, path: Path, options: TableOptions, columns: Columns, languages: Collection[str]
    ) -> "LongSheet | None":
        """The list, if the file is one."""
        if (options.format or guess_format(path)) == "cldf":
            dataset = cldf.Dataset(path)
            return cls(path, dataset.table, dataset.table.ids(columns, languages), options, dataset)
        format_of(path, options)
        grids = open_table(path, options)
        assert isinstance(grids, Sequence)
        if not (found := long_layout(path, grids, options, wanted_of(columns, languages))):
            return None
        words = read_long(path, *found)
        return cls(path, words, words.ids(columns, languages), options, found[0])

    @property
    def languages(self) -> list[str]:
        return list(self.ids)

    def table(self, gap: str = "") -> Table:
        """Its cognate sets as rows. An earlier guess is this mark for a gap."""
        names, rows = self.words.select({name: [id_] for name, id_ in self.ids.items()}, ())
        cells = list(map(dict, rows))
        for row, name in self.guesses() if gap else ():
            cells[row][name] = cells[row].get(name) or gap
        return Table(names, iter(cells), self.words.labels, True)

    def guesses(self) -> dict[tuple[int, str], str]:
        """The earlier ones that nobody has edited, by row and language."""
        cells = ((row, name) for row in range(len(self.words.sets)) for name in self.ids)
        return {cell: form.sounds for cell in cells for form in self._forms(*cell) if form.guessed}

    def place(self, row: int, language: str) -> str:
        """Where a person finds a form."""
        return next((form.place for form in self._forms(row, language)), "new row")

    def text(self, row: int, language: str) -> str:
        """What a cell holds, as it was typed."""
        return ", ".join(f.text.strip() for f in self._forms(row, language) if not f.guessed)

    def unfillable(self, row: int, language: str) -> None:
        """A new row can always be added."""

    def check_output(self, out: Path | None, force: bool, command: str = "fill") -> str:
        """The format in which a copy goes to `out`, or a UserError if it cannot go there."""
        if not isinstance(self._original, cldf.Dataset):
            return check_output(self.path, out, self._options, force, command)
        if out is None or out.is_file() or out.suffix.lower() in (".csv", ".tsv", ".xlsx", ".json"):
            raise UserError("a CLDF data set is written as a folder, so add --out FOLDER")
        if Path(os.path.realpath(out)) == self._original.folder:
            raise UserError(f"{out} is the data set itself, which is never written over")
        inside = [file for file in out.glob("*") if file.is_file() and file.name[0] != "."]
        own = [file for file in inside if (self._original.folder / file.name).exists()]
        Writer(command, force).check(*own if out.is_dir() else [out])
        return "cldf"

    def save(
        self, path: Path | None, entries: Entries, *, force: bool = False, marked: bool = True
    ) -> None:
        """Write the list with a row for each entry, in the place of the earlier guesses."""
        kind, old = self.check_output(path, force), self.guesses()
        stale = {f.place for cell in old for f in self._forms(*cell) if f.guessed}
        rows = list(self._new_rows(entries, marked))
        if not isinstance(self._original, cldf.Dataset):
            more, new = [MARKS, PROBABILITY] * (marked and bool(rows)), [row for row, _ in rows]
            send(
                self._as_grid(self._original, kind, more, new, set(map(_line, stale))), path, force
            )
            return
        files = self._original.files(rows, stale, [MARKS, PROBABILITY] * marked)
        _write_folder(files, path, Writer("fill", force))

    def save_sets(self, path: Path | None, sets: Mapping[str, str], force: bool) -> None:
        """Write the list with a cognate set for the forms at these places."""
        kind = self.check_output(path, force, "cognates")
        if isinstance(self._original, cldf.Dataset):
            _write_folder(self._original.with_sets(sets), path, Writer("cognates", force))
            return
        header = self.words.columns.cognates or "COGID"
        cells = {_line(place): {header_key(header): name} for place, name in sets.items()}
        content = self._as_grid(self._original, kind, [header], changed=cells)
        send(content, path, force, "cognates")

    def _forms(self, row: int, language: str) -> Sequence[Form]:
        return self.words.sets[row].forms.get(self._keys[language], ())

    @cached_property
    def _keys(self) -> dict[str, str]:
        return {name: header_key(id_) for name, id_ in self.ids.items()}

    def _new_rows(self, entries: Entries, marked: bool) -> Iterator[tuple[dict[str, str], str]]:
        """Each entry's cells by their `header_key`, and its cognate set."""
        columns, original = self.words.columns, self._original
        key = original.column(cldf.FORMS, "id") if isinstance(original, cldf.Dataset) else "ID"
        ids = new_ids(self._column(key))
        spaced = {h: is_spaced(some[:2000]) for h in columns.form if (some := self._column(h))}
        marks, phones = GuessMarks(list(spaced)), any(spaced.values())
        for (row, language), entry in entries.items():
            concept, name, *_ = self.words.sets[row]
            joined = entry.text.replace(" ", "") if phones else entry.text
            texts = {header: entry.text if spaced[header] else joined for header in spaced}
            cells = {
                key: next(ids),
                columns.language: self.ids[language],
                columns.concept or "": concept,
                columns.cognates or "": "0" if columns.morphemes else name,
                columns.morphemes or "": name,
                "alignment": entry.text * phones,  # or LingPy would read it as gaps
                **texts,
            }
            if marked:
                mark = marks.of(dict(enumerate(texts.values())))
                cells |= {MARKS: mark, PROBABILITY: f"{entry.confidence:.3f}"}
            cells = {header_key(header): text for header, text in cells.items() if header}
            for old in (form for form in self._forms(row, language) if form.guessed):
                own = dict(self.words.rows[old.place])  # with its id, and a user's remarks on it
                own |= dict.fromkeys(own.keys() & map(header_key, (MARKS, PROBABILITY)), "")
                cells = own | cells | {k: own[k] for k in own if k == header_key(key) and own[k]}
            yield cells, name

    def _column(self, header: str) -> list[str]:
        key = header_key(header)
        return [text for row in self.words.rows.values() if (text := row.get(key, "").strip())]

    def _as_grid(
        self,
        layout: Layout,
        kind: str,
        headers: Sequence[str],
        added: Sequence[Mapping[str, str]] = (),
        dropped: Collection[int] = (),
        changed: Mapping[int, Mapping[str, str]] = {},
    ) -> bytes:
        """The file with these headers too. Rows go by their lines, and cells by `header_key`."""
        grid, first = guess_quotes(layout.grid), layout.first
        assert isinstance(grid, Delimited | Worksheet)
        copy = DelimitedCopy(grid, first.line) if isinstance(grid, Delimited) else grid
        old, keys = copy.texts(), [header_key(str(cell)) for cell in first.cells]
        more = [h.upper() if str(first.cell(0)).isupper() else h for h in headers]
        more = [header for header in more if header_key(header) not in keys]
        cells = {Address(first.line, place): header for place, header in enumerate(more, len(keys))}
        keys += map(header_key, more)
        for line in (line for line in map(_line, self.words.rows) if len(old[line]) < len(keys)):
            cells[Address(line, len(keys) - 1)] = ""  # LingPy wants every row whole
        cells |= {Address(n, keys.index(k)): t for n in changed for k, t in changed[n].items()}
        new = [[row.get(key, "") for key in keys] for row in added]
        if isinstance(copy, DelimitedCopy) and kind == format_of(self.path, self._options):
            return copy.replaced(cells, [list(map(inert, row)) for row in new], dropped)
        rows = delimited_writer.with_texts(old, cells) | dict(enumerate(new, max(old) + 1))
        return written_anew({n: rows[n] for n in rows if n not in dropped}, first.line, kind)


def _line(place: str) -> int:
    return int(place.removeprefix("line "))


def _write_folder(files: Mapping[str, bytes], folder: Path | None, writer: Writer) -> None:
    assert folder
    for name in files:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
    writer.write({folder / name: content for name, content in files.items()})
