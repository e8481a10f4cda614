"""Learning a kernel's parameters and the noise by Adam, on the leave-one-out loss of batches of rows.

The loss asks only for good predictions. The marginal likelihood asks for a true model of the noise, and is led astray
by classes, outliers and repeated rows; but it overfits less, and so has a share where rows are few.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import sparse

from mercer.gram.tiled import bind
from mercer.kernels import Kernel
from mercer.kernels.base import Learnable
from mercer.learned.batches import BATCH_ROWS, FIRST_NOISE, LEAST_NOISE, Learned, Rows, with_intercept
from mercer.learned.losses import Loss
from mercer.machines.hyperparameters import Hyperparameters
from mercer.runtime.threads import parallel_map
from mercer.samples import take

_WHOLE_ROWS = 1000  # up to here, one batch has all rows
_STEP_ROWS, _STEPS = (500, 10_000), (32, 60)
_RATE, _MIXING_RATE = 0.2, 0.03
_NEIGHBOURHOODS = 8  # found at once
_POOL_ROWS = 30_000  # among which they are found
# Of the priors, from the larger number of rows on. The last is for a user's kernel, whose widths are few.
_GROUP_PRECISION, _OWN_PRECISION, _MIXING_PRECISION, _PLAIN_PRECISION = 1.5, 4.0, 150.0, 0.5
_YIELDING = 2.0
_PRIOR_ROWS = 1200, 6000


class Descent:
    """The logarithm of a width is its start, plus a part shared by all, a part for its group and a part of its own.

    The last two have normal priors, as has the mixing. So columns share what they learn until the data objects.
    """

    def __init__(self, kernel: Kernel, rows: Rows, loss: Loss, rng: np.random.Generator) -> None:
        self.parameters, self.rows, self.loss, self.rng = Hyperparameters(kernel, signed=True), rows, loss, rng
        self.n = n = len(rows.weights)
        self.n_steps = round(np.interp(np.log(n), np.log(_STEP_ROWS), _STEPS))
        n_positive = len(kernel._learnable())
        self.logarithmic = slice(self.parameters.edges[n_positive])
        self.start = np.hstack([*(value.ravel() for value in self.parameters.values), 0.0, loss.start])
        self.start[self.logarithmic] = np.log(self.start[self.logarithmic])
        self.noise_place = self.parameters.edges[-1]
        self.start[self.noise_place] = np.log(FIRST_NOISE)
        parts = [
            _parts(entry, value.size, n) if place < n_positive else _mixing_parts(value.size, n)
            for place, (entry, value) in enumerate(zip(self.parameters.entries, self.parameters.values, strict=True))
        ]
        parts.append(_free_parts(1 + len(loss.start)))
        self.design = sparse.block_diag([part.design for part in parts], "csr")
        self.precisions = np.hstack([part.precisions for part in parts])
        self.pooled = np.hstack([np.full(len(part.precisions), part.pooled) for part in parts])
        self.moves, self.first, self.second = np.zeros((3, self.design.shape[1]))
        self.steps, self.error = 0, np.nan
        self._settle()

    def continue_from(self, other: Descent, share: float) -> None:
        """Take up an equal kernel's descent, on more rows, with that share of the steps left."""
        self.moves, self.first, self.second = other.moves.copy(), other.first.copy(), other.second.copy()
        self.steps = round((1 - share) * self.n_steps)
        self._settle()

    @property
    def learned(self) -> Learned:
        return Learned(self.parameters.kernel, self.noise)

    def run(self, until: float = 1.0) -> Iterator[None]:
        """Pause after each step, up to that share of them all."""
        batches = self._batches()
        while self.steps < until * self.n_steps:
            chosen = next(batches)
            gradients, errors = zip(*parallel_map(self._gradient, chosen), strict=True)
            gradient = self.design.T @ np.sum(gradients, axis=0) * self.n / sum(map(len, chosen))
            self._move(np.nan_to_num(gradient, posinf=0, neginf=0) + self._pull())
            self.error = errors[0]
            yield

    def _gradient(self, batch: np.ndarray) -> tuple[np.ndarray, float]:
        """By the logarithms of the positive parameters, the signed ones, the noise's logarithm and the loss's own."""
        gram, by_parameters = self.parameters.bind(take(self.rows.X, batch))
        weights, noise_place = self.rows.weights[batch], self.noise_place
        process = with_intercept(gram.whole(), self.noise, weights, self.rows.dependence[batch])
        targets, judged = self.loss.targets(batch, process), process.judged
        predicted, slopes = process.predictions(targets), np.zeros_like(targets)
        error, slopes[judged], own = self.loss.slopes(
            batch[judged], predicted[judged], targets[judged], self.point[noise_place + 1 :]
        )
        sensitivity = process.sensitivity(targets, slopes, self.loss.likelihood_share)
        by_noise = float(sensitivity.diagonal() @ (1 / weights))
        # The constant and the least noise follow the mean variance.
        sensitivity.flat[:: len(batch) + 1] += (sensitivity.sum() + LEAST_NOISE * by_noise) / len(batch)
        gradient = np.hstack(
            [by_parameters(sensitivity), self.noise * by_noise, (1 - self.loss.likelihood_share) * own]
        )
        gradient[self.logarithmic] *= self.point[self.logarithmic]
        return gradient, error

    def _pull(self) -> np.ndarray:
        """The priors' gradient. The mixing's has heavy tails: it gives way once the data clearly asks for a turn."""
        pull = self.precisions * self.moves
        if self.pooled.any():
            pull[self.pooled] /= 1 + _YIELDING * np.mean(pull[self.pooled] * self.moves[self.pooled])
        return pull

    def _move(self, gradient: np.ndarray) -> None:
        self.steps += 1
        squares = gradient**2
        if self.pooled.any():  # one scale for a whole matrix, so that its weak entries do not move as far as the strong
            squares[self.pooled] = squares[self.pooled].mean()
        self.first += 0.2 * (gradient - self.first)
        self.second += 0.05 * (squares - self.second)
        direction = self.first / (1 - 0.8**self.steps) / (np.sqrt(self.second / (1 - 0.95**self.steps)) + 1e-8)
        # The rate falls to nothing over the second half, which averages out the batches' noise.
        self.moves -= (
            min(1, 2 * (1.02 - self.steps / self.n_steps)) * np.where(self.pooled, _MIXING_RATE, _RATE) * direction
        )
        self._settle()

    def _settle(self) -> None:
        self.point = self.start + self.design @ self.moves
        self.point[self.logarithmic] = np.exp(self.point[self.logarithmic])
        self.parameters.move_to(self.point)
        self.noise = float(np.exp(self.point[self.noise_place]))

    def _batches(self) -> Iterator[list[np.ndarray]]:
        """For each step, random rows and a neighbourhood: the one shows the broad shape, the other the fine."""
        while self.n <= _WHOLE_ROWS:
            yield [np.arange(self.n)]
        scattered = self._scattered()
        while self.steps < self.n_steps / 5:  # until the kernel knows what is near
            yield [next(scattered), next(scattered)]
        while True:
            pool = self.rng.permutation(self.n)[:_POOL_ROWS]
            gram, anchors = bind(self.parameters.kernel, take(self.rows.X, pool), 0), np.arange(2 * _NEIGHBOURHOODS)
            distances = gram.diag() - 2 * gram.block(anchors, np.arange(len(pool)))
            ranks = distances.argsort(axis=1, kind="stable").argsort(axis=1)
            for nearness in np.minimum(ranks[::2], ranks[1::2]):  # about two anchors, for more variety
                yield [next(scattered), pool[nearness.argsort(kind="stable")[:BATCH_ROWS]]]

    def _scattered(self) -> Iterator[np.ndarray]:
        while True:
            order = self.rng.permutation(self.n)
            yield from order[: self.n - self.n % BATCH_ROWS].reshape(-1, BATCH_ROWS)


