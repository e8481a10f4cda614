"""k-means in feature space: minimise Σ w ‖φ(x) − its cluster's mean‖², by Lloyd's method from k-means++ seeds."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from mercer.gram.base import Gram
from mercer.runtime.threads import checkpoint

_TIE = 1e-13  # of the largest k(x, x): a row does not move for a gain that may be rounding


class Clustering(NamedTuple):
    labels: np.ndarray
    medoids: np.ndarray
    """Each cluster's row nearest to its mean."""
    means: np.ndarray
    """Clusters × rows: each row's share in the mean."""
    mean_norms: np.ndarray
    """‖mean‖² for each cluster."""
    inertia: float
    steps: int
    converged: bool


def membership(labels: np.ndarray, weights: np.ndarray, n_clusters: int) -> np.ndarray:
    """Rows × clusters: each row's weight under its own cluster."""
    matrix = np.zeros((len(labels), n_clusters))
    matrix[np.arange(len(labels)), labels] = weights
    return matrix


def cluster(gram: Gram, weights: np.ndarray, n_clusters: int, max_steps: int, rng: np.random.Generator) -> Clustering:
    """One run. No cluster is empty, given that at least `n_clusters` rows have weight."""
    diagonal, everything = gram.diag(), np.arange(gram.n)
    tie = _TIE * np.abs(diagonal).max()
    labels, distances = _seeded(gram, diagonal, weights, n_clusters, tie, rng)
    _fill_empty(labels, distances, weights, n_clusters)
    members = membership(labels, weights, n_clusters)
    sums = gram.dot(everything, members)
    for steps in range(1, max_steps + 1):
        checkpoint()
        sizes = members.sum(axis=0)
        norms = np.einsum("ij,ij->j", members, sums) / sizes**2
        scores = norms - 2 * sums / sizes
        own, nearest = scores[everything, labels], scores.argmin(axis=1)
        distances = np.maximum(diagonal + own, 0)
        proposed = np.where(scores[everything, nearest] < own - tie, nearest, labels)
        _fill_empty(proposed, distances, weights, n_clusters)
        moved = np.flatnonzero(proposed != labels)
        if not len(moved) or steps == max_steps:
            break
        # Only the rows that moved need their kernel values again.
        entered = membership(proposed[moved], weights[moved], n_clusters)
        sums += gram.dot(moved, entered - members[moved])
        labels, members[moved] = proposed, entered
    medoids = np.where(members > 0, distances[:, None], np.inf).argmin(axis=0)
    return Clustering(labels, medoids, (members / sizes).T, norms, float(weights @ distances), steps, not len(moved))


def _seeded(
    gram: Gram, diagonal: np.ndarray, weights: np.ndarray, n_clusters: int, tie: float, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Greedy k-means++: each row's nearest seed, and its squared distance from it."""
    everything = np.arange(gram.n)
    labels, nearest = np.zeros(gram.n, np.int64), np.full(gram.n, np.inf)
    for number in range(n_clusters):
        odds = weights * nearest if number else weights
        if not odds.any():
            break
        trials = rng.choice(gram.n, 2 + int(np.log(n_clusters)) if number else 1, p=odds / odds.sum())
        distances = np.maximum(diagonal[trials, None] + diagonal - 2 * gram.block(trials, everything), 0)
        best = distances[(np.minimum(distances, nearest) @ weights).argmin()]
        labels[best < nearest - tie] = number
        nearest = np.minimum(nearest, best)
    return labels, nearest


def _fill_empty(labels: np.ndarray, distances: np.ndarray, weights: np.ndarray, n_clusters: int) -> None:
    """Give each empty cluster the worst-served row that another cluster can spare."""
    counts = np.bincount(labels[weights > 0], minlength=n_clusters)
    for empty in np.flatnonzero(counts == 0):
        row = np.where((weights > 0) & (counts[labels] > 1), distances, -1).argmax()
        counts[labels[row]] -= 1
        labels[row], counts[empty] = empty, 1
