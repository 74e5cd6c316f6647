"""A comparison as a picture: the metric against the key that the sweep varied."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

from sigmagraph.reports.comparison import Cell, Comparison
from sigmagraph.reports.scored import title_of
from sigmagraph.reports.settings import Setting, name_of

MOST_PANELS = 12


class Axis(NamedTuple):
    """The key along the horizontal axis, and where each of its values stands."""

    key: str
    places: dict[str, float]
    numeric: bool

    @classmethod
    def of(cls, settings: Sequence[Setting], key: str) -> "Axis":
        """Numbers stand at their value, and anything else in the order of the settings."""
        values = list(dict.fromkeys(setting.values.get(key, "") for setting in settings))
        try:
            numbers = {value: float(value) for value in values}
        except ValueError:
            numbers = {}
        if numbers and key != "data" and all(map(math.isfinite, numbers.values())):
            return cls(key, numbers, True)
        return cls(key, {value: place for place, value in enumerate(values)}, False)


def plot(comparison: Comparison) -> Figure:
    """A panel for each mean and for the first routes. Other keys that vary give a line each."""
    settings = comparison.settings
    axes = [Axis.of(settings, key) for key in settings[0].values or ["all runs"]]
    # One key may change the defaults of many, but a run is named by those that the user set.
    named = " ".join(title_of(run) for setting in settings for run in setting.runs)
    axis = max(axes, key=lambda axis: (f"{axis.key}=" in named, axis.numeric, len(axis.places)))
    # A key that only changes along with the axis would break its line into single points.
    others = [other.key for other in axes if not _follows(other.key, axis.key, settings)]
    lines: dict[str, list[Setting]] = {}
    for setting in settings:
        lines.setdefault(name_of({key: setting.values[key] for key in others}), []).append(setting)
    panels: dict[str, dict[str, Cell]] = {}
    for cell in [*reversed(comparison.means), *comparison.shown()] or comparison.cells:
        panels.setdefault(cell.route, {})[cell.setting] = cell
    count = min(len(panels), MOST_PANELS)
    columns = count if count < 4 else 2 if count == 4 else 3
    rows = -(-count // columns)
    figure = Figure((max(6, 4 * columns), 3 * rows + 0.6 + 0.25 * len(lines)), layout="constrained")
    handles: dict[str, Any] = {}
    for number, route in enumerate(list(panels)[:count], 1):
        panel = figure.add_subplot(rows, columns, number, title=route)
        panel.set_ylabel(comparison.metric.replace("_", " "))
        handles |= _draw(panel, axis, lines, panels[route])
    if others:
        legend = figure.legend(
            handles.values(), list(handles), loc="outside lower center", frameon=False
        )
        for text in legend.get_texts():
            text.set_parse_math(False)
    return figure


def _follows(key: str, leader: str, settings: Sequence[Setting]) -> bool:
    """Whether the leader's value settles the key's."""
    pairs = {(setting.values.get(leader), setting.values.get(key)) for setting in settings}
    return len(pairs) == len(dict(pairs))


def _draw(
    panel: Axes, axis: Axis, lines: Mapping[str, Sequence[Setting]], cells: Mapping[str, Cell]
) -> dict[str, Any]:
    """Draw one route's means with their standard deviations, and give the legend's entries."""
    handles = {}
    for index, (line, settings) in enumerate(lines.items()):
        aside = 0 if axis.numeric else 0.4 * ((index + 0.5) / len(lines) - 0.5)
        points = sorted(
            (axis.places[setting.values.get(axis.key, "")] + aside, cell.mean, cell.spread or 0)
            for setting in settings
            if (cell := cells.get(setting.name))
        )
        if points:
            x, y, spread = zip(*points, strict=True)
            style = "osD^v"[index % 5] + "-" * axis.numeric
            handles[line] = panel.errorbar(x, y, spread, fmt=style, color=f"C{index}", capsize=3)
    places = list(axis.places.values())
    if not axis.numeric:
        panel.set_xlim(-0.5, len(places) - 0.5)
    elif 0 < 4 * min(places) <= max(places):
        panel.set_xscale("log")
    labels = [value if len(value) <= 24 else f"…{value[-23:]}" for value in axis.places]
    slant: dict[str, Any] = {"rotation": 30, "ha": "right"} if len("".join(labels)) > 32 else {}
    panel.set_xticks(places, labels, parse_math=False, **slant)
    panel.xaxis.set_minor_locator(NullLocator())
    panel.set_xlabel(axis.key, parse_math=False)
    panel.grid(alpha=0.3)
    return handles
