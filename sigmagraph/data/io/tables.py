"""Tables as corpora: telling their format, and finding each language's column."""

import logging
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, PlainValidator

from sigmagraph.config.options import Options
from sigmagraph.data.io import delimited, jsonl, spreadsheet
from sigmagraph.data.io.grid import Column, Grid, Record, header_key
from sigmagraph.data.io.rows import Row
from sigmagraph.errors import UserError

log = logging.getLogger(__name__)

HEADER_WITHIN = 50  # rows; titles and notes may stand above it

Columns = Mapping[str, Sequence[Column]]
Places = dict[str, list[int]]

_FORMATS = {".tsv": "tsv", ".tab": "tsv", ".txt": "tsv", ".csv": "csv"}
_FORMATS |= dict.fromkeys([".jsonl", ".ndjson", ".json"], "jsonl")
_FORMATS |= dict.fromkeys([".xlsx", ".xlsm"], "xlsx")


def _column(value: Any) -> Column:
    if isinstance(value, str) or (type(value) is int and value > 0):
        return value
    raise ValueError(f"expected a header's text or a position, counted from 1, not {value!r}")


AnyColumn = Annotated[Column, PlainValidator(_column)]


class TableOptions(Options):
    """What is None is worked out from the file, or asked for if the file does not settle it."""

    encoding: str | None = None
    format: Literal["csv", "tsv", "jsonl", "xlsx"] | None = None
    delimiter: Annotated[str, Field(pattern='^([^"\r\n]|tab)$')] | None = None
    quotes: bool | None = None  # whether " encloses cells, or is text
    header: bool | None = None  # for columns given by position
    sheet: AnyColumn | None = None


def read_table(
    path: Path, options: TableOptions, columns: Columns, languages: Collection[str]
) -> tuple[list[str], Iterator[Row]]:
    """The table's languages and rows. Without `columns`, headers are the languages' names."""
    kind = options.format or _format(path)
    if kind == "jsonl":
        return jsonl.read(path, options.encoding, columns, languages)
    if kind == "xlsx":
        grids = spreadsheet.sheets(path, options.sheet)
    else:
        delimiter = "\t" if options.delimiter == "tab" else options.delimiter
        grids = delimited.readings(path, kind, options.encoding, delimiter, options.quotes)
    wanted = columns or {name: [name] for name in languages}
    by_position = all(isinstance(column, int) for each in wanted.values() for column in each)
    fits = []
    for grid in grids:
        head = list(islice((row for row in grid.preview() if row.filled), HEADER_WITHIN))
        if (
            found := _by_position(head, wanted)
            if by_position
            else _by_name(head, wanted, not columns)
        ):
            fits.append((grid, *found))
    if not fits:
        raise _not_found(path, grids[0], wanted, by_position)
    most = max(len(places) for _, _, places in fits)
    fits = [fit for fit in fits if len(fit[2]) == most]
    grid, first, places = fits[0]
    # A lone header is found under any delimiter, and then the format's own is right.
    if len(fits) > 1 and (kind == "xlsx" or (kind == "csv" and by_position and first.width > 1)):
        choices = " or ".join(f"`{fit[0].option}`" for fit in fits)
        raise UserError(f"{path} has these columns in more than one way; say {choices}")
    if not columns and len(places) < len(wanted) and first.filled > len(places):
        log.warning(  # a misspelt header would otherwise lose its language without a word
            f"{path}: of the headers {list(map(str, first.cells))[:12]}, only those of "
            f"{', '.join(places)} name a language. Set `columns` to say which are meant."
        )
    header = not by_position or _has_header(path, first, places, options.header)
    return list(places), _rows(path, grid, first, places, header)


def _format(path: Path) -> str:
    packed = path.suffix.lower() in (".gz", ".bz2", ".xz", ".zip")
    suffix = (path.with_suffix("") if packed else path).suffix.lower()
    if suffix in (".xls", ".ods", ".numbers"):
        raise UserError(f"{path}: {suffix} files cannot be read; save it as .xlsx or .csv")
    return _FORMATS.get(suffix, "tsv")


