"""Train on public tasks with no settings, beside the peers that are installed.

DATA holds the tasks' files, as docs/results.md lists them. What is finished in OUT is kept.
"""

import argparse
from concurrent.futures import ProcessPoolExecutor
from fnmatch import fnmatch
from itertools import repeat
from pathlib import Path

from benchmarks import table
from benchmarks.measuring import measure, trials
from benchmarks.tasks import TASKS
from sigmagraph.errors import UserError

PAGE = Path(__file__).parent.parent / "docs" / "results.md"


def main() -> None:
    """Run what the arguments ask for, and print the table."""
    add = (parser := argparse.ArgumentParser("benchmarks", description=__doc__)).add_argument
    add("data", type=Path, metavar="DATA")
    add("tasks", nargs="*", default=["*"], help=f"names or patterns of: {', '.join(TASKS)}")
    add("--out", type=Path, default=Path("runs/benchmarks"))
    add("--seeds", type=int, help="by default three where a run is short, and otherwise one")
    add("--jobs", type=int, default=1, help="runs at once, each on one thread")
    add("--write", action="store_true", help="put the rows into docs/results.md")
    args = parser.parse_intermixed_args()
    matches = {
        pattern: [name for name in TASKS if fnmatch(name, pattern)] for pattern in args.tasks
    }
    if unknown := [pattern for pattern, names in matches.items() if not names]:
        parser.error(f"no task is called {unknown[0]}; there are {', '.join(TASKS)}")
    try:
        parts = {name: TASKS[name].parts(args.data) for names in matches.values() for name in names}
    except (UserError, OSError) as error:
        parser.error(str(error))
    every = [trial for name in parts for trial in trials(name, parts[name], args.seeds)]
    left = [trial for trial in every if not trial.file(args.out).exists()]
    with ProcessPoolExecutor(args.jobs) as pool:  # so that each counts only its own CPU time
        done = pool.map(measure, left, [parts[trial.task] for trial in left], repeat(args.out))
        for trial, _ in zip(left, done, strict=True):
            print(*trial, trial.file(args.out).read_text(), flush=True)
    rows = list(table.rows(args.out))
    print(table.HEAD, *rows, sep="\n")
    if args.write:
        PAGE.write_text(table.updated(PAGE.read_text("utf-8"), rows), "utf-8")


if __name__ == "__main__":
    main()
