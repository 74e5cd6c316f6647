"""Measure speed and memory on the CPU, beside peers. Needs the `bench` extra.

parts:
  cycle        a cycle's forward and backward pass, by estimator, beside the baseline and floor
  memory       its peak memory
  translation  greedy and beam-5 search, beside Hugging Face's `generate` and CTranslate2
  supervised   steps on Multi30k batches; needs --data-dir
  flagship     the share of the demo's run that is not forward, backward or update
  scaling      step time and memory against hidden length and languages
"""

import argparse
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from runners import cli
from sigmagraph import UserError

PARTS = "cycle", "memory", "translation", "supervised", "flagship", "scaling"


def arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "parts",
        nargs="*",
        default=[],
        metavar="PART",
        help="by default the first three, and with --data-dir four",
    )
    add("--json", action="store_true", help="print the raw medians as JSON")
    add("--rounds", type=int, default=5, metavar="N", help="after one to warm up (default 5)")
    add("--threads", type=int, default=1, metavar="N", help="default 1")
    add("--data-dir", type=Path, metavar="FOLDER", help="a copy of Multi30k")
    add("--plot", type=Path, default=Path("scaling.png"), metavar="FILE", help="for `scaling`")
    cli.force_argument(parser)


def run(args: argparse.Namespace) -> None:
    import torch

    from sigmagraph.errors import unknown

    parts = args.parts or PARTS[: 4 if args.data_dir else 3]
    for part in set(parts) - set(PARTS):
        raise UserError(unknown("part", part, PARTS))
    if min(args.rounds, args.threads) < 1:
        raise UserError("--rounds and --threads must be at least 1")
    if "supervised" in parts and not args.data_dir:
        raise UserError(
            "`supervised` needs --data-dir, a copy of https://github.com/multi30k/dataset"
        )
    torch.set_num_threads(args.threads)
    report: dict[str, Any] = {"threads": args.threads, "torch": torch.__version__}
    for part in parts:
        print(f"measuring: {part}", file=sys.stderr)
        report |= (measured := _measure(part, args))
        for name, figures in () if args.json else measured.items():
            _print(name, figures)
    if args.json:
        cli.print_json(report)


def _measure(part: str, args: argparse.Namespace) -> dict[str, Any]:
    from benchmarks.speed import cycles, plain, whole
    from benchmarks.speed.models import SHAPES
    from sigmagraph.data.io.outputs import Writer

    match part:
        case "cycle":
            return {"cycle_ms": [cycles.cycle_ms(shape, args.rounds) for shape in SHAPES]}
        case "memory":
            return {"cycle_mb": [cycles.cycle_mb(shape) for shape in SHAPES]}
        case "translation":
            return {
                f"{name}_ms": [plain.translation_ms(shape, args.rounds, beam) for shape in SHAPES]
                for name, beam in {"greedy": 1, "beam5": 5}.items()
            }
        case "supervised":
            plan = plain.multi30k(args.data_dir)
            return {"supervised_ms": [plain.supervised_ms(s, args.rounds, plan) for s in SHAPES]}
        case "flagship":
            return {"flagship_seconds": whole.flagship_seconds()}
    writer = Writer("bench", args.force)
    writer.check(args.plot)
    figures = whole.scaling(args.rounds)
    writer.write({args.plot: whole.plot_scaling(figures)})
    return figures


def _print(title: str, figures: Sequence[Mapping[str, Any]] | Mapping[str, float]) -> None:
    from runners.printing import print_table

    if isinstance(figures, Mapping):
        print_table([title, ""], ([name, f"{value:,.1f}"] for name, value in figures.items()))
        return
    names = [name for name in figures[0] if name not in ("shape", "spread", "tokens")]

    def cell(row: Mapping[str, Any], name: str) -> str:
        spread = " [{:,.0f}, {:,.0f}]".format(*row["spread"][name]) if "spread" in row else ""
        peer = row.get("baseline") or row.get("bart")
        gain = f" {peer / row[name]:.1f}x" if peer and name != names[0] and row[name] else ""
        return f"{row[name]:,.0f}{spread}{gain}"

    shape = "width {width}, {layers}+{layers}, batch {batch}, length {hidden}"
    rows = ([shape.format(**row["shape"]), *(cell(row, name) for name in names)] for row in figures)
    print_table([title, *names], rows)


if __name__ == "__main__":
    sys.exit(cli.run("bench"))
