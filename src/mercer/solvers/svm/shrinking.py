"""Which variables have settled on a bound, and can be set aside for a while."""

import numpy as np

from mercer.solvers.svm.iterate import Iterate, Optimality

_LEAST_VARIABLES = 1024  # up to here, a working set or two hold them all
_MOST_ACTIVE = 0.5  # of the variables: with more, the gain does not repay catching up on the rest
_REACH = 0.9  # the share of the violators that a variable must be farther from its threshold than, to have settled


def active(point: Iterate, state: Optimality) -> np.ndarray | None:
    """A mask of the variables to go on with; None if too few have settled."""
    if len(point.beta) <= _LEAST_VARIABLES or not point.beta.any():
        return None
    # The free variables' median is a steadier threshold than the middle of the two worst violators.
    free, split = point.dual.free(point.beta), point.dual.split
    votes = [-point.gradient[group][free[group]] for group in (slice(split), slice(split, None))]
    medians = [_quantile(own, 0.5) if len(own) else middle for own, middle in zip(votes, state.thresholds, strict=True)]
    reduced = point.reduced_gradient(medians)
    violating = point.dual.movable(point.beta, reduced, 0.0)
    mask = point.dual.movable(point.beta, reduced, _quantile(np.abs(reduced[violating]), _REACH))
    return mask if np.count_nonzero(mask) < _MOST_ACTIVE * len(mask) else None


def _quantile(values: np.ndarray, share: float) -> float:
    """NumPy's own takes longer to start than this takes to finish. `values` are reordered."""
    values.partition(place := int(share * len(values)))
    return values[place]
