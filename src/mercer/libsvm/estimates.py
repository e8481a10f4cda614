"""What LIBSVM's -b 1 means for regression and for one class."""

from __future__ import annotations

import warnings

import numpy as np

from mercer.libsvm.header import N_DENSITY_MARKS


def laplace_scale(residuals: np.ndarray) -> float:
    """The scale of a Laplace distribution of the errors, leaving out those beyond five standard deviations."""
    sizes = np.abs(residuals)
    return float(sizes[sizes <= 5 * np.sqrt(2) * sizes.mean()].mean())


def density_marks(values: np.ndarray) -> np.ndarray | None:
    """The decision values at which the probability of being normal steps up by a tenth.

    They lie midway between quantiles of the training values on each side of 0 (Que and Lin, "One-class SVM
    probabilistic outputs").
    """
    values, half = np.sort(values), N_DENSITY_MARKS // 2
    outside = int(np.searchsorted(values, 0))
    inside, steps = len(values) - outside, np.arange(half)
    if min(outside, inside) < half:
        warnings.warn(f"no probabilities are fitted: they need {half} rows on each side of the boundary", stacklevel=2)
        return None
    edges = np.concatenate([values[steps * outside // half], [0], values[outside - 1 + (steps + 1) * inside // half]])
    return (edges[:-1] + edges[1:]) / 2


def normal_probability(values: np.ndarray, marks: list[float]) -> np.ndarray:
    return np.clip(np.searchsorted(marks, values, "right") / len(marks), 0.001, 0.999)
