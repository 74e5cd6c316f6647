"""Say which pairs to collect next: between which languages, and of which texts.

examples:
  advise RUN
  advise RUN --rows 500 --for german-french french-german
  advise RUN --from german --to french --rows 200 --out to_translate.xlsx
"""

import argparse
import sys
from dataclasses import asdict
from pathlib import Path

from runners import cli
from sigmagraph import UserError

MOST_SHOWN = 20  # pairs of languages


def arguments(parser: argparse.ArgumentParser) -> None:
    cli.run_arguments(parser)
    add = parser.add_argument
    add("--rows", type=int, default=100, metavar="N", help="how many you can collect (default 100)")
    add("--json", action="store_true", help="print a JSON list, the best first")
    add = parser.add_argument_group("which languages").add_argument
    add(
        "--for",
        dest="directions",
        nargs="+",
        action="extend",
        default=[],
        metavar="A-B",
        help="the directions that matter (default all)",
    )
    add = parser.add_argument_group("which texts").add_argument
    add("--from", dest="source", metavar="LANGUAGE", help="list texts of this language,")
    add("--to", dest="target", metavar="LANGUAGE", help="to be translated into this one")
    add("--input", type=Path, metavar="FILE", help="choose among its lines, not the run's texts")
    add("--encoding", help="of that file, if it is not UTF-8 and has no byte-order mark")
    add("--out", type=Path, help="a .csv, .tsv or .xlsx sheet (default TSV on standard output)")
    cli.force_argument(parser)


def run(args: argparse.Namespace) -> None:
    if not (args.source or args.target or args.input or args.out):
        _rank(args)
    elif not (args.source and args.target):
        raise UserError("a list of texts needs --from and --to")
    elif args.directions:
        raise UserError("--for ranks pairs of languages, and a list of texts takes none")
    else:
        _list(args)


def _rank(args: argparse.Namespace) -> None:
    from runners.printing import print_table

    advice = cli.open_run(args).advise(args.rows, args.directions)
    if args.json:
        cli.print_json(list(map(asdict, advice)))
        return
    print_table(
        ["languages", "rows now", "score now", f"gain from {args.rows:,} more"],
        (
            [
                " and ".join(item.languages),
                f"{item.rows:,}",
                "unknown" if item.score is None else f"{item.score:.3f}",
                f"{item.gain:+.4f}",
            ]
            for item in advice[:MOST_SHOWN]
        ),
    )
    print("Scores lie between 0 and 1. The gains are rough forecasts, so go by their order.")
    if more := advice[MOST_SHOWN:]:
        print(f"--json also lists the other {len(more):,}.")
    first, second = advice[0].languages
    print(f"To list the texts that are most worth translating, add --from {first} --to {second}.")


def _list(args: argparse.Namespace) -> None:
    from sigmagraph.data.io.lines import read_lines
    from sigmagraph.data.tables.sheet import new_format, send, written_anew

    kind = new_format(args.out, args.force, "advise") if args.out else "tsv"
    texts = read_lines(args.input, args.encoding) if args.input else None
    chosen = cli.open_run(args).to_translate(args.source, args.target, args.rows, texts)
    if len(chosen) < args.rows:
        print(f"only {len(chosen):,} texts lack a translation", file=sys.stderr)
    if args.json:
        languages = [args.source, args.target]
        cli.print_json(
            [{"languages": languages, "text": t, **guess.record()} for t, guess in chosen]
        )
    if args.out or not args.json:
        # The guesses stay out: one that nobody had checked would be trained on as a fact.
        rows = [[args.source, args.target], *([text, ""] for text, _ in chosen)]
        send(written_anew(dict(enumerate(rows)), 0, kind), args.out, args.force, "advise")
    if args.out:
        print(
            f"wrote {len(chosen):,} texts to {args.out}. Fill in its {args.target} column, and add "
            f"it to the graph's `corpora`, as in corpora.new.table={args.out}",
            file=sys.stderr,
        )


if __name__ == "__main__":
    sys.exit(cli.run("advise"))
