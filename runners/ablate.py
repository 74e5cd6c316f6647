"""Show what helped: train on pairs alone, with cycles and with other estimators, and compare.

examples:
  ablate rosetta_three --jobs 2
  ablate my_graph.yaml --estimators straight_through reinforce --seeds 5 out=runs/ablation
"""

import argparse
import sys

from runners import cli, compare, train
from sigmagraph import UserError


def arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("graph", help="a graph file, or the name of a shipped graph")
    add("overrides", nargs="*", default=[], metavar="key=value")
    add("--estimators", nargs="+", default=[], metavar="NAME", help="also train cycles by these")
    add("--seeds", type=int, default=3, metavar="N", help="runs of each setting (default 3)")
    add("--jobs", type=int, default=1, metavar="N", help="how many of them train at once")
    add("--resume", action="store_true", help="continue the ablation in `out`, or start it")
    compare.table_arguments(parser)
    parser.set_defaults(force=False)


def run(args: argparse.Namespace) -> None:
    from sigmagraph.experiment.ablation import ablation
    from sigmagraph.reports.comparison import check_metric
    from sigmagraph.reports.settings import Setting
    from sigmagraph.runs.folder import RunFolder

    if min(args.seeds, args.jobs) < 1:
        raise UserError("--seeds and --jobs take a number from 1")
    check_metric(args.metric)
    # An override that follows the estimators would be taken for one more.
    names = [name for name in args.estimators if "=" not in name]
    overrides = [*args.overrides, *(text for text in args.estimators if "=" in text)]
    path, jobs = ablation(args.graph, overrides, names, args.seeds).placed(args.resume)
    train.train_all(jobs, args.jobs, args.resume)
    settings: dict[str, Setting] = {}
    for job in jobs:
        name = job.label.name.rpartition(", ")[0]
        if job.experiment.out and (folder := RunFolder(job.experiment.out)).has("results.json"):
            settings.setdefault(name, Setting({"": name}, [])).runs.append(folder)
    if not settings:
        raise UserError(f"the runs in {path} had no test or validation rows to be compared on")
    compare.show([*settings.values()], None, path, args)
    print(f"For the curves, try: {args.program}ui", file=sys.stderr)


if __name__ == "__main__":
    sys.exit(cli.run("ablate"))
