"""Write a graph file for a table of languages, or for a CLDF or LingPy word list.

Columns of ids, glosses and notes are left out, and marks such as ? are taken for gaps. Each such
choice is reported, and can be undone in the file.

examples:
  init words.xlsx
  init words.csv --out japonic.yaml --missing "no data"
"""

import argparse
import shlex
import sys
from pathlib import Path

from runners import cli


def arguments(parser: argparse.ArgumentParser) -> None:
    """Add the command's arguments to a parser."""
    add = parser.add_argument
    add(
        "table",
        type=Path,
        help="a CSV, TSV, xlsx, JSON, Parquet, TMX, XLIFF or .dict file, or CLDF",
    )
    add("--out", type=Path, metavar="FILE", help="default: the table's name, as .yaml")
    cli.force_argument(parser)
    add(
        "--missing",
        action="append",
        default=[],
        metavar="MARK",
        help="a mark for a gap; repeatable",
    )
    add = parser.add_argument_group(
        "keys of the corpus, if the table leaves them open"
    ).add_argument
    add("--encoding", metavar="NAME", help="such as cp1251, for a file that is not UTF-8")
    add("--format", metavar="NAME", help="such as tsv or lexicon, if the suffix does not tell")
    add("--delimiter", metavar="CHAR", help="one character, or tab")
    add("--sheet", type=_sheet, metavar="NAME", help="a sheet's name, or its position from 1")
    add("--comment", action="append", metavar="MARK", help="what begins a comment; repeatable")
    add("--quotes", action=argparse.BooleanOptionalAction, help='whether " encloses cells')
    add("--no-long", dest="long", action="store_false", default=None, help="it is no word list")
    add("--no-header", dest="header", action="store_false", default=None, help="row 1 is data")


def run(args: argparse.Namespace) -> None:
    """Write the file, and print the command that trains it."""
    from sigmagraph.config.options import checked
    from sigmagraph.data.tables.options import TableOptions
    from sigmagraph.data.tables.starter import write_graph_file

    options = checked(TableOptions, {key: vars(args).get(key) for key in TableOptions.model_fields})
    out = write_graph_file(args.table, args.out, options, args.missing, args.force)
    print(f"Wrote {out}. Next:", file=sys.stderr)
    print(f"{args.program}train {shlex.quote(str(out))}")


def _sheet(text: str) -> str | int:
    return int(text) if text.isdecimal() else text


if __name__ == "__main__":
    sys.exit(cli.run("init"))
