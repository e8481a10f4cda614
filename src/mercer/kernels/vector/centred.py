"""Linear kernels about the data's centre, for machines that ignore a shift of the origin.

An offset in the data would otherwise drown the kernel's values.
"""

from __future__ import annotations

import numpy as np
from scipy import sparse

from mercer.formula.expression import Node
from mercer.formula.leaves import Dot
from mercer.formula.views import Shift
from mercer.kernels.base import Kernel
from mercer.kernels.vector.dot import Linear
from mercer.samples import Samples, as_numbers


class CentredLinear(Linear):
    """⟨x − centre, z − centre⟩"""

    _continuous = ()

    def __init__(self, centre: np.ndarray) -> None:
        self.centre = centre

    def _formula(self) -> Node:
        return Dot().through((Shift(self.centre),))


def centred(kernel: Kernel, X: Samples) -> Kernel:
    """A linear kernel, with each `Linear` in it centred on the rows of X that it sees."""
    return kernel._each(X, lambda part, rows: CentredLinear(_centre(rows)) if type(part) is Linear else part)


def _centre(X: Samples) -> np.ndarray:
    """The mean in the columns that hold no zero. The others have no offset, and may stay sparse."""
    X = X if isinstance(X, np.ndarray) and X.dtype.kind in "fiu" else as_numbers(X)
    filled = np.bincount(X.indices, minlength=X.shape[1]) == X.shape[0] if sparse.issparse(X) else X.all(axis=0)
    return np.where(filled, np.ravel(X.sum(axis=0, dtype=np.float64)) / X.shape[0], 0.0)
