"""Telling random graphs from small worlds of the same size, given as adjacency matrices."""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.model_selection import cross_val_score

from mercer import SVC, KernelPCA
from mercer.kernels import ShortestPath, WeisfeilerLehman

rng, nodes = np.random.default_rng(0), 24


def ring(rewired):
    """Each node joined to its two neighbours on each side, with a share of the edges then moved at random."""
    tails = np.arange(nodes).repeat(2)
    steps = np.where(rng.random(2 * nodes) < rewired, rng.integers(1, nodes, 2 * nodes), np.tile([1, 2], nodes))
    matrix = np.zeros((nodes, nodes))
    matrix[tails, (tails + steps) % nodes] = 1
    return np.maximum(matrix, matrix.T)


shares = {"small world": 0.15, "random": 0.7}
kinds = np.repeat(list(shares), 80)
graphs = [ring(shares[kind]) for kind in kinds]

figure, panels = plt.subplot_mosaic("acd;bcd", figsize=(12, 4.5), layout="constrained", width_ratios=(1, 2, 2))
places = np.exp(2j * np.pi * np.arange(nodes) / nodes)
for ax, row, colour in (panels["a"], 0, "C0"), (panels["b"], -1, "C1"):
    ends = places[np.array(np.triu(graphs[row]).nonzero())]
    ax.plot(ends.real, ends.imag, "o-", color=colour, linewidth=0.8, markersize=3)
    ax.set(title=kinds[row], aspect="equal")
    ax.set_axis_off()

for ax, kernel in (panels["c"], WeisfeilerLehman(n_iter=2)), (panels["d"], ShortestPath()):
    coordinates = KernelPCA(2, kernel=kernel.normalized()).fit_transform(graphs)
    for kind in shares:
        ax.scatter(*coordinates[kinds == kind].T, s=14)
    accuracy = cross_val_score(SVC(kernel=kernel.normalized(), C=100), graphs, kinds).mean()
    ax.set(title=f"{type(kernel).__name__}: an SVM gets {accuracy:.0%} right", xlabel="component 1")
plt.show()
