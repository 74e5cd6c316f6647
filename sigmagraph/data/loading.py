"""A corpus's block in the graph file, and reading the corpus that it describes."""

import json
import logging
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, Self

import numpy as np
from pydantic import BeforeValidator, Field, PositiveFloat, model_validator

from sigmagraph.config.options import mistake
from sigmagraph.data.corpus import Corpus, Split
from sigmagraph.data.divide import Division
from sigmagraph.data.guessing.gaps import MarkCounter
from sigmagraph.data.guessing.relatives import FAMILY, families
from sigmagraph.data.guessing.words import Notation, frequent_marks
from sigmagraph.data.io.grid import AnyColumn, Column, Mark, OneOrMore, as_list
from sigmagraph.data.io.memory import AnyRows
from sigmagraph.data.io.parts import are_parts, matching, read_aligned, read_parts
from sigmagraph.data.io.rows import Row, first_texts
from sigmagraph.data.items import Grouping, is_running_text
from sigmagraph.data.sources import AnySource, Source
from sigmagraph.data.tables.cells import EVERY, with_answers, with_ranges_joined, without_marks
from sigmagraph.data.tables.options import TableOptions
from sigmagraph.data.tables.reading import Table, read_table, select
from sigmagraph.data.text.notation import MARKS
from sigmagraph.errors import UserError, unknown

log = logging.getLogger(__name__)


def _paths(value: Any) -> Any:
    if not all(isinstance(path, str | PathLike) for path in as_list(value)):
        raise ValueError(f"expected a path or a list of paths, not {value!r:.60}")
    return value


def _by_language(value: Any) -> Any:
    return value if isinstance(value, dict) else {EVERY: value}


Marks = Annotated[list[Annotated[str, Field(coerce_numbers_to_str=True)]], BeforeValidator(as_list)]
Separators = Annotated[dict[str, OneOrMore[Mark]], BeforeValidator(_by_language)]


class CorpusOptions(TableOptions):
    """A corpus in a graph file: where its rows come from, and what they are used for."""

    files: dict[str, OneOrMore[Path]] = {}
    parts: bool | None = None  # whether a language's files follow on, or are other right answers
    table: Annotated[Path | list[Path], BeforeValidator(_paths)] | None = None  # or its parts
    rows: AnyRows | None = None
    source: AnySource | None = None
    columns: dict[str, OneOrMore[AnyColumn]] = {}
    missing: Marks | None = None  # cells that stand for a gap; by default the usual ones
    answer_separator: Separators | None = None  # between the right answers in one cell
    notation: bool = True  # whether remarks, variants and the like are read in cells of words
    range_marker: Mark | None = "<range>"  # a cell whose text is in the row above
    group_by: Annotated[list[str], BeforeValidator(as_list)] | None = None  # an item's sources
    single_cells: bool | None = None  # whether a row in just one language is kept, as unpaired text
    split: Split = "train"
    weight: PositiveFloat = 1.0
    divide: Division | None = None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if [bool(self.files), bool(self.table), bool(self.rows), bool(self.source)].count(
            True
        ) != 1:
            raise ValueError("a corpus needs exactly one of `files`, `table`, `rows` and `source`")
        for key in (
            "format",
            "delimiter",
            "quotes",
            "header",
            "sheet",
            "comment",
            "merged",
            "stack",
        ):
            if getattr(self, key) is not None and not self.table:
                raise mistake("this applies only to a `table`", key)
        if self.long and not (self.table or self.rows):
            raise mistake("this applies only to a `table` or `rows`", "long")
        if self.parts is not None and not self.files:
            raise mistake("this applies only to `files`", "parts")
        if self.columns and self.files:
            raise mistake("this applies only to a `table`, `rows` or a `source`", "columns")
        if self.divide and self.split != "train":
            raise mistake("`divide` decides the splits itself; remove `split`", "split")
        return self

    @property
    def tables(self) -> list[Path]:
        """The table, or its parts."""
        return [self.table] if isinstance(self.table, Path) else self.table or []


