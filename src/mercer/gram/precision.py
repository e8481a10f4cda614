"""How far float32 can be trusted. A sample speaks for *usual* rows; a *far* row's error is bounded from its norm."""

from __future__ import annotations

import numpy as np

PROBE_ROWS = 32
"""How many rows are computed in both precisions."""
_FAR = 4.0  # times the median exposure. A sample of rows meets exposures up to about here, but may miss any beyond
_UNIT = 2.0**-22  # of a row's exposure: four roundings


def probe_rows(diagonal: np.ndarray) -> np.ndarray:
    """An even sample, and the row with the largest values."""
    return np.append(np.arange(0, len(diagonal), max(1, len(diagonal) // PROBE_ROWS)), np.abs(diagonal).argmax())


def usual_exposure(exposure: np.ndarray) -> float:
    """The most that a usual row has."""
    return _FAR * float(np.partition(exposure, len(exposure) // 2)[len(exposure) // 2])


def far_errors(exposure: np.ndarray, usual: float, measured: float, size: float = 1.0) -> np.ndarray:
    """For each far row, a bound on the error in a sum of its values; 0 for the others.

    The sum's coefficients have the Euclidean length `size`, and its error on usual rows has been `measured`.
    """
    return np.where(exposure > usual, exposure * max(measured / usual if usual else 0, _UNIT * size), 0)
