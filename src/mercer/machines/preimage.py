"""Pre-images for kernel PCA: ridge regression from coordinates back to samples (Bakır, Weston and Schölkopf, 2004)."""

import numpy as np

from mercer.gram.expansion import Expansion
from mercer.gram.tiled import bind
from mercer.kernels import Gaussian, Kernel
from mercer.runtime.memory import budget
from mercer.samples import Samples, as_dense, as_numbers
from mercer.solvers.least_squares.exact import fastest_inverse, fit_ridge


def fit_preimage(
    kernel: Kernel, coordinates: np.ndarray, X: Samples, alpha: float, cache_size: float | None
) -> Expansion:
    """Uses the model's own kernel, or a Gaussian where that cannot apply to coordinates (per-feature widths, say)."""
    try:
        targets = as_dense(as_numbers(X))
    except ValueError:
        raise ValueError("Pre-images exist only for numeric samples. Set fit_inverse_transform=False.") from None
    try:
        kernel._points(coordinates)
    except ValueError:
        kernel = Gaussian(float(np.sqrt(coordinates.var(axis=0).sum())) or 1.0)
    weights, mean = np.ones(len(targets)), targets.mean(axis=0)
    inverse = fastest_inverse(bind(kernel, coordinates, budget(cache_size)), weights, cache_size, kernel.is_psd)
    coef, _ = fit_ridge(inverse, targets - mean, weights, np.full(len(mean), float(alpha)), intercept=False)
    return Expansion(kernel, coordinates, coef.T.copy(), mean)
