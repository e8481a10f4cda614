"""How the two parts add up to the latent function: with a slope on each, and a shift.

The slopes sharpen what is too timid, and shrink a part that has found only noise. They act in the link's space, so they
put no floor under a small probability. A third slope is on the *overlap*, which is the kernel's fit to the additive
part. It lets either part take over what both can express, without counting that twice.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from mercer.learned.linearisation import WorkingRows
from mercer.likelihoods.base import Validation

_SLOPE_SPREAD = 0.4  # of their prior, as a share of the sharpness, or of 1
_SHIFT_PRECISION = 0.1  # holds the shift of a class that these rows lack


class LeftOut(NamedTuple):
    """Rows with what each part predicts for them, by fits that had not seen them."""

    rows: WorkingRows
    positions: np.ndarray
    """Among the rows that they were taken from."""
    parts: np.ndarray
    """The additive part less the constant, the interacting part and their overlap, each as rows × outputs."""

    @classmethod
    def of(cls, rows: WorkingRows, positions: np.ndarray, interacting: np.ndarray, overlap: np.ndarray) -> LeftOut:
        """The last two are laid out as working targets are."""
        parts = rows.additive, rows.by_fit(interacting), rows.by_fit(overlap)
        return cls(rows, positions, np.array([rows.unseen(part) for part in parts]))

    def mean_loss(self, latent: np.ndarray) -> float:
        return float(np.average(self.rows.likelihood.loss(self.rows.targets, latent), weights=self.rows.weights))

    def validation(self, latent: np.ndarray) -> Validation:
        return Validation(self.rows.rows.y, self.rows.weights, latent)


@dataclass(frozen=True)
class Blend:
    """constant + slopes · parts + shifts"""

    slopes: np.ndarray
    shifts: np.ndarray

    @classmethod
    def of(cls, rows: WorkingRows, sharpness: float = 1.0, shifts: np.ndarray | None = None) -> Blend:
        """The rows' start, plus the interacting part times a `sharpness`."""
        return cls(np.array([rows.trust, sharpness, 0.0]), np.zeros(len(rows.constant)) if shifts is None else shifts)

    def latent(self, left_out: LeftOut) -> np.ndarray:
        return left_out.rows.constant + np.tensordot(self.slopes, left_out.parts, 1) + self.shifts

    def calibrated(self, left_out: LeftOut) -> Blend:
        """The blend under which the rows have the least loss.

        It is sought as shares of three things, none of which may count negatively: the additive part beyond the
        overlap, the interacting part, and the overlap. Where the rows cannot tell,
        the additive part counts in full, since it carries trends and small risks on.
        """
        rows, plain = left_out.rows, self.latent(left_out)
        likelihood, targets = rows.likelihood, rows.targets
        weights = rows.weights / likelihood.dispersion(targets, plain, rows.weights)
        as_slopes = np.array([[1, 0, 0], [0, 1, 0], [-1, 0, 1]])
        # The kernel has seen these rows. Where a few large values make up the loss, they ask for too much of it.
        sharpest = 1 + rows.effective_share(plain) if likelihood.has_dispersion else np.inf
        sharpness = 1.0 if likelihood.has_dispersion else self.slopes[1]
        start, spreads = np.array([1, sharpness, rows.trust]), _SLOPE_SPREAD * np.array([1, max(sharpness, 1), 1])

        def objective(point: np.ndarray) -> tuple[float, np.ndarray]:
            latent = Blend(as_slopes @ point[:3], point[3:]).latent(left_out)
            moves, shifts = as_slopes @ (point[:3] - start) / spreads, point[3:] - self.shifts
            value = (
                weights @ likelihood.loss(targets, latent) + (moves @ moves + _SHIFT_PRECISION * shifts @ shifts) / 2
            )
            by_latent = weights[:, None] * likelihood.gradient(targets, latent)
            by_slopes = np.tensordot(left_out.parts, by_latent, 2) + moves / spreads
            gradient = np.append(by_slopes @ as_slopes, by_latent.sum(axis=0) + _SHIFT_PRECISION * shifts)
            return value / weights.sum(), gradient / weights.sum()

        additive = (1, 1) if rows.holds_additive else (0, np.inf)
        bounds = [additive, (0, sharpest), additive, *[(-np.inf, np.inf)] * len(self.shifts)]
        found = minimize(
            objective, np.append(start, self.shifts), jac=True, method="L-BFGS-B", bounds=bounds, tol=1e-10
        )
        return Blend(as_slopes @ found.x[:3], found.x[3:])
