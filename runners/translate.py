"""Translate lines with a trained run: one line out for each line in.

examples:
  translate RUN --from english --to german < in.txt > out.txt
  translate RUN --from english --to german --via digits --show-route
  translate RUN --from english --to german --beam 5 --n-best 3 --input in.txt
  translate RUN --from cyrillic --to latin --among names.txt < in.txt
  translate RUN --from english --from digits --to german < cells.tsv
"""

import argparse
import logging
import math
import sys
from collections.abc import Iterator
from itertools import tee
from pathlib import Path
from typing import TYPE_CHECKING

from runners import cli
from sigmagraph import UserError

if TYPE_CHECKING:
    from sigmagraph import Run

log = logging.getLogger("sigmagraph")

CHUNK = 1024  # lines sorted by length together, at most
HYPOTHESES = 16_384  # of a chunk, which so shrinks as the beam grows
ESCAPED = str.maketrans({"\n": r"\n", "\r": r"\r"})


def arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    cli.run_arguments(parser)
    add(
        "--from",
        dest="source",
        action="append",
        required=True,
        metavar="LANGUAGE",
        help="if given several times, each line has a cell for each, with tabs between",
    )
    add("--to", dest="target", required=True, metavar="LANGUAGE")
    add("--input", type=Path, metavar="FILE", help="read this, not standard input")
    add("--encoding", help="of the input, if it is not UTF-8 and has no byte-order mark")
    add("--among", type=Path, metavar="FILE", help="answer with a line of this file, or with none")

    route = parser.add_argument_group(
        "route (by default the shortest, unless validation found a better; if untested, a vote)"
    )
    add = route.add_mutually_exclusive_group().add_argument
    add("--via", nargs="+", action="extend", metavar="LANGUAGE", help="pivot languages")
    add("--direct", action="store_const", const=[], dest="via", help="use no pivot")
    add("--vote", action="store_true", help="let the direct edge and each pivot vote")

    add = cli.search_arguments(parser).add_argument
    add("--samples", type=int, metavar="N", help="draw N translations instead of searching")
    add("--temperature", type=float, metavar="T", help="of sampling (default 1)")
    add("--top-k", type=int, metavar="K", help="sample among the K likeliest tokens")
    add("--seed", type=int, help="of sampling (default 0)")
    add(
        "--by-word",
        action=argparse.BooleanOptionalAction,
        help="translate each word alone (default: if training had only single words)",
    )
    add("--allow-unknown", action="store_true", help="let outputs have the unknown token, U+FFFD")

    add = parser.add_argument_group("output").add_argument
    add("--show-route", action="store_true", help="put each pivot's text first, with tabs between")
    add("--json", action="store_true", help="JSON Lines, with route, pivots' text and scores")
    add("--n-best", type=int, metavar="N", help="the N best translations, as JSON Lines")
    add(
        "--score", type=Path, metavar="FILE", help="print the log-probability of these translations"
    )


