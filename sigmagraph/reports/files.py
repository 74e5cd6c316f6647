"""A comparison as Markdown, as CSV, and as a picture."""

import csv
import io
import re
from dataclasses import astuple, fields

from sigmagraph.reports.comparison import Cell, Comparison
from sigmagraph.reports.plot import plot


def files_of(comparison: Comparison, everything: bool = False) -> dict[str, bytes]:
    """The content of the three files, by their names. The CSV has every route."""
    plot(comparison).savefig(picture := io.BytesIO(), format="png", dpi=110)
    return {
        "compare.md": _markdown(comparison, everything).encode(),
        "compare.csv": _csv(comparison).encode(),
        "compare.png": picture.getvalue(),
    }


def _markdown(comparison: Comparison, everything: bool) -> str:
    def line(cells: list[str]) -> str:
        plain = (re.sub(r"[\\`*_<>\[\]|&!~$]", r"\\\g<0>", " ".join(c.split())) for c in cells)
        return f"| {' | '.join(plain)} |"

    header, rows = comparison.table(everything)
    lines = [line(header), "|---" * len(header) + "|", *map(line, rows)]
    lines += ["", comparison.legend(everything)]
    return "\n".join(lines) + "\n"


def _csv(comparison: Comparison) -> str:
    def inert(value: object) -> object:
        """A spreadsheet would take such text for a formula."""
        risky = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))
        return f"'{value}" if risky else value

    writer = csv.writer(text := io.StringIO())
    writer.writerow(["metric", *(field.name for field in fields(Cell))])
    for cell in comparison.shown(everything=True):
        writer.writerow([comparison.metric, *map(inert, astuple(cell))])
    return text.getvalue()
