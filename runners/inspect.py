"""Write one HTML page that shows a run: its scores, errors, correspondences and curves."""

import argparse
import sys
from pathlib import Path

from runners import cli


def arguments(parser: argparse.ArgumentParser) -> None:
    """Add the command's flags."""
    cli.run_arguments(parser)
    parser.add_argument("--out", type=Path, metavar="FILE", help="default RUN/inspect.html")
    parser.add_argument("--tsv", type=Path, metavar="FILE", help="also save the correspondences")
    parser.add_argument("--languages", nargs="+", default=[], metavar="NAME", help="compare these")
    cli.force_argument(parser)


def run(args: argparse.Namespace) -> None:
    """Write the page, and print its path."""
    from sigmagraph.data.io.outputs import Writer
    from sigmagraph.reports.correspondences import Correspondences
    from sigmagraph.reports.page import page_of
    from sigmagraph.runs.folder import RunFolder

    trained = cli.open_run(args)
    out, writer = args.out or trained.path / "inspect.html", Writer("inspect", args.force)
    writer.check(out, *filter(None, [args.tsv]))
    correspondences = Correspondences(RunFolder(trained.path), args.languages)
    table = {args.tsv: correspondences.as_tsv()} if args.tsv else {}
    writer.write(table | {out: page_of(trained, correspondences).encode()})
    print(out)


if __name__ == "__main__":
    sys.exit(cli.run("inspect"))
