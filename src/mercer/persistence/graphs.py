"""NetworkX's graphs in a model file: their nodes, their edges, and those attributes that could be labels."""

from __future__ import annotations

from collections.abc import Iterator
from importlib.util import find_spec
from typing import Any

import numpy as np

from mercer.graphs import is_plain_label
from mercer.persistence.archive import Refusal

Columns = dict[str, list[Any]]
"""The values of each attribute, with None where a node or an edge lacks it."""


def graph_fields(graph: Any) -> dict[str, Any]:
    nodes, edges = list(graph), list(graph.edges(data=True))
    places = {node: place for place, node in enumerate(nodes)}
    return {
        "directed": graph.is_directed(),
        "multiple": graph.is_multigraph(),
        "nodes": _plain(nodes) if all(map(is_plain_label, nodes)) else list(range(len(nodes))),
        "edges": np.array([(places[tail], places[head]) for tail, head, _ in edges], np.int64).reshape(-1, 2),
        "of_nodes": _columns(list(graph.nodes.values())),
        "of_edges": _columns([attributes for _, _, attributes in edges]),
    }


def build_graph(
    directed: bool, multiple: bool, nodes: list[Any], edges: np.ndarray, of_nodes: Columns, of_edges: Columns
) -> Any:
    if find_spec("networkx") is None:
        raise Refusal("the model holds NetworkX's graphs. Install networkx to open it")
    import networkx as nx

    graph = ((nx.Graph, nx.DiGraph), (nx.MultiGraph, nx.MultiDiGraph))[multiple][directed]()
    graph.add_nodes_from(zip(nodes, _rows(of_nodes, len(nodes)), strict=True))
    for (tail, head), attributes in zip(edges.tolist(), _rows(of_edges, len(edges)), strict=True):
        graph.add_edges_from([(nodes[tail], nodes[head], attributes)])
    return graph


def _columns(rows: list[dict[Any, Any]]) -> Columns:
    """Any other value, such as an object of a chemistry package, is no label and so no part of the model."""
    names = dict.fromkeys(name for row in rows for name in row if isinstance(name, str))
    return {name: [_plain(row[name]) if is_plain_label(row.get(name)) else None for row in rows] for name in names}


def _plain(label: Any) -> Any:
    """A label in Python's own types, where it may have been of a subclass such as a named tuple."""
    if isinstance(label, np.ndarray | np.generic):
        return label.tolist()
    if isinstance(label, tuple | list):
        return (tuple if isinstance(label, tuple) else list)(map(_plain, label))
    if isinstance(label, str):
        return str.__str__(label)
    return next(kind for kind in (bool, int, float, bytes) if isinstance(label, kind))(label)


def _rows(columns: Columns, count: int) -> Iterator[dict[str, Any]]:
    for row in range(count):
        yield {name: values[row] for name, values in columns.items() if values[row] is not None}
