"""Score the edges and routes that the test rows cover.

To score other rows, describe them with the keys of a corpus in a graph file.

examples:
  evaluate RUN --beam 5
  evaluate RUN files.english=exam.en files.german=[exam.de,other.de]
  evaluate RUN table=exam.xlsx columns.english=Source columns.german=Target
"""

import argparse
import sys
from typing import Any

from runners import cli
from sigmagraph import UserError


def arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    cli.run_arguments(parser)
    add("corpus", nargs="*", default=[], metavar="key=value", help="new rows to score")
    add("--split", choices=["test", "valid"], help="which of the run's own rows (default test)")
    add("--route", action="append", metavar="ROUTE", help="score only this, as a-b-c or a+b-c")
    add("--all", action="store_true", help="print every route, however many there are")
    add("--json", action="store_true", help="print JSON, not tables")
    add(
        "--bleu-tokenizer",
        default="auto",
        metavar="NAME",
        help="13a, intl, zh, char or none (default: by the script)",
    )
    cli.search_arguments(parser)


def run(args: argparse.Namespace) -> None:
    from runners.printing import print_report
    from sigmagraph.config.overrides import Override

    if args.corpus and args.split:
        raise UserError("give either --split or new rows, not both")
    corpus: dict[str, Any] = {}
    for text in args.corpus:
        Override.parse(text).apply(corpus)
    report = cli.open_run(args).evaluate(
        corpus or args.split or "test",
        decoding=cli.decoding(args),
        bleu_tokenizer=args.bleu_tokenizer,
        routes=args.route,
    )
    if args.json:
        cli.print_json(report)
    else:
        print_report(report, intervals=True, everything=args.all)


if __name__ == "__main__":
    sys.exit(cli.run("evaluate"))
