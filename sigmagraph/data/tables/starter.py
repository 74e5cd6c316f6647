"""Writing a first graph file for a table that has a column for each language."""

import logging
import math
import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import Any

import yaml

from sigmagraph.data.guessing import paradigms
from sigmagraph.data.guessing.columns import Finding, language_names, survey
from sigmagraph.data.guessing.gaps import USUAL_MARK, MarkCounter
from sigmagraph.data.guessing.layout import Layout, Turned, find_columns, find_header
from sigmagraph.data.guessing.long import by_cells
from sigmagraph.data.guessing.relatives import is_turned
from sigmagraph.data.guessing.words import frequent_marks
from sigmagraph.data.io.formats import Opened
from sigmagraph.data.io.formats.delimited import Delimited
from sigmagraph.data.io.formats.lexicon import HEADERS, Lexicon
from sigmagraph.data.io.grid import Column, Columns, Grid, header_key
from sigmagraph.data.io.lines import unpacked_name
from sigmagraph.data.io.long import LongTable
from sigmagraph.data.io.objects import Objects, leaves
from sigmagraph.data.io.outputs import Writer
from sigmagraph.data.io.rows import Cell, first_texts
from sigmagraph.data.tables.cells import without_marks
from sigmagraph.data.tables.long import long_layout, long_objects, read_long
from sigmagraph.data.tables.options import Stack, TableOptions, open_table
from sigmagraph.data.tables.reading import read_table
from sigmagraph.data.tables.sampling import SAMPLE, sample_of, some_records, telling
from sigmagraph.data.text.bundles import are_unimorph
from sigmagraph.data.text.normalisation import clean
from sigmagraph.data.text.spelling import is_spaced
from sigmagraph.errors import UserError

log = logging.getLogger(__name__)

FULLEST = 20  # columns, that are tried as those of the lemmas
SHARED = 0.1  # of a long list's sets, which have several languages. Else a language is a remark.


def write_graph_file(
    table: Path,
    out: Path | None,
    options: TableOptions,
    missing: Sequence[str] = (),
    force: bool = False,
) -> Path:
    """Write a graph file for a table, log what was decided, and return the file's path."""
    out, writer = out or Path(f"{unpacked_name(table).stem}.yaml"), Writer("init", force)
    if out.exists() and table.exists() and out.samefile(table):
        raise UserError(f"{out} is the table itself, which is never written over. Name a new file.")
    writer.check(out)
    text = _graph_file(table, Path(os.path.realpath(out.parent)), options, missing)
    writer.write({out: text.encode()})
    return out


def _graph_file(table: Path, folder: Path, options: TableOptions, missing: Sequence[str]) -> str:
    opened = open_table(table, options)
    options, opened = _as_long(table, options, opened)
    if isinstance(opened, LongTable):
        findings = _survey_long(opened)
        columns = _language_columns(table, findings)
    elif isinstance(opened, Objects):
        findings = _survey_objects(opened, missing)
        columns = _language_columns(table, findings)
    else:
        header = options.header is not False and not isinstance(opened[0], Lexicon)
        layout = find_header(table, opened, header)
        if header and options.header is None and paradigms.is_data(*sample_of(table, layout)):
            log.info(f"line {layout.first.line} is like the others, so the table has no header")
            layout = find_header(table, opened, False)
        elif header and is_turned(sample_of(table, layout)[1]):
            log.info("each row is taken for a language, since the words of a column are alike")
            layout = find_header(table, [Turned.of(table, layout)], True)
        findings = _survey_grid(table, layout, missing)
        if layout.header and (stacked := _stacked(table, layout, findings)):
            findings, options = stacked[0], options.model_copy(update={"stack": stacked[1]})
        columns = _language_columns(table, findings, options.stack)
        options = _pinned(table, options, opened, layout, columns)
    path = Path(os.path.relpath(table.parent.resolve() / table.name, folder)).as_posix()
    keys = {"table": f"./{path}" if path.startswith("~") else path}
    keys |= options.model_dump(exclude_none=True)
    lines = [
        "# Training prints the settings that it chooses from the data. A key here overrides them.",
        "languages:",
        *(_language_line(finding) for finding in findings.values()),
        *(f"  {name}: {{}}" for name in (paradigms.FORM, paradigms.FEATURES) if options.stack),
        "",
        "corpora:",
        "  main:",
        *(f"    {key}: {_scalar(value)}" for key, value in keys.items()),
        *_gap_lines(table, options, columns, missing),
        *_column_lines(findings),
    ]
    return "\n".join(lines) + "\n"


