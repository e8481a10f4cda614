"""The precision of a user's numbers. Machines compute in float64, but a transformer answers float32 in kind."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import Tags

from mercer.kernels.user.given import BlockFunction
from mercer.samples import Samples, is_foreign_frame, take


def number_type(X: Any) -> Any:
    """The NumPy type that holds all of X's columns; float64 where X does not tell."""
    if is_foreign_frame(X):
        X = X.slice(0, 0).to_pandas()
    kinds = set(X.dtypes) if hasattr(X, "dtypes") and X.ndim == 2 else {getattr(X, "dtype", None)}
    if kinds and all(isinstance(kind, np.dtype) and kind.kind in "biuf" for kind in kinds):
        return np.result_type(*kinds)
    return np.dtype(np.float64)


def like_input(result: Any, X: Any) -> Any:
    """A transformer's result, dense, sparse or lazy, in float32 if X is."""
    return result.astype(np.float32) if number_type(X) == np.float32 else result


def matrix_rounding(K: Any, given_as: np.dtype) -> float:
    """How far the eigenvalues of a matrix may have moved when it was held in a type shorter than float64."""
    if given_as.kind != "f" or given_as.itemsize >= 8:
        return 0.0
    # By Weyl's inequality no further than the error's norm, and each entry's error is in proportion to it.
    return float(np.finfo(given_as).eps) * float(np.linalg.norm(K.data if sparse.issparse(K) else K))


def relative_rounding(kernel: Any, X: Samples) -> float:
    """The relative error in the values of a user's function, which need not compute in float64."""
    if not isinstance(kernel, BlockFunction):
        return 0.0
    first = take(X, slice(1))
    kind = number_type(kernel.function(first, first))
    return float(np.finfo(kind).eps) if kind.kind == "f" else 0.0


class KeepsFloat32:
    """Tells scikit-learn that a transformer's results pass through `like_input`."""

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()  # type: ignore[misc]
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
