"""The preconditioner for a Gram matrix plus noise: the part that landmarks explain, and the diagonal of the rest."""

from __future__ import annotations

import numpy as np

from mercer.arrays import Array, device_of, placed
from mercer.runtime.spans import spans
from mercer.runtime.threads import parallel_map
from mercer.solvers.linalg.conjugate_gradients import Operator
from mercer.solvers.linalg.factors import cho_solve, cholesky

_SLAB_ROWS = 1024
_JITTER = 1e-14  # of the core's trace, which is more than rounding takes from any of its eigenvalues


def preconditioner(factor: Array, diagonal: np.ndarray, is_seen: np.ndarray) -> Operator | None:
    """(factor factor' + diag(diagonal))⁻¹ by Woodbury's identity, or None if rounding has left that indefinite.

    It takes rows × columns. Each column keeps to the rows that `is_seen` marks, and is 0 in the others. Its time
    goes into reading the factor, so one in float32 is quicker.
    """
    device = device_of(factor)
    slabs = spans(len(factor), len(factor) if device else _SLAB_ROWS)
    columns_by_rows: dict[bytes, list[int]] = {}
    for column, rows in enumerate(is_seen.T):
        columns_by_rows.setdefault(rows.tobytes(), []).append(column)
    groups = [np.array(columns) for columns in columns_by_rows.values()]

    def moments(rows: slice | np.ndarray) -> Array:
        whitened = factor[rows] / np.sqrt(diagonal[rows, None])
        return whitened.T @ whitened

    total: Array = sum(parallel_map(moments, slabs))
    total += (1 + _JITTER * float(total.diagonal().sum())) * np.eye(len(total))

    def core(columns: np.ndarray) -> Array | None:
        unseen = np.flatnonzero(~is_seen[:, columns[0]])
        return cholesky(total - moments(unseen) if len(unseen) else total.copy())

    cores = parallel_map(core, groups)
    if any(own is None for own in cores):
        return None
    precisions, groups = placed(is_seen / diagonal[:, None], device), [placed(columns, device) for columns in groups]

    def precondition(vectors: Array) -> Array:
        scaled = precisions * vectors
        rounded = scaled.astype(factor.dtype, copy=False)
        weights: Array = sum(parallel_map(lambda slab: (factor[slab].T @ rounded[slab]).astype(np.float64), slabs))
        for columns, own in zip(groups, cores, strict=True):
            weights[:, columns] = cho_solve(own, weights[:, columns])
        weights = weights.astype(factor.dtype, copy=False)
        return scaled - precisions * np.vstack(parallel_map(lambda slab: factor[slab] @ weights, slabs))

    return precondition
