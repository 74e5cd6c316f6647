"""Writing the cognate sets of a table into a copy of it."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import count
from pathlib import Path

from sigmagraph.comparison.concepts import Found, sets_of
from sigmagraph.data.guessing.words import Notation
from sigmagraph.data.io.rows import Label, first_texts
from sigmagraph.data.tables.long_sheet import LongSheet
from sigmagraph.errors import UserError
from sigmagraph.inference.inputs import ParsedTable
from sigmagraph.runs.folder import RunFolder
from sigmagraph.runs.reading import OpenSheet
from sigmagraph.runs.run import Run
from sigmagraph.runs.words import saved_words


def write_sets(run: Run, opened: OpenSheet, out: Path | None, force: bool) -> list[Found]:
    """Find the sets, with the help of the run's own, and save the copy."""
    sheet, teaching = opened.sheet, saved_words(RunFolder(run.path))
    if isinstance(sheet, LongSheet):
        places, rows, labels = _forms(sheet)
        sets = sets_of(rows, labels, teaching)
        new = _unused(form.cognate_set for form in sheet.words.forms)
        named = ((found.marked or next(new), found.rows) for found in sets)
        names = {n: name for name, numbers in named for n in numbers if not labels[n].cognate_set}
        sheet.save_sets(out, {places[n]: names[n] for n in sorted(names)}, force)
        return sets
    table = run.parsed(opened, ())
    known = {label.concept for label in table.labels} - {""}
    labels = [Label(codes=label.codes) for label in table.labels]  # a code holds within its row
    sets = sets_of(table.answers, labels, [row for row in teaching if row[0].concept not in known])
    sheet.save_sets(out, _codes(table, sets), force)
    return sets


def _forms(sheet: LongSheet) -> tuple[list[str], list[dict[str, list[str]]], list[Label]]:
    """A row for each form, in any of the list's languages: its place, its word and its label."""
    words, names = sheet.words, {id_: name for name, id_ in sheet.ids.items()}
    if words.columns.morphemes or not words.columns.concept:
        raise UserError(f"{sheet.path}: sets are found for whole words, within their concepts")
    forms = [form for form in words.forms if form.sounds.strip("?-") and not form.guessed]
    rows = [{names.get(form.language, form.language): [form.sounds]} for form in forms]
    notation = Notation.of(first_texts(rows), {name for row in rows for name in row}, strays=False)
    cells = [{name: [texts[0]] for name, texts in notation.read(row).items()} for row in rows]
    labels = [
        Label(words.concepts.get(f.concept) or f.concept, f.cognate_set, {"": f.cognate_set})
        for f in forms
    ]
    return [form.place for form in forms], cells, labels


def _codes(table: ParsedTable, sets: Sequence[Found]) -> dict[tuple[int, str], str]:
    """By row and language, a code for each of the cell's answers."""
    unused = [_unused(",".join(label.codes.values()).split(",")) for label in table.labels]
    codes: dict[tuple[int, str, str], str] = {}
    for found in sets:
        code = found.marked.partition(" ")[0] or next(unused[found.rows[0]])
        codes |= {(found.rows[0], n, text): code for n in found.words for text in found.words[n]}
    return {
        (row, name): ", ".join(codes[row, name, text] for text in texts)
        for row, cells in enumerate(table.answers)
        for name, texts in cells.items()
    }


def _unused(names: Iterable[str]) -> Iterator[str]:
    taken = set(map(str.strip, names))
    return (name for name in map(str, count(1)) if name not in taken)
