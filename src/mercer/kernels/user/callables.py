"""Telling what a plain function means as the kernel of ridge or PCA.

scikit-learn's SVMs call it with two sets of samples, and its ridge and PCA with one pair. Mercer's take both.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from mercer.formula.evaluation import reference
from mercer.kernels.base import Kernel
from mercer.kernels.user.given import BlockFunction
from mercer.kernels.user.pairwise import PairFunction
from mercer.samples import Samples, take

_AGREEMENT = 1e-4  # of the largest value: the function may compute in float32


def kernel_of_function(function: Callable[[Any, Any], Any], X: Samples) -> Kernel:
    """Try the function both ways on a few samples. Where both give the same values, whole sets are the faster way.

    A function of one pair may give a matrix of the right shape for two sets by accident, so shapes alone do not tell.
    """
    rows = np.linspace(0, X.shape[0] - 1, 5).astype(np.intp)
    first, second = take(X, rows[::4]), take(X, rows[1:4])
    of_pairs, of_sets = PairFunction(function), BlockFunction(function)
    by_pairs = _tried(of_pairs, first, second)
    if by_pairs is None:
        return of_sets  # if that fails too, the fit shows how
    by_sets = _tried(of_sets, first, second)
    if by_sets is not None and np.abs(by_sets - by_pairs).max() <= _AGREEMENT * np.abs(by_pairs).max():
        return of_sets
    return of_pairs


def _tried(kernel: Kernel, X: Samples, Z: Samples) -> np.ndarray | None:
    """The kernel's matrix, or None if the function cannot be called in that way."""
    try:
        return reference(kernel._formula(), X, Z)
    except Exception:  # a user's function may fail in any way on arguments that it does not expect
        return None
