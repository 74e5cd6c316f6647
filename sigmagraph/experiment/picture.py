"""A picture of the graph, with each edge coloured by what teaches it."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import networkx as nx
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from sigmagraph.graph.paths import Hop, Walk
from sigmagraph.planning.plan import Plan

MOST_ARROWS = 30  # more of them hide each other, so the graph is drawn as its adjacency matrix
STYLES: dict[str, tuple[str, Any]] = {  # the colours stay apart for colour-blind readers
    "taught by pairs": ("#0072B2", "solid"),
    "taught through other edges": ("#E69F00", "dashed"),
    "a function": ("#009E73", "solid"),
    "not grounded": ("#999999", "dotted"),
}


def draw_graph(plan: Plan, path: Path) -> None:
    """Write the picture as a PNG file."""
    graph = plan.experiment.graph()
    paired = {w for route in plan.routes if route.kind == "supervised" for w in route.walks}
    fixed, grounded = plan.experiment.fixed, plan.grounded
    kinds: list[Collection[Walk]] = [paired, grounded - paired - fixed, fixed]
    kinds.append(set(graph.edges) - grounded)
    groups = {
        label: hops
        for label, kind in zip(STYLES, kinds, strict=True)
        if (hops := [hop for hop in graph.edges if hop in kind])
    }
    sizes = dict.fromkeys(graph, "latent")
    sizes |= {name: f"{plan.rows(name, name):,} texts" for name in plan.experiment.written}
    few = len(graph.edges) <= MOST_ARROWS
    side = min(4 + len(graph) / (2 if few else 7), 16)
    figure = Figure((side + 1.5, side), layout="constrained")
    legend = (_arrows if few else _matrix)(figure.subplots(), groups, sizes)
    figure.legend(handles=legend, loc="outside lower center", ncols=2, frameon=False)
    figure.savefig(path, format="png", dpi=100)


def _arrows(axes: Axes, groups: Mapping[str, list[Hop]], sizes: Mapping[str, str]) -> list[Any]:
    """Draw the languages on a circle, and give the legend's entries."""
    graph, legend = nx.empty_graph(sizes, nx.DiGraph), []
    places = nx.circular_layout(graph)
    for label, hops in groups.items():
        colour, line = STYLES[label]
        legend.append(Line2D([], [], color=colour, linestyle=line, label=label))
        nx.draw_networkx_edges(
            graph,
            places,
            hops,
            ax=axes,
            edge_color=colour,
            style=line,
            width=2,
            arrowsize=18,
            node_size=7000,
            connectionstyle="arc3,rad=0.1",
        )
    labels = {name: f"{name}\n{size}" for name, size in sizes.items()}
    box = {"boxstyle": "round,pad=0.5", "facecolor": "white", "edgecolor": "#444444"}
    nx.draw_networkx_labels(graph, places, labels, ax=axes, bbox=box, font_size=11, clip_on=False)
    axes.set(xlim=(-1.3, 1.3), ylim=(-1.2, 1.2))
    axes.set_axis_off()
    return legend


def _matrix(axes: Axes, groups: Mapping[str, list[Hop]], sizes: Mapping[str, str]) -> list[Any]:
    """Draw a row for each source and a column for each target, and give the legend's entries."""
    place = {name: number for number, name in enumerate(sizes)}
    pixels = np.ones((len(place), len(place), 3))
    for label, hops in groups.items():
        for source, target in hops:
            pixels[place[source], place[target]] = to_rgb(STYLES[label][0])
    axes.pcolormesh(pixels, edgecolors="white", linewidth=0.5)
    middles, font = np.arange(len(place)) + 0.5, 9 if len(place) <= 50 else 7
    axes.set_xticks(middles, list(sizes), rotation=90, fontsize=font)
    axes.set_yticks(middles, [f"{name} ({size})" for name, size in sizes.items()], fontsize=font)
    axes.tick_params(length=0, labeltop=True, labelbottom=False)
    axes.set(xlabel="to", ylabel="from", frame_on=False)
    axes.xaxis.set_label_position("top")
    axes.invert_yaxis()
    return [Patch(color=STYLES[label][0], label=label) for label in groups]
