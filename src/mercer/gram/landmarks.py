"""The kernel between a few landmarks and all the rows of a source, streamed in tiles."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
from scipy import linalg

from mercer.arrays import Array, device_of, host, library_routine
from mercer.backends.base import Points
from mercer.backends.choice import on_device
from mercer.gram.source import Part, Source, Totals, merged
from mercer.kernels.base import Kernel
from mercer.runtime.spans import spans
from mercer.runtime.threads import checkpoint, current_device, parallel_map, thread_count
from mercer.samples import Samples, take

_PREPARED_ROWS, _LEAST_SHARE_ROWS = 4096, 512
_TILE_VALUES = 1 << 20  # large, so that the interpreter's share of a visit is small
_DEVICE_GROWTH = 16  # of both, on a device


class Tile(NamedTuple):
    """Some rows of the source."""

    values: Array
    """Landmarks × rows, in float64: coefficients on landmarks can be large, and would magnify float32's rounding."""
    diagonal: Callable[[], np.ndarray]
    y: np.ndarray
    weights: np.ndarray
    noise: np.ndarray
    numbers: np.ndarray


@dataclass(frozen=True)
class LandmarkSpan:
    """A row's *features* are L⁻¹ k(landmarks, x), where L L' is the landmarks' own matrix.

    Their dot products are the kernel projected on the span of the landmarks (the Nyström approximation).
    """

    kernel: Kernel
    basis: Samples
    factor: np.ndarray
    """L"""

    def __reduce__(self) -> tuple[Any, ...]:
        return LandmarkSpan, (self.kernel, self.basis, self.factor)

    @cached_property
    def points(self) -> Points:
        """Prepared once for all passes, and by each worker of a cluster for itself."""
        return self.kernel._points(self.basis)

    @property
    def size(self) -> int:
        return len(self.factor)

    @cached_property
    def placed_factor(self) -> Array:
        """Where the tiles are."""
        return self.points.device.place(self.factor) if self.points.device else self.factor

    def features(self, values: Array) -> Array:
        """From kernel values with the landmarks, or sums of them, to features."""
        return triangular_solve(self.placed_factor if device_of(values) else self.factor, values)

    def coefficients(self, weights: np.ndarray) -> np.ndarray:
        """From weights on the features to coefficients on the landmarks."""
        return triangular_solve(self.factor, weights, transposed=True)

    def total(
        self,
        source: Source,
        visit: Callable[[Tile], Totals],
        select: Callable[[Part], np.ndarray] | None = None,
        least_rows: int = 64,
    ) -> Totals:
        """The merged results of visiting every row, or those in the mask that `select` gives for each part.

        Tiles lie on the device, if one is at work. Of the results, only those in lists may stay there.
        """
        width, device = max(_TILE_VALUES // self.size, least_rows), current_device()
        return source.total(partial(_visit_part, self, visit, select, width, device and device.spec))


@library_routine
def triangular_solve(factor: np.ndarray, rhs: np.ndarray, transposed: bool = False) -> np.ndarray:
    return linalg.solve_triangular(factor, rhs, lower=True, trans=int(transposed), check_finite=False)


def _visit_part(
    span: LandmarkSpan,
    visit: Callable[[Tile], Totals],
    select: Callable[[Part], np.ndarray] | None,
    width: int,
    device: Any,
    part: Part,
) -> Totals:
    """A worker of a cluster learns of the device by its name."""
    growth = _DEVICE_GROWTH if device else 1
    rows = np.arange(len(part.numbers)) if select is None else select(part).nonzero()[0]

    def tile(points: Points, chosen: np.ndarray) -> Tile:
        columns = (column[chosen] for column in part[1:])
        return Tile(landmarks.tile(points), points.diagonal, *columns)

    def visit_share(share: slice) -> Totals:
        totals: Totals = ()
        for slab in spans(share.stop - share.start, growth * _PREPARED_ROWS):
            chosen = rows[share][slab]
            points = landmarks.like(take(part.X, chosen))
            for piece in spans(len(chosen), growth * width):
                checkpoint()
                totals = merged(totals, visit(tile(points[piece], chosen[piece])))
        return totals

    with on_device(device):
        landmarks = span.points
        # One share a thread, so that few totals are alive at once and they add up in a fixed order.
        shares = spans(len(rows), max(-(-len(rows) // thread_count()), _LEAST_SHARE_ROWS))
        return tuple(map(host, merged(*parallel_map(visit_share, shares, landmarks.cost * len(landmarks) * len(rows)))))
