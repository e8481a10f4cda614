"""Climbing a likelihood within a box, by quasi-Newton steps in a trust region.

Where parameters trade off against each other, as heights and widths do, a curvature that is estimated anew every few
steps takes a third of the steps of L-BFGS-B.
"""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np
from scipy.linalg.lapack import dsyev

MOST_STEPS = 500
_FINISHING_STEPS = 20
_FIRST_RADIUS, _RADIUS_RANGE = 1.5, (1e-7, 3.0)
_MOST_INFORMED = 64  # parameters: the information costs a product for each
_PARAMETERS_PER_STEP = 4  # so many products cost a small part of a step
_STIFF = 1e3  # a parameter with more curvature, as a period has, is rescaled, or its rounding would drown the others
_DAMPINGS = np.geomspace(1e-8, 1e12, 201)

Objective = Callable[[np.ndarray, bool], tuple[float, np.ndarray, np.ndarray | None]]
"""The value, the gradient and, if asked, an estimate of minus the Hessian. Outside its domain the value is −∞."""


def ascend(
    objective: Objective, point: np.ndarray, box: np.ndarray, tol: float, finishing: bool = False
) -> tuple[np.ndarray, float, bool]:
    """The point, its value, and whether no step is left that promises a gain of `tol`.

    A `finishing` climb starts near the top and takes few steps. There the updates find the true curvature, which a
    fresh estimate would spoil.
    """
    size, radius, (low, high) = len(point), _FIRST_RADIUS, box
    every = size // _PARAMETERS_PER_STEP + 1 if size <= _MOST_INFORMED else 0
    value, gradient, curvature = objective(point, bool(every))
    curvature = np.eye(size) * max(np.abs(gradient).max(), 1.0) if curvature is None else curvature
    for number in range(1, _FINISHING_STEPS if finishing else MOST_STEPS):
        free = (point > low) & (gradient <= 0) | (point < high) & (gradient >= 0)
        if value == -np.inf or not np.count_nonzero(free) or radius < _RADIUS_RANGE[0]:
            return point, value, True
        # Far below the top, every curvature is as large as the misfit.
        units = np.sqrt(np.maximum(curvature.diagonal() / max(_STIFF, -value), 1))
        step = _bounded_step(point, gradient, curvature, box, free, radius, units)
        promised = gradient @ step - step @ curvature @ step / 2
        if 0 <= promised < tol:
            return point, value, True
        trial = np.minimum(np.maximum(point + step, low), high)
        found, new_gradient, fresh = objective(trial, bool(every) and not finishing and number % every == 0)
        gain, length = found - value, math.sqrt(step @ step)
        if found > -np.inf:
            curvature = fresh if fresh is not None and gain > 0 else _updated(curvature, step, gradient - new_gradient)
        if gain > 0:
            point, value, gradient = trial, found, new_gradient
        if gain < promised / 10 or gain <= 0:
            radius = min(length, radius) / 3
        elif gain > promised / 2:
            radius = min(max(radius, 2 * length), _RADIUS_RANGE[1])
    return point, value, False


def _bounded_step(
    point: np.ndarray,
    gradient: np.ndarray,
    curvature: np.ndarray,
    box: np.ndarray,
    free: np.ndarray,
    radius: float,
    units: np.ndarray,
) -> np.ndarray:
    """The least damped Newton step within the radius, once each parameter's move is multiplied by its unit.

    Parameters that it takes out of the box stop at the wall.
    """
    step = np.zeros(len(point))
    while np.count_nonzero(free):
        rows, scales = curvature[free], units[free, None]
        values, axes, _ = dsyev(rows[:, free] / (scales * scales.T))
        axes /= scales
        step[free] = 0
        on_axes, values = (gradient[free] - rows @ step) @ axes, np.maximum(values, 0)
        move = on_axes / (values + _DAMPINGS[0])
        if move @ move > radius**2:
            moves = on_axes / (values + _DAMPINGS[:, None])
            move = moves[min(np.count_nonzero(np.einsum("ij,ij->i", moves, moves) > radius**2), len(moves) - 1)]
        step[free] = axes @ move
        reached = point + step
        inside = np.minimum(np.maximum(reached, box[0]), box[1])
        if not np.count_nonzero(outside := free & (inside != reached)):
            break
        step, free = inside - point, free & ~outside
    return step


def _updated(curvature: np.ndarray, step: np.ndarray, change: np.ndarray) -> np.ndarray:
    """By BFGS, with Powell's damping, which keeps it positive."""
    pushed = curvature @ step
    if (expected := step @ pushed) <= 0:
        return curvature
    if (seen := step @ change) < expected / 5:
        change = pushed + (change - pushed) * 0.8 * expected / (expected - seen)
    return curvature - np.outer(pushed, pushed) / expected + np.outer(change, change) / (step @ change)