def read_corpus(
    name: str,
    options: CorpusOptions,
    languages: Collection[str],
    data_dir: Path | None = None,
    grouping: Grouping | None = None,
    words: Collection[str] | None = None,
    in_sets: Callable[[Corpus], Corpus] = lambda corpus: corpus,
) -> list[Corpus]:
    """The corpus that `options` describe, or its parts if it is divided or has unpaired rows.

    `grouping` tells which languages the graph translates from, and `words` which of them a
    trained run knows to be plain words. `in_sets` may part the rows of a list by concept.
    """
    counter, in_answers, named = MarkCounter(), MarkCounter(), options.missing or []
    try:
        table = read_rows(options, languages, data_dir)
        rows = table.rows
        if options.missing != [] and not options.source:
            rows = counter.watch(rows)
        if options.range_marker and not options.source:
            rows = with_ranges_joined(rows, options.range_marker, named)
        if named:
            rows = without_marks(rows, named)
        if separators := options.answer_separator:
            for language in separators.keys() - {EVERY, *languages}:
                raise UserError(f"answer_separator: {unknown('language', language, languages)}")
            rows = without_marks(in_answers.watch(with_answers(rows, separators)), named)
        corpus = Corpus.of(name, rows, table.languages)
    except UserError as error:
        raise UserError(f"corpus '{name}': {error}") from None
    some = [] if options.source or len(corpus.texts) < 2 else corpus.sample()
    unusual = frequent_marks(some) if options.missing != [] else Counter[str]()
    if options.missing is None and (
        marks := counter.marks(rare=True) | in_answers.marks(rare=True) | unusual
    ):
        log.info(
            f"corpus '{name}': {_counted(marks)}, which is read as a gap. "
            f"If it is text, say `missing: []` in corpora.{name}."
        )
        marked = options.model_copy(update={"missing": list(marks)})
        return read_corpus(name, marked, languages, data_dir, grouping, words, in_sets)
    if others := {mark: n for mark, n in (counter.marks() | unusual).items() if mark not in named}:
        log.warning(
            f"corpus '{name}': {_counted(others)}, which is read as text. If they are gaps, say "
            f"`missing: {json.dumps([*named, *others], ensure_ascii=False)}` in corpora.{name}."
        )
    if options.notation and some:
        corpus = _as_meant(corpus, table, notation_of(_typed(corpus, some), table, options, words))
    alone = []  # the words that have no cognate, which show only how often that is so
    if options.split == "train" and (sets := in_sets(corpus)) is not corpus:
        corpus, lone = (
            sets.take(np.flatnonzero(some)) for some in (sets.filled() > 1, sets.filled() == 1)
        )
        alone = [replace(lone, name=f"{name}.alone", split="unused")] * bool(len(lone))
    corpus = replace(corpus, split=options.split, weight=options.weight, missing=named)
    corpus = replace(corpus, grouping=_grouping(corpus, options, grouping or Grouping()))
    _report_other_answers(corpus, options)
    if options.single_cells and options.split == "train" and not options.divide:
        return [*alone, *_with_single_cells(corpus)]
    if options.single_cells:
        log.warning(f"corpus '{name}': `single_cells` acts only on training rows without `divide`")
    corpus = _without_blanks(corpus)
    return [*alone, *(options.divide.apply(corpus) if options.divide else [corpus])]


def notation_of(
    rows: Sequence[dict[str, str]],
    table: Table,
    options: CorpusOptions,
    words: Collection[str] | None,
) -> Notation:
    """How the words of some rows are typed. A long list holds only words, so none is stray."""
    words = table.languages if table.is_long else words
    return Notation.of(rows, words, strays=options.missing != [] and not table.is_long)


