"""A comparison as Markdown, as CSV, and as the plot of accuracy against supervision ratio."""

import csv
import re
from dataclasses import astuple, fields
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

from sigmagraph.reports.comparison import Cell, Comparison
from sigmagraph.reports.settings import name_of

MOST_PANELS = 12


def write_files(comparison: Comparison, folder: Path) -> list[Path]:
    folder.mkdir(parents=True, exist_ok=True)
    writers = {"compare.md": _markdown, "compare.csv": _csv, "compare.png": _plot}
    for name, write in writers.items():
        (folder / name).unlink(missing_ok=True)  # in a stranger's sweep it could be a link
        write(comparison, folder / name)
    return [folder / name for name in writers]


def _markdown(comparison: Comparison, path: Path) -> None:
    def line(cells: list[str]) -> str:
        plain = (re.sub(r"[\\`*_<>\[\]|&!~$]", r"\\\g<0>", " ".join(c.split())) for c in cells)
        return f"| {' | '.join(plain)} |"

    header, rows = comparison.table()
    lines = [line(header), "|---" * len(header) + "|", *map(line, rows), "", comparison.legend]
    path.write_text("\n".join(lines) + "\n", encoding="utf-8")


def _csv(comparison: Comparison, path: Path) -> None:
    def inert(value: object) -> object:
        """A spreadsheet would take such text for a formula."""
        risky = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))
        return f"'{value}" if risky else value

    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["metric", *(each.name for each in fields(Cell))])
        writer.writerows([comparison.metric, *map(inert, astuple(c))] for c in comparison.cells)


def _plot(comparison: Comparison, path: Path) -> None:
    """A panel for each route. A line joins the settings that differ only in their pairs."""
    dividing = ("supervision_ratio", "pairs")
    line_of = {
        each.name: name_of(
            {k: v for k, v in each.values.items() if not any(d in k for d in dividing)}
        )
        for each in comparison.settings
    }
    lines = list(dict.fromkeys(line_of.values()))
    routes = list(dict.fromkeys(each.route for each in comparison.cells))[:MOST_PANELS]
    ratios = sorted({each.supervision_ratio for each in comparison.cells})
    columns = len(routes) if len(routes) < 4 else 2 if len(routes) == 4 else 3
    rows = -(-len(routes) // columns)
    figure = Figure((max(6, 4 * columns), 3 * rows + 0.6 + 0.25 * len(lines)), layout="constrained")
    handles: dict[str, Any] = {}
    for number, route in enumerate(routes, 1):
        axes = figure.add_subplot(rows, columns, number, title=route)
        for index, line in enumerate(lines):
            cells = [c for c in comparison.cells if (c.route, line_of[c.setting]) == (route, line)]
            points = sorted((c.supervision_ratio, c.mean, c.spread or 0) for c in cells)
            if points:
                style = {"color": f"C{index}", "marker": "osD^v"[index % 5], "capsize": 3}
                handles[line] = axes.errorbar(*zip(*points, strict=True), **style)  # type: ignore[arg-type]
        axes.set_xscale("log" if ratios[0] else "linear")
        axes.set_xticks(ratios, [f"{ratio:.2g}" for ratio in ratios])
        axes.xaxis.set_minor_locator(NullLocator())
        axes.set(xlabel="supervision ratio", ylabel=comparison.metric.replace("_", " "))
        axes.grid(alpha=0.3)
    legend = figure.legend(
        handles.values(), list(handles), loc="outside lower center", frameon=False
    )
    for text in legend.get_texts():
        text.set_parse_math(False)
    figure.savefig(path, dpi=110)
