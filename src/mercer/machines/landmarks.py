"""From a user's data to a choice of landmarks: the step that every machine with `n_landmarks` shares."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from mercer.arrays import host
from mercer.gram.landmarks import LandmarkSpan
from mercer.gram.partitions import LazySource, is_lazy
from mercer.gram.source import Part, Source, Totals
from mercer.gram.tiled import bind
from mercer.kernels import Kernel
from mercer.machines.inputs import validate_noise, validate_weights
from mercer.runtime.memory import budget, fits
from mercer.runtime.spans import spans
from mercer.samples import as_numbers, as_samples, take
from mercer.solvers.linalg.indefinite import flipped_factor
from mercer.solvers.linalg.low_rank import pivoted_cholesky

_CANDIDATES, _LEAST_CANDIDATES = 4, 4000  # rows sampled for each landmark, and in all
_WORKING_MATRICES = 16  # of landmarks × landmarks, held at one time
_INDEFINITE = 1e-3  # of k(x, x): features that explain this much more than there is are not rounding

CheckTargets = Callable[[Any, int], np.ndarray]


class Landmarked(NamedTuple):
    source: Source
    span: LandmarkSpan
    sample: Part
    """The rows from which the landmarks were chosen."""
    features: np.ndarray
    """The sample's rows × landmarks."""
    indices: np.ndarray
    coverage: float
    definite: bool = True
    """False if the kernel proved indefinite. The features' dot products are then not its values."""


def open_source(X: Any, y: Any, sample_weight: Any, noise: Any, numeric: bool, check_targets: CheckTargets) -> Source:
    """X is a Dask collection, or samples that have been validated."""
    if not is_lazy(X):
        return Source(_part(None, check_targets, X, y, sample_weight, noise, 0))
    columns = {"y": y, "sample_weight": sample_weight, "noise": noise}
    return LazySource(X, columns, partial(_part, as_numbers if numeric else as_samples, check_targets))


def _part(convert: Any, check_targets: CheckTargets, X: Any, y: Any, weights: Any, noise: Any, first: int) -> Part:
    X = convert(X) if convert else X
    n = X.shape[0]
    weights = validate_weights(weights, n, whole=False)
    return Part(X, check_targets(y, n), weights, validate_noise(noise, n), first + np.arange(n))


def draw_sample(source: Source, n_landmarks: int, rng: np.random.Generator) -> Part:
    """Candidates for landmarks, from the rows that have weight."""
    if not fits(min(n_landmarks, source.n), _WORKING_MATRICES, None):
        raise ValueError(f"n_landmarks={n_landmarks} needs more memory than this machine has. Use fewer landmarks.")
    (weighted,) = source.total(lambda part: (np.count_nonzero(part.weights),))
    if not weighted:
        raise ValueError("Sample weights must contain at least one non-zero number.")
    size = max(_CANDIDATES * n_landmarks, _LEAST_CANDIDATES) * source.n // weighted
    sample = source.rows(rng.choice(source.n, min(size, source.n), replace=False))
    return sample.take(sample.weights.nonzero()[0])


def choose_landmarks(
    kernel: Kernel, source: Source, sample: Part, n_landmarks: int, rng: np.random.Generator
) -> Landmarked:
    gram = bind(kernel, sample.X, budget(None))
    pivots, features, residual = pivoted_cholesky(gram, n_landmarks, rng, sample.weights)
    features, diagonal = host(features), gram.diag()
    surplus = np.einsum("ij,ij->i", features, features) - diagonal
    if not len(pivots) or (surplus > _INDEFINITE * np.maximum(np.abs(diagonal), np.abs(diagonal).mean())).any():
        flipped = flipped_factor(gram, n_landmarks, rng, sample.weights)
        if flipped is None:
            raise ValueError("No row can serve as a landmark: the sampled rows are all equal, or the kernel is 0.")
        span = LandmarkSpan(kernel, take(sample.X, flipped.pivots), np.asfortranarray(flipped.factor))
        indices = sample.numbers[flipped.pivots]
        return Landmarked(source, span, sample, flipped.features, indices, flipped.coverage, definite=False)
    # The landmarks explain themselves perfectly, so only the other rows speak for the data at large.
    others = np.ones(gram.n, np.bool_)
    others[pivots] = False
    missed = np.mean((sample.weights * residual)[others]) * (1 - len(pivots) / source.n) if others.any() else 0.0
    coverage = float(np.clip(1 - missed / np.mean(sample.weights * np.maximum(diagonal, 0)), 0, 1))
    span = LandmarkSpan(kernel, take(sample.X, pivots), np.asfortranarray(features[pivots]))
    return Landmarked(source, span, sample, features, sample.numbers[pivots], coverage)


def target_moments(source: Source, sample: Part) -> tuple[np.ndarray, np.ndarray, float]:
    """The weighted mean and variance of each target, and the total weight."""
    origin = sample.y.reshape(len(sample.y), -1).mean(axis=0)

    def visit(part: Part) -> Totals:
        shifted = part.y.reshape(len(part.y), -1) - origin
        return part.weights.sum(), part.weights @ shifted, part.weights @ shifted**2

    total, sums, squares = source.total(visit)
    return origin + sums / total, np.maximum(squares / total - (sums / total) ** 2, 0), float(total)


def scale_gamma(source: Source, sample: Part) -> float:
    """gamma="scale" for the whole source, as the exact machine would have it."""
    width = sample.X.shape[1]
    origin = 0.0 if sparse.issparse(sample.X) else float(sample.X[0, 0])

    def visit(part: Part) -> Totals:
        totals = np.zeros(3)
        for slab in spans(len(part.numbers), max((1 << 18) // min(width, 4096), 64)):
            values = as_numbers(part.X[slab])
            values = sparse.csr_array(values) if sparse.issparse(values) else values - origin
            weights = part.weights[slab]
            totals += weights.sum() * width, (weights @ values).sum(), (weights @ (values * values)).sum()
        return (totals,)

    ((count, sums, squares),) = source.total(visit)
    variance = squares / count - (sums / count) ** 2
    return 1 / (width * variance) if variance > 0 else 1.0
