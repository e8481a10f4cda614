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


def error_per_exposure(usual: float, measured: float, size: float = 1.0) -> float:
    """What bounds the error in a sum of a far row's values, when it is multiplied by that row's exposure.

    On usual rows the sum's error has been `measured`. Its coefficients on far rows add up to `size`.
    """
    return max(measured / usual if usual else _UNIT, _UNIT * size, np.finfo(np.float64).tiny)
