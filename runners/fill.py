"""Fill the gaps of a table, each from the other cells of its row.

The table is written to --out, or else to standard output. There, --ask, --check and --json take
its place. If its columns are not those that the run was trained on, describe them with the keys
of a corpus.

examples:
  fill RUN words.xlsx --out filled.xlsx
  fill RUN words.tsv --missing '?' > filled.tsv
  fill RUN words.csv --ask 20 --check 10
  fill RUN other.csv columns.Tokyo=Standard encoding=cp932 --out filled.csv
"""

import argparse
import logging
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from runners import cli
from sigmagraph import UserError

if TYPE_CHECKING:
    from sigmagraph import Guess, Run
    from sigmagraph.data.loading import CorpusOptions
    from sigmagraph.data.tables.sheet import Sheet

log = logging.getLogger("sigmagraph")


def arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    cli.run_arguments(parser)
    add("table", type=Path, help="a CSV, TSV or xlsx file")
    add("corpus", nargs="*", default=[], metavar="key=value", help="how to read it")
    add("--missing", action="append", metavar="MARK", help="fill these cells, not the empty ones")
    add(
        "--out",
        type=Path,
        metavar="FILE",
        help="a .csv, .tsv or .xlsx file, or one named like the table",
    )
    add("--no-marks", action="store_true", help="add no column that marks a CSV or TSV's guesses")
    cli.force_argument(parser)
    add("--ask", type=int, default=0, metavar="N", help="list the N gaps most worth asking about")
    add("--check", type=int, default=0, metavar="N", help="list the N likeliest typing mistakes")
    add("--json", action="store_true", help="print each guess, or each listed one, as JSON Lines")


def run(args: argparse.Namespace) -> None:
    from sigmagraph.data.io.grid import Entry
    from sigmagraph.data.tables.cells import first_answers
    from sigmagraph.data.tables.sheet import check_output

    if min(args.ask, args.check) < 0:
        raise UserError("--ask and --check take a number of cells")
    trained = cli.open_run(args)
    options, sheet = _opened(trained, args.table, args.corpus)
    check_output(args.table, args.out, options, args.force)
    marks = args.missing or []
    rows = first_answers(sheet.rows, options.answer_separator or {}, marks)
    for number, row in enumerate(rows if marks else ()):  # an old guess is a gap to be filled
        row.update({name: marks[0] for name in row if sheet.is_guess(number, name)})
    writes = args.out or not (args.ask or args.check or args.json)
    guesses = []
    if writes or args.ask or not args.check:  # a sheet's noun has no gaps among the verbs' cells
        guesses = trained.fill(rows, marks, every_cell=bool(marks) or not options.stack)
    if writes:
        filled = _fillable(guesses, sheet)
        entries = {(g.row, g.language): Entry(g.text, g.probability, _note(g)) for g in filled}
        sheet.save(args.out, entries, force=args.force, marked=not args.no_marks)
        expected = sum(guess.probability for guess in filled)
        print(
            f"filled {len(filled):,} gaps; expect about {expected:,.0f} exactly right",
            file=sys.stderr,
        )
    if args.ask:
        _list("ask", trained.ask(rows, guesses, args.ask, marks), sheet, marks, args.json)
    if args.check:
        _list("check", trained.check(rows, marks)[: args.check], sheet, marks, args.json)
    if args.json and not (args.ask or args.check):
        _list("fill", guesses, sheet, marks, as_json=True)


def _opened(
    trained: "Run", table: Path, overrides: Sequence[str]
) -> tuple["CorpusOptions", "Sheet"]:
    """The table, read by the run's own headers unless the overrides say otherwise."""
    from sigmagraph.config.overrides import Override
    from sigmagraph.data.tables.sheet import Sheet
    from sigmagraph.runs.folder import RunFolder
    from sigmagraph.runs.reading import first_that_reads, for_paradigms, readings

    def read(options: "CorpusOptions") -> tuple["CorpusOptions", "Sheet"]:
        sheet = Sheet.open(table, options, options.columns, trained.languages)
        if len(sheet.languages) < 2:
            raise UserError(
                f"{table} has a column for only one of the run's languages, {sheet.languages[0]}. "
                "Add an empty one for the language to fill, or name it: columns.LANGUAGE=HEADER."
            )
        if not sheet.rows:
            raise UserError(f"{table} has a header, but no rows below it")
        return options, sheet

    block: dict[str, Any] = {"table": table}
    for text in overrides:
        Override.parse(text).apply(block)
    if "missing" in block:
        raise UserError("name the cells to fill with --missing MARK")
    folder = RunFolder(trained.path)
    block, training = for_paradigms(block, folder), folder.corpora()
    return first_that_reads(readings(block, training, trained.languages, merge=True), read)


def _fillable(guesses: Sequence["Guess"], sheet: "Sheet") -> list["Guess"]:
    """The guesses that can be written. A warning names the cells of the others."""
    by_reason: dict[str | None, list[Guess]] = {}
    for guess in guesses:
        by_reason.setdefault(sheet.unfillable(guess.row, guess.language), []).append(guess)
    for reason in filter(None, by_reason):
        places = [sheet.place(guess.row, guess.language) for guess in by_reason[reason]]
        more = f" and {len(places) - 20:,} more" * (len(places) > 20)
        log.warning(f"a gap that {reason} is not filled: {', '.join(places[:20])}{more}")
    return by_reason.get(None, [])


def _note(guess: "Guess") -> str:
    others = [f"{text}  ({chance:.0%})" for text, chance in guess.alternatives if chance >= 0.01]
    return "\n".join([f"{guess.probability:.0%} likely.", *["Or:"] * bool(others), *others])


def _list(
    kind: str, guesses: Sequence["Guess"], sheet: "Sheet", marks: Sequence[str], as_json: bool
) -> None:
    from runners.printing import print_table

    rows = []
    for guess in guesses:
        place, cell = sheet.place(guess.row, guess.language), sheet.rows[guess.row][guess.language]
        if as_json:
            cli.print_json({"list": kind, "place": place, "cell": cell, **vars(guess)})
        row = sheet.rows[guess.row]
        others = [row[n] for n in row if row[n] not in ("", *marks) and n != guess.language]
        shown = f"{guess.text} ({guess.probability:.0%})" if kind == "ask" else guess.text
        rows.append([place, guess.language, cell, shown, " | ".join(others[:4])])
    if not as_json:
        title = {"ask": "worth asking", "check": "worth checking"}[kind]
        print_table([title, "language", "has", "guess", "others in the row"], rows, words=5)


if __name__ == "__main__":
    sys.exit(cli.run("fill"))
