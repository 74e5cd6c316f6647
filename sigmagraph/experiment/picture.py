"""A picture of the graph, with each edge coloured by what teaches it."""

from pathlib import Path
from typing import Any

import networkx as nx
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from sigmagraph.graph.paths import Hop, Walk
from sigmagraph.training.plan import Plan

_STYLES: dict[str, tuple[str, Any]] = {  # the colours stay apart for colour-blind readers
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
    groups: list[set[Walk] | set[Hop]] = [paired, grounded - paired - fixed, fixed]
    groups.append(set(graph.edges) - grounded)
    side = min(4 + len(graph) / 2, 14)
    figure = Figure((side + 1.5, side), layout="constrained")
    axes = figure.subplots()
    places = nx.circular_layout(graph)
    legend = []
    for edges, (label, (colour, line)) in zip(groups, _STYLES.items(), strict=True):
        if edges:
            legend.append(Line2D([], [], color=colour, linestyle=line, label=label))
            nx.draw_networkx_edges(
                graph,
                places,
                sorted(edges),
                ax=axes,
                edge_color=colour,
                style=line,
                width=2,
                arrowsize=18,
                node_size=7000,
                connectionstyle="arc3,rad=0.1",
            )
    labels = {name: f"{name}\nlatent" for name in graph}
    for name in plan.experiment.written:
        labels[name] = (
            f"{name}\n{sum(len(each.rows) for each in plan.examples.get((name, name), [])):,} texts"
        )
    box = {"boxstyle": "round,pad=0.5", "facecolor": "white", "edgecolor": "#444444"}
    nx.draw_networkx_labels(graph, places, labels, ax=axes, bbox=box, font_size=11, clip_on=False)
    axes.set(xlim=(-1.3, 1.3), ylim=(-1.2, 1.2))
    axes.set_axis_off()
    figure.legend(handles=legend, loc="outside lower center", ncols=2, frameon=False)
    figure.savefig(path, format="png", dpi=100)
