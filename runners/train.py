"""Train a graph of languages.

examples:
  train rosetta_three
  train my_graph.yaml train.steps=2000 estimator=straight_through
  train scan bottleneck=softmax,gumbel,vq --multirun
"""

import argparse
import shlex
import sys
from pathlib import Path

from runners import cli


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("graph", help="a graph file, or the name of a shipped graph")
    parser.add_argument("overrides", nargs="*", default=[], metavar="key=value")
    parser.add_argument(
        "-m", "--multirun", action="store_true", help="train once for each value of key=a,b"
    )
    parser.add_argument(
        "--dry-run", action="store_true", help="check everything; print corpora and routes"
    )
    parser.add_argument("--json", action="store_true", help="print JSON, one line for each job")


def run(args: argparse.Namespace) -> None:
    import languages  # noqa: F401  (registers the built-in sources, installed or not)
    from runners.printing import print_json, print_plan, print_report
    from sigmagraph.job import Job

    jobs = (
        Job.sweep(args.graph, args.overrides)
        if args.multirun
        else [Job.of(args.graph, args.overrides)]
    )
    for number, job in enumerate(jobs, 1):
        if args.multirun:
            print(f"job {number} of {len(jobs)}: {' '.join(job.overrides)}", file=sys.stderr)
        if args.dry_run:
            (print_json if args.json else print_plan)(job.plan().summary())
            continue
        trained, report = job.train()
        if args.json:
            print_json({"run": str(trained.path), **report})
            continue
        if report:
            print_report(report)
        _suggest(trained.path, args.program)


def _suggest(path: Path, program: str) -> None:
    from sigmagraph.folder import RunFolder

    folder, quoted = RunFolder(path), shlex.quote(str(path))
    outcome = folder.outcome()
    rows = folder.exam("test").rows + folder.exam("valid").rows
    print(f"The run is in {path}. Try next:")
    # An edge that had no pairs of its own shows best what the graph has learned.
    edges = sorted(outcome.grounded or outcome.trained, key=lambda e: "-".join(e) in outcome.draws)
    for source, target in edges[:1]:
        text = next((row[source][0] for row in rows if source in row), f"some {source} text")
        translate = f"{program}translate {quoted} --from {source} --to {target}"
        print(f"  printf '%s\\n' {shlex.quote(text)} | {translate}")
    print(
        f"  {program}evaluate {quoted}{'' if folder.exam('test').rows else ' table=YOUR_TEST_ROWS'}"
    )
    print(f"  {program}ui")


if __name__ == "__main__":
    sys.exit(cli.run("train"))