def _typed(corpus: Corpus, sample: list[dict[str, str]]) -> list[dict[str, str]]:
    """A sample of words, with some of the rare rows whose punctuation it would miss."""
    if len(sample) == len(corpus) or not families(sample):
        return sample
    marked = (row for row in corpus.rows() if any(MARKS.search(cell[0]) for cell in row.values()))
    return sample + first_texts(islice(marked, len(sample) // 20))


def _as_meant(corpus: Corpus, table: Table, notation: Notation) -> Corpus:
    """The corpus with plain words in its cells, and as a word list with the labels of its rows."""
    is_list = len(notation.columns) >= FAMILY or table.is_long
    if not is_list and (not notation.columns or is_running_text(corpus.texts)):
        return corpus
    read = Corpus.of(corpus.name, map(notation.read, corpus.rows()), corpus.texts)
    notation.report(f"corpus '{corpus.name}'")
    labels = table.labels() if is_list else []
    read = replace(read, labels=labels if len(labels) == len(read) else ())
    blank = (corpus.filled() == 0) & (not table.is_long)  # which are counted, unlike sets of loans
    return read.take(np.flatnonzero(read.filled() | blank))


def read_rows(
    options: CorpusOptions, languages: Collection[str], data_dir: Path | None = None
) -> Table:
    """The cells that `options` point to, as they are written."""
    if options.files:
        files = {language: matching(paths) for language, paths in options.files.items()}
        parts = are_parts(files) if options.parts is None else options.parts
        if options.parts is None and parts and (count := max(map(len, files.values()))) > 1:
            log.info(
                f"the {count} files of each language are read one after another. "
                "If they hold other right answers for the same rows, say `parts: false`."
            )
        return Table(list(files), (read_parts if parts else read_aligned)(files, options.encoding))
    if options.table:
        paths = matching(options.tables)
        tables = [read_table(path, options, options.columns, languages) for path in paths]
        return Table(
            list(dict.fromkeys(name for table in tables for name in table.languages)),
            chain.from_iterable(table.rows for table in tables),
            lambda: [label for table in tables for label in table.labels()],
            tables[0].is_long,
        )
    if options.rows:
        return select(options.rows.objects(), options, options.columns, languages)
    assert options.source
    return Table(*_from_source(options.source, options.columns, languages, data_dir))


def _from_source(
    source: Source,
    columns: dict[str, list[Column]],
    languages: Collection[str],
    data_dir: Path | None,
) -> tuple[list[str], Iterator[Row]]:
    offered = source.columns()
    wanted = {language: str(names[0]) for language, names in columns.items()}
    wanted = wanted or {name: name for name in offered if name in languages}
    if not wanted:
        raise UserError(
            f"source '{source.kind}' gives {', '.join(offered)}, and the graph has none of these "
            "languages. Match them up with `columns: {language: column}`."
        )
    for column in wanted.values():
        if column not in offered:
            raise UserError(unknown("column", column, offered))
    rows = source.rows(data_dir)
    return list(wanted), ({a: row.get(b, "") for a, b in wanted.items()} for row in rows)


def _counted(marks: dict[str, int]) -> str:
    return ", ".join(f"{count:,} cells hold only {mark!r}" for mark, count in marks.items())


def _report_other_answers(corpus: Corpus, options: CorpusOptions) -> None:
    """Say how lists are read. In the source's, a second input may have been meant."""
    what = "file" if options.files else "column"
    source = corpus.grouping.offered(corpus.texts)[0]
    for language, places in (options.files or options.columns).items():
        if len(places) > 1 and corpus.has_lists and options.split == "train":
            target = next((other for other in corpus.texts if other != language), "target")
            log.log(
                logging.WARNING if language == source else logging.INFO,
                f"corpus '{corpus.name}': each {what} of {language} "
                f"({', '.join(map(str, places))}) is a right answer, and is trained on by itself. "
                f"If a {what} is a second input, give it a language of its own, such as "
                f"features, and add the route {language}+features-{target}.",
            )


def _grouping(corpus: Corpus, options: CorpusOptions, usual: Grouping) -> Grouping:
    """What `group_by` says, or else the graph's usual way, unless the rows are running tokens."""
    if options.group_by is not None:
        for name in (name for source in options.group_by for name in source.split("+")):
            if name not in corpus.texts:
                problem = unknown("language", name, corpus.texts)
                raise UserError(f"corpora.{corpus.name}.group_by: {problem}")
        return replace(usual, sources=options.group_by, stated=True)
    sources = usual.offered(corpus.texts)
    if options.source:  # a published task goes one way, and is divided as others divide it
        return replace(usual, sources=sources[:1])
    if is_running_text(corpus.texts):
        log.info(
            f"corpus '{corpus.name}': its rows recur as the tokens of a text do, so each counts by "
            f"itself. If they are a list's entries, say `group_by: {sources[0]}`."
        )
        return replace(usual, sources=())
    return usual


def _with_single_cells(corpus: Corpus) -> list[Corpus]:
    """The aligned rows, then a corpus for each language of the rows that have only that one."""
    single = corpus.filled() == 1
    if len(corpus.texts) == 1 or not single.any():
        return [_without_blanks(corpus)]
    unpaired = [
        replace(corpus.take(rows, [language]), name=f"{corpus.name}.{language}")
        for language, texts in corpus.texts.items()
        if len(rows := np.flatnonzero(single & texts.filled()))
    ]
    log.info(
        f"corpus '{corpus.name}': {single.sum():,} rows have text in only one language, "
        "and are kept as unpaired text"
    )
    rest = corpus.take(np.flatnonzero(~single))
    return [_without_blanks(rest), *unpaired] if rest.filled().any() else unpaired


def _without_blanks(corpus: Corpus) -> Corpus:
    """The rows that have text, which in a parallel corpus must be in two languages."""
    filled = corpus.filled()
    kept = filled >= min(2, len(corpus.texts))
    if not kept.any():
        wanted = "in two of its languages" if len(corpus.texts) > 1 else "in it"
        for language in (
            n for n, t in corpus.texts.items() if filled.any() and not t.filled().any()
        ):
            raise UserError(
                f"corpus '{corpus.name}' has no pairs: its column of {language} is empty"
            )
        raise UserError(f"corpus '{corpus.name}' is empty: no row has text {wanted}")
    if not kept.all():
        log.warning(
            f"corpus '{corpus.name}': dropped {(~kept).sum():,} of {len(corpus):,} rows as blank "
            f"({(filled == 0).sum():,} wholly, {(~kept & (filled > 0)).sum():,} on one side)"
            + "; `single_cells: true` keeps the latter as unpaired text"
            * bool(filled[~kept].any())
        )
    for language, texts in corpus.texts.items():
        if not texts.filled()[kept].any():
            log.warning(f"corpus '{corpus.name}': the column of {language} is empty")
    if gaps := (filled[kept] < len(corpus.texts)).sum():
        log.info(f"corpus '{corpus.name}': {gaps:,} rows have an empty cell and serve the others")
    return corpus.take(np.flatnonzero(kept))
