"""Piecewise-linear features of single columns."""

from __future__ import annotations

import numpy as np

from mercer.runtime.compiled import loop


def ramp_features(
    X: np.ndarray, columns: np.ndarray, knots: np.ndarray, starts: np.ndarray, fills: np.ndarray
) -> np.ndarray:
    """Feature f reads X[:, columns[f]] and has the knots knots[starts[f]:starts[f + 1]].

    It climbs from 0 at the first to 1 at the last, by as much between any two, and takes `fills[f]` for NaN.
    With one knot it marks that value, and with none it marks NaN.
    """
    out = np.empty((len(X), len(columns)))
    _fill(np.require(X, np.float64, ["C", "W", "E"]), columns, knots, starts, fills, out)
    return out


@loop
def _fill(
    X: np.ndarray, columns: np.ndarray, knots: np.ndarray, starts: np.ndarray, fills: np.ndarray, out: np.ndarray
) -> None:
    for i in range(out.shape[0]):
        for f in range(out.shape[1]):
            x, first, last = X[i, columns[f]], starts[f], starts[f + 1] - 1
            if last < first:
                out[i, f] = x != x
            elif last == first:
                out[i, f] = x == knots[first]
            else:
                x, below = x if x == x else fills[f], first
                while below < last and x >= knots[below + 1]:
                    below += 1
                height = float(below - first)
                if below < last and x > knots[below]:
                    height += (x - knots[below]) / (knots[below + 1] - knots[below])
                out[i, f] = height if last - first == 1 else height / (last - first)
