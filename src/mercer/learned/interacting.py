"""The interacting part on all rows: Newton steps from the additive part, each of which is ridge with the kernel."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from mercer.gram.expansion import Expansion
from mercer.gram.piecewise import Cells
from mercer.kernels import Kernel
from mercer.learned.blend import LeftOut
from mercer.learned.optimiser import KernelOptimiser
from mercer.learned.ridge import Probes, ridge_on

_PROBED_ROWS = 4500  # whose leave-one-out predictions calibrate the model
_DEPENDENT_ROWS = 2500  # in the one batch that does so, if rows depend on each other
_WORK_FOR_VALUES = 4  # they have less noise than classes, and take about so many times the iterations
_MOST_STEPS = 4
_SETTLED = 0.7  # the root mean square of a step, after which one more is enough


def fit_interacting(
    kernel: Kernel,
    noise: float,
    optimiser: KernelOptimiser,
    budget: float,
    rng: np.random.Generator,
    progress: Callable[[int, float], None],
) -> tuple[Expansion | Cells, LeftOut]:
    """The fitted functions, and predictions for a sample of the rows by fits that had not seen them.

    The functions are the interacting part's for each output, and then the overlap's. The kernel has a constant in it,
    and `budget` is in bytes.
    """
    rows = optimiser.rows
    sample = rows.rows.sample(_DEPENDENT_ROWS if rows.rows.dependence else _PROBED_ROWS, rng)
    probed = sample.positions[:0] if rows.rows.dependence else sample.positions
    n_outputs = len(rows.constant)
    work = n_outputs if rows.rows.has_classes else _WORK_FOR_VALUES
    ridge = ridge_on(kernel, noise, rows.rows.X, work, optimiser.effort, budget, rng, progress)
    fit_of_column = np.arange(len(rows.additive)).repeat(n_outputs)
    is_judged = (rows.unseen_by[:, None] == fit_of_column) & (fit_of_column > 0)
    rows = replace(rows, interacting=np.zeros(is_judged.shape))
    # Classes that share one curvature get one step. A second would not undo a left-out row's part in the first.
    for _ in range(0 if rows.likelihood.is_quadratic or n_outputs > 1 else _MOST_STEPS - 1):
        step = rows.linearised()
        fitted = ridge.fitted(step.targets, noise / step.weights, is_judged)
        moves, rows = (fitted - rows.interacting)[:, 0], replace(rows, interacting=fitted)
        if np.average(moves**2, weights=step.weights) < _SETTLED**2:
            break
    step = rows.linearised()
    targets, wanted = np.hstack([step.targets, rows.as_columns(rows.additive)]), np.tile(fit_of_column == 0, 2)
    solution = ridge.solve(targets, noise / step.weights, np.flatnonzero(wanted), Probes(probed, np.tile(is_judged, 2)))
    if not rows.rows.dependence:
        return solution.functions, LeftOut.of(rows.sampled(sample), probed, *np.hsplit(solution.left_out, 2))
    left_out = optimiser.left_out(rows.sampled(sample), _DEPENDENT_ROWS)
    return solution.functions, left_out._replace(positions=sample.positions[left_out.positions])
