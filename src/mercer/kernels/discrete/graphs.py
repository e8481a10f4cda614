"""Kernels on graphs: dot products of the counts of their subtrees or shortest paths.

A subtree or a path is known by a hash of 64 bits, which depends on nothing but itself. Among a hundred million
different ones, the chance that any two are confused is 1 in 3,000.
"""

from __future__ import annotations

from abc import abstractmethod
from hashlib import blake2b
from typing import Any, NamedTuple

import numpy as np

from mercer.backends.cpu.paths import shortest_paths
from mercer.backends.cpu.tokens import Tokens, Vocabulary
from mercer.checks import check_number, refuse
from mercer.graphs import Graphs, has_node_labels, read_graphs
from mercer.kernels.base import Kernel
from mercer.kernels.discrete.counts import CountKernel, tally
from mercer.samples import Samples

_USUAL_LABEL = "label"
_MOST_ITERATIONS = 100
_ODD = np.uint64(0x9E3779B97F4A7C15), np.uint64(0xBF58476D1CE4E5B9), np.uint64(0x94D049BB133111EB)  # SplitMix64's


class _Features(NamedTuple):
    """What has been found in some graphs, in the order of the graphs."""

    hashes: np.ndarray
    counts: np.ndarray
    owners: np.ndarray
    """The graph of each."""
    details: np.ndarray
    """A row for each, of the numbers that its name is made from."""


class GraphKernel(CountKernel):
    _takes_graphs = True
    node_label: str | None
    edge_label: str | None

    @abstractmethod
    def _features(self, graphs: Graphs) -> _Features: ...

    @abstractmethod
    def _name(self, graphs: Graphs, owner: int, details: list[int]) -> str:
        """A feature's name, from where it first occurs."""

    def _check(self) -> None:
        for name in ("node_label", "edge_label"):
            value = getattr(self, name)
            if not isinstance(value, str | None) or value == "":
                raise refuse(name, value, "the name of an attribute, or None")

    def _settled(self, X: Samples) -> Kernel:
        resolved = super()._settled(X)
        if self.node_label == "auto":
            resolved.set_params(node_label=_USUAL_LABEL if has_node_labels(X, _USUAL_LABEL) else None)
        return resolved

    def _read(self, X: Samples) -> Graphs:
        return read_graphs(X, self.node_label, self.edge_label)

    def _counts(self, graphs: Graphs, known: Vocabulary | None) -> tuple[Any, Vocabulary]:
        found = self._features(graphs)
        sizes = np.bincount(found.owners, minlength=len(graphs))
        return tally(_tokens(found.hashes), sizes, known, found.counts.astype(np.float64))

    def _feature_names(self, graphs: Graphs, vocabulary: Vocabulary) -> list[str]:
        found = self._features(graphs)
        firsts = np.unique(vocabulary.numbers(_tokens(found.hashes))[0], return_index=True)[1]
        return [self._name(graphs, found.owners[first], found.details[first].tolist()) for first in firsts]


class WeisfeilerLehman(GraphKernel):
    """The number of pairs of nodes, one from each graph, that look alike to a depth of 0, 1, … `n_iter` edges.

    Each iteration gives a node a new label, made of its own and those of its neighbours. The kernel is the dot product
    of the counts of all these labels (Shervashidze and others, 2011). In a directed graph, edges are followed forwards.

    Parameters
    ----------
    n_iter : int, default=3
        The iterations. With 0, only the nodes' own labels are counted.
    node_label : str or None, default="auto"
        The attribute that holds a node's label, or None for no labels. "auto" takes "label" if any node of the training
        set has it. Matrices get labels by coming as pairs, ``(matrix, labels)``.
    edge_label : str, optional
        The attribute that holds an edge's label. For a matrix, any name makes its entries the labels.

    Examples
    --------
    >>> from mercer.kernels import WeisfeilerLehman
    >>> edge, path = [[0, 1], [1, 0]], [[0, 1, 0], [1, 0, 1], [0, 1, 0]]
    >>> WeisfeilerLehman(n_iter=1)([edge, path])
    array([[ 8., 10.],
           [10., 14.]])
    """

    def __init__(self, n_iter: int = 3, node_label: str | None = "auto", edge_label: str | None = None) -> None:
        self.n_iter, self.node_label, self.edge_label = n_iter, node_label, edge_label

    def _check(self) -> None:
        super()._check()
        check_number("n_iter", self.n_iter, least=0, most=_MOST_ITERATIONS, whole=True)

    def _features(self, graphs: Graphs) -> _Features:
        labels, depths = _hashed_labels(graphs), int(self.n_iter) + 1
        colours, edges = [labels[graphs.node_labels]], labels[graphs.arc_labels]
        for _ in range(1, depths):
            # A sum does not depend on the order of the neighbours.
            totals = np.append(np.uint64(0), np.cumsum(_hashed(colours[-1][graphs.heads], edges)))
            colours.append(_hashed(colours[-1], np.diff(totals[graphs.arc_starts])))
        hashes = np.column_stack(colours).ravel()
        nodes_and_depths = np.indices((len(colours[0]), depths)).reshape(2, -1).T
        return _Features(hashes, np.ones(len(hashes)), graphs.owners.repeat(depths), nodes_and_depths)

    def _name(self, graphs: Graphs, owner: int, details: list[int]) -> str:
        node, depth = details
        label = _shown(graphs, graphs.node_labels[node])
        return f"{label}+{depth} at node {node - graphs.node_starts[owner]} of graph {owner}" if depth else label


