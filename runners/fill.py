"""Fill the gaps of a table, each from the other cells of its row.

The table is written to --out, or else to standard output. There, any list that you ask for takes
its place. If its columns are not those that the run was trained on, describe them with the keys
of a corpus.

examples:
  fill RUN words.xlsx --out filled.xlsx
  fill RUN words.tsv --missing '?' > filled.tsv
  fill RUN cldf/ --out filled/
  fill RUN words.csv --ask 20 --check 10
  fill RUN words.csv --explain hand Maori
  fill RUN words.csv --retrain NEW_RUN --out filled.csv
  fill RUN other.csv columns.Tokyo=Standard encoding=cp932 --out filled.csv
"""

import argparse
import logging
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from runners import cli
from sigmagraph import UserError

if TYPE_CHECKING:
    from sigmagraph import Guess
    from sigmagraph.runs.reading import OpenSheet

log = logging.getLogger("sigmagraph")


def arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    cli.run_arguments(parser)
    add("table", type=Path, help="a CSV, TSV or xlsx file, or a CLDF data set")
    add("corpus", nargs="*", default=[], metavar="key=value", help="how to read it")
    add("--missing", action="append", metavar="MARK", help="fill these cells, not the empty ones")
    add(
        "--out", type=Path, help="a .csv, .tsv or .xlsx file, one named like the table, or a folder"
    )
    add("--no-marks", action="store_true", help="add no column that marks a CSV or TSV's guesses")
    cli.force_argument(parser)
    add("--ask", type=int, default=0, metavar="N", help="list the N gaps most worth asking about")
    add("--check", type=int, default=0, metavar="N", help="list the N likeliest typing mistakes")
    add("--json", action="store_true", help="print each guess, or each listed one, as JSON Lines")
    add("--explain", nargs="*", metavar="NAME", help="the evidence, for a concept, set or language")
    add("--retrain", type=Path, metavar="NEW_RUN", help="learn the table first; list what changed")


def run(args: argparse.Namespace) -> None:
    from runners.guesses import Listing, named

    if min(args.ask, args.check) < 0:
        raise UserError("--ask and --check take a number of cells")
    opened, marks = cli.open_table(args), args.missing or []
    explains = args.explain is not None
    writes = args.out or not (args.ask or args.check or args.json or explains or args.retrain)
    if writes:
        opened.sheet.check_output(args.out, args.force)
    old = Path(args.run)
    if args.retrain:  # training needs Hydra and MLflow, which take seconds to import
        from sigmagraph.experiment.retraining import earlier_guesses, retrain

        args.run = retrain(old, opened.options, marks, args.retrain, args.device)
    trained = cli.open_run(args)
    table = trained.parsed(opened, marks or [""])
    wanted = named(args.explain or (), table)
    if not (writes or args.ask or args.retrain):
        table = table._replace(gaps=[gap for gap in table.gaps if wanted(*gap)])
    every_cell = bool(marks) or not opened.options.stack  # a sheet's noun lacks no verb's cells
    guesses = []
    if writes or args.ask or args.retrain or not args.check:
        guesses = trained.fill(table, every_cell=every_cell)
    lists, before = {}, {}
    if args.retrain:
        before = earlier_guesses(old, opened, table, marks, args.out, args.device)
        lists["changed"] = [g for g in guesses if before.get((g.row, g.language), g.text) != g.text]
    if writes:
        _write(args, opened, guesses)
    if args.ask:
        lists["ask"] = trained.ask(
            table, [g for g in guesses if wanted(g.row, g.language)], args.ask
        )
    if args.check:
        lists["check"] = [g for g in trained.check(table) if wanted(g.row, g.language)][
            : args.check
        ]
    if not lists and (args.json or explains):
        lists["fill"] = [guess for guess in guesses if wanted(guess.row, guess.language)]
    listing = Listing(opened.sheet, table, before)
    for kind, listed in lists.items():
        evidence = trained.explain(table, listed) if explains else None
        (listing.print_json if args.json else listing.print)(kind, listed, evidence)


def _write(args: argparse.Namespace, opened: "OpenSheet", guesses: Sequence["Guess"]) -> None:
    """Save the guesses that can be written. A warning names the cells of the others."""
    from sigmagraph.data.io.grid import Entry

    sheet, by_reason = opened.sheet, dict[str | None, list["Guess"]]()
    for guess in guesses:
        by_reason.setdefault(sheet.unfillable(guess.row, guess.language), []).append(guess)
    for reason in filter(None, by_reason):
        places = [sheet.place(guess.row, guess.language) for guess in by_reason[reason]]
        more = f" and {len(places) - 20:,} more" * (len(places) > 20)
        log.warning(f"a gap that {reason} is not filled: {', '.join(places[:20])}{more}")
    filled = by_reason.get(None, [])
    entries = {(g.row, g.language): Entry(g.text, g.probability, _note(g)) for g in filled}
    sheet.save(args.out, entries, force=args.force, marked=not args.no_marks)
    expected = sum(guess.probability for guess in filled)
    print(
        f"filled {len(filled):,} gaps; expect about {expected:,.0f} exactly right", file=sys.stderr
    )


def _note(guess: "Guess") -> str:
    others = [f"{text}  ({chance:.0%})" for text, chance in guess.alternatives if chance >= 0.01]
    lines = [f"{guess.probability:.0%} likely.", *["Or:"] * bool(others), *others, guess.note]
    if guess.has_cognate is not None:
        lines.append(f"That assumes a cognate, which is {guess.has_cognate:.0%} likely.")
    return "\n".join(filter(None, lines))


if __name__ == "__main__":
    sys.exit(cli.run("fill"))
