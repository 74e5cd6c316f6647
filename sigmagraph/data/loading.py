"""A corpus's block in the graph file, and reading the corpus that it describes."""

import json
import logging
from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import zip_longest
from pathlib import Path
from typing import Annotated, Any, Self, TypeVar

import numpy as np
from pydantic import BeforeValidator, Field, PositiveFloat, model_validator

from sigmagraph.config.options import mistake
from sigmagraph.data.corpus import Corpus, Split
from sigmagraph.data.divide import Division
from sigmagraph.data.gaps import MarkCounter, without_marks
from sigmagraph.data.io.formats.xlsx import has_guesses
from sigmagraph.data.io.grid import AnyColumn, Column
from sigmagraph.data.io.lines import read_lines
from sigmagraph.data.io.memory import AnyRows
from sigmagraph.data.io.rows import Row
from sigmagraph.data.io.tables import TableOptions, read_table
from sigmagraph.data.sources import AnySource, Source
from sigmagraph.errors import UserError, unknown

log = logging.getLogger(__name__)


def _as_list(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


T = TypeVar("T")
OneOrMore = Annotated[list[T], BeforeValidator(_as_list), Field(min_length=1)]
Marks = Annotated[
    list[Annotated[str, Field(coerce_numbers_to_str=True)]], BeforeValidator(_as_list)
]


class CorpusOptions(TableOptions):
    """A corpus in a graph file: where its rows come from, and what they are used for."""

    files: dict[str, OneOrMore[Path]] = {}
    table: Path | None = None
    rows: AnyRows | None = None
    source: AnySource | None = None
    columns: dict[str, OneOrMore[AnyColumn]] = {}
    missing: Marks | None = None  # cells that stand for a gap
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
        for key in ("format", "delimiter", "quotes", "header", "sheet"):
            if getattr(self, key) is not None and not self.table:
                raise mistake("this applies only to a `table`", key)
        if self.columns and self.files:
            raise mistake("this applies only to a `table`, `rows` or a `source`", "columns")
        if self.divide and self.split != "train":
            raise mistake("`divide` decides the splits itself; remove `split`", "split")
        return self


def read_corpus(
    name: str, options: CorpusOptions, languages: Collection[str], data_dir: Path | None = None
) -> list[Corpus]:
    """The corpus that `options` describe, or its parts if it is divided or has unpaired rows."""
    counter = MarkCounter()
    try:
        found, rows = _read_rows(options, languages, data_dir)
        if options.missing:
            rows = without_marks(rows, options.missing)
        if options.missing != [] and not options.source:
            rows = counter.watch(rows)
        corpus = replace(Corpus.of(name, rows, found), split=options.split, weight=options.weight)
    except UserError as error:
        raise UserError(f"corpus '{name}': {error}") from None
    _report_marks(name, counter.marks(), options.missing or [])
    _report_other_answers(corpus, options)
    if options.table and has_guesses(options.table):
        log.warning(
            f"corpus '{name}': {options.table} has cells that `fill` guessed, and they are read as "
            "facts. Enter corrections in the table that still has the gaps, and train on that."
        )
    if options.single_cells and options.split == "train" and not options.divide:
        return _with_single_cells(corpus)
    if options.single_cells:
        log.warning(f"corpus '{name}': `single_cells` acts only on training rows without `divide`")
    corpus = _without_blanks(corpus)
    return list(options.divide.apply(corpus)) if options.divide else [corpus]


def _read_rows(
    options: CorpusOptions, languages: Collection[str], data_dir: Path | None
) -> tuple[list[str], Iterator[Row]]:
    if options.files:
        return list(options.files), read_aligned(options.files, options.encoding)
    if options.table:
        return read_table(options.table, options, options.columns, languages)
    if options.rows:
        return options.rows.objects().select(options.columns, languages)
    assert options.source
    return _from_source(options.source, options.columns, languages, data_dir)


def read_aligned(files: dict[str, list[Path]], encoding: str | None = None) -> Iterator[Row]:
    """Rows from line-aligned files, of which a language may have several."""
    owners = [(language, path) for language, paths in files.items() for path in paths]
    lengths = [0] * len(owners)
    last_text = 0
    for number, lines in enumerate(zip_longest(*(read_lines(p, encoding) for _, p in owners)), 1):
        row: dict[str, list[str]] = {language: [] for language in files}
        for file, line in enumerate(lines):
            if line is not None:
                lengths[file] = number
                last_text = number if line.strip() else last_text
                row[owners[file][0]].append(line)
        yield row
    if min(lengths) < last_text:  # blank lines after the end of another file do no harm
        sizes = ", ".join(f"{p} has {n:,}" for (_, p), n in zip(owners, lengths, strict=True))
        raise UserError(f"aligned files must have equal numbers of lines, but {sizes}")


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


def _report_marks(name: str, counts: dict[str, int], named: list[str]) -> None:
    if counts:
        listed = ", ".join(f"{count:,} cells hold only {mark!r}" for mark, count in counts.items())
        marks = json.dumps([*named, *counts], ensure_ascii=False)
        otherwise = "" if named else "; if they are text, `missing: []` silences this"
        log.warning(
            f"corpus '{name}': {listed}, which is read as text. "
            f"If they are gaps, say `missing: {marks}` in corpora.{name}{otherwise}."
        )


def _report_other_answers(corpus: Corpus, options: CorpusOptions) -> None:
    what = "file" if options.files else "column"
    for language, places in (options.files or options.columns).items():
        if len(places) > 1 and options.split == "train":
            target = next((other for other in corpus.texts if other != language), "target")
            log.warning(
                f"corpus '{corpus.name}': training reads only the first {what} of {language}. "
                f"The rest ({', '.join(map(str, places[1:]))}) count as other right answers in "
                f"scoring. If a {what} is a second input, give it a language of its own, such as "
                f"features, and add the route {language}+features-{target}."
            )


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