def run(args: argparse.Namespace) -> None:
    from sigmagraph.data.io.lines import read_lines, stream_lines
    from sigmagraph.data.io.streams import as_they_come
    from sigmagraph.inference.flags import Tally

    _check(args)
    args.beam = args.n_best if args.beam is None else args.beam
    decoding = cli.decoding(args)
    trained = cli.open_run(args)
    route = trained.route(args.source, args.target, args.via)
    request = args.source, args.target, args.via
    name = "vote" if args.vote else "-".join(route)
    if args.via is None or args.show_route:
        print(f"route: {name}", file=sys.stderr)
    about = {"route": name, **_untested(args, trained)}
    lines: Iterator[str]
    if args.input:
        lines = read_lines(args.input, args.encoding)
    else:  # not sys.stdin, whose lock the reading thread would still hold at exit
        stdin = open(sys.stdin.fileno(), "rb", buffering=0, closefd=False)  # noqa: SIM115
        lines = stream_lines(stdin, "standard input", args.encoding)

    if args.among:
        sources, among = list(lines), list(read_lines(args.among, args.encoding))
        for source, answer in zip(sources, trained.link(sources, among, *request), strict=True):
            record = {"source": source, **about, "translation": answer.text}
            chance = {"probability": round(answer.probability, 6)}
            cli.print_json(record | chance) if args.json else print(answer.text)
        return

    if args.score:
        sources, targets = list(lines), list(read_lines(args.score, args.encoding))
        scores = trained.score(sources, targets, *request, beam=decoding.beam)
        for source, target, score in zip(sources, targets, scores, strict=True):
            record = {"source": source, "translation": target, **about}
            if args.json:  # JSON has no infinity, which is what a function's refusal scores
                finite = round(score, 6) if math.isfinite(score) else None
                cli.print_json(record | {"log_prob": finite})
            else:
                print(round(score, 6))
        return

    several = args.n_best or decoding.samples > 1
    size = max(1, min(CHUNK, HYPOTHESES // (decoding.samples or decoding.beam)))
    done, escaped, looked_up, tally = 0, 0, 0, Tally()
    chunks, copies = tee(as_they_come(lines, size))
    as_json = bool(args.json or several)
    searched = trained.stream(copies, *request, decoding, vote=args.vote, calibrated=as_json)
    for chunk, beams in zip(chunks, searched, strict=True):
        for number, (line, hypotheses) in enumerate(zip(chunk, beams, strict=True), done + 1):
            best = hypotheses[0]
            tally.add(number, best.flags)
            looked_up += best.looked_up
            if as_json:
                record = {"source": line, **about, **best.record()}
                listed = [other.record() for other in hypotheses[: args.n_best]]
                cli.print_json(record | {"hypotheses": listed} if several else record)
            else:
                shown = [*best.intermediate, best.text] if args.show_route else [best.text]
                text = "\t".join(shown) if any(shown) else ""
                print(one_line := text.translate(ESCAPED))
                escaped += one_line != text
        sys.stdout.flush()
        done += len(chunk)
    if looked_up:
        log.info(
            f"{looked_up:,} of {done:,} lines were looked up in the training pairs "
            "(--json marks each, and --no-lookup asks the model)"
        )
    if escaped:
        log.warning(
            f"{escaped:,} translations have line breaks, which are written as \\n so that each "
            "takes one line. --json gives their exact text."
        )
    tally.warn(" (--json marks each)")


def _untested(args: argparse.Namespace, trained: "Run") -> dict[str, object]:
    """Say so if no rows could test the choice of route, and give the same as fields of a record."""
    if args.via is not None or not (routes := trained.untested(args.source, args.target)):
        return {}
    single = args.vote or args.samples or args.score or args.among
    voters = [] if single or not routes[1:] else list(map("-".join, routes))
    log.info(
        f"this route is untested: no training or validation row has both {routes[0][0]} and "
        f"{args.target}" + f", so {' and '.join(voters)} vote on each line" * bool(voters)
    )
    return {"untested": True} | ({"voters": voters} if voters else {})


def _check(args: argparse.Namespace) -> None:
    if args.n_best is not None and not 0 < args.n_best <= (args.beam or args.n_best):
        raise UserError("--n-best must be at least 1 and at most --beam")
    if not args.samples and (args.temperature, args.top_k, args.seed) != (None, None, None):
        raise UserError("--temperature, --top-k and --seed apply only with --samples N")
    if args.vote and args.score:
        raise UserError("--score takes one route, so it cannot go with --vote")
    if sum(map(bool, (args.samples, args.n_best, args.score, args.among))) > 1:
        raise UserError("choose one of --samples, --n-best, --score and --among")
    if args.among and (args.vote or args.beam or args.show_route):
        raise UserError(
            "--among chooses from its file, so it takes no --beam, --vote or --show-route"
        )


if __name__ == "__main__":
    sys.exit(cli.run("translate"))
