"""The default route of untested directions, beside the direct edge and the best pivot.

DATA is as docs/results.md describes it. The runs in OUT are kept, or resumed.
"""

import argparse
from itertools import permutations
from pathlib import Path
from statistics import fmean

import sigmagraph

GRAPHS = "names_three", "multi30k_three", "cogs_three", "numerals_eight"
METRICS = {"sentence_accuracy": ".3f", "chrf": ".1f"}


def rows_of(run: sigmagraph.Run) -> dict[str, list[dict[str, float]]]:
    """For each untested direction: the test scores of its edge, its best pivot and its vote."""
    directions = [(a, b) for a, b in permutations(run.languages, 2) if run.untested(a, b)]
    names = {
        f"{a}-{b}": [
            f"{a}-{b}",
            *(f"{a}-{p}-{b}" for p in [*run.languages, "*"] if p not in (a, b)),
        ]
        for a, b in directions
    }
    scores = run.evaluate(routes=[name for some in names.values() for name in some])["routes"]
    rows = {}
    for direction, (direct, *pivots, vote) in names.items():
        best = {metric: max(scores[name][metric] for name in pivots) for metric in METRICS}
        rows[direction] = [scores[direct], best, scores[vote]]
    return rows


def main() -> None:
    """Print a line of Markdown for each direction, or for the mean and the worst of many."""
    add = (parser := argparse.ArgumentParser(description=__doc__)).add_argument
    add("data", type=Path, metavar="DATA")
    add("graphs", nargs="*", default=GRAPHS)
    add("--out", type=Path, default=Path("runs/routes"))
    args = parser.parse_intermixed_args()
    for graph in args.graphs:
        changes = [f"out={args.out / graph}", f"data_dir={args.data}", "scored_routes=1"]
        rows = rows_of(sigmagraph.train(graph, changes, resume=True))
        if len(rows) > 2:
            by_route = list(zip(*rows.values(), strict=True))
            exact = {n: [scores["sentence_accuracy"] for scores in row] for n, row in rows.items()}
            worst = min(rows, key=lambda name: exact[name][2] - max(exact[name][:2]))
            means = [{m: fmean(scores[m] for scores in some) for m in METRICS} for some in by_route]
            rows = {f"mean of {len(rows)}": means, f"the vote's worst, {worst}": rows[worst]}
        for name, row in rows.items():
            cells = (", ".join(format(s[m], form) for m, form in METRICS.items()) for s in row)
            print(f"| `{graph}` | {name} |", *(f"{cell} |" for cell in cells), flush=True)


if __name__ == "__main__":
    main()
