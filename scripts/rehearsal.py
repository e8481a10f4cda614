"""Small fits that between them call every compiled loop, with the types that users' fits call it with.

Running this file fills Numba's cache. The compiler uses one core, so the parts run in processes of their own.
"""

import warnings
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from typing import Any

import joblib
import numpy as np
import pandas as pd
from scipy import sparse

import mercer
from mercer import kernels

# Kernel values are float64 for few rows and float32 for many, and each precision has its own loops.
FEW, MANY = 900, 2400
THREADS = 2  # some loops serve only where there are several, however many cores this machine has


def _classes(n: int, width: int = 4) -> tuple[np.ndarray, np.ndarray]:
    X = np.random.default_rng(0).normal(size=(n, width))
    return X, np.digitize(X[:, 0], [-0.5, 0.5])


def _fit_svm(X: Any, y: np.ndarray, **parameters: Any) -> None:
    mercer.SVC(n_jobs=THREADS, **parameters).fit(X, y).predict(X)


def large_svms() -> None:
    _fit_svm(*_classes(MANY))
    X, y = _classes(MANY, 250)
    _fit_svm(X, y)
    _fit_svm(X > 0, y)


def small_svms() -> None:
    X, y = _classes(FEW)
    _fit_svm(X, y)
    _fit_svm(X * [1, 10, 100, 1000], X[:, 0] * X[:, 1] > 0, kernel="linear")  # SMO crawls, so Newton steps take over


def learned_kernels() -> None:
    hurried: dict[str, Any] = {"effort": "quick", "time_budget": 0.01, "n_jobs": THREADS}
    for n in (FEW // 10, MANY // 2):
        X, y = _classes(n)
        for machine in (mercer.LearnedKernelClassifier, mercer.LearnedKernelRegressor):
            machine(**hurried).fit(X, y)
    months = pd.DataFrame({"month": pd.date_range("2000", periods=48, freq="MS")})
    mercer.LearnedKernelRegressor(time="month", **hurried).fit(months, X[:48, 0].cumsum())


def other_kernels() -> None:
    laplacian = kernels.Laplacian()
    for n in (FEW, MANY):
        X, y = _classes(n)
        for kernel in (laplacian, kernels.BSpline(), kernels.BSpline(degree=5)):
            _fit_svm(X, y > 0, kernel=kernel)
        # Some columns are common and some rare, as words are.
        counts = np.random.default_rng(0).poisson(1 / np.arange(2, 302), (n, 300)) * X[:, :1]
        for rows in (counts, sparse.csr_array(counts)):
            _fit_svm(rows, y, kernel=kernels.Gaussian() * kernels.Cosine().on(list(range(200))))
    mercer.KernelRidge(kernel="rbf").fit(*_classes(2 * MANY))  # enough rows for conjugate gradients
    mercer.GaussianProcessRegressor(n_neighbors=5).fit(X[:50], y[:50]).predict(X[:5])
    mercer.GaussianProcessRegressor(kernels.Linear(), n_neighbors=5).fit(X[:50], y[:50])  # which no tree can search
    laplacian(sparse.eye_array(100))
    kernels.Spectrum()(["some text"])
    kernels.ShortestPath()([np.ones((2, 2))])
    kernels.GlobalAlignment()(list(X[:4, :, None]))


PARTS = [large_svms, small_svms, learned_kernels, other_kernels]


def rehearse(part: Callable[[], None]) -> None:
    with warnings.catch_warnings(action="ignore"):  # these fits need not be good
        part()


if __name__ == "__main__":
    with ProcessPoolExecutor(min(len(PARTS), joblib.cpu_count())) as processes:
        list(processes.map(rehearse, PARTS))
