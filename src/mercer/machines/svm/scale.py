"""The scale of an SVM's problem, by which its tolerance is judged."""

from __future__ import annotations

import numpy as np

from mercer.gram.base import Gram

_WILD = 20  # typical deviations from the median: Gaussian noise never gets so far
_TYPICAL_SHARES = 0.5, 0.75, 0.9, 0.97  # the typical deviation is the first of these quantiles that is not 0
_FINEST = 1e-9  # of the targets' size: a tolerance on a finer scale would be lost in their rounding
_SAMPLE = 32  # rows, which tell a kernel's mean to well within an order of magnitude


def tame(targets: np.ndarray) -> np.ndarray:
    """A mask of the targets that are not wild. An SVM heeds only on which side a wild one lies."""
    n = len(targets)
    deviations = np.abs(targets - np.partition(targets, n // 2)[n // 2])
    quantiles = np.sort(deviations)[[int(share * n) for share in _TYPICAL_SHARES]]
    return deviations <= _WILD * quantiles[np.argmax(quantiles > 0)]


def regression_unit(targets: np.ndarray, reach: float) -> float:
    """The range of the targets or `reach`, that of the function, whichever is less; but at most 1."""
    usual = targets[tame(targets)]
    spread = float(np.ptp(usual) or np.ptp(targets)) or 1.0
    return min(max(min(spread, reach), _FINEST * float(np.abs(usual).max())), 1.0)


def novelty_unit(gram: Gram, rows: np.ndarray, total: float) -> float:
    """A typical score if the coefficients' `total` were spread evenly over `rows`; but at most 1."""
    values = np.abs(gram.block(rows[:: len(rows) // _SAMPLE + 1]))
    own, count = values.trace(), len(values)
    mean = (values.sum() - own) / max(count * (count - 1), 1) + own / count / len(rows)
    return min(float(total * mean), 1.0) or 1.0


def largest_value(gram: Gram, weights: np.ndarray) -> float:
    """Of the kernel on the rows that have weight."""
    return float(np.abs(gram.diag()[weights > 0]).max()) or 1.0
