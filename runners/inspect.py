"""Write one HTML page that shows a run: its scores, errors, correspondences and curves."""

import argparse
import sys
from pathlib import Path

from runners import cli


def arguments(parser: argparse.ArgumentParser) -> None:
    """Add the command's flags."""
    cli.run_arguments(parser)
    parser.add_argument("--out", type=Path, metavar="FILE", help="default RUN/inspect.html")
    cli.force_argument(parser)


def run(args: argparse.Namespace) -> None:
    """Write the page, and print its path."""
    from sigmagraph.data.io.outputs import Writer
    from sigmagraph.reports.page import page_of

    trained = cli.open_run(args)
    out, writer = args.out or trained.path / "inspect.html", Writer("inspect", args.force)
    writer.check(out)
    writer.write({out: page_of(trained).encode()})
    print(out)


if __name__ == "__main__":
    sys.exit(cli.run("inspect"))
