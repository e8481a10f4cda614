"""An SVM on landmark features, by Newton's method on the primal, in passes over the data.

    minimise ½‖w‖² + total · b + Σ max(lo · e, hi · e),   where e = −(w · features + b + q)

This is the primal of the problem in `dual`. Each kink is rounded over a width that narrows until the rounding
costs less than the tolerance. Nothing is kept for a row between passes.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from mercer.arrays import Array, device_of, host, placed
from mercer.gram.landmarks import LandmarkSpan, Tile
from mercer.gram.source import Part, Source, Totals, row_hash
from mercer.runtime.threads import threaded_blas
from mercer.solvers.linalg.factors import cho_solve, cholesky

_HESSIAN_ROWS, _LEAST_HESSIAN_ROWS = 6, 4000  # for each landmark, and in all: a sample gives the curvature
_SAMPLE_GROWTH = 3  # of its share in one pass, lest a passing lack of rows in a kink lets in too many
_LENGTHS = np.append(0.5 ** np.arange(20), 0)  # of a step, all tried in one pass
_FIRST_WIDTH = 5  # units: at first nearly every row is in a kink, and the problem is least squares
_NARROWING = 0.3  # a faster one leaves Newton's method too far from the next optimum
_FAR = 5  # units: a row's loss counts only up to here in the objective's size, or a wild one would loosen `tol`
_DAMPING = 1e-3  # of one row's curvature, for the intercept, which has none while no row is in a kink
_ROUNDING, _LEAST_GAP = 1e-14, 1e-13  # of a sum; and of the losses if every row were a unit off
_SHIFTS = np.append(0, 2.0 ** np.arange(-10, 6))  # widths by which the intercept may rise to keep to `total`


class Loss(NamedTuple):
    terms: Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray, np.ndarray]]
    """From targets and weights to q, lo and hi: one row of each for every variable that a sample has."""
    unit: float
    """The scale of the decision values."""
    total: float = 0.0
    """The sum of β. If it is not 0, the upper bounds of the rows that have a loss add up to no more."""
    select: Callable[[Part], np.ndarray] | None = None


class Hyperplane(NamedTuple):
    coef: np.ndarray
    offset: float
    norm: float
    gap: float
    """An estimate of how far the objective is from its optimum."""
    passes: int
    converged: bool


def _rounded(excess: np.ndarray, lo: np.ndarray, hi: np.ndarray, width: float) -> tuple[np.ndarray, np.ndarray]:
    """Where each variable stands in its kink, from −½ to ½, and its rounded loss."""
    place = np.clip(excess / width, -0.5, 0.5)
    return place, ((lo + hi) / 2 + (hi - lo) * place) * excess - (hi - lo) * width * (place**2 - 0.25) / 2


def _visit(
    loss: Loss, coef: np.ndarray, offsets: np.ndarray, widths: tuple[float, float], share: float, tile: Tile
) -> Totals:
    """The losses along a step at the old width, less a constant; and the state at its end at the new one."""
    q, lo, hi = (placed(each, device_of(tile.values)) for each in loss.terms(tile.y, tile.weights))
    start, step = np.dot(coef, tile.values) + offsets[:, None]
    # Far from its kink a loss is linear, so moving the row nearer changes no difference, and saves their digits.
    reach = np.abs(step) + _FAR * loss.unit + _SHIFTS[-1] * widths[0]
    along = np.clip(-(start + q), -reach, reach) - _LENGTHS[:, None, None] * step
    losses = _rounded(along, lo, hi, widths[0])[1].sum(axis=(1, 2))
    excess = along[0]
    # When the width narrows, rows in a kink are taken to stay there. Newton's step then follows the solution's path.
    kinked = np.abs(excess) < widths[0] / 2
    place = np.where(kinked, excess / widths[1], np.sign(excess) / 2)
    beta, true_loss = (lo + hi) / 2 + (hi - lo) * place, np.maximum(lo * excess, hi * excess)
    curvature = ((hi - lo) * kinked).sum(axis=0) / widths[1]
    kept = np.flatnonzero((curvature > 0) & (row_hash(tile.numbers) < share))
    roots = np.sqrt(curvature[kept] / share)
    sample = [np.vstack([tile.values[:, kept], np.ones(len(kept))]) * roots] if len(kept) else []
    size = np.minimum(true_loss, (hi - lo) * _FAR * loss.unit).sum()
    outside = (excess > widths[1] * _SHIFTS[:, None]) @ hi[0] if loss.total else 0
    sums = size, (true_loss - beta * excess).sum(), (hi - lo).sum(), np.count_nonzero(curvature)
    return losses, np.dot(tile.values, beta.sum(axis=0)), beta.sum(), *sums, outside, sample


def fit_hyperplane(
    span: LandmarkSpan,
    source: Source,
    loss: Loss,
    offset: float,
    tol: float,
    max_passes: int,
    progress: Callable[[int, float], None] | None = None,
) -> Hyperplane:
    """Start from w = 0 and b = `offset`, and stop once the objective is within a share `tol` of its optimum."""
    point, step = np.append(np.zeros(span.size), offset), np.zeros(span.size + 1)
    most_rows = max(_HESSIAN_ROWS * span.size, _LEAST_HESSIAN_ROWS)
    widths, share = (_FIRST_WIDTH * loss.unit,) * 2, min(most_rows / source.n, 1.0)
    gap, converged, retried, shift = np.inf, False, False, 0.0
    for passes in range(1, max_passes + 1):
        both = np.array([point, step])
        visit = partial(_visit, loss, span.coefficients(both[:, :-1].T).T.copy(), both[:, -1], widths, share)
        totals = span.total(source, visit, loss.select)
        losses, sums, beta_sum, true_loss, rounding, mass, n_kinked, outside, sample = totals
        along = point + _LENGTHS[:, None] * step
        objectives = losses + np.sum(along[:, :-1] ** 2, axis=1) / 2 + loss.total * along[:, -1]
        best = int(objectives.argmin())
        if objectives[0] - objectives[best] > (objectives[-1] - objectives[best]) / 2 + _ROUNDING * abs(objectives[0]):
            # The full step overshot. Go to the best point on the way, and look again at the old width.
            shorter = step * _LENGTHS[-2] if best == len(along) - 1 and not retried else np.zeros_like(step)
            point, step, widths, retried = along[best], shorter, (widths[0],) * 2, bool(shorter.any())
            continue
        point, width = along[0], widths[1]
        gradient = np.append(point[:-1] - span.features(sums), loss.total - beta_sum)
        step = -_newton(span, sample, gradient, _DAMPING * mass / (source.n * loss.unit))
        if widths[0] == width:
            remaining = -gradient @ step / 2
            gap, size = rounding + remaining, point[:-1] @ point[:-1] / 2 + true_loss
            goal = max(tol * size, _LEAST_GAP * mass * loss.unit)
            if progress:
                progress(passes, gap / max(size, np.finfo(float).tiny))
            # Rounding leaves the rows in a kink on either side of it, and equal rows all on the same side.
            allowed = np.flatnonzero(outside <= loss.total * (1 + _LEAST_GAP))
            if converged := gap <= goal and len(allowed) > 0:
                shift = width * _SHIFTS[allowed[0]]
                break
            widths = width, width * _NARROWING if rounding > max(remaining, goal / 2) else width
        else:
            widths = width, width
        share = min(most_rows / max(n_kinked, 1), _SAMPLE_GROWTH * share, 1.0)
    weights, offset = point[:-1], point[-1] + shift
    return Hyperplane(span.coefficients(weights), offset, float(np.linalg.norm(weights)), gap, passes, converged)


def _newton(span: LandmarkSpan, sample: list[Array], gradient: np.ndarray, damping: float) -> np.ndarray:
    """Solve (D + Z Z') x = gradient, where Z holds the rows in a kink, and D is 1 but `damping` for the intercept."""
    scale = np.append(np.ones(span.size), damping**-0.5)
    if not sample:
        return gradient * scale**2
    n_rows = sum(piece.shape[1] for piece in sample)
    few = n_rows <= span.size  # then Woodbury's identity gives the smaller system

    def next_rows() -> np.ndarray:
        """The sample is the largest thing held, so it is used up a batch at a time."""
        count = 1 + np.searchsorted(np.cumsum([piece.shape[1] for piece in sample]), span.size, "right")
        rows = np.hstack(sample[:count])
        del sample[:count]
        rows[:-1], rows[-1] = span.features(rows[:-1]), rows[-1] * scale[-1]
        return rows

    with threaded_blas((n_rows, span.size)):
        rows = next_rows()
        system = rows.T @ rows if few else rows @ rows.T
        while sample:
            rows = next_rows()
            system += rows @ rows.T
        system.flat[:: len(system) + 1] += 1 + _ROUNDING * system.diagonal()
        solve, scaled = partial(cho_solve, cholesky(system)), scale * gradient
        return scale * host(scaled - rows @ solve(rows.T @ scaled) if few else solve(scaled))
