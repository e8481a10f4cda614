"""Learning a kernel's parameters and the noise by the marginal likelihood."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from mercer.kernels.user.given import BlockFunction
from mercer.machines.process.bounds import warn_of_bounds
from mercer.machines.process.evidence import Evidence
from mercer.machines.process.starts import Starts
from mercer.solvers.process.ascent import MOST_STEPS, ascend
from mercer.solvers.process.marginal_likelihood import IndefiniteError

_FEW_ROWS, _SAMPLE_ROWS, _SAMPLE_SHARE = 700, 400, 0.2  # with more than few, the starts compete on a sample
_RESTART_RANGE = 30.0
_FAR_BELOW = 10.0  # the best log likelihood, for each target
_RETREAT, _MOST_RETREATS = 0.3, 8  # the share of the way to the best point that such a start moves, and how often
_RESTART_TOL, _ROUGH_TOL, _TOL, _FINISHING_TOL = 1e-3, 3e-5, 3e-7, 1e-12  # of a step's gain, for each target
_TIE = 0.01  # by which another start must beat the user's own
_BETTER_INFORMED = 10.0  # by which that may lead at the outset, for the other to be worth following
_LEAST_SIGNAL = 2.0  # in the log likelihood, over a model in which all is noise
_RENEWALS = 3
_JUDGED_ROWS = 20  # fewer may not show a signal that there is


def learn(
    evidence: Evidence, optimizer: Any, n_restarts: int, rng: np.random.Generator, ties: Any = None
) -> np.ndarray:
    """The best point that is found, at which the prior is left.

    `ties` is the precision matrix of a normal prior on the logarithms, about their start.
    """
    prior = evidence.prior
    if prior.theirs is None and isinstance(prior.kernel, BlockFunction):
        message = "The kernel is a plain function, so it is used, but not learned."
        warnings.warn(message, stacklevel=5)
    if not prior.is_free.any():
        return prior.start
    if callable(optimizer):
        point = _by_user(evidence, optimizer, n_restarts, rng)
    else:
        point, value = _in_stages(evidence, n_restarts, rng, ties)
        for _ in range(_RENEWALS):
            prior.move_to(point)
            if (renewed := evidence.renewed()) is None:
                break
            evidence = renewed
            point, value = _climbed(evidence, point, prior.box([prior.start, point], evidence.variance), ties, _TOL)
        if evidence.n >= _JUDGED_ROWS and value < evidence.without_signal() + _LEAST_SIGNAL:
            message = (
                "From every start, the process explains the targets no better than noise would. If the rows do tell "
                "something of them, try another kernel or wider bounds, and write 1.0 * kernel to learn a height."
            )
            warnings.warn(message, ConvergenceWarning, stacklevel=5)
    prior.move_to(point)
    warn_of_bounds(prior, point)
    return point


def _in_stages(evidence: Evidence, n_restarts: int, rng: np.random.Generator, ties: Any) -> tuple[np.ndarray, float]:
    if evidence.n <= _FEW_ROWS:
        # Programs for scikit-learn expect a gradient of 0 at its kernels, and with few rows that costs little.
        is_theirs = evidence.prior.theirs is not None
        point, value = _from_all_starts(evidence, n_restarts, rng, ties, _ROUGH_TOL if is_theirs else _TOL)
        if not is_theirs:
            return point, value
        box = evidence.prior.box([evidence.prior.start, point], evidence.variance)
        return _climbed(evidence, point, box, ties, _FINISHING_TOL, finishing=True)
    sample = evidence.on(np.sort(rng.permutation(evidence.n)[: max(_SAMPLE_ROWS, int(_SAMPLE_SHARE * evidence.n))]))
    rough = _from_all_starts(sample, n_restarts, rng, ties, _ROUGH_TOL)[0]
    start = Starts(evidence).promoted(rough, sample.n_rows)
    found = _climbed(evidence, start, evidence.prior.box([evidence.prior.start, start], evidence.variance), ties, _TOL)
    if found[1] < evidence.without_signal() + _LEAST_SIGNAL:  # the sample may have been too thin to show any
        return max(found, _from_all_starts(evidence, 0, rng, ties, _TOL), key=lambda each: each[1])
    return found


def _from_all_starts(
    evidence: Evidence, n_restarts: int, rng: np.random.Generator, ties: Any, tol: float
) -> tuple[np.ndarray, float]:
    """The user's, one that suits the data, and random ones."""
    prior, starts = evidence.prior, Starts(evidence)
    points = [starts.within_limits(prior.start), starts.scanned()]
    box = prior.box(points, evidence.variance)
    if starts.value(points[0]) > starts.value(points[1]) + _BETTER_INFORMED:
        points.pop()
    found = [_climbed(evidence, point, box, ties, tol) for point in points]
    for _ in range(n_restarts):
        top, height = max(found, key=lambda each: each[1])
        point = _drawn(points[-1], box, prior.theirs is not None, rng)
        # From far below, most of a climb would be the way back, which values alone find at less cost.
        for _ in range(_MOST_RETREATS):
            if starts.value(point) >= height - _FAR_BELOW * evidence.targets.size:
                break
            point = point * np.divide(top, point, where=point > 0, out=np.ones_like(point)) ** _RETREAT
        # Most end where another start has, so only one that leads is followed to the top.
        point, value = _climbed(evidence, point, box, ties, _RESTART_TOL)
        if value > height + _TIE:
            found.append(_climbed(evidence, point, box, ties, tol))
    best = max(found, key=lambda each: each[1] + _TIE * (each is found[0]))
    if best[1] == -np.inf:
        raise IndefiniteError
    return best


