"""Classes of weight 0. A machine leaves them out, while LIBSVM keeps them in the model and never predicts them."""

from __future__ import annotations

import numpy as np

from mercer.machines.svm.pairs import slot
from mercer.machines.svm.parts import SvmParts


def pair_table(weighted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each pair of classes, whether it has a problem to solve, and its intercept if not.

    That is infinite for the class that has weight, or 0 if neither has.
    """
    first, second = weighted[np.array(np.triu_indices(len(weighted), 1))]
    return first & second, np.where(first == second, 0.0, np.where(first, np.inf, -np.inf))


def with_weightless(parts: SvmParts | None, weighted: np.ndarray, probability: bool) -> SvmParts:
    """A classifier over all classes, from that of the weighted ones, which is None if they are fewer than two."""
    k, kept = len(weighted), np.flatnonzero(weighted)
    solved, intercepts = pair_table(weighted)
    counts, sigmoids = np.zeros(k, np.int64), np.array([[-1.0], [0.0]]).repeat(len(solved), axis=1)
    dual_coef = np.zeros((k - 1, 0 if parts is None else parts.dual_coef.shape[1]))
    if parts is not None:
        assert parts.counts is not None
        counts[kept], intercepts[solved] = parts.counts, parts.intercepts
        own, slots = np.repeat(np.arange(len(kept)), counts[kept]), np.arange(len(kept) - 1)[:, None]
        dual_coef[slot(kept[own], kept[slots + (slots >= own)]), np.arange(len(own))] = parts.dual_coef
        if probability:
            sigmoids[:, solved] = parts.sigmoids
    vectors = np.empty((0, 0)) if parts is None else parts.vectors
    return SvmParts(vectors, dual_coef, intercepts, np.arange(k), counts, sigmoids if probability else None)
