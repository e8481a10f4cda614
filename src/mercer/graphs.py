"""Graphs as users give them, from NetworkX or as adjacency matrices, read into a few flat arrays."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from mercer.samples import Samples

_PLAIN = (str, bytes, int, float, np.bool_, np.integer, np.floating)


@dataclass(frozen=True)
class Graphs:
    """Several graphs as one, whose nodes are numbered through. An undirected edge is an arc each way."""

    node_starts: np.ndarray
    """Where each graph's nodes begin, and the last one's end."""
    arc_starts: np.ndarray
    """Where the arcs from each node begin, and the last one's end."""
    heads: np.ndarray
    """The node that each arc leads to."""
    node_labels: np.ndarray
    """Places in `labels`."""
    arc_labels: np.ndarray
    labels: list[str]
    """The distinct labels, each spelled so that only equal ones are spelled alike. No label is the empty string."""

    def __len__(self) -> int:
        return len(self.node_starts) - 1

    @property
    def owners(self) -> np.ndarray:
        """The graph of each node."""
        return np.repeat(np.arange(len(self)), np.diff(self.node_starts))


class _Graph(NamedTuple):
    degrees: list[int]
    heads: list[int]
    node_labels: list[Any]
    arc_labels: list[Any]


def is_networkx(value: Any) -> bool:
    """Whether it is one of NetworkX's graphs. That package is not imported for this."""
    return hasattr(value, "adjacency") and hasattr(value, "is_multigraph")


def is_plain_label(value: Any) -> bool:
    """Whether it is a string or a number, or a sequence of those."""
    if isinstance(value, tuple | list | np.ndarray):
        return all(map(is_plain_label, value.flat if isinstance(value, np.ndarray) else value))
    return isinstance(value, _PLAIN)


def are_graphs(X: np.ndarray) -> bool:
    """Whether the samples can only be meant as graphs. A dense matrix must be symmetric, and of zeros and ones."""

    def is_graph(given: Any) -> bool:
        if is_networkx(given) or sparse.issparse(given) or _is_labelled_matrix(given):
            return True
        is_symmetric = _is_nested(given) and np.array_equal(list(given), list(zip(*given, strict=False)))
        return is_symmetric and bool(np.isin(list(given), (0, 1)).all())

    return (X.ndim > 2 or X.dtype == object) and all(map(is_graph, one_a_row(X)))


def has_node_labels(X: Samples, name: str) -> bool:
    """Whether any node has that attribute, or any matrix comes with labels."""
    return any(
        any(name in own for own in graph.nodes.values()) if is_networkx(graph) else _is_labelled_matrix(graph)
        for graph in one_a_row(X)
    )


def read_graphs(X: Samples, node_label: str | None, edge_label: str | None) -> Graphs:
    """The labels come from the attributes of those names. A matrix has its entries as the labels of its edges."""
    graphs = []
    for row, graph in enumerate(one_a_row(X)):
        read = _from_networkx if is_networkx(graph) else _from_matrix
        graphs.append(read(graph, row, node_label, edge_label))

    def joined(field: str) -> list[Any]:
        return list(chain.from_iterable(getattr(graph, field) for graph in graphs))

    node_starts = np.cumsum([0, *(len(graph.degrees) for graph in graphs)])
    arc_starts = np.cumsum([0, *joined("degrees")])
    heads = np.array(joined("heads"), np.int64) + np.repeat(node_starts[:-1], np.diff(arc_starts[node_starts]))
    places = {"": 0}
    node_labels = _numbered(joined("node_labels"), places) if node_label else np.zeros(node_starts[-1], np.int64)
    arc_labels = _numbered(joined("arc_labels"), places) if edge_label else np.zeros(len(heads), np.int64)
    return Graphs(node_starts, arc_starts, heads, node_labels, arc_labels, list(places))


def one_a_row(X: Samples) -> np.ndarray:
    """The graphs in an array of one axis. Matrices of one size, and pairs, have come as further axes."""
    if sparse.issparse(X):
        raise ValueError("A graph kernel takes a list of graphs, but got one sparse matrix. Put it in a list.")
    X = np.atleast_1d(np.asarray(X))
    return np.fromiter(X[:, 0] if X.shape[1:] == (1,) else X, object, len(X))


def _from_networkx(graph: Any, row: int, node_label: str | None, edge_label: str | None) -> _Graph:
    neighbours = dict(graph.adjacency())
    places = dict(zip(neighbours, range(len(neighbours)), strict=True))
    if graph.is_multigraph():
        arcs = [[(head, edge) for head, edges in own.items() for edge in edges.values()] for own in neighbours.values()]
    else:
        arcs = [own.items() for own in neighbours.values()]
    node_labels, arc_labels = [], []
    if node_label:
        nodes = dict(iter(graph.nodes(data=True)))  # as a mapping, it would be asked node by node
        node_labels = _attribute([nodes[node] for node in neighbours], node_label, "node", row)
    if edge_label:
        arc_labels = _attribute([edge for own in arcs for _, edge in own], edge_label, "edge", row)
    return _Graph(list(map(len, arcs)), [places[head] for own in arcs for head, _ in own], node_labels, arc_labels)


