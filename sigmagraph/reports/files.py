"""A comparison as Markdown, as CSV, and as a picture."""

import csv
import re
from dataclasses import astuple, fields
from pathlib import Path

from sigmagraph.reports.comparison import Cell, Comparison
from sigmagraph.reports.plot import plot


def write_files(comparison: Comparison, folder: Path, everything: bool = False) -> list[Path]:
    """Write the three files into a folder, and give their paths. The CSV has every route."""
    folder.mkdir(parents=True, exist_ok=True)
    paths = markdown, table, picture = [folder / f"compare.{end}" for end in ("md", "csv", "png")]
    for path in paths:
        path.unlink(missing_ok=True)  # in a stranger's sweep it could be a link
    _markdown(comparison, markdown, everything)
    _csv(comparison, table)
    plot(comparison).savefig(picture, dpi=110)
    return paths


def _markdown(comparison: Comparison, path: Path, everything: bool) -> None:
    def line(cells: list[str]) -> str:
        plain = (re.sub(r"[\\`*_<>\[\]|&!~$]", r"\\\g<0>", " ".join(c.split())) for c in cells)
        return f"| {' | '.join(plain)} |"

    header, rows = comparison.table(everything)
    lines = [line(header), "|---" * len(header) + "|", *map(line, rows)]
    lines += ["", comparison.legend(everything)]
    path.write_text("\n".join(lines) + "\n", encoding="utf-8")


def _csv(comparison: Comparison, path: Path) -> None:
    def inert(value: object) -> object:
        """A spreadsheet would take such text for a formula."""
        risky = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))
        return f"'{value}" if risky else value

    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["metric", *(each.name for each in fields(Cell))])
        for cell in comparison.shown(everything=True):
            writer.writerow([comparison.metric, *map(inert, astuple(cell))])
