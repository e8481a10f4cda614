"""Randomly pivoted Cholesky (Chen, Epperly, Tropp and Webber, 2022): K ≈ F F' from a few well-chosen columns."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dpstrf, dtrtri

from mercer.arrays import Array, host, placed
from mercer.gram.base import Gram
from mercer.runtime.spans import spans
from mercer.runtime.threads import parallel_map

_BLOCK, _FIRST_BLOCK = 128, 8  # pivots drawn at once: few at first, when each changes the odds most
_TILT = 1e-4  # keeps rounding from choosing among pivots that the scaling makes equal
_BAND = 1024  # rows of the factor in one task
_MULTIPLY_COST = 0.05  # nanoseconds
_NOVEL = 0.1  # a pivot is kept if this share of its residual survives the others drawn with it
_FACTOR_BYTES = 32  # for each entry of a factor that may take a quarter of the budget
_EXPLAINED = 1e-11  # of a row's own k(x, x): what is left below this is rounding


class LowRank(NamedTuple):
    pivots: np.ndarray
    factor: Array
    """F, rows × pivots, where the Gram matrix is. At the pivots' rows it is lower triangular."""
    residual: np.ndarray
    """The diagonal of K − F F'."""


def affordable_rank(gram: Gram) -> int:
    """The largest rank whose factor leaves most of the memory budget to the matrix's own values."""
    return gram.budget // (_FACTOR_BYTES * gram.n)


def pivoted_cholesky(gram: Gram, rank: int, rng: np.random.Generator, weights: np.ndarray | None = None) -> LowRank:
    """Draw pivots in proportion to what is still unexplained. There are fewer than `rank` if nothing is."""
    rank = int(min(rank, gram.n, gram.rank))
    residual = np.maximum(gram.diag(), 0)
    floor, everything = _EXPLAINED * residual, np.arange(gram.n)
    factor, pivots = np.empty((gram.n, rank), like=placed(floor[:1], gram.device)), np.empty(0, np.int64)
    while len(pivots) < rank:
        size = len(pivots)
        odds = np.where(residual > floor, residual, 0) * (1 if weights is None else weights)
        if not odds.any():
            break
        drawn = np.unique(rng.choice(gram.n, min(_BLOCK, max(size, _FIRST_BLOCK)), p=odds / odds.sum()))
        known, scale = factor[drawn, :size], np.sqrt(residual[drawn]) * (1 + _TILT * np.arange(len(drawn)))
        block = host(gram.tile(drawn) - known @ known.T) / np.outer(scale, scale)
        corner, order, count, _ = dpstrf(block, tol=_NOVEL, lower=True)
        if not count or block.diagonal().max() <= _NOVEL:
            residual[drawn] = 0
            continue
        count = min(count, rank - size)
        order = order[:count] - 1
        new, known = drawn[order], known[order]
        corner = np.tril(corner[:count, :count]) * scale[order, None]
        inverse = dtrtri(corner, lower=True)[0]

        def extend(span: slice) -> None:
            columns = (gram.tile(everything[span], new) - factor[span, :size] @ known.T) @ inverse.T  # noqa: B023
            factor[span, size : size + count] = columns  # noqa: B023
            residual[span] -= host(np.einsum("ij,ij->i", columns, columns))

        parallel_map(
            extend,
            spans(gram.n, gram.n if gram.device else _BAND),
            gram.n * count * (gram.cost + _MULTIPLY_COST * size),
        )
        factor[pivots, size : size + count], factor[new, size : size + count] = 0, corner
        residual[new] = 0
        pivots = np.concatenate([pivots, new])
    return LowRank(pivots, factor[:, : len(pivots)], np.maximum(residual, 0))
