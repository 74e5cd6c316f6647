"""Find the cognate sets of a word list that is arranged by concept, and write them into a copy.

A long list gets a COGID column, a CLDF data set its table of cognates, and a sheet a code for
each word. Sets that the table already marks stay, and teach, as the run's own sets do.

examples:
  cognates RUN words.tsv --out sets.tsv
  cognates RUN cldf/ --out with_sets/
"""

import argparse
import sys
from pathlib import Path

from runners import cli


def arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    cli.run_arguments(parser)
    add("table", type=Path, help="a CSV, TSV or xlsx file, or a CLDF data set")
    add("corpus", nargs="*", default=[], metavar="key=value", help="how to read it")
    add("--out", type=Path, help="a file, or for CLDF a folder; by default standard output")
    cli.force_argument(parser)


def run(args: argparse.Namespace) -> None:
    from sigmagraph.runs.cognates import write_sets

    opened = cli.open_table(args)
    opened.sheet.check_output(args.out, args.force, "cognates")
    sets = write_sets(cli.open_run(args), opened, args.out, args.force)
    shared, words = sum(len(s.words) > 1 for s in sets), sum(len(s.words) for s in sets)
    print(f"{words:,} words are in {len(sets):,} sets, {shared:,} with cognates", file=sys.stderr)


if __name__ == "__main__":
    sys.exit(cli.run("cognates"))
