"""Compare runs: routes against settings, over seeds, with a paired test against a baseline.

examples:
  compare SWEEP --baseline routes=supervised
  compare RUN RUN RUN --metric chrf --out report
"""

import argparse
import sys
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

from runners import cli
from sigmagraph import UserError

if TYPE_CHECKING:
    from sigmagraph.reports.settings import Setting


def arguments(parser: argparse.ArgumentParser) -> None:
    """Add the command's flags."""
    add = parser.add_argument
    add("runs", nargs="+", type=Path, metavar="FOLDER", help="a run, or a folder of runs")
    add(
        "--baseline", metavar="SETTING", help="its key=value, or a run's folder (default the first)"
    )
    add("--out", type=Path, metavar="FOLDER", help="for compare.md, .csv and .png (default .)")
    cli.force_argument(parser)
    table_arguments(parser)


def table_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the flags that say what the comparison shows."""
    add = parser.add_argument
    add("--metric", default="sentence_accuracy", help="as in `evaluate --json`")
    add("--all", action="store_true", help="print every route, however many there are")
    add("--json", action="store_true", help="print JSON, not a table")


def run(args: argparse.Namespace) -> None:
    from sigmagraph.reports.settings import find_runs, settings_of

    show(settings_of(find_runs(args.runs)), args.baseline, args.out or Path(), args)


def show(
    settings: Sequence["Setting"], baseline: str | None, folder: Path, args: argparse.Namespace
) -> None:
    """Print the comparison, and write its files."""
    from runners.printing import print_table
    from sigmagraph.data.io.outputs import Writer
    from sigmagraph.reports.comparison import Comparison
    from sigmagraph.reports.files import files_of
    from sigmagraph.reports.settings import choose

    comparison = Comparison.of(settings, choose(settings, baseline), args.metric)
    files = {folder / name: content for name, content in files_of(comparison, args.all).items()}
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UserError(f"{folder} cannot be made: {error.strerror}") from None
    Writer("compare", args.force).write(files)
    if args.json:
        about = {"metric": args.metric, "baseline": comparison.baseline.name}
        cells, means = (list(map(asdict, cells)) for cells in (comparison.cells, comparison.means))
        cli.print_json({**about, "cells": cells, "means": means})
    else:
        header, rows = comparison.table(args.all)
        print_table(
            [title.replace(" ", "\n", title.count("=")) for title in header], rows, len(header)
        )
        print(comparison.legend(args.all))
    print(f"wrote {', '.join(map(str, files))}", file=sys.stderr)


if __name__ == "__main__":
    sys.exit(cli.run("compare"))
