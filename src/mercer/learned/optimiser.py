"""Learning a kernel's parameters and the noise by Adam, on the leave-one-out loss of batches of rows.

The loss asks only for good predictions. The marginal likelihood asks for a true model of the noise, and is led astray
by classes, outliers and repeated rows; but it overfits less, and so has a share of the objective where rows are few.
"""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse

from mercer.arrays import Array
from mercer.gram.tiled import FLOAT32_ROWS, bind
from mercer.kernels import Kernel
from mercer.kernels.algebra.composites import Sum
from mercer.kernels.algebra.wrappers import Scaled
from mercer.kernels.base import Learnable
from mercer.kernels.table.ramped import OnRamps
from mercer.learned.blend import Blend, LeftOut
from mercer.learned.design import Start
from mercer.learned.effort import EFFORTS, Effort
from mercer.learned.linearisation import WorkingRows
from mercer.learned.training_rows import Sample, systematic_sample
from mercer.learned.validation import BATCH_ROWS, FIRST_NOISE, LEAST_NOISE, batch_process, leave_one_out
from mercer.likelihoods.base import Likelihood
from mercer.machines.hyperparameters import Hyperparameters
from mercer.runtime.memory import reuse_freed_arrays
from mercer.runtime.threads import current_device, parallel_map
from mercer.samples import take


@dataclass(frozen=True)
class _Tuning:
    """A pair of pairs is a line in the logarithm of the number of rows: two numbers of rows, and the value at each."""

    steps: tuple[tuple[int, int], tuple[int, int]] = ((500, 10_000), (32, 60))
    marginal_share: tuple[tuple[int, int], tuple[float, float]] = ((700, 3000), (0.4, 0.0))
    normality: float = 0.6
    """The factor on that share where the working targets are far from normal."""
    largest_error: float = 3.0
    """Times the root mean square: a kernel must not bend to explain a single row."""
    rate: float = 0.2
    """For logarithms."""
    mixing_rate: float = 0.03
    gradient_memory: float = 0.8
    square_memory: float = 0.95
    """Adam's β₁ and β₂. They are short, since the steps are few."""
    settled: float = 0.14
    """The loss has settled while the steps are under this share of the rate."""
    skipped_steps: int = 2
    """After each such step. The rate still falls as it should, but sooner."""
    whole_batch: float = 1.43
    """Times a batch's usual rows: up to here, one batch has all the rows."""
    single_condition: float = 1e5
    """The condition number up to which a batch's matrix is in float32."""
    neighbourhoods: int = 8
    """That are found at once."""
    pool_rows: int = 30_000
    """Among which they are found."""
    group_precision: float = 1.5
    own_precision: float = 4.0
    mixing_precision: float = 150.0
    """These priors hold from `cautious_rows[1]` rows on."""
    cautious_rows: tuple[int, int] = (1200, 6000)
    """On few rows the loss is easily overfitted, so the priors grow stronger down to the first of these."""
    plain_precision: float = 0.5
    """For a user's kernel, whose widths are few."""
    mixing_tail: float = 2.0
    """How soon the mixing's prior gives way, once the data clearly asks for a turn."""


_TUNING = _Tuning()


