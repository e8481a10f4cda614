"""Validation of what users pass to `fit` and `predict`."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn import utils
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_array, column_or_1d, validate_data

from mercer.checks import check_number, refuse
from mercer.gram.partitions import warn_if_unordered
from mercer.graphs import one_a_row
from mercer.kernels import Kernel
from mercer.runtime.spans import spans
from mercer.runtime.threads import parallel_map
from mercer.samples import Samples, as_numbers, as_samples, from_tensor, is_foreign_frame, take

_CHECKED_AT_ONCE = 1 << 19  # values
_ASYMMETRY = 1e-3  # of the largest value: more than rounding, even in a matrix that was saved as text


def validate_samples(machine: BaseEstimator, X: Any, *, numeric: bool, reset: bool, streamed: bool) -> Samples:
    """X as the engine takes it. Numbers become float64, unless they are `streamed` and so converted slab by slab."""
    X = from_tensor(X)
    if not numeric:
        foreign, X = is_foreign_frame(X), as_samples(X)
        if X.ndim == 0 or X.shape[0] == 0:
            raise ValueError("Found input with 0 samples, while a minimum of 1 is required.")
        parts = list(machine.kernel._walk()) if isinstance(machine.kernel, Kernel) else []
        if any(part._takes_graphs for part in parts) and not machine.kernel._selects_columns:
            return one_a_row(X)
        if X.ndim == 2 and (hasattr(X, "columns") or not any(part._takes_series for part in parts)):
            validate_data(machine, X, skip_check_array=True, reset=reset)
        # A user's function expects no pandas frame where it gave none.
        return X.to_numpy() if foreign and not isinstance(machine.kernel, Kernel) else X
    if _is_ready(X) and not hasattr(machine, "feature_names_in_"):  # scikit-learn's checks outlast a small prediction
        if reset:
            machine.n_features_in_ = X.shape[1]
        if X.shape[1] == machine.n_features_in_:
            return X
    if isinstance(X, list) and X and isinstance(X[0], str):
        as_numbers(X)  # its error points to the string kernels
    if type(X).__name__ == "RecordBatch":  # the one kind of frame whose names scikit-learn overlooks
        X = as_samples(X)
    dtype = X.dtype if streamed and isinstance(X, np.ndarray) and X.dtype.kind in "fiu" else np.float64
    X = validate_data(machine, X, accept_sparse="csr", dtype=dtype, reset=reset)
    return as_numbers(X) if sparse.issparse(X) else X


def _is_ready(X: Any) -> bool:
    if type(X) is not np.ndarray or X.dtype != np.float64 or X.ndim != 2 or not X.size:
        return False
    if X.size <= _CHECKED_AT_ONCE:
        return bool(np.isfinite(X).all())
    slabs = spans(len(X), _CHECKED_AT_ONCE // X.shape[1])
    return all(parallel_map(lambda rows: np.isfinite(X[rows]).all(), slabs, X.size))


def is_symmetric(K: Samples) -> bool:
    """Whether a precomputed training matrix is symmetric on a sample of its rows. It must be square."""
    n, width = K.shape
    if n != width:
        raise ValueError(f"Precomputed matrix must be a square matrix. Input is a {n}x{width} matrix.")
    step = n // 64 + 1
    rows = K[::step]
    return bool(abs(rows - K[:, ::step].T).max() <= _ASYMMETRY * abs(rows).max())


def validate_targets(machine: BaseEstimator, y: Any, n: int, *, numeric: bool, several: bool = False) -> np.ndarray:
    if y is None:
        raise ValueError(f"{type(machine).__name__} requires y to be passed, but the target y is None.")
    y = from_tensor(y)
    if not (type(y) is np.ndarray and y.ndim == 1 and y.dtype.kind in "iuf" and np.isfinite(y).all()):
        warn_if_unordered("y", y)
        refuse_missing(y)
        y = check_array(y, ensure_2d=False, dtype=None, input_name="y", estimator=machine)
        y = y if several else column_or_1d(y, warn=True)
    if len(y) != n:
        raise ValueError(f"Found input variables with inconsistent numbers of samples: X has {n} and y has {len(y)}.")
    if numeric and y.dtype != np.float64:
        return check_array(y, ensure_2d=False, dtype=np.float64, input_name="y", estimator=machine)
    return y


def refuse_missing(y: Any) -> None:
    """None, NaN or pandas' NA among objects, such as text labels."""
    labels = np.asarray(y)
    if labels.dtype == object and labels.ndim:
        for position, label in enumerate(labels.flat):
            if label is None or str(label != label) != "False":  # NA is neither equal to itself nor unequal
                row = np.unravel_index(position, labels.shape)[0]
                raise ValueError(f"Input y contains NaN or another missing value, at row {row}. Drop such rows.")


def validate_weights(sample_weight: Any, n: int, whole: bool = True) -> np.ndarray:
    """One float64 weight a row. A weight is a repeated row, so it cannot be negative; nor can the `whole` be 0."""
    if sample_weight is None:
        return np.ones(n)
    weights = signed_weights(sample_weight, n)
    if (weights < 0).any():
        raise ValueError(f"sample_weight is negative at row {np.argmax(weights < 0)}. Use 0 to leave a row out.")
    if whole and not weights.any():
        raise ValueError("Sample weights must contain at least one non-zero number.")
    return weights


def signed_weights(sample_weight: Any, n: int) -> np.ndarray:
    """A new array of one finite float64 number a row."""
    if np.isscalar(sample_weight):
        sample_weight = np.full(n, sample_weight)
    warn_if_unordered("sample_weight", sample_weight)
    weights = check_array(
        from_tensor(sample_weight), ensure_2d=False, dtype=np.float64, copy=True, input_name="sample_weight"
    )
    if weights.shape != (n,):
        raise ValueError(f"sample_weight has shape {weights.shape}, but there are {n} samples: give one weight each.")
    return weights


def weighted_rows(X: Samples, weights: np.ndarray) -> Samples:
    """A row of weight 0 is a dropped row, and so has no say in what a kernel reads from the data."""
    return X if weights.all() else take(X, np.flatnonzero(weights))


def validate_noise(noise: Any, n: int, name: str = "noise") -> np.ndarray:
    """One known variance a row."""
    warn_if_unordered(name, noise)
    variances = np.asarray(0.0 if noise is None else from_tensor(noise), np.float64)
    if variances.shape not in ((), (n,)):
        raise ValueError(f"{name} has shape {variances.shape}, but there are {n} samples: give one variance each.")
    if not (np.isfinite(variances) & (variances >= 0)).all():
        raise ValueError(f"{name} must hold finite variances of at least 0.")
    return np.broadcast_to(variances, n)


def check_jobs(n_jobs: Any) -> None:
    if n_jobs is not None:
        check_number("n_jobs", n_jobs, whole=True)
        if n_jobs == 0:
            raise refuse("n_jobs", 0, "None, a number of threads, or negative to count back from all cores")


def check_random_state(random_state: Any) -> None:
    if not isinstance(random_state, np.random.Generator | np.random.RandomState | None):
        check_number("random_state", random_state, least=0, most=2**32 - 1, whole=True)


def random_generator(random_state: Any) -> np.random.Generator:
    """None stands for a fixed seed: the same input and parameters give the same model."""
    if isinstance(random_state, np.random.Generator):
        return random_state
    return np.random.default_rng(0 if random_state is None else utils.check_random_state(random_state).randint(1 << 30))
