"""CLDF word lists, whose columns are known by their properties and not by their headers."""

import csv
import os
import re
import tempfile
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

from sigmagraph.data.io.grid import ReaderOptions, header_key
from sigmagraph.data.io.guess_marks import GuessMarks
from sigmagraph.data.io.long import BOUNDARY, Form, Long, LongTable, new_ids
from sigmagraph.errors import UserError

FORMS, COGNATES, SETS = "FormTable", "CognateTable", "CognatesetTable"
JUDGEMENT, METHOD = ("id", "formReference", "cognatesetReference"), "Cognate_Detection_Method"
TERMS = "http://cldf.clld.org/v1.0/terms.rdf#"
Item = dict[str, Any]
Fields = Mapping[str, str]


def is_cldf(path: Path) -> bool:
    """Whether a path is a data set's folder, its metadata, or a table of forms beside that."""
    return bool(_metadata(path))


def _metadata(path: Path) -> list[Path]:
    if path.name == "forms.csv":
        return [file for file in path.parent.glob("*metadata.json") if _is_metadata(file)]
    files = [*path.glob("*.json"), *path.glob("cldf/*.json")] if os.path.isdir(path) else [path]  # noqa: PTH112
    return sorted(filter(_is_metadata, files))


def _is_metadata(path: Path) -> bool:
    if path.suffix.lower() != ".json" or not (os.path.isfile(path) and os.access(path, os.R_OK)):  # noqa: PTH113
        return False
    with path.open("rb") as file:
        return b"cldf.clld.org/v1" in (head := file.read(1 << 20)) and b"/ns/csvw" in head


def read(path: Path, options: ReaderOptions) -> LongTable:
    """The forms of a data set."""
    return Dataset(path).table


