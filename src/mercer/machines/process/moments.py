"""The mean and the variance of a fitted process at new samples, from one computation of their kernel values."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mercer.arrays import Array, host, placed
from mercer.gram.expansion import Expansion
from mercer.kernels import Kernel
from mercer.machines.compressed import Compressor
from mercer.runtime.spans import even_spans
from mercer.runtime.threads import current_device, parallel_map
from mercer.samples import Samples, take

_TILE_VALUES = 1 << 20  # held at once for each thread
_SLAB_ROWS, _LEAST_SLAB_ROWS = 4096, 64
_MULTIPLY_COST = 0.05  # nanoseconds


class Spread(NamedTuple):
    explained: Expansion
    """The squares of its functions add up to the variance that the data explains."""
    noisy: Expansion | None
    """Its diagonal is the prior variance, if a `WhiteKernel` adds to that."""
    shares: np.ndarray | None = None
    """Targets × functions: how much each square counts, if the targets have noises of their own."""

    def compressed(self, compressor: Compressor) -> Spread:
        explained = compressor.explained(self.explained, merges=self.shares is None)
        noisy = noisy_diagonal(self.noisy.kernel if self.noisy else None, explained.basis)
        return Spread(explained, noisy, self.shares)


def noisy_diagonal(kernel: Kernel | None, basis: Samples) -> Expansion | None:
    """An expansion that serves only to hold this kernel, for its diagonal."""
    return None if kernel is None else Expansion(kernel, take(basis, slice(1)), np.zeros((1, 1)), np.zeros(1))


def moments(outputs: Sequence[tuple[Expansion, Spread]], X: Samples) -> np.ndarray:
    """Samples × functions × 2: the value of each function of the outputs' means, and the variance about it."""
    expansions = [each for mean, spread in outputs for each in (mean, spread.explained)]
    coefs = {each: placed(each.coef, current_device()) for each in expansions}

    def of_slab(slab: slice) -> np.ndarray:
        samples = X if slab.stop - slab.start == X.shape[0] else take(X, slab)
        tiles: list[tuple[Expansion, Array, np.ndarray]] = []

        def values(expansion: Expansion) -> tuple[Array, np.ndarray]:
            """Its functions without their offsets, and k(x, x)."""
            for known, tile, diagonal in tiles:
                if known.basis is expansion.basis and _is_same(known.kernel, expansion.kernel):
                    return coefs[expansion] @ tile, diagonal
            new = expansion.points.like(samples)
            tile, diagonal = expansion.points.tile(new), new.diagonal()
            tiles.append((expansion, tile, diagonal))
            return coefs[expansion] @ tile, diagonal

        found = []
        for mean, (explained, noisy, shares) in outputs:
            functions, prior = values(explained)
            if noisy is not None:
                prior = noisy.points.diagonal_at(samples)
            squares = np.einsum("ij,ij->j", functions, functions) if shares is None else shares @ functions**2
            both = np.empty((2, len(mean.offsets), samples.shape[0]))
            both[0] = host(values(mean)[0]) + mean.offsets[:, None]
            both[1] = np.maximum(prior - host(squares), 0)
            found.append(both.T)
        return np.concatenate(found, axis=1)

    if X.shape[0] <= _LEAST_SLAB_ROWS:
        return of_slab(slice(0, X.shape[0]))
    rows = min(max(_TILE_VALUES // max(max(each.coef.shape) for each in expansions), _LEAST_SLAB_ROWS), _SLAB_ROWS)
    cost = sum(each.coef.shape[1] * (each.points.cost + _MULTIPLY_COST * len(each.coef)) for each in expansions)
    return np.concatenate(parallel_map(of_slab, even_spans(X.shape[0], rows), cost * X.shape[0]))


def _is_same(kernel: Kernel, other: Kernel) -> bool:
    """A model that was loaded has a copy of its kernel in each expansion."""
    return kernel is other or kernel == other
