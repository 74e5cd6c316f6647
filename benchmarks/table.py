"""The table of results, as the manual has it."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import fmean, stdev

from benchmarks.measuring import OURS, PAIRS, PEER
from benchmarks.tasks import MEANS, TASKS

HEAD = "| Task | Route | Figure | Published | Phonetisaurus | Pairs alone | Ours | Minutes |"
NAMES = {"wer": "word error rate", "accuracy": "accuracy", "chrf": "chrF"}


def rows(out: Path) -> Iterator[str]:
    """A row for each route that has been measured, and for each mean whose tasks all have."""
    for name, task in TASKS.items():
        for route in task.routes:
            yield from _row(name, [name], route, out)
        for title, names in MEANS.items():
            if name == names[-1]:
                yield from _row(f"**{title}: mean**", names, task.routes[0], out)


def _row(title: str, names: Sequence[str], route: str, out: Path) -> Iterator[str]:
    task = TASKS[names[0]]

    def seeds(system: str, key: str) -> list[float]:
        """For each seed, the mean over the tasks."""
        files = (sorted((out / name).glob(f"{system}_*.json")) for name in names)
        figure = ([json.loads(file.read_text()).get(key) for file in of_task] for of_task in files)
        return [fmean(seed) for seed in zip(*figure, strict=False) if None not in seed]

    def shown(values: Sequence[float]) -> str:
        form = "{:.3f}" if task.metric == "accuracy" else "{:.1f}"
        both = [fmean(values), *([stdev(values)] if values[1:] else [])] if values else []
        return " ± ".join(map(form.format, both))

    if seeds(OURS, route):
        published = [figure for name in names if (figure := TASKS[name].published)]
        cells = [shown([fmean(published)]) if published and route == task.routes[0] else ""]
        cells += [shown(seeds(system, route)) for system in (PEER, PAIRS, OURS)]
        cells.append(f"{fmean(seeds(OURS, 'minutes')):.1f}")
        yield f"| {' | '.join([title, route, NAMES[task.metric], *cells])} |"


def updated(page: str, new: Sequence[str]) -> str:
    """The page with these rows in its table, in place of those of the same task and route."""
    before, _, rest = page.partition(HEAD + "\n")
    table, blank, after = rest.partition("\n\n")
    merged = {tuple(row.split("|")[1:3]): row for row in [*table.splitlines(), *new]}
    return before + "\n".join([HEAD, *merged.values()]) + blank + after
