"""Preconditioned conjugate gradients, for several right-hand sides at once."""

from collections.abc import Callable

import numpy as np

from mercer.arrays import Array, host
from mercer.runtime.threads import checkpoint

Operator = Callable[[Array], Array]


def conjugate_gradients(
    multiply: Operator, precondition: Operator, rhs: Array, tol: float, max_steps: int
) -> tuple[Array, int]:
    """Solve A x = rhs for each column, until the residual in the preconditioner's norm has shrunk by `tol`.

    Return x and the number of steps, which is `max_steps` if that was too few or A proved indefinite.
    """
    solution, residual = np.zeros_like(rhs), rhs.copy()
    direction = precondition(residual)
    energy = host(np.sum(residual * direction, axis=0))
    goal = tol**2 * energy
    for steps in range(max_steps):
        checkpoint()
        open_ = energy > goal
        if not open_.any():
            return solution, steps
        product = multiply(direction)
        curvature = host(np.sum(direction * product, axis=0))
        if not (curvature[open_] > 0).all():
            break
        length = np.divide(energy, curvature, out=np.zeros_like(energy), where=open_)
        solution += length * direction
        residual -= length * product
        smoothed = precondition(residual)
        previous, energy = energy, host(np.sum(residual * smoothed, axis=0))
        direction = smoothed + np.divide(energy, previous, out=np.zeros_like(energy), where=open_) * direction
    return solution, max_steps