class KernelOptimiser:
    """Learns a copy of a kernel. The *point* has its parameters, the noise, and the blend's sharpness and shifts.

    The logarithm of a width is its start, plus a move that all widths share, a move for its group and a move of its
    own. The last two have normal priors, as has the mixing. So columns share what they learn until the data objects.
    """

    def __init__(
        self, kernel: Kernel, start: Start, rng: np.random.Generator, effort: Effort = EFFORTS["default"]
    ) -> None:
        self.first_kernel, self.start, self.rows, self.rng, self.effort = kernel, start, start.rows, rng, effort
        n = len(self.rows)
        self.n_steps = round(effort.steps * _by_rows(n, *_TUNING.steps))
        self.sees_all_rows = n <= _TUNING.whole_batch * effort.batch_rows
        self.marginal_share = _by_rows(n, *_TUNING.marginal_share)
        if not self.likelihood.is_quadratic:
            self.marginal_share *= _TUNING.normality

        self.parameters = Hyperparameters(kernel, signed=True)
        self.is_on_ramps = all(isinstance(part, OnRamps | Scaled | Sum) for part in kernel._walk())
        """Such a kernel is stationary, and has exact derivatives."""
        n_positive = len(kernel._learnable())
        self.positive = slice(self.parameters.edges[n_positive])
        """The part of the point that moves in logarithms."""
        self.noise_place = self.parameters.edges[-1]
        values = [value.ravel() for value in self.parameters.values]
        self.unit_noise = start.fit.dispersion / self.rows.unit
        """The noise at which a kernel of variance 1 gives the latent values a variance of 1."""
        noise = max(FIRST_NOISE, self.unit_noise / self.likelihood.usual_spread**2)
        self.origin = np.hstack([*values, np.log(noise), np.zeros(1 + len(self.rows.constant))])
        self.origin[self.positive] = np.log(self.origin[self.positive])

        entries = zip(self.parameters.entries[:n_positive], values[:n_positive], strict=True)
        evidence = round(n * self.rows.effective_share(self.rows.constant + self.rows.unseen(self.rows.additive)))
        priors = [_width_prior(entry, value.size, evidence) for entry, value in entries]
        priors += [_mixing_prior(value.size, evidence) for value in values[n_positive:]]
        priors.append(_flat_prior(2 + len(self.rows.constant)))
        self.design = sparse.block_diag([prior.design for prior in priors], "csr")
        self.precisions = np.hstack([prior.precisions for prior in priors])
        self.is_mixing = np.hstack([np.full(len(prior.precisions), prior.is_mixing) for prior in priors])

        self.moves, self.mean_gradient, self.mean_square = np.zeros((3, self.design.shape[1]))
        self.steps, self.seconds = 0, 0.0
        """Those taken so far."""
        self.skipped = 0
        """Steps that were not needed, since the loss had settled. Going back over some, on more rows, subtracts."""
        self.figure = np.nan
        """The mean loss of the last batch."""
        self.apply_moves()

    @property
    def likelihood(self) -> Likelihood:
        return self.rows.likelihood

    @property
    def kernel(self) -> Kernel:
        return self.parameters.kernel

    @property
    def noise(self) -> float:
        return float(np.exp(self.point[self.noise_place]))

    @property
    def share_of_steps(self) -> float:
        return min((self.steps + self.skipped) / self.n_steps, 1.0)

    @property
    def share_done(self) -> float:
        """Of the steps or of the time, whichever runs out first."""
        return max(self.share_of_steps, min(self.seconds / self.effort.seconds, 1.0))

    @property
    def blend(self) -> Blend:
        return Blend.of(self.rows, float(np.exp(self.point[self.noise_place + 1])), self.point[self.noise_place + 2 :])

    def left_out(self, rows: WorkingRows, batch_rows: int = BATCH_ROWS) -> LeftOut:
        """Leave-one-out predictions for some rows, under the kernel as it is now."""
        return leave_one_out(self.kernel, self.noise, rows, batch_rows)

    def continued(self, start: Start, share_left: float, rng: np.random.Generator) -> KernelOptimiser:
        """An optimiser for more rows that starts where this one is, with that share of its steps left."""
        other = KernelOptimiser(self.first_kernel, start, rng, self.effort)
        other.moves = self.moves.copy()
        other.mean_gradient, other.mean_square = self.mean_gradient.copy(), self.mean_square.copy()
        other.steps = self.steps
        other.skipped = round((1 - share_left) * self.share_of_steps / self.share_done * other.n_steps) - self.steps
        other.seconds = (1 - share_left) * np.nan_to_num(self.effort.seconds, posinf=0)
        other.apply_moves()
        return other

    def run(self, until: float = 1.0) -> Iterator[None]:
        """Take steps up to that share of them all, and pause after each."""
        reuse_freed_arrays()
        schedule = self._batches()
        while self.share_done < until:
            began, batches = time.monotonic(), next(schedule)
            gradients, figures = zip(*parallel_map(self.batch_gradient, batches), strict=True)
            gradient = self.design.T @ np.sum(gradients, axis=0) * len(self.rows) / sum(map(len, batches))
            self._step(np.nan_to_num(gradient, posinf=0, neginf=0) + self._prior_gradient())
            self.figure = figures[0]
            self.seconds += time.monotonic() - began
            yield

    def batch_gradient(self, batch: WorkingRows) -> tuple[np.ndarray, float]:
        """The objective's gradient on one batch, by the point with its positive part in logarithms; and the loss."""
        step, blend = batch.linearised(), self.blend
        covariance, by_parameters = self._covariance(batch, step.weights)
        process = batch_process(covariance, self.noise, step.weights, batch)
        left_out = LeftOut.of(batch, np.arange(len(batch)), process.predictions(step.targets), 0 * step.targets)
        latent = blend.latent(left_out)
        by_latent = np.zeros_like(latent)
        by_latent[process.judged] = _loss_gradient(batch[process.judged], latent[process.judged])
        by_latent *= 1 - self.marginal_share

        by_predictions = batch.in_own_columns(blend.slopes[1] * by_latent)
        by_covariance = process.sensitivity(step.targets, by_predictions, self.marginal_share / step.targets.shape[1])
        by_noise = float(by_covariance.diagonal() @ (1 / step.weights))
        # The constant and the least noise follow the mean variance.
        by_covariance.flat[:: len(batch) + 1] += (by_covariance.sum() + LEAST_NOISE * by_noise) / len(batch)
        # Leaving a row out cannot tell noise from a kernel so narrow that it fits each row alone. An exponential
        # prior on the latent values' standard deviation can. Each batch has its share of it.
        variance = float(np.abs(covariance.diagonal()).mean()) or 1.0
        spread = np.sqrt(variance * self.unit_noise / self.noise)
        by_log_ratio = len(batch) / len(self.rows) * spread / self.likelihood.usual_spread / 2
        by_covariance.flat[:: len(batch) + 1] += by_log_ratio / variance / len(batch)
        by_noise -= by_log_ratio / self.noise

        by_blend = np.append(blend.slopes[1] * np.vdot(by_latent, left_out.parts[1]), by_latent.sum(axis=0))
        if self.likelihood.is_quadratic:  # one step is exact, so there is nothing to make up for
            by_blend[:] = 0
        gradient = np.hstack([by_parameters(by_covariance), self.noise * by_noise, by_blend])
        gradient[self.positive] *= self.point[self.positive]
        return gradient, left_out.mean_loss(latent)

    def _covariance(self, batch: WorkingRows, weights: np.ndarray) -> tuple[Array, Callable[[Array], np.ndarray]]:
        """A batch's matrix, and the function from a gradient by that to one by the kernel's parameters."""
        if current_device() or not self.is_on_ramps:
            gram, by_parameters = self.parameters.bind(batch.rows.X)
            return gram.whole(), by_parameters
        # Few rows stay in float64, as in any machine, unless sampling them hides the rounding.
        may_be_single = (len(self.rows) > FLOAT32_ROWS or not self.sees_all_rows) and not batch.rows.dependence
        most_variance = _TUNING.single_condition * self.noise / weights.sum()
        return self.parameters.traced(batch.rows.X, most_variance if may_be_single else 0.0)

    def apply_moves(self) -> None:
        """Set the point and the kernel's parameters from `moves`."""
        self.point = self.origin + self.design @ self.moves
        self.point[self.positive] = np.exp(self.point[self.positive])
        self.parameters.move_to(self.point)

    def _prior_gradient(self) -> np.ndarray:
        """The priors are normal, but the mixing's has heavy tails."""
        gradient, mixing = self.precisions * self.moves, self.is_mixing
        if mixing.any():
            gradient[mixing] /= 1 + _TUNING.mixing_tail * np.mean(gradient[mixing] * self.moves[mixing])
        return gradient

    def _step(self, gradient: np.ndarray) -> None:
        self.steps += 1
        squares = gradient**2
        if self.is_mixing.any():  # one scale for a whole matrix, so that its weak entries move less than the strong
            squares[self.is_mixing] = squares[self.is_mixing].mean()
        self.mean_gradient += (1 - _TUNING.gradient_memory) * (gradient - self.mean_gradient)
        self.mean_square += (1 - _TUNING.square_memory) * (squares - self.mean_square)
        mean = self.mean_gradient / (1 - _TUNING.gradient_memory**self.steps)
        size = np.sqrt(self.mean_square / (1 - _TUNING.square_memory**self.steps))
        # The rate falls to nothing over the second half, which averages out the batches' noise.
        decay = min(1, 2 * (1.02 - self.share_done))
        rates = np.where(self.is_mixing, _TUNING.mixing_rate, _TUNING.rate)
        shares = mean / (size + 1e-8)
        self.moves -= decay * rates * shares
        self.apply_moves()
        # Steps on samples of the rows stay useful near the least loss, since they average out the samples' noise.
        if self.sees_all_rows and np.mean(shares[~self.is_mixing] ** 2) < _TUNING.settled**2:
            self.skipped += _TUNING.skipped_steps

    def _batches(self) -> Iterator[list[WorkingRows]]:
        """For each step, random rows and a neighbourhood: the one shows the broad shape, the other the fine."""
        while self.sees_all_rows:
            yield [self.rows]
        probabilities = self.rows.rows.probabilities(self.effort.batch_rows)

        def scattered() -> Sample:
            return systematic_sample(probabilities, self.rng.permutation(len(self.rows)), self.rng)

        while self.share_done < 1 / 5:  # until the kernel knows what is near
            yield [self.rows.sampled(scattered()), self.rows.sampled(scattered())]
        while True:
            anchors = self.rng.choice(scattered().positions, 2 * _TUNING.neighbourhoods, replace=False)
            for neighbourhood in self._neighbourhoods(anchors):
                yield [self.rows.sampled(scattered()), self.rows[neighbourhood]]

    def _neighbourhoods(self, anchors: np.ndarray) -> list[np.ndarray]:
        """Batches of rows that are near each other under the kernel. Each lies about two anchors, for more variety."""
        others = self.rng.permutation(len(self.rows))[: _TUNING.pool_rows]
        pool = np.append(anchors, others[~np.isin(others, anchors)])
        gram = bind(self.kernel, take(self.rows.rows.X, pool), 0)
        distances = gram.diag() - 2 * gram.block(np.arange(len(anchors)), np.arange(len(pool)))
        ranks = distances.argsort(axis=1, kind="stable").argsort(axis=1)
        return list(
            pool[np.minimum(ranks[::2], ranks[1::2]).argsort(axis=1, kind="stable")[:, : self.effort.batch_rows]]
        )


