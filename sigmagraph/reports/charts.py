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

from sigmagraph.graph.paths import Hop

History = Sequence[Mapping[str, Any]]

SCALE = colormaps["viridis"]  # readable in grey, and by colour-blind readers
MOST_LINES = 12  # in a panel, with a name each; more are drawn faintly behind their mean


def colours(share: float) -> tuple[str, str]:
    """A background for a score from 0 to 1, and the text that shows on it."""
    return to_hex(SCALE(float(share))), "#000" if share > 0.55 else "#fff"


def scored_graph(graph: nx.DiGraph, scores: Mapping[Hop, float], paired: Collection[Hop]) -> str:
    figure = Figure((5.6, 4.4) if len(graph) < 6 else (8, 6.8), layout="constrained")
    axes, places = figure.subplots(), nx.circular_layout(graph)
    edges = list(graph.edges)
    look: dict[str, Any] = {"ax": axes, "connectionstyle": "arc3,rad=0.12", "node_size": 3600}
    nx.draw_networkx_edges(
        graph,
        places,
        edges,
        edge_color=[colours(scores[hop])[0] if hop in scores else "#bbbbbb" for hop in edges],
        style=["solid" if hop in paired else "dashed" for hop in edges],
        width=3 if len(edges) <= MOST_LINES else 1.5,
        arrowsize=18,
        **look,
    )
    if len(edges) <= MOST_LINES:
        labels = {hop: f"{score:.2f}" for hop, score in scores.items()}
        nx.draw_networkx_edge_labels(graph, places, labels, rotate=False, **look)
    box = {"boxstyle": "round,pad=0.4", "facecolor": "white", "edgecolor": "#444444"}
    nx.draw_networkx_labels(graph, places, ax=axes, bbox=box, font_size=11, clip_on=False)
    axes.set(xlim=(-1.25, 1.25), ylim=(-1.15, 1.15))
    axes.set_axis_off()
    figure.colorbar(ScalarMappable(Normalize(0, 1), SCALE), ax=axes, shrink=0.6)
    return _embedded(figure)


def curves(history: History, prefix: str, routes: Sequence[str], label: str) -> str:
    figure = Figure((5.4, 3 + 0.09 * min(len(routes), MOST_LINES)), layout="constrained")
    axes, named = figure.subplots(), len(routes) <= MOST_LINES
    for index, route in enumerate(routes):
        own = [(each["step"], each[prefix + route]) for each in history if prefix + route in each]
        look: dict[str, Any] = {
            "label": route,
            "color": f"C{index}",
            "linestyle": "--" if index > 9 else "-",
        }
        look = look if named else {"color": "C0", "alpha": 0.15}
        axes.plot(
            *zip(*own, strict=True), marker="." if len(own) < 4 else "", linewidth=1.2, **look
        )
    if not named:
        rows = [(e["step"], [e[prefix + r] for r in routes if prefix + r in e]) for e in history]
        means = [(step, np.mean(values)) for step, values in rows if values]
        axes.plot(*zip(*means, strict=True), color="black", label=f"mean of {len(routes)} routes")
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
    figure = Figure((5.4, 3.4), layout="constrained")
    axes = figure.subplots()
    records = [each for each in history if any(key.startswith("share/") for key in each)]
    stacks = [
        [sum(each.get(f"share/{route}", 0) for route in routes) for each in records]
        for routes in groups.values()
    ]
    axes.stackplot([each["step"] for each in records], stacks, labels=list(groups))
    axes.set(xlabel="step", ylabel="share of the steps", ylim=(0, 1))
    axes.margins(x=0)
    figure.legend(loc="outside lower center", ncols=3, frameon=False, fontsize=9)
    return _embedded(figure)


def _embedded(figure: Figure) -> str:
    figure.savefig(buffer := io.BytesIO(), format="svg", metadata={"Date": None, "Creator": None})
    return "data:image/svg+xml;base64," + base64.b64encode(buffer.getvalue()).decode()
