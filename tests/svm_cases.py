"""Small seeded problems for the tests of the SVMs and the search."""

import numpy as np
from sklearn.base import is_classifier, is_regressor
from sklearn.datasets import load_svmlight_files
from sklearn.preprocessing import MinMaxScaler

from mercer import SVC, SVR, NuSVC, NuSVR, OneClassSVM

SVMS = [SVC, NuSVC, SVR, NuSVR, OneClassSVM]


def col(*values):
    return np.array(values, float)[:, None]


def problem(machine, n=60, width=3, n_classes=2, seed=0):
    """Noisy rows with targets of the kind that the machine, or a machine of that class, takes."""
    machine = machine() if isinstance(machine, type) else machine
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, width))
    z = np.sin(2 * X[:, 0]) + X[:, 1] + 0.4 * rng.standard_normal(n)
    if is_classifier(machine):
        return X, z.argsort().argsort() * n_classes // n
    return X, z if is_regressor(machine) else None


def values(model, X):
    return model.predict(X) if is_regressor(model) else model.decision_function(X)


def read(data, *names, scaled=False):
    """Dense X and y of each LIBSVM file; `scaled` is to [−1, 1] by the ranges of the first."""
    parts = load_svmlight_files([data / "libsvm" / name for name in names])
    parts[::2] = [X.toarray() for X in parts[::2]]
    if scaled:
        scaler = MinMaxScaler((-1, 1)).fit(parts[0])
        parts[::2] = [scaler.transform(X) for X in parts[::2]]
    return parts