def _as_long(table: Path, options: TableOptions, opened: Opened) -> tuple[TableOptions, Opened]:
    """The table as a long word list, if it is one, and the options by which training finds that."""
    if options.long is False:
        return options, opened
    if isinstance(opened, Objects):
        return options, long_objects(opened, options, ()) or opened
    if isinstance(opened, LongTable) or options.header is False or isinstance(opened[0], Lexicon):
        return options, opened
    if not (found := long_layout(table, opened, options, ())):
        headers, rows = sample_of(table, find_header(table, opened, True))
        if paradigms.is_data(headers, rows) or not (long := by_cells(headers, rows)):
            return options, opened
        options = options.model_copy(update={"long": long})
        found = long_layout(table, opened, options, ())
    words = read_long(table, *found) if found else None
    shared = words and SHARED * len(words.sets) < sum(len(s.forms) > 1 for s in words.sets)
    return (
        (options, words)
        if words and shared
        else (options.model_copy(update={"long": None}), opened)
    )


def _survey_long(words: LongTable) -> dict[Column, Finding]:
    names = [id_ if id_[0].isalpha() else words.names.get(id_) or id_ for id_ in words.languages]
    sets = "cognate sets" if any(cognates.name for cognates in words.sets) else "concepts"
    log.info(f"a row for each form: {len(words.rows):,} forms, in {len(words.sets):,} {sets}")
    if words.columns.concept and not words.concepts:
        log.info("if its columns are the languages instead, add --no-long")
    if loans := len({form.place for form in words.forms if form.loan}):
        log.info(f"{loans:,} of them are marked as loans, and so teach nothing")
    named = zip(words.languages, language_names(names), strict=True)
    return {id_: Finding(id_, name, None) for id_, name in named}


def _survey_objects(table: Objects, missing: Sequence[str]) -> dict[Column, Finding]:
    rows = [leaves(row) for row in islice(table.read(), SAMPLE)]
    keys = list(dict.fromkeys(key for row in rows for key in row))
    cells = [[row.get(key) for row in rows] for key in keys]
    firsts = [[c[0] if c and isinstance(c, list) else c for c in column] for column in cells]
    headers = [key if isinstance(key, str) else "" for key in keys]
    return dict(zip(keys, survey(headers, [telling(c, missing) for c in firsts]), strict=True))


def _stacked(
    table: Path, layout: Layout, findings: dict[Column, Finding]
) -> tuple[dict[Column, Finding], Stack] | None:
    """For a sheet of paradigms: its column of lemmas, and how the others are read."""
    headers, rows = sample_of(table, layout)
    numbers: dict[Column, int] = {header: place for place, header in enumerate(headers)}
    numbers |= {place + 1: place for place in range(len(headers))}
    places = {c: numbers[c] for c in findings if c in numbers and not findings[c].left_out}
    for column in sorted(places, key=lambda c: sum(not row[places[c]] for row in rows))[:FULLEST]:
        lemma = places[column]
        if cells := paradigms.cells_beside(lemma, headers, rows):
            names = ", ".join(headers[n] for n in cells[:12]) + ", …" * (len(cells) > 12)
            skip = [
                header for n, header in enumerate(headers) if header and n not in (lemma, *cells)
            ]
            log.info(f"{len(cells)} columns are the cells of the lemmas in {column!r}: {names}")
            for header in skip:
                log.info(f"left out column {header!r}: it holds no forms of the lemmas")
            stack = Stack(header=paradigms.FEATURES, cell=paradigms.FORM, skip=[*skip])
            return {column: replace(findings[column], name=paradigms.LEMMA)}, stack
    return None


def _survey_grid(table: Path, layout: Layout, missing: Sequence[str]) -> dict[Column, Finding]:
    rows = some_records(table, layout)
    places = range(max(row.width for row in [layout.first, *rows]))
    cells = [layout.first.cell(place) if layout.header else "" for place in places]
    headers = [clean(cell) if isinstance(cell, str) else "" for cell in cells]
    if is_spaced(list(filter(None, headers))):
        log.warning(f"line {layout.first.line} is taken for the header. If not, add --no-header.")
    columns = [telling([row.cell(place) for row in rows], missing) for place in places]
    if isinstance(layout.grid, Lexicon):
        return {place: Finding(name, name, None) for place, name in enumerate(HEADERS, 1)}
    told = ({place: telling([row.cell(place)], missing) for place in places} for row in rows)
    aligned = [{place: cell[0] for place, cell in row.items() if cell} for row in told]
    findings, counts = survey(headers, columns, aligned), Counter(map(header_key, headers))
    kept = [place for place in places if not findings[place].left_out]
    if not layout.header and len(places) > 2 and are_unimorph(columns[2]):
        kept = [0, 1, 2]
        findings[3:] = (replace(f, left_out="UniMorph has three columns") for f in findings[3:])
    for place, name in paradigms.roles(sample_of(table, layout)[1], kept).items():
        named = findings[place].name if layout.header else name
        findings[place] = replace(findings[place], name=named, left_out=None)
    return {
        finding.header
        if finding.header and counts[header_key(finding.header)] == 1
        else place + 1: finding
        for place, finding in enumerate(findings)
        if finding.header or columns[place]
    }


