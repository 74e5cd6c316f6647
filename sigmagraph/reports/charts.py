"""The pictures on a run's page."""

import base64
import io
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import networkx as nx
import numpy as np
from matplotlib import colormaps
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize, to_hex
from matplotlib.figure import Figure

from sigmagraph.graph.budget import some_of
from sigmagraph.graph.paths import Hop
from sigmagraph.reports.scores import Scale

History = Sequence[Mapping[str, Any]]

PALETTE = colormaps["viridis"]  # readable in grey, and by colour-blind readers
MOST_LINES = 12  # in a panel, with a name each; more are drawn faintly behind their mean
MOST_FAINT = 60


def colours(scale: Scale, score: float) -> tuple[str, str]:
    """A background for a score, and the colour of text that shows on it."""
    share = scale.share(score)
    return to_hex(PALETTE(share)), "#000" if share > 0.55 else "#fff"


def scored_graph(
    graph: nx.DiGraph, scores: Mapping[Hop, float], paired: Collection[Hop], scale: Scale
) -> str:
    """The graph with each edge coloured by its score, and dashed unless it had pairs."""
    figure = Figure((5.6, 4.4) if len(graph) < 6 else (8, 6.8), layout="constrained")
    axes, places = figure.subplots(), nx.circular_layout(graph)
    edges = list(graph.edges)
    look: dict[str, Any] = {"ax": axes, "connectionstyle": "arc3,rad=0.12", "node_size": 3600}
    nx.draw_networkx_edges(
        graph,
        places,
        edges,
        edge_color=[
            colours(scale, scores[hop])[0] if hop in scores else "#bbbbbb" for hop in edges
        ],
        style=["solid" if hop in paired else "dashed" for hop in edges],
        width=3 if len(edges) <= MOST_LINES else 1.5,
        arrowsize=18,
        **look,
    )
    if len(edges) <= MOST_LINES:
        labels = {hop: scale.text(score, brief=scale.best == 1) for hop, score in scores.items()}
        nx.draw_networkx_edge_labels(graph, places, labels, rotate=False, **look)
    box = {"boxstyle": "round,pad=0.4", "facecolor": "white", "edgecolor": "#444444"}
    nx.draw_networkx_labels(graph, places, ax=axes, bbox=box, font_size=11, clip_on=False)
    axes.set(xlim=(-1.25, 1.25), ylim=(-1.15, 1.15))
    axes.set_axis_off()
    palette = PALETTE if scale.worst < scale.best else PALETTE.reversed()
    ends = Normalize(min(scale.worst, scale.best), max(scale.worst, scale.best))
    figure.colorbar(ScalarMappable(ends, palette), ax=axes, shrink=0.6)
    return _embedded(figure)


def curves(history: History, prefix: str, routes: Sequence[str], label: str) -> str:
    """Each route's metric by step. Many routes are drawn as their mean over a faint sample."""
    figure = Figure((5.4, 3 + 0.09 * min(len(routes), MOST_LINES)), layout="constrained")
    axes, named = figure.subplots(), len(routes) <= MOST_LINES
    for index, route in enumerate(some_of(routes, MOST_FAINT)):
        key = prefix + route
        points = [(record["step"], record[key]) for record in history if key in record]
        look: dict[str, Any] = {
            "label": route,
            "color": f"C{index}",
            "linestyle": "--" if index > 9 else "-",
        }
        look = look if named else {"color": "C0", "alpha": 0.15}
        marker = "." if len(points) < 4 else ""
        axes.plot(*zip(*points, strict=True), marker=marker, linewidth=1.2, **look)
    if not named:
        rows = [(e["step"], [e[prefix + r] for r in routes if prefix + r in e]) for e in history]
        means = [(step, np.mean(values)) for step, values in rows if values]
        axes.plot(*zip(*means, strict=True), "k.-", label=f"mean of {len(routes)} routes")
    axes.set(xlabel="step", ylabel=label)
    axes.grid(alpha=0.3)
    figure.legend(
        loc="outside lower center",
        ncols=2,
        frameon=False,
        fontsize=9.5,
        columnspacing=1,
        handlelength=1.5,
    )
    return _embedded(figure)


def shares(history: History, groups: Mapping[str, Sequence[str]]) -> str:
    """The share of the steps that the schedule gave to each group of routes."""
    figure = Figure((5.4, 3.4), layout="constrained")
    axes = figure.subplots()
    records = [record for record in history if any(key.startswith("share/") for key in record)]
    stacks = [
        [sum(record.get(f"share/{route}", 0) for route in routes) for record in records]
        for routes in groups.values()
    ]
    axes.stackplot([record["step"] for record in records], stacks, labels=list(groups))
    axes.set(xlabel="step", ylabel="share of the steps", ylim=(0, 1))
    axes.margins(x=0)
    figure.legend(loc="outside lower center", ncols=3, frameon=False, fontsize=9)
    return _embedded(figure)


def _embedded(figure: Figure) -> str:
    """The figure as the address of an image that holds it."""
    figure.savefig(buffer := io.BytesIO(), format="svg", metadata={"Date": None, "Creator": None})
    return "data:image/svg+xml;base64," + base64.b64encode(buffer.getvalue()).decode()
