"""The file formats of tables. To add one, write its reader in this folder and list it below."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from sigmagraph.data.io.formats import cldf, delimited, jsonl, lexicon, parquet, translation_memory
from sigmagraph.data.io.formats.xlsx import reader as xlsx
from sigmagraph.data.io.grid import Grid, ReaderOptions
from sigmagraph.data.io.long import LongTable
from sigmagraph.data.io.objects import Objects

Opened = Sequence[Grid] | Objects | LongTable


class Format(NamedTuple):
    """A file format: the suffixes of its files, and its reader.

    The reader gives `Objects` if the format names each row's fields. If it has only rows of cells,
    it gives a `Grid` for each way in which the file might be read, the likeliest first.
    """

    suffixes: Sequence[str]
    read: Callable[[Path, ReaderOptions], Opened]


FORMATS = {
    "csv": Format([".csv"], partial(delimited.read, delimiters=",;\t|")),
    "tsv": Format([".tsv", ".tab", ".txt"], partial(delimited.read, delimiters="\t,;|")),
    "jsonl": Format([".jsonl", ".ndjson"], jsonl.read),
    "json": Format([".json"], jsonl.read_json),
    "parquet": Format([".parquet", ".pq"], parquet.read),
    "lexicon": Format([".dict", ".dic", ".lex"], lexicon.read),
    "tmx": Format([".tmx"], translation_memory.read_tmx),
    "xliff": Format([".xlf", ".xliff", ".sdlxliff"], translation_memory.read_xliff),
    "xlsx": Format([".xlsx", ".xlsm"], xlsx.read),
    "cldf": Format([], cldf.read),
}

OTHER_FORMATS = {  # suffixes that are not read, and how to convert such a file
    **dict.fromkeys([".xls", ".ods", ".numbers"], "save it as .xlsx or .csv"),
    **dict.fromkeys([".arrow", ".feather"], "load it with pandas or datasets, and call to_parquet"),
    ".po": "convert it to TMX with po2tmx, from the Translate Toolkit",
    ".sdltm": "export it from Trados as TMX",
}
