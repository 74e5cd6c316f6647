"""Write one HTML page that shows a run: its scores, errors, correspondences and curves."""

import argparse
import sys
from pathlib import Path

from runners import cli
from sigmagraph import UserError


def arguments(parser: argparse.ArgumentParser) -> None:
    """Add the command's flags."""
    cli.run_arguments(parser)
    parser.add_argument("--out", type=Path, metavar="FILE", help="default RUN/inspect.html")


def run(args: argparse.Namespace) -> None:
    """Write the page, and print its path."""

    from sigmagraph.reports.page import page_of
    from sigmagraph.runs.folder import RunFolder

    trained = cli.open_run(args)
    out = args.out or RunFolder(trained.path).inside("inspect.html")
    page = page_of(trained)
    try:
        out.write_text(page, encoding="utf-8")
    except OSError as error:
        raise UserError(f"{out} cannot be written: {error.strerror}; choose --out") from None
    print(out)


if __name__ == "__main__":
    sys.exit(cli.run("inspect"))
