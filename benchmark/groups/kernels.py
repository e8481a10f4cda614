"""What an SVC pays for a sum of kernels, and for a kernel that a user wrote."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from sklearn.metrics.pairwise import polynomial_kernel, rbf_kernel

from benchmark import cells, synthetic
from benchmark.case import Case, Entrant, Group, Record
from benchmark.fitting import Task, create, true_violation
from benchmark.optimality import KernelFunction

_CACHE_MEGABYTES = 500
_SIGMA = 2.0
_QUADRATIC = {"degree": 2, "gamma": 0.1, "coef0": 1}

_gaussian_values = partial(rbf_kernel, gamma=1 / (2 * _SIGMA**2))
_quadratic_values = partial(polynomial_kernel, **_QUADRATIC)


def _sum_values(X: np.ndarray, Z: np.ndarray) -> np.ndarray:
    return _gaussian_values(X, Z) + _quadratic_values(X, Z)


def _gaussian() -> Any:
    return create("mercer.kernels.Gaussian", sigma=_SIGMA)


def _quadratic() -> Any:
    return create("mercer.kernels.Polynomial", **_QUADRATIC)


def _users_gaussian() -> Any:
    from mercer.kernels import DistanceKernel

    class UsersGaussian(DistanceKernel):
        is_psd = True

        def profile(self, squared_distance: np.ndarray) -> np.ndarray:
            return np.exp(-squared_distance / 2)

    return UsersGaussian(sigma=_SIGMA)


def _entrant(rows: int, kernel: Callable[[], Any], reference: KernelFunction) -> Entrant:
    return Task(synthetic.loader(synthetic.clusters, rows, spread=1.5)).ours(
        lambda: create("mercer.SVC", kernel=kernel(), cache_size=_CACHE_MEGABYTES),
        partial(true_violation, kernel=reference),
    )


def _render(records: list[Record]) -> list[str]:
    rows = []
    for record in records:
        *baselines, judged = record["entrants"].values()
        slowest = max(baselines, key=lambda figures: figures.get("fit", np.inf))
        for name, figures in record["entrants"].items():
            ratio = cells.time_ratio(figures, slowest) if figures is judged else cells.BLANK
            measured = [cells.score(figures), cells.violation(figures), cells.memory(figures)]
            rows.append([name, cells.shape(record), cells.duration(figures), ratio, *measured])
    return [
        f"`SVC(cache_size={_CACHE_MEGABYTES})` on synthetic clusters. The ratio compares the sum with its slower part, "
        "and the subclass with the built-in kernel.",
        cells.table(["Kernel", "Rows × features", "Fit", "Ratio", "Accuracy", "KKT violation", "Peak MB"], rows),
    ]


_SUM = {
    "Gaussian": _entrant(50_000, _gaussian, _gaussian_values),
    "Quadratic": _entrant(50_000, _quadratic, _quadratic_values),
    "Gaussian + quadratic": _entrant(50_000, lambda: _gaussian() + _quadratic(), _sum_values),
}
_SUBCLASS = {
    "Built-in Gaussian": _entrant(30_000, _gaussian, _gaussian_values),
    "Five-line subclass": _entrant(30_000, _users_gaussian, _gaussian_values),
}
_CASES = [Case("kernel-sum", "a sum of two kernels", _SUM), Case("kernel-subclass", "a user's kernel", _SUBCLASS)]
GROUP = Group("kernels", "Composite and custom kernels", _CASES, _render)