class _Parts(NamedTuple):
    design: sparse.sparray
    """A parameter's entries × the parts that add up to them."""
    precisions: np.ndarray
    pooled: bool = False


def _caution(n: int) -> float:
    """On few rows the loss is easily overfitted, by more than priors of a fixed strength prevent."""
    return _PRIOR_ROWS[1] / float(np.clip(n, *_PRIOR_ROWS))


def _free_parts(size: int) -> _Parts:
    return _Parts(sparse.eye_array(size), np.zeros(size))


def _parts(entry: Learnable, size: int, n: int) -> _Parts:
    if size == 1:
        return _free_parts(1)
    levels = [(np.zeros(size, int), 0.0)]
    if entry.groups is None:
        levels.append((np.arange(size), _PLAIN_PRECISION))
    else:
        levels += [(entry.groups, _GROUP_PRECISION * _caution(n)), (np.arange(size), _OWN_PRECISION * _caution(n))]
    blocks = [sparse.csr_array((np.ones(size), (np.arange(size), groups))) for groups, _ in levels]
    precisions = [np.full(block.shape[1], precision) for block, (_, precision) in zip(blocks, levels, strict=True)]
    return _Parts(sparse.hstack(blocks), np.hstack(precisions))


def _mixing_parts(size: int, n: int) -> _Parts:
    return _Parts(sparse.eye_array(size), np.full(size, _MIXING_PRECISION * _caution(n) ** 2), pooled=True)