class ShortestPath(GraphKernel):
    """The number of pairs of shortest paths, one from each graph, with equal lengths and equal labels at both ends.

    Each ordered pair of nodes that is connected has one path, whose length is its number of edges (Borgwardt and
    Kriegel, 2005). The time grows with the square of a graph's nodes.

    Parameters
    ----------
    node_label : str or None, default="auto"
        The attribute that holds a node's label, or None for no labels. "auto" takes "label" if any node of the training
        set has it. Matrices get labels by coming as pairs, ``(matrix, labels)``.
    edge_label : str, optional
        The attribute that holds an edge's label. Paths may then also end halfway along an edge, with its label. For a
        matrix, any name makes its entries the labels.

    Examples
    --------
    >>> from mercer.kernels import ShortestPath
    >>> edge, path = [[0, 1], [1, 0]], [[0, 1, 0], [1, 0, 1], [0, 1, 0]]
    >>> ShortestPath()([(edge, ["C", "O"]), (path, ["C", "C", "O"])])
    array([[2., 2.],
           [2., 8.]])
    """

    def __init__(self, node_label: str | None = "auto", edge_label: str | None = None) -> None:
        self.node_label, self.edge_label = node_label, edge_label

    def _read(self, X: Samples) -> Graphs:
        graphs = super()._read(X)
        return _subdivided(graphs) if self.edge_label else graphs

    def _features(self, graphs: Graphs) -> _Features:
        ends, owners = _hashed_labels(graphs)[graphs.node_labels], graphs.owners
        found = [_Features(ends[:0], owners[:0], owners[:0], np.empty((0, 3), np.int64))]
        for paths in shortest_paths(graphs.arc_starts, graphs.heads, int(np.diff(graphs.node_starts).max(initial=0))):
            sources, targets, lengths = paths
            hashes = _hashed(ends[sources] + lengths.view(np.uint64), ends[targets])
            # Paths are far more than their kinds, so equal ones within a graph are counted at once.
            keys = hashes + owners[sources].view(np.uint64)
            _, firsts, counts = np.unique(keys, return_index=True, return_counts=True)
            order = np.argsort(firsts)
            firsts = firsts[order]
            found.append(_Features(hashes[firsts], counts[order], owners[sources[firsts]], paths.T[firsts]))
        return _Features(*map(np.concatenate, zip(*found, strict=True)))

    def _name(self, graphs: Graphs, owner: int, details: list[int]) -> str:
        source, target, length = details
        first, last = (_shown(graphs, graphs.node_labels[node]) for node in (source, target))
        return f"{first} -{length / 2 if self.edge_label else length:g}- {last}"


def _subdivided(graphs: Graphs) -> Graphs:
    """The graphs with a node in the middle of each arc, which has the arc's label, marked as that of an edge."""
    n_nodes, n_arcs = len(graphs.node_labels), len(graphs.heads)
    # Each graph's new nodes follow its own.
    arcs_before = graphs.arc_starts[graphs.node_starts]
    nodes = np.arange(n_nodes) + arcs_before[graphs.owners]
    middles = np.arange(n_arcs) + np.repeat(graphs.node_starts[1:], np.diff(arcs_before))
    tails = np.append(nodes.repeat(np.diff(graphs.arc_starts)), middles)
    heads = np.append(middles, nodes[graphs.heads])[np.argsort(tails, kind="stable")]
    arc_starts = np.append(0, np.cumsum(np.bincount(tails, minlength=n_nodes + n_arcs)))
    node_labels = np.empty(n_nodes + n_arcs, np.int64)
    node_labels[nodes], node_labels[middles] = graphs.node_labels, len(graphs.labels) + graphs.arc_labels
    labels = graphs.labels + [f"edge {label}" for label in graphs.labels]
    return Graphs(graphs.node_starts + arcs_before, arc_starts, heads, node_labels, np.zeros_like(heads), labels)


def _hashed_labels(graphs: Graphs) -> np.ndarray:
    digests = (blake2b(label.encode(), digest_size=8).digest() for label in graphs.labels)
    return np.frombuffer(b"".join(digests), np.uint64)


def _hashed(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """A hash for each ordered pair of hashes."""
    mixed = (first ^ (first >> np.uint64(32))) * _ODD[0] + second
    mixed = (mixed ^ (mixed >> np.uint64(30))) * _ODD[1]
    mixed = (mixed ^ (mixed >> np.uint64(27))) * _ODD[2]
    return mixed ^ (mixed >> np.uint64(31))


def _tokens(hashes: np.ndarray) -> Tokens:
    """Each hash as a token of two letters."""
    return Tokens.of(hashes.view(np.uint32), 2 * np.arange(len(hashes)), 2)


def _shown(graphs: Graphs, label: int) -> str:
    return graphs.labels[label] or "node"