def _language_columns(
    table: Path, findings: dict[Column, Finding], stack: Stack | None = None
) -> Columns:
    for column, finding in findings.items():
        if finding.left_out:
            log.info(f"left out column {column!r}: {finding.left_out}")
    columns = {f.name: [column] for column, f in findings.items() if not f.left_out}
    if stack:
        return columns
    if len(columns) < 2:
        raise UserError(
            f"{table}: a graph needs two languages, each with a column of text under its name, "
            f"but of the columns {list(findings)[:12]} this leaves {', '.join(columns) or 'none'}"
        )
    log.info(f"{len(columns)} languages: {', '.join(columns)}")
    return columns


def _pinned(
    table: Path, options: TableOptions, grids: Sequence[Grid], layout: Layout, columns: Columns
) -> TableOptions:
    """The options, and those that training needs to find the same table in the file."""
    grid, more = layout.grid, dict[str, Any]()
    grid = grid.upright.grid if isinstance(grid, Turned) else grid
    by_position = all(isinstance(headers[0], int) for headers in columns.values())
    if by_position:
        more["header"] = layout.header
    if isinstance(grid, Delimited) and (by_position or grid is not grids[0]):
        more["delimiter"] = "tab" if grid.delimiter == "\t" else grid.delimiter
    elif not isinstance(grid, Delimited) and len(grids) > 1:
        more["sheet"] = grid.option.removeprefix("sheet: ")
        log.info(f"of {len(grids)} sheets, '{more['sheet']}' is read; --sheet chooses another")
    again = find_columns(table, [grid], columns, optional=False, header=layout.header)
    if again.first.line != layout.first.line:
        raise UserError(
            f"{table}: line {again.first.line} would be taken for the start of the table, not "
            f"line {layout.first.line}. Give each column a header of its own."
        )
    return options.model_copy(update=more)


def _gap_lines(
    table: Path, options: TableOptions, columns: Columns, missing: Sequence[str]
) -> Iterator[str]:
    """The keys about gaps, from the whole table, so that a fault in any row shows now."""
    counter = MarkCounter()
    rows = without_marks(read_table(table, options, columns, ()).rows, missing)
    some = list(islice(rows, SAMPLE))
    watched = counter.watch(chain(some, rows))
    by_filled = Counter(sum(map(_has_text, row.values())) for row in watched)
    if by_filled.total() == by_filled[0]:
        raise UserError(f"{table} has no text under the headers of its languages")
    counts = counter.marks(rare=True) | frequent_marks(first_texts(some))
    for mark, count in counts.items():
        log.info(f"{mark!r} is taken for a gap (cells: {count:,}); if it is text, edit `missing`")
    if marks := list(dict.fromkeys([*missing, *counts])):
        yield f"    missing: {_scalar(marks)}  # cells that stand for a gap"
    if by_filled[1]:
        yield "    single_cells: true  # a row with text in only one language is unpaired text"


def _has_text(cell: Cell) -> bool:
    return any(text and not USUAL_MARK.fullmatch(text) for text in map(clean, cell))


def _language_line(finding: Finding) -> str:
    line = f"{_scalar(finding.name)}: {{}}"
    return f"  # {line}  # left out: {finding.left_out}" if finding.left_out else f"  {line}"


def _column_lines(findings: dict[Column, Finding]) -> Iterator[str]:
    if any(header_key(str(column)) != header_key(findings[column].name) for column in findings):
        yield "    columns:  # each language's header, or its position from 1"
        for column, finding in findings.items():
            comment = "# " if finding.left_out else ""
            yield f"      {comment}{_scalar(finding.name)}: {_scalar(column)}"


def _scalar(value: str | int | bool | list[str] | dict[str, Any]) -> str:
    """A value as a graph file spells it, in quotes unless any YAML reader takes it for text."""
    if isinstance(value, dict):
        return f"{{{', '.join(f'{key}: {_scalar(value[key])}' for key in value if value[key])}}}"
    if isinstance(value, list):
        return f"[{', '.join(map(_scalar, value))}]"
    if not isinstance(value, str):
        return str(value).lower()
    if (
        re.fullmatch(r"(\.\./)*[^\W\d][\w./-]*( [\w./-]+)*", value)
        and yaml.safe_load(value) == value
    ):
        return value
    literal = re.sub(r"(\\*)\$\{", r"\1\1\\${", value)  # `${x}` would stand for the key x
    return yaml.safe_dump(literal, default_style='"', allow_unicode=True, width=math.inf).strip()
