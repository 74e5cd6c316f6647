"""A run as a graph with its scores, for networkx and for DGL."""

import math
import os
from typing import Any

import networkx as nx
import torch

from sigmagraph.errors import needing
from sigmagraph.evaluation.metrics import METRICS
from sigmagraph.graph.paths import name_of
from sigmagraph.runs.folder import RunFolder


def scored_graph(folder: RunFolder) -> nx.DiGraph:
    """Nodes have `vocabulary` and `rows`; edges `grounded`, `rows`, `scored_rows` and metrics.

    `rows` counts training rows, and is None if the run did not count them.
    """
    info, results = folder.info(), folder.results()
    graph, grounded = nx.DiGraph(split=results["split"]), set(info.grounded)
    absent = 0 if info.rows else None
    for name, language in folder.languages().items():
        rows = info.rows.get(name_of((name, name)), absent)
        graph.add_node(name, vocabulary=len(language.vocabulary.tokens), rows=rows)
    for hop in folder.spec().graph().edges:
        scores = results["routes"].get(name_of(hop), {})
        graph.add_edge(
            *hop,
            grounded=hop in grounded,
            rows=info.rows.get(name_of(hop), absent),
            scored_rows=scores.get("rows", 0),
            **{metric: scores[metric] for metric in METRICS if metric in scores},
        )
    return graph


def to_dgl(graph: nx.DiGraph) -> Any:
    """A scored graph as a `dgl.DGLGraph`, with its nodes and edges in the same order."""
    os.environ.setdefault("DGLBACKEND", "pytorch")
    with needing("dgl"):
        import dgl
    ends = torch.tensor([list(map(list(graph).index, hop)) for hop in graph.edges])
    converted = dgl.graph((ends[:, 0], ends[:, 1]), num_nodes=len(graph))
    for name in *METRICS, "grounded":
        values = [value for _, _, value in graph.edges(data=name, default=math.nan)]
        converted.edata[name] = torch.tensor(values, dtype=torch.float32)
    converted.ndata["vocabulary"] = torch.tensor([n for _, n in graph.nodes(data="vocabulary")])
    return converted
