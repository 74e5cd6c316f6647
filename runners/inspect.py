"""Write one HTML page that shows a run: its graph, scores, curves and round trips."""

import argparse
import sys
from pathlib import Path

from runners import cli
from sigmagraph import UserError


def arguments(parser: argparse.ArgumentParser) -> None:
    cli.run_arguments(parser)
    parser.add_argument("--out", type=Path, metavar="FILE", help="default RUN/inspect.html")


def run(args: argparse.Namespace) -> None:
    import sigmagraph
    from sigmagraph.reports.page import page_of
    from sigmagraph.runs.folder import RunFolder

    trained = sigmagraph.load(args.run, args.device, trust_code=args.trust_code)
    out = args.out or RunFolder(trained.path).inside("inspect.html")
    page = page_of(trained)
    try:
        out.write_text(page, encoding="utf-8")
    except OSError as error:
        raise UserError(f"{out} cannot be written: {error.strerror}; choose --out") from None
    print(out)


if __name__ == "__main__":
    sys.exit(cli.run("inspect"))
