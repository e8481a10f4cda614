"""The lengths of the shortest paths between all the nodes of graphs, by a breadth-first search from each."""

from collections.abc import Iterator

import numpy as np

from mercer.runtime.compiled import loop
from mercer.runtime.threads import checkpoint

_PAIRS_AT_ONCE = 1 << 20


def shortest_paths(arc_starts: np.ndarray, heads: np.ndarray, largest: int) -> Iterator[np.ndarray]:
    """Yield the sources, targets and lengths of the paths, as 3 × some of them, in the order of their sources.

    No node reaches more than `largest` nodes. Its path to itself is left out.
    """
    n_nodes, source = len(arc_starts) - 1, 0
    visitors = np.full(n_nodes, -1)
    while source < n_nodes:
        checkpoint()
        paths = np.empty((3, min(n_nodes * largest, _PAIRS_AT_ONCE + largest)), np.int64)
        source, count = _search(arc_starts, heads, source, largest, visitors, paths)
        yield paths[:, :count]


@loop
def _search(
    arc_starts: np.ndarray, heads: np.ndarray, source: int, largest: int, visitors: np.ndarray, paths: np.ndarray
) -> tuple[int, int]:
    """Search from `source` and the nodes after it while `paths` has room. Return the next source and the paths' count.

    The paths found are also the search's queue. `visitors` has the last source that reached each node.
    """
    count = 0
    while source < len(visitors) and count + largest <= paths.shape[1]:
        visitors[source] = source
        node, length, turn = source, 0, count
        while True:
            for arc in range(arc_starts[node], arc_starts[node + 1]):
                head = heads[arc]
                if visitors[head] != source:
                    visitors[head] = source
                    paths[0, count], paths[1, count], paths[2, count] = source, head, length + 1
                    count += 1
            if turn == count:
                break
            node, length = paths[1, turn], paths[2, turn]
            turn += 1
        source += 1
    return source, count
