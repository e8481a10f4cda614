"""Learning a kernel's parameters and the noise by the marginal likelihood."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from scipy import sparse
from scipy.optimize import minimize
from sklearn.exceptions import ConvergenceWarning

from mercer.checks import refuse
from mercer.gram.base import Gram
from mercer.gram.tiled import bind
from mercer.kernels import Gaussian, Kernel
from mercer.machines.hyperparameters import Hyperparameters
from mercer.samples import Samples, as_numbers
from mercer.solvers.process.marginal_likelihood import IndefiniteError, Posterior, posterior, sensitivity

_RANGE = 1e5  # by default a parameter stays within this factor of its start
_LEAST_NOISE = 1e-10  # of the targets' variance
_RESTART_RANGE = 30.0
_MOST_WIDTHS = 32
_MOST_STEPS = 500


def default_kernel(X: Samples, variance: float) -> Kernel:
    """A Gaussian as tall as the targets vary and as wide as the rows spread: in each feature, if they are few."""
    X = as_numbers(X)
    if sparse.issparse(X):
        X = sparse.csr_array(X)
        spreads = np.sqrt(np.maximum((X * X).mean(axis=0) - X.mean(axis=0) ** 2, 0))
    else:
        spreads = X.std(axis=0)
    if not 1 < len(spreads) <= _MOST_WIDTHS:
        return variance * Gaussian(float(np.linalg.norm(spreads)) or 1.0)
    return variance * Gaussian(np.where(spreads > 0, spreads, 1.0) * np.sqrt(len(spreads)))


class Likelihood:
    """The log marginal likelihood as a function of the logarithms of the kernel's parameters and, last, the noise.

    With `groups`, a second noise is common to the rows of each. Otherwise the kernel would narrow to tell them apart.
    """

    def __init__(
        self,
        kernel: Kernel,
        noise: float,
        X: Samples,
        targets: np.ndarray,
        row_noise: np.ndarray,
        groups: np.ndarray | None = None,
    ) -> None:
        self.parameters = Hyperparameters(kernel)
        self.kernel, self.X, self.targets, self.row_noise = self.parameters.kernel, X, targets, row_noise
        self.same_group = None if groups is None else groups[:, None] == groups
        self.noises = np.full(1 if groups is None else 2, noise)
        self.values = [*self.parameters.values, *map(np.array, self.noises)]
        self.paths = [f"kernel__{entry.path}" for entry in self.parameters.entries] + ["noise"] * len(self.noises)
        self.start = np.hstack(self.values)

    def move_to(self, point: np.ndarray) -> None:
        """Set the kernel and the noise from their values, not their logarithms."""
        self.parameters.move_to(point)
        self.noises = point[-len(self.noises) :].copy()

    def _posterior(self, gram: Gram) -> Posterior:
        shared = None if self.same_group is None else self.noises[1] * self.same_group
        return posterior(gram, self.targets, self.noises[0] + self.row_noise, shared)

    def value(self, point: np.ndarray) -> float:
        self.move_to(point)
        return self._posterior(bind(self.kernel, self.X, 0)).log_likelihood

    def __call__(self, point: np.ndarray) -> tuple[float, np.ndarray]:
        self.move_to(point)
        gram, gradient = self.parameters.bind(self.X)
        fitted = self._posterior(gram)
        weights = sensitivity(fitted)
        by_noises = [weights.diagonal().sum()]
        if self.same_group is not None:
            by_noises.append(2 * weights[np.triu(self.same_group)].sum() - by_noises[0])
        return fitted.log_likelihood, point * np.append(gradient(weights), by_noises)

    def limits(self, bounds: Mapping[str, Any]) -> np.ndarray:
        """The lower and the upper limit of every number. They are equal for one that is fixed."""
        if unknown := set(bounds) - set(self.paths):
            raise ValueError(
                f"bounds names {sorted(unknown)}, but the parameters that can be learned are {self.paths}."
            )
        limits = []
        for path, value in zip(self.paths, self.values, strict=True):
            start, given = value.ravel(), bounds.get(path)
            if given is None and path == "noise" and value:
                variance = float(np.mean(self.targets**2)) or float(value)
                limits.append(
                    np.array([np.minimum(start, _LEAST_NOISE * variance), _RANGE * np.maximum(start, variance)])
                )
            elif given is None:
                limits.append(np.array([start / _RANGE, start * _RANGE]))
            else:
                limits.append(_given_limits(path, given, start))
        return np.hstack(limits)


def _given_limits(path: str, given: Any, start: np.ndarray) -> np.ndarray:
    if isinstance(given, str) and given == "fixed":
        return np.array([start, start])
    try:
        low, high = (np.broadcast_to(np.asarray(limit, np.float64), start.shape) for limit in given)
        if ((low >= 0) & (low <= high) & (high > 0)).all():
            return np.array([np.maximum(low, 1e-100), np.minimum(high, 1e100)])
    except (TypeError, ValueError):
        pass
    raise refuse(f"bounds[{path!r}]", given, '"fixed" or a pair (low, high) with 0 <= low <= high')


def scan_widths(likelihood: Likelihood, limits: np.ndarray) -> None:
    """Start the default kernel at the likeliest of several widths, down to the spacing of the rows, and two noises.

    From a width that is too large, learning tends to end at the local optimum that calls everything noise.
    """
    n, n_features = likelihood.X.shape
    (height, *widths), noises = np.split(likelihood.start, [-len(likelihood.noises)])
    points = [
        np.clip([(1 - share) * height, *np.divide(widths, 3**thirds), *np.maximum(noises, share * height)], *limits)
        for thirds in range(1 + int(np.log(n) / np.log(3) / n_features))
        for share in (0, 0.7)
    ]
    likelihood.start = max(points, key=likelihood.value)


def maximise(likelihood: Likelihood, limits: np.ndarray, n_restarts: int, rng: np.random.Generator) -> None:
    """Leave `likelihood` at the best point that L-BFGS-B finds."""
    point, free = np.clip(likelihood.start, *limits), limits[0] < limits[1]
    box = np.log(limits[:, free])
    start = np.log(point[free])
    best_value, best_point = -np.inf, point.copy()

    def objective(logs: np.ndarray) -> tuple[float, np.ndarray]:
        nonlocal best_value, best_point
        point[free] = np.clip(np.exp(logs), *limits[:, free])
        try:
            value, gradient = likelihood(point)
        except IndefiniteError:
            if best_value == -np.inf:
                raise
            return -best_value + 1e3 * (1 + abs(best_value)), np.zeros(len(logs))  # makes the search step back
        if value > best_value:
            best_value, best_point = value, point.copy()
        return -value, -gradient[free]

    reach = np.log(_RESTART_RANGE)
    for run in range(1 + n_restarts if free.any() else 0):
        origin = rng.uniform(np.maximum(start - reach, box[0]), np.minimum(start + reach, box[1])) if run else start
        if not _descend(objective, origin, box):
            message = f"The likelihood was still rising after {_MOST_STEPS} steps. Fit again, starting from kernel_."
            warnings.warn(message, ConvergenceWarning, stacklevel=5)
    likelihood.move_to(best_point)


def _descend(objective: Callable[[np.ndarray], tuple[float, np.ndarray]], origin: np.ndarray, box: np.ndarray) -> bool:
    """Whether L-BFGS-B came to rest.

    Its first step is the gradient itself, which can leap to a corner of the box where the likelihood is flat.
    The variables are rescaled so that this step changes no parameter by more than a factor e.
    """
    first = objective(origin)
    unit = max(np.abs(first[1]).max(), 1.0) ** -0.5

    def rescaled(moves: np.ndarray) -> tuple[float, np.ndarray]:
        value, gradient = objective(origin + unit * moves) if moves.any() else first
        return value, unit * gradient

    options = {"maxiter": _MOST_STEPS, "maxcor": 30, "ftol": 1e-8, "gtol": 1e-4 * unit}
    bounds = (box - origin).T / unit
    return bool(minimize(rescaled, 0 * origin, jac=True, method="L-BFGS-B", bounds=bounds, options=options).status != 1)
