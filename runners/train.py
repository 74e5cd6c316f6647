"""Train a graph of languages.

examples:
  train rosetta_three
  train my_graph.yaml train.steps=2000 estimator=straight_through
  train my_graph.yaml out=runs/mine --resume
  train scan bottleneck=softmax,gumbel,vq --multirun --jobs 2
"""

import argparse
import shlex
import sys
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from runners import cli
from sigmagraph import Failure, UserError

if TYPE_CHECKING:
    from sigmagraph.experiment.job import Job

Report = Callable[["Job", Path], None]


def arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("graph", help="a graph file, or the name of a shipped graph")
    add("overrides", nargs="*", default=[], metavar="key=value")
    add("-m", "--multirun", action="store_true", help="train once for each value of key=a,b")
    add("--jobs", type=int, default=1, metavar="N", help="how many of those train at once")
    add("--resume", action="store_true", help="continue the run in `out`, or start it")
    add("--dry-run", action="store_true", help="check everything; print corpora and routes")
    add("--all", action="store_true", help="print every route, however many there are")
    add("--json", action="store_true", help="print JSON, one line for each job")


def run(args: argparse.Namespace) -> None:
    from runners.printing import print_plan
    from sigmagraph.experiment.job import Job
    from sigmagraph.experiment.sweep import Sweep
    from sigmagraph.planning.summary import summary_of
    from sigmagraph.training.step.distributed import ProcessGroup

    if args.jobs < 1 or (args.jobs > 1 and not args.multirun):
        raise UserError("--jobs takes a number from 1, and goes with --multirun")
    if args.multirun and ProcessGroup.join().size > 1:
        raise UserError("torchrun trains one run at a time; for a sweep, use --jobs without it")
    sweep = Sweep.of(args.graph, args.overrides) if args.multirun else None
    if args.dry_run:
        for job in sweep.planned() if sweep else [Job.of(args.graph, args.overrides)]:
            if sweep:
                print(f"job: {job.label.name}", file=sys.stderr)
            summary = summary_of(job.plan())
            cli.print_json(summary) if args.json else print_plan(summary, args.all)
    elif not sweep:
        path = (job := Job.of(args.graph, args.overrides)).train(resume=args.resume)
        if ProcessGroup.join().is_main:
            _report(args, job, path)
            if not args.json:
                _suggest(path, args.program)
    else:
        path, jobs = sweep.placed(args.resume)
        train_all(jobs, args.jobs, args.resume, partial(_report, args))
        if not args.json:
            print(f"The runs are in {path}. Try next:")
            print(f"  {args.program}compare {shlex.quote(str(path))}\n  {args.program}ui")


def train_all(
    jobs: Sequence["Job"], at_once: int, resume: bool, report: Report | None = None
) -> None:
    """Train the jobs of a sweep. One that fails does not end the others."""
    from sigmagraph.experiment.sweep import in_processes

    work = partial(_train_in_a_sweep, at_once == 1, resume, report)
    codes = in_processes(work, jobs, at_once) if at_once > 1 else list(map(work, jobs))
    if failed := [job.label.name for job, code in zip(jobs, codes, strict=True) if code]:
        problem = UserError if 2 in codes else Failure
        raise problem(f"{len(failed)} of {len(jobs)} jobs failed: {'; '.join(failed)}")


def _train_in_a_sweep(alone: bool, resume: bool, report: Report | None, job: "Job") -> int:
    def train() -> None:
        print(f"job: {job.label.name}", file=sys.stderr)
        path = job.train(progress=alone, resume=resume)
        if report:
            report(job, path)

    code = cli.exit_code(train)
    if code == cli.INTERRUPTED and alone:
        raise KeyboardInterrupt
    return code


def _report(args: argparse.Namespace, job: "Job", path: Path) -> None:
    from runners.printing import print_report
    from sigmagraph.runs.folder import RunFolder

    results = RunFolder(path).results()
    report = {section: results[section] for section in ("routes", "round_trips")}
    baselines = results.get("baselines", {})
    if args.json:
        cli.print_json({"run": str(path), **report, "baselines": baselines})
    else:
        print(f"{job.label.name}\n" * args.multirun, end="")
        report["routes"] = {n: s | baselines.get(n, {}) for n, s in report["routes"].items()}
        print_report(report, everything=args.all)


def _suggest(path: Path, program: str) -> None:
    from sigmagraph.data.io.formats import cldf
    from sigmagraph.data.io.parts import matching
    from sigmagraph.graph.paths import name_of
    from sigmagraph.runs.folder import RunFolder
    from sigmagraph.runs.words import saved_words

    folder, quoted = RunFolder(path), shlex.quote(str(path))
    info, fixed = folder.info(), folder.spec().fixed
    rows = folder.evaluation_set("test").rows + folder.evaluation_set("valid").rows
    print(f"The run is in {path}. Try next:")
    written = folder.spec().written
    learned = [e for e in info.grounded or info.trained if e not in fixed and e[0] in written]
    # An edge that had no pairs of its own shows best what the graph has learned.
    ways = [
        ([hop[0], *folder.spec().given_on([hop])], hop[1])
        for hop in sorted(learned, key=lambda e: name_of(e) in info.rows)
    ]
    if info.multi_source:
        ways = [(sources[:2], target) for target, sources in info.multi_source.items()]
    for sources, target in ways[:1]:
        examples = ([row[name][0] for name in sources] for row in rows if row.keys() >= {*sources})
        cells = next(examples, [f"a line of {name}" for name in sources])
        form, flags = "\\t".join(["%s"] * len(cells)), " ".join(f"--from {n}" for n in sources)
        translate = f"{program}translate {quoted} {flags} --to {target}"
        print(f"  printf '{form}\\n' {shlex.join(cells)} | {translate}")
    tables = [corpus for corpus in folder.corpora() if corpus.table and corpus.split == "train"]
    for corpus in tables[: bool(info.multi_source)]:
        table = matching(corpus.tables)[0]
        long = any(label.cognate_set for label, _ in saved_words(folder)[:1])
        marks = [f"--missing={mark}" for mark in corpus.missing or ()]
        out = "filled" if cldf.is_cldf(table) else f"filled{table.suffix if long else '.xlsx'}"
        out = f"re{out}" if out in table.parts else out
        print(f"  {program}fill {quoted} {shlex.join([str(table), *marks])} --out {out}")
    rows_to_score = "" if folder.evaluation_set("test").rows else " table=YOUR_TEST_ROWS"
    rows_to_score += " --trust-code" * bool(fixed)
    print(
        f"  {program}evaluate {quoted}{rows_to_score}\n  {program}inspect {quoted}\n  {program}ui"
    )


if __name__ == "__main__":
    sys.exit(cli.run("train"))