def _drawn(centre: np.ndarray, box: np.ndarray, anywhere: bool, rng: np.random.Generator) -> np.ndarray:
    """scikit-learn draws from the whole of a kernel's bounds."""
    low, high = box if anywhere else np.clip([centre / _RESTART_RANGE, centre * _RESTART_RANGE], *box)
    return low ** (shares := rng.random(len(centre))) * high ** (1 - shares)


def _climbed(
    evidence: Evidence, start: np.ndarray, box: np.ndarray, ties: Any, tol: float, finishing: bool = False
) -> tuple[np.ndarray, float]:
    point, free = np.clip(start, *box), box[0] < box[1]
    among_free, (low, high), log_box = np.ix_(free, free), box[:, free], np.log(box[:, free])
    if ties is not None:
        ties, origin = ties[among_free], np.log(np.clip(evidence.prior.start, *box)[free])

    def objective(logs: np.ndarray, informed: bool) -> tuple[float, np.ndarray, np.ndarray | None]:
        point[free] = np.minimum(np.maximum(np.exp(logs), low), high)
        try:
            value, gradient, information = evidence.value_and_gradient(point, informed)
        except IndefiniteError:
            return -np.inf, np.zeros(len(logs)), None
        information = None if information is None else information[among_free]
        if ties is None:
            return value, gradient[free], information
        pull = -ties @ (logs - origin)
        information = None if information is None else information + ties
        return value + pull @ (logs - origin) / 2, gradient[free] + pull, information

    logs, value, rests = ascend(objective, np.log(point[free]), log_box, tol * evidence.targets.size, finishing)
    if not (rests or finishing):
        message = f"The likelihood was still rising after {MOST_STEPS} steps. Fit again, starting from kernel_."
        warnings.warn(message, ConvergenceWarning, stacklevel=8)
    point[free] = np.where(logs <= log_box[0], low, np.where(logs >= log_box[1], high, np.exp(logs)))
    return point, value


def at_theta(evidence: Evidence, theta: Any, with_gradient: bool) -> Any:
    """The evidence at `theta`, in the form that scikit-learn's `log_marginal_likelihood` returns.

    A theta that ends with the kernel's numbers leaves the noises as they are.
    """
    matrix = evidence.prior.theta()
    of_kernel = int(np.sum(~matrix[evidence.prior.size :].any(axis=0)))
    if np.shape(theta) not in ((of_kernel,), matrix.shape[1:]):
        noises = f", and perhaps {matrix.shape[1] - of_kernel} for the noise" * (matrix.shape[1] > of_kernel)
        raise ValueError(f"theta must hold the logarithms of {of_kernel} parameters{noises}, but is {np.shape(theta)}.")
    matrix = matrix[:, : len(theta)]
    point = _point(evidence, matrix, theta)
    try:
        if not with_gradient:
            return np.float64(evidence.value(point))
        value, gradient, _ = evidence.value_and_gradient(point)
    except IndefiniteError:
        value, gradient = -np.inf, np.zeros(len(point))
    return (np.float64(value), gradient @ matrix) if with_gradient else np.float64(value)


def _point(evidence: Evidence, matrix: np.ndarray, theta: np.ndarray) -> np.ndarray:
    return np.where(matrix.any(axis=1), np.exp(matrix @ theta), evidence.prior.start)


def _by_user(
    evidence: Evidence, optimizer: Callable[..., Any], n_restarts: int, rng: np.random.Generator
) -> np.ndarray:
    """It takes a function to minimise, a theta and its bounds, and returns a theta and its value."""
    prior, matrix = evidence.prior, evidence.prior.theta()
    box = prior.box([prior.start], evidence.variance)

    def theta_of(point: np.ndarray) -> np.ndarray:
        return np.linalg.lstsq(matrix, np.log(np.where(point > 0, point, 1)))[0]

    def objective(theta: np.ndarray, eval_gradient: bool = True) -> Any:
        found = at_theta(evidence, theta, eval_gradient)
        return (-found[0], -found[1]) if eval_gradient else -found

    starts = [prior.start, *(_drawn(prior.start, box, prior.theirs is not None, rng) for _ in range(n_restarts))]
    bounds = np.column_stack([theta_of(side) for side in box])
    found = [optimizer(objective, theta_of(start), bounds=bounds) for start in starts]
    return _point(evidence, matrix, np.asarray(min(found, key=lambda each: each[1])[0]))