def _by_name(
    head: Sequence[Record], wanted: Columns, optional: bool
) -> tuple[Record, Places] | None:
    """The first row that names every column, or if they are optional, the most."""
    best: tuple[Record, Places] | None = None
    for row in head:
        keys = [header_key(str(cell)) for cell in row.cells]
        places = {
            language: [c - 1 if isinstance(c, int) else keys.index(header_key(c)) for c in columns]
            for language, columns in wanted.items()
            if all(c <= len(keys) if isinstance(c, int) else header_key(c) in keys for c in columns)
        }
        if len(places) == len(wanted):
            return row, places
        if optional and len(places) > (len(best[1]) if best else 0):
            best = row, places
    return best


def _by_position(head: Sequence[Record], wanted: Columns) -> tuple[Record, Places] | None:
    """The first row that is no title, if most rows reach as far as the columns do."""
    places = {language: [int(c) - 1 for c in columns] for language, columns in wanted.items()}
    reach = max(max(each) for each in places.values())
    wide = [row for row in head if len(row.cells) > reach]
    first = next((row for row in wide if row.filled >= min(2, reach + 1)), None)
    return (first, places) if first and 2 * len(wide) >= len(head) else None


def _has_header(path: Path, first: Record, places: Places, said: bool | None) -> bool:
    if said is not None:
        return said
    cells = {language: str(first.cells[each[0]]) for language, each in places.items()}
    if any(header_key(cell) == header_key(language) for language, cell in cells.items()):
        return True
    log.warning(
        f"{path}, line {first.line}: {list(cells.values())} is read as data. "
        "If it is a header, say `header: true`; `header: false` silences this."
    )
    return False


def _not_found(path: Path, grid: Grid, wanted: Columns, by_position: bool) -> UserError:
    head = list(islice((row for row in grid.preview() if row.filled), HEADER_WITHIN))
    if not head:
        return UserError(f"{path} is empty")
    names = ", ".join(repr(column) for columns in wanted.values() for column in columns)
    widest = max(head, key=lambda row: row.filled > 1)
    return UserError(
        f"{path}: {'most rows lack' if by_position else 'no header row has'} the columns {names}; "
        f"line {widest.line} has {[str(cell)[:40] for cell in widest.cells[:12]]}. "
        "Set `columns` to names or positions from 1, and check `format`, `delimiter` and `sheet`."
    )


def _rows(path: Path, grid: Grid, first: Record, places: Places, header: bool) -> Iterator[Row]:
    keys = [header_key(str(cell)) for cell in first.cells]
    used = [place for each in places.values() for place in each]
    for place in used if header else ():
        if keys[place] and keys.count(keys[place]) > 1 and place == keys.index(keys[place]):
            twins = [number for number, key in enumerate(keys, 1) if key == keys[place]]
            if not all(twin - 1 in used for twin in twins):
                raise UserError(
                    f"{path}, line {first.line}: columns {twins} are all headed "
                    f"'{first.cells[place]}'. Rename one."
                )
    repeats = 0
    for row in grid.records():
        if header and row.line <= first.line:
            continue
        if grid.fragile and row.width > len(first.cells):
            raise UserError(
                f"{path}, line {row.line}: {row.width} cells, but line {first.line} has "
                f"{len(first.cells)}, so they may have shifted. Quote or remove the stray "
                f"separator (read with `{grid.option}`), or set `delimiter`."
            )
        if header and len(used) > 1 and all(header_key(str(row.cell(p))) == keys[p] for p in used):
            repeats += 1
            continue
        yield {language: [row.text(place) for place in each] for language, each in places.items()}
    if repeats:
        log.warning(f"{path}: dropped {repeats:,} rows that repeat the header")
