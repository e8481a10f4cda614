"""The derivatives of a fitted process's mean and variance by the columns of new samples.

Results are samples × columns × outputs × 2, with the mean's first. Variances are in the kernel's units.
"""

from __future__ import annotations

import numpy as np

from mercer.formula.slopes import diagonal_slopes, has_slopes, slopes
from mercer.gram.expansion import Expansion
from mercer.kernels import Kernel
from mercer.machines.process.kriging import Kriged, Kriging
from mercer.machines.process.moments import Spread
from mercer.machines.process.remainder import Groups
from mercer.runtime.spans import spans
from mercer.runtime.threads import parallel_map
from mercer.samples import Samples, take

_SLAB_VALUES = 1 << 19
_SLOPE_COST = 10.0  # nanoseconds


def require_slopes(kernel: Kernel) -> None:
    """Refuse a kernel that has no exact gradient, by the name of the innermost part that lacks one."""
    if not has_slopes(kernel._formula()):
        culprit = [part for part in kernel._walk() if not has_slopes(part._formula())][-1]
        raise ValueError(f"The kernel {type(culprit).__name__} has no exact gradient by X, so this process has none.")


def of_expansions(mean: Expansion, spread: Spread | None, X: Samples) -> np.ndarray:
    """For an exact process or one on landmarks. Without a `spread`, the variances' part is left 0."""
    out = np.zeros((*X.shape, len(mean.offsets), 2))

    def fill(slab: slice) -> None:
        samples = take(X, slab)
        by_basis = _by_all(mean, samples)
        out[slab, ..., 0] = (mean.coef @ by_basis).transpose(0, 2, 1)
        if spread is None:
            return
        explained = spread.explained
        if explained.basis is not mean.basis:
            by_basis = _by_all(explained, samples)
        shares = np.ones((1, 1)) if spread.shares is None else spread.shares
        weights = (explained(samples)[:, None] * shares) @ explained.coef
        prior = diagonal_slopes((spread.noisy or explained).kernel._formula(), samples)
        out[slab, ..., 1] = prior[..., None] - 2 * (weights @ by_basis).transpose(0, 2, 1)

    per_sample = mean.basis.shape[0] * X.shape[1]
    parallel_map(fill, spans(X.shape[0], _SLAB_VALUES // per_sample + 1), _SLOPE_COST * per_sample * X.shape[0])
    return out


def of_kriging(kriging: Kriging, noisy: Expansion | None, X: Samples) -> np.ndarray:
    """For a process on neighbours, while each sample keeps those that it has."""
    out = np.empty((*X.shape, len(kriging.offsets), 2))
    formula = kriging.kernel._formula()

    def visit(rows: np.ndarray, groups: Groups, all_kriged: list[Kriged]) -> None:
        samples, members = take(X, rows), groups.members[:, :-1]
        by_neighbours = slopes(formula, take(kriging.basis, groups.neighbours), samples, members)
        by_features = kriging.features.coef @ _by_all(kriging.features, samples)
        their_features, own_features = groups.features[members], groups.features[len(groups.neighbours) :]
        by_remainder = by_neighbours - their_features @ by_features
        prior = diagonal_slopes(noisy.kernel._formula() if noisy else formula, samples)
        for outputs, conditionals, _, missed, root in all_kriged:
            weights = kriging.weights[:, outputs]
            residuals = kriging.targets[groups.neighbours][members, outputs] - their_features @ weights
            means = conditionals.solve_neighbours(residuals.transpose(0, 2, 1)) @ by_remainder + weights.T @ by_features
            out[rows, :, outputs, 0] = means.transpose(0, 2, 1)

            doubt = (missed @ root @ root.T)[:, None]
            on_neighbours = conditionals.solve_neighbours(doubt @ their_features.transpose(0, 2, 1))
            on_neighbours -= (conditionals.filters[:, :-1] / conditionals.filters[:, -1:])[:, None]
            change = (doubt - own_features[:, None]) @ by_features - on_neighbours @ by_remainder
            out[rows, :, outputs, 1] = (prior + 2 * change[:, 0])[..., None]

    kriging.visit_samples(X, visit)
    return out


def _by_all(expansion: Expansion, X: Samples) -> np.ndarray:
    """The slopes of the kernel values with the whole basis: samples × basis × columns."""
    n_basis = expansion.basis.shape[0]
    partners = np.broadcast_to(np.arange(n_basis), (X.shape[0], n_basis))
    return slopes(expansion.kernel._formula(), expansion.basis, X, partners)
