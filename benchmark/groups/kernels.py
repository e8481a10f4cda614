"""What an SVC pays for a sum of kernels, for a kernel that a user wrote, and for each value of other kernels."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from sklearn.metrics.pairwise import polynomial_kernel, rbf_kernel

from benchmark import cells, synthetic
from benchmark.case import Case, Entrant, Figures, Group, Record, Settings
from benchmark.fitting import Task, create, true_violation
from benchmark.measuring import ONCE, median_time
from benchmark.optimality import KernelFunction

_CACHE_MEGABYTES = 500
_ROUNDS = 15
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
    return Task(synthetic.loader(synthetic.clusters, rows, spread=1.5)).entrant(
        lambda: create("mercer.SVC", kernel=kernel(), cache_size=_CACHE_MEGABYTES),
        partial(true_violation, kernel=reference),
    )


def _values(settings: Settings) -> Figures:
    """Nanoseconds for one value in a prediction. The kernels take turns, so that a slow spell meets them all."""
    from mercer.kernels import parse

    data = synthetic.loader(synthetic.clusters, 10_000, test_rows=40_000)(settings)
    models = {text: create("mercer.SVC", kernel=parse(text)).fit(data.X, data.y) for text in _PER_VALUE}
    times: dict[str, list[float]] = {text: [] for text in models}
    for _ in range(_ROUNDS):
        for text, model in models.items():
            seconds = median_time(partial(model.decision_function, data.X_test), ONCE)[0]
            times[text].append(1e9 * seconds / (len(model.support_) * len(data.X_test)))
    return {"nanoseconds": {text: float(np.median(each)) for text, each in times.items()}}


def _render(records: list[Record]) -> list[str]:
    fits = [record for record in records if _IN_TURNS not in record["entrants"]]
    values = [record["entrants"][_IN_TURNS] for record in records if record not in fits]
    return (_render_fits(fits) if fits else []) + [line for figures in values for line in _render_values(figures)]


def _render_values(figures: Figures) -> list[str]:
    times = figures.get("nanoseconds", {})
    rows = [[f"`{text}`", f"{time:.2f} ns", f"{time / times[_PER_VALUE[0]]:.2f}×"] for text, time in times.items()]
    return [
        "One kernel value in an SVC's `decision_function`, on 10 features.",
        cells.table(["Kernel", "Time", "Over the Gaussian"], rows),
    ]


def _render_fits(records: list[Record]) -> list[str]:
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
_IN_TURNS = "In turns"
_PER_VALUE = (
    "gaussian(2)",
    "gaussian(2).on([0, 1, 2, 3, 4, 5, 6, 7, 8])",
    *(f"matern(2, nu={nu})" for nu in (0.5, 1.5, 2.5)),
    *(f"rationalquadratic(2, alpha={alpha})" for alpha in (1, 2.5)),
    "gaussian(2) + polynomial(degree=2, coef0=1, gamma=0.1)",
)
_CASES = [
    Case("kernel-sum", "a sum of two kernels", _SUM),
    Case("kernel-subclass", "a user's kernel", _SUBCLASS),
    Case("kernel-values", "one value of several kernels", {_IN_TURNS: _values}),
]
GROUP = Group("kernels", "Composite and custom kernels", _CASES, _render)