def _attribute(owners: list[dict[str, Any]], name: str, kind: str, row: int) -> list[Any]:
    """That attribute of all the nodes, or of all the edges, of the graph in a row."""
    try:
        return [attributes[name] for attributes in owners]
    except KeyError:
        lacking = next(attributes for attributes in owners if name not in attributes)
    others = f"only {', '.join(map(repr, lacking)):.200}" if lacking else "no attributes"
    raise ValueError(
        f"The graph in row {row} lacks the {kind} label {name!r}: one of its {kind}s has {others}. "
        f"Name the attribute as {kind}_label, or give {kind}_label=None to use no labels."
    )


def _is_labelled_matrix(given: Any) -> bool:
    """Whether it is a pair of a matrix and labels, and not a matrix of two rows."""
    if not isinstance(given, tuple | list | np.ndarray) or len(given) != 2:
        return False
    return sparse.issparse(given[0]) or _is_nested(given[0])


def _is_nested(given: Any) -> bool:
    """Whether it is a sequence of sequences, or an empty one."""
    kinds = tuple | list | np.ndarray
    return isinstance(given, kinds) and (not len(given) or isinstance(given[0], kinds))


def _from_matrix(given: Any, row: int, node_label: str | None, edge_label: str | None) -> _Graph:
    matrix, labels = given if _is_labelled_matrix(given) else (given, None)
    matrix = _adjacency(matrix, row)
    n = matrix.shape[0]
    if node_label and labels is None and n:
        raise ValueError(
            f"The graph in row {row} lacks the node label {node_label!r}: it is a bare matrix. "
            "Give a pair of the matrix and its nodes' labels, or node_label=None to use no labels."
        )
    if labels is not None and len(labels) != n:
        raise ValueError(f"The graph in row {row} has {n} nodes, but {len(labels)} labels.")
    if isinstance(labels, Mapping):
        if labels.keys() != set(range(n)):
            raise ValueError(f"The labels of the graph in row {row} must have the keys 0 to {n - 1}, or be a list.")
        labels = [labels[node] for node in range(n)]
    node_labels = [] if labels is None else list(labels)
    arc_labels = matrix.data.tolist() if edge_label else []
    return _Graph(np.diff(matrix.indptr).tolist(), matrix.indices.tolist(), node_labels, arc_labels)


def _adjacency(given: Any, row: int) -> sparse.csr_array:
    """A square matrix with one entry for each arc."""
    try:
        is_nested = isinstance(given, np.ndarray) and given.dtype == object
        matrix = given if sparse.issparse(given) else np.array(given.tolist() if is_nested else given, np.float64)
    except (TypeError, ValueError):
        matrix = np.empty(())
    if matrix.shape == (0,):
        matrix = np.empty((0, 0))
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1]:
        found = f"an array of shape {matrix.shape}" if matrix.ndim else f"{given!r:.60}"
        raise ValueError(
            "A graph kernel takes a list of NetworkX graphs, of square adjacency matrices, or of pairs of a matrix "
            f"and its nodes' labels. But row {row} holds {found}."
        )
    matrix = sparse.csr_array(matrix, dtype=np.float64, copy=True)
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    if not np.isfinite(matrix.data).all():
        raise ValueError(f"The adjacency matrix in row {row} holds NaN or infinity. Write 0 where there is no edge.")
    return matrix


def _numbered(labels: list[Any], places: dict[str, int]) -> np.ndarray:
    """Each label's place among the spellings in `places`, to which new ones are added."""
    if not all(issubclass(kind, _PLAIN) for kind in set(map(type, labels))):
        return np.array([places.setdefault(_spelled(label), len(places)) for label in labels], np.int64)
    known = {label: places.setdefault(_spelled(label), len(places)) for label in dict.fromkeys(labels)}
    return np.fromiter(map(known.__getitem__, labels), np.int64, len(labels))


def _spelled(label: Any) -> str:
    """Equal labels are spelled alike, as are 1, 1.0 and NumPy's 1."""
    if not is_plain_label(label):
        raise ValueError(f"A graph's labels must be strings, numbers or sequences of those, but one is {label!r:.60}.")
    if isinstance(label, np.ndarray | np.generic):
        label = label.tolist()
    if isinstance(label, tuple | list):
        return f"({', '.join(map(_spelled, label))})"
    if isinstance(label, int) or (isinstance(label, float) and label.is_integer()):
        return str(int(label))
    return str.__repr__(label) if isinstance(label, str) else repr(label)