class Dataset:
    """One data set, with the rows of its forms and of its cognates."""

    def __init__(self, path: Path) -> None:
        import pycldf  # which takes a second

        self.path = path
        with self._reading():
            found = list(map(pycldf.Dataset.from_metadata, _metadata(path)))
        if len(found := [dataset for dataset in found if FORMS in dataset]) != 1:
            raise UserError(
                f"{path} has {len(found)} CLDF data sets with a table of forms. "
                "Name one by its metadata file, or name a table."
            )
        self._cldf = found[0]
        self.folder = Path(os.path.realpath(self._cldf.directory))
        for link in *(t.url for t in self._cldf.tables), self._cldf.properties.get("dc:source", ""):
            if "://" in str(link) or ".." in Path(str(link)).parts or Path(str(link)).is_absolute():
                raise UserError(f"{path} names {link}, which lies outside its folder")

    def column(self, table: str, term: str) -> str:
        """The header of the column that has a property, if there is one."""
        return _column(self._cldf, table, term)

    @cached_property
    def items(self) -> dict[str, list[Item]]:
        """The rows of the forms, and of the cognates if it has them."""
        with self._reading():
            return {
                name: list(self._cldf[name]) for name in (FORMS, COGNATES) if name in self._cldf
            }

    @cached_property
    def columns(self) -> Long:
        """Those of the forms. The cognates' own table overrules any sets that are named there."""
        headers = [column.name for column in self._cldf[FORMS].tableSchema.columns]
        usual = Long.among(["doculect", "concept", "form", *headers])
        assert usual
        language, concept, *form = (
            self.column(FORMS, term)
            for term in ("languageReference", "parameterReference", "segments", "form", "value")
        )
        if not (language and any(form)):
            raise UserError(f"{self.path}: its table of forms names no languages, or no forms")
        sets = {"cognates": self.column(FORMS, "cognatesetReference") or usual.cognates}
        if self.items.get(COGNATES):
            sets = {"cognates": None, "morphemes": None}
        named = {"language": language, "concept": concept or None, "form": list(filter(None, form))}
        return usual.model_copy(update=named | sets)

    @cached_property
    def table(self) -> LongTable:
        """Each form's `place` is its id."""
        marks = GuessMarks(headers := [c.name for c in self._cldf[FORMS].tableSchema.columns])
        keys, rows = list(map(header_key, headers)), {}
        for item in self.items[FORMS]:
            if (place := self._place(FORMS, item)) in rows:
                raise UserError(f"{self.path} has the {place} twice")
            cells = marks.as_gaps([_text(item.get(header)) for header in headers], place)
            rows[place] = dict(zip(keys, cells, strict=True))
        table = LongTable.of(str(self.path), self.columns, rows)
        concepts, names = map(self._names, ("ParameterTable", "LanguageTable"))
        return replace(table, forms=[*self._in_sets(table.forms)], concepts=concepts, names=names)

    def files(
        self, rows: Sequence[tuple[Fields, str]], without: Collection[str], added: Sequence[str]
    ) -> dict[str, bytes]:
        """A copy with these new forms, each in its set, without those at some places, and wider."""
        new = {FORMS: [row for row, _ in rows], COGNATES: [*self._judgements(rows)]}

        def change(copy: Any) -> None:
            copy.add_columns(FORMS, *(header for header in added if (FORMS, header) not in copy))
            for name, old in self.items.items():
                _write(
                    copy[name], [i for i in old if self._place(name, i) not in without], new[name]
                )

        return self._copy(change)

    def with_sets(self, sets: Mapping[str, str]) -> dict[str, bytes]:
        """A copy whose table of cognates also has the sets of the forms at these places."""

        def change(copy: Any) -> None:
            if COGNATES not in copy:
                copy.add_component(COGNATES)
            key, owner, name = (_column(copy, COGNATES, term) for term in JUDGEMENT)
            old = self.items.get(COGNATES, [])
            ids = new_ids([_text(item.get(key)) for item in old])
            # Sets that stood beside the forms move too, since this table overrules them.
            own = {} if old else {f.place: f.cognate_set for f in self.table.forms if f.cognate_set}
            rows = [
                {key: next(ids), owner: place.removeprefix("form "), name: cognates}
                | {METHOD: "sigmagraph" * (place in sets)}
                for place, cognates in (own | dict(sets)).items()
            ]
            _write(copy[COGNATES], old, [{header_key(k): r[k] for k in r} for r in rows])
            if SETS in copy:
                key, listed = _column(copy, SETS, "id"), list(copy[SETS])
                new = dict.fromkeys(row[name] for row in rows).keys() - {
                    str(i[key]) for i in listed
                }
                _write(copy[SETS], listed, [{header_key(key): name} for name in sorted(new)])

        return self._copy(change)

    def _copy(self, change: Callable[[Any], None]) -> dict[str, bytes]:
        import pycldf

        with tempfile.TemporaryDirectory() as folder, self._reading():
            change(copy := pycldf.Dataset.from_metadata(self._cldf.copy(folder)))
            copy.write_metadata()
            files = sorted(file for file in Path(folder).rglob("*") if file.is_file())
            return {str(file.relative_to(folder)): file.read_bytes() for file in files}

    def _place(self, table: str, item: Item) -> str:
        return f"form {item.get(self._form_columns[table])}"

    @cached_property
    def _form_columns(self) -> dict[str, str]:
        return {FORMS: self.column(FORMS, "id"), COGNATES: self.column(COGNATES, "formReference")}

    def _judgements(self, rows: Sequence[tuple[Fields, str]]) -> Iterator[Fields]:
        key, name = (self.column(COGNATES, term) for term in ("id", "cognatesetReference"))
        ids = new_ids([_text(item.get(key)) for item in self.items.get(COGNATES, ())])
        forms, owner = self._form_columns.values()
        for row, cognates in rows:
            if cognates:
                judged = {"Doubt": "true", METHOD: "guessed by sigmagraph"}
                judged |= {key: next(ids), owner: row[header_key(forms)], name: cognates}
                yield {header_key(header): text for header, text in judged.items()}

    def _in_sets(self, forms: Sequence[Form]) -> Iterator[Form]:
        name, stretch = (self.column(COGNATES, t) for t in ("cognatesetReference", "segmentSlice"))
        judged: dict[str, list[tuple[str, list[str]]]] = {}
        for item in self.items.get(COGNATES, ()):
            judgement = _text(item.get(name)), _text(item.get(stretch)).split()
            judged.setdefault(self._place(COGNATES, item), []).append(judgement)
        # Lexibank numbers the morphemes where the standard would number the segments.
        sizes = {form.place: len(BOUNDARY.split(form.text)) for form in forms}
        numbers = (
            (n, place)
            for place in judged
            for _, s in judged[place]
            for n in re.findall(r"\d+", " ".join(s))
        )
        beyond = [int(end) > sizes.get(place, 0) for end, place in numbers]
        by_morpheme = 10 * sum(beyond) < len(beyond)
        for form in forms:
            units = BOUNDARY.split(form.text) if by_morpheme else form.text.split()
            for cognates, slices in judged.get(form.place, [(form.cognate_set, [])]):
                with self._reading():
                    ends = [[int(end) for end in stretch.split(":")] for stretch in slices]
                text = " ".join(unit for end in ends for unit in units[end[0] - 1 : end[-1]])
                yield form._replace(cognate_set=cognates, text=text if slices else form.text)

    def _names(self, table: str) -> dict[str, str]:
        key, name = self.column(table, "id"), self.column(table, "name")
        with self._reading():
            return {str(i[key]): _text(i[name]) for i in self._cldf[table]} if key and name else {}

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except (OSError, ValueError, KeyError, TypeError, AttributeError, csv.Error) as error:
            raise UserError(f"{self.path} is no valid CLDF: {error}") from None


def _column(dataset: Any, table: str, term: str) -> str:
    columns = dataset[table].tableSchema.columns if table in dataset else ()
    return next((c.name for c in columns if str(c.propertyUrl) == TERMS + term), "")


def _write(table: Any, old: list[Item], rows: Sequence[Fields]) -> None:
    """Write a table with more rows. A column that they lack, such as a source, becomes optional."""
    new: list[Item] = [{} for _ in rows]
    for column in table.tableSchema.columns:
        typed, key = lru_cache(None)(column.read), header_key(column.name)
        for row, item in zip(rows, new, strict=True):
            if text := row.get(key):
                item[column.name] = typed(text)
            elif column.required:
                column.required = False
    table.common_props["dc:extent"] = table.write(old + new)


def _text(value: Any) -> str:
    if isinstance(value, list):
        return " ".join(map(_text, value))
    return "" if value is None else str(value)