def _loss_gradient(rows: WorkingRows, latent: np.ndarray) -> np.ndarray:
    """That of the negative log-likelihood at its best dispersion, by the latent values."""
    likelihood, targets, weights = rows.likelihood, rows.targets, rows.weights
    gradient = likelihood.gradient(targets, latent)
    if not likelihood.has_dispersion:
        return weights[:, None] * gradient
    deviations = np.sqrt(likelihood.curvature(targets, latent))
    residuals = gradient / deviations  # Pearson's
    limit = _TUNING.largest_error * np.sqrt(np.mean(residuals**2))
    clipped = weights[:, None] * np.clip(residuals, -limit, limit)
    return clipped * deviations / (float(np.vdot(clipped, residuals)) / len(rows) or 1.0)


def _by_rows(n: int, rows: tuple[int, int], values: tuple[float, float]) -> float:
    return float(np.interp(np.log(n), np.log(rows), values))


class _Prior(NamedTuple):
    design: sparse.sparray
    """A parameter's entries × the moves that add up to them."""
    precisions: np.ndarray
    """Of each move."""
    is_mixing: bool = False


def _caution(n: int) -> float:
    """The factor on the priors' precisions, for so many rows."""
    return _TUNING.cautious_rows[1] / float(np.clip(n, *_TUNING.cautious_rows))


def _flat_prior(size: int) -> _Prior:
    return _Prior(sparse.eye_array(size), np.zeros(size))


def _width_prior(entry: Learnable, size: int, n: int) -> _Prior:
    if size == 1:
        return _flat_prior(1)
    levels = [(np.zeros(size, int), 0.0)]
    if entry.groups is None:
        levels.append((np.arange(size), _TUNING.plain_precision))
    else:
        levels.append((entry.groups, _TUNING.group_precision * _caution(n)))
        levels.append((np.arange(size), _TUNING.own_precision * _caution(n)))
    blocks, precisions = [], []
    for groups, precision in levels:
        blocks.append(sparse.csr_array((np.ones(size), (np.arange(size), groups))))
        precisions.append(np.full(blocks[-1].shape[1], precision))
    return _Prior(sparse.hstack(blocks), np.hstack(precisions))


def _mixing_prior(size: int, n: int) -> _Prior:
    return _Prior(sparse.eye_array(size), np.full(size, _TUNING.mixing_precision * _caution(n) ** 2), is_mixing=True)
