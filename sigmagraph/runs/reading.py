"""Reading a new table as a run read its own: with the same headers, and marks in its cells."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from typing import Any, NamedTuple, TypeVar

from sigmagraph.config.options import checked
from sigmagraph.data.io.grid import header_key
from sigmagraph.data.io.long import Long
from sigmagraph.data.loading import CorpusOptions
from sigmagraph.data.tables.long_sheet import LongSheet
from sigmagraph.data.tables.options import TableOptions
from sigmagraph.data.tables.paradigms import keys_for_paradigms
from sigmagraph.data.tables.sheet import Sheet
from sigmagraph.errors import UserError, unknown
from sigmagraph.runs.folder import RunFolder

T = TypeVar("T")


class OpenSheet(NamedTuple):
    """A table to be filled, and the keys by which it was read."""

    sheet: Sheet | LongSheet
    options: CorpusOptions


def open_sheet(given: dict[str, Any], folder: RunFolder) -> OpenSheet:
    """The table of a corpus block, read by the run's own headers unless the block has others."""
    table, languages = given["table"], list(folder.spec().languages)

    def read(options: CorpusOptions) -> OpenSheet:
        how = table, options, options.columns, languages
        sheet = LongSheet.open(*how) or Sheet.open(*how)
        if len(sheet.languages) < 2:
            raise UserError(
                f"{table} has a column for only one of the run's languages, {sheet.languages[0]}. "
                "Add an empty one for the language to fill, or name it: columns.LANGUAGE=HEADER."
            )
        if isinstance(sheet, Sheet) and not sheet.rows:
            raise UserError(f"{table} has a header, but no rows below it")
        return OpenSheet(sheet, options)

    block = for_paradigms(given, folder)
    return first_that_reads(readings(block, folder.corpora(), languages, merge=True), read)


def readings(
    given: dict[str, Any],
    training: Sequence[CorpusOptions],
    languages: Collection[str],
    merge: bool = False,
) -> Iterator[CorpusOptions]:
    """Ways to read a corpus block, the likeliest first. The keys that it has stay as they are.

    With `merge`, the `columns` that it has add to training's, and otherwise they are all there are.
    """
    options = checked(CorpusOptions, given)
    given = given | {"rows": options.rows}  # copied once, since a generator cannot be read again
    for name in *options.files, *options.columns:
        if name not in languages:
            raise UserError(unknown("language", name, languages))
    marks = [mark for corpus in training for mark in corpus.missing or ()]
    separators = {n: s for corpus in training for n, s in (corpus.answer_separator or {}).items()}
    missing = marks or ([] if any(corpus.missing == [] for corpus in training) else None)
    usual: dict[str, Any] = {"missing": missing, "answer_separator": separators or None}
    usual["notation"] = all(corpus.notation for corpus in training)
    if len(markers := {corpus.range_marker for corpus in training}) == 1:
        usual["range_marker"] = markers.pop()
    headers = {n: c for way in training for n, c in way.columns.items() if isinstance(c[0], str)}
    ways: list[dict[str, Any]] = [{}]
    if options.rows and not options.columns:
        keys = set(map(header_key, options.rows.objects().order))
        present = {n: c for n, c in headers.items() if header_key(str(c[0])) in keys}
        named = {name: [name] for name in languages if header_key(name) in keys}
        ways = [{"columns": named | present} if present else {}]
        longs = (c.long for c in training if c.long and header_key(c.long.language) in keys)
        if long := options.long or next(longs, None) or (not named and Long.among(keys)):
            ways = [{"columns": {n: headers.get(n, [n]) for n in languages}, "long": long}]
    elif options.table:
        layouts = {
            table.name: corpus.model_dump(include={*TableOptions.model_fields, "columns"})
            for corpus in training
            for table in corpus.tables
        }
        name = options.tables[0].name
        same = [layouts[known] for known in layouts if known == name or fnmatchcase(name, known)]
        ways = [*same, {"columns": headers}, {}, *layouts.values()]
        if options.columns and (options.stack or options.header is False):  # a layout of its own
            ways = [way | {"stack": None} for way in ways]
    for way in ways:
        adds = merge and not options.stack
        merged = {"columns": way.get("columns", {}) | options.columns} if adds else {}
        yield checked(CorpusOptions, usual | way | given | merged)


def for_paradigms(given: dict[str, Any], folder: RunFolder) -> dict[str, Any]:
    """The block of a table, with the keys for its layout if the run inflects and it has none."""
    router, options = folder.router(), checked(CorpusOptions, given)
    inflections = list(filter(None, map(router.inflection, router.multi_source)))
    if len(inflections) != 1 or options.columns or options.stack:
        return given
    [(lemma, (bundle, *more), form)] = inflections
    language = folder.languages()[bundle]

    def is_cell(header: str) -> bool:
        reading = language.reading(header)
        return 2 * len(reading.unknown) < len(reading.tokens)

    lemmas = [str(column) for way in folder.corpora() for column in way.columns.get(lemma, ())]
    names, table = (lemma, form, bundle), options.tables[0]
    return given if more else keys_for_paradigms(table, options, names, lemmas, is_cell) | given


def first_that_reads(ways: Iterable[CorpusOptions], read: Callable[[CorpusOptions], T]) -> T:
    """What the first way that works gives, or else the error of the first."""
    errors = []
    for options in ways:
        try:
            return read(options)
        except UserError as error:
            errors.append(error)
    raise errors[0]
