"""The evidence for regression on so few rows that preparing the engine would take longer than the arithmetic.

The formula is read once. Each point then costs some NumPy calls on the pairs of rows, and LAPACK's on the matrix.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from scipy.linalg.blas import dasum, dsyrk
from scipy.linalg.lapack import dpotrf, dpotri, dpotrs

from mercer.backends.cpu.groups import packed_pairs
from mercer.backends.cpu.points import prepare
from mercer.formula.expression import Node, Parameter
from mercer.formula.leaves import L1Distance, Leaf, SquaredChord, SquaredDistance
from mercer.formula.tape import Tape
from mercer.formula.views import seen
from mercer.gram.tiled import bind
from mercer.kernels import Kernel
from mercer.kernels.user.given import Precomputed
from mercer.machines.process.evidence import ValueAndGradient, Values
from mercer.machines.process.formula_prior import FormulaPrior
from mercer.machines.process.prior import Bound, Prior
from mercer.machines.process.stored_leaves import StoredLeaves
from mercer.samples import Samples, as_dense, as_numbers
from mercer.solvers.linalg import packed
from mercer.solvers.process.marginal_likelihood import JITTERS, LEAST_PIVOT, IndefiniteError

_MOST_ROWS = 250
_MOST_GAPS = 1 << 21  # pairs × columns


class _PowerOfGaps:
    """The leaf Σ |gap / width|^power, for gaps that are columns × pairs."""

    def __init__(self, leaf: Leaf, gaps: np.ndarray) -> None:
        self.power = 2 if isinstance(leaf, SquaredDistance) else 1
        self.terms = np.abs(gaps) ** self.power
        if not np.ndim(leaf.operands[0].value):
            self.terms = self.terms.sum(axis=0, keepdims=True)

    def value(self, widths: np.ndarray) -> np.ndarray:
        return np.dot(widths**-self.power, self.terms)

    def by_logarithms(self, widths: np.ndarray) -> list[np.ndarray]:
        """For each parameter, the derivatives by the logarithms of its entries."""
        return [(-self.power * widths**-self.power)[:, None] * self.terms]


class _Chords:
    """The same for the leaf Σ (2 sin(π gap / period) / width)²."""

    def __init__(self, leaf: Leaf, gaps: np.ndarray) -> None:
        self.turns = np.pi * gaps

    def value(self, widths: np.ndarray, periods: np.ndarray) -> np.ndarray:
        return np.sum((np.sin(self.turns / periods[:, None]) * (2 / widths[:, None])) ** 2, axis=0)

    def by_logarithms(self, widths: np.ndarray, periods: np.ndarray) -> list[np.ndarray]:
        angles, factors = self.turns / periods[:, None], -4 / widths[:, None] ** 2
        found = [2 * factors * np.sin(angles) ** 2, factors * angles * np.sin(2 * angles)]
        return [own if len(each) > 1 else own.sum(axis=0) for own, each in zip(found, (widths, periods), strict=True)]


_LEAVES: dict[type, Any] = {SquaredDistance: _PowerOfGaps, L1Distance: _PowerOfGaps, SquaredChord: _Chords}


def few_values(prior: Prior, X: Samples, targets: np.ndarray, noise: np.ndarray, weights: np.ndarray) -> Values | None:
    """The evidence of these rows, or None if they are many or a tape cannot differentiate the kernel."""
    n = len(targets)
    if n > _MOST_ROWS or not isinstance(prior, FormulaPrior) or isinstance(prior.kernel, Precomputed):
        return None
    # A user's profile may branch on a parameter, and so have another formula at another point.
    if any(Kernel._built_in.get(type(part).__name__) is not type(part) for part in prior.full.kernel._walk()):
        return None
    formula, parameters = prior.full.kernel._differentiable()
    tape, (rows, columns) = Tape(formula, lambda node: node.learns), packed_pairs(n)
    leaves = {}
    for node in tape.sources:
        if isinstance(node, Parameter):
            continue
        if type(node) not in _LEAVES or not all(isinstance(operand, Parameter) for operand in node.operands):
            return None
        samples = as_numbers(seen(node.view, X)[0])  # type: ignore[attr-defined]
        if len(rows) * samples.shape[1] > _MOST_GAPS:
            return None
        node.parameters(samples.shape[1])  # type: ignore[attr-defined]
        by_column = as_dense(samples).T
        leaves[node] = _LEAVES[type(node)](node, by_column.take(rows, axis=1) - by_column.take(columns, axis=1))
    if not tape.is_exact:
        return None
    return _FewValues(prior, X, targets, noise, weights, tape, dict(zip(parameters, prior.spans, strict=True)), leaves)


class _FewValues(Values):
    """Matrices are packed, and are of all the rows: `on` does not apply. `spans` has each parameter's place."""

    prior: FormulaPrior

    def __init__(
        self,
        prior: Prior,
        X: Samples,
        targets: np.ndarray,
        row_noise: np.ndarray,
        weights: np.ndarray,
        tape: Tape,
        spans: dict[Any, slice],
        leaves: dict[Node, Any],
    ) -> None:
        super().__init__(prior, X, targets, row_noise, None, weights)
        self.tape = tape
        self.leaves = [(node, leaf, [spans[each] for each in node.operands]) for node, leaf in leaves.items()]
        self.numbers = [(node, spans[node].start) for node in tape.sources if node not in leaves]
        """The parameters outside the leaves, with their places."""
        rows, columns = packed_pairs(self.n)
        self.diagonal, self.in_matrix = packed.diagonal_places(self.n), rows * self.n + columns
        self.on_diagonal, self.counts = 1.0 * (rows == columns), np.where(rows == columns, 0.5, 1.0)
        self.constants = {node: _constant(node, X, self.in_matrix) for node in tape.constants}
        self.own_constants = {
            node: each[self.diagonal] if np.ndim(each) else each for node, each in self.constants.items()
        }

    def bound(self, point: np.ndarray) -> Bound:
        """It is for the last fit, and so has no gradient. Any white noise is part of its matrix."""
        self.prior.move_to(point)
        matrix, (rows, columns) = np.empty((self.n, self.n)), packed_pairs(self.n)
        matrix[rows, columns] = matrix[columns, rows] = self._values(point)[self.tape.root]
        return Bound(bind(Precomputed(), matrix, 0), np.zeros(self.n), NotImplemented)

    def height(self, point: np.ndarray) -> float:
        values = self.own_constants | {node: 0.0 for node, _, _ in self.leaves}
        values |= {node: 0.0 if self.prior.is_white[place] else point[place] for node, place in self.numbers}
        heights = self.tape.value(values)
        return float(heights.mean() if isinstance(heights, np.ndarray) else heights)

    def value(self, point: np.ndarray) -> float:
        return self._solved(point, self._values(point))[0]

    def value_and_gradient(self, point: np.ndarray, informed: bool = False) -> ValueAndGradient:
        values = self._values(point)
        value, factor, coef = self._solved(point, values)
        by_sources = self.tape.derivatives(values)
        changes = np.zeros((len(point), len(self.counts)))
        for node, place in self.numbers:
            changes[place] = by_sources[node] * values[node]
        for node, leaf, spans in self.leaves:
            for span, own in zip(spans, leaf.by_logarithms(*map(point.__getitem__, spans)), strict=True):
                changes[span] += by_sources[node] * own
        changes[-1, self.diagonal] = point[-1] / self.weights

        inverse, information = dpotri(factor)[0], None
        by_covariance = dsyrk(1.0, coef, -coef.shape[1], inverse, overwrite_c=True).T.take(self.in_matrix)
        for own in coef.T if informed else ():  # the average information, as in `Evidence`
            moves = packed.times(changes, own[None].repeat(len(point), axis=0))
            share = np.dot(moves, dpotrs(factor, moves.T)[0]) / 2
            information = share if information is None else information + share
        return ValueAndGradient(value, np.dot(changes, self.counts * by_covariance), information)

    def _values(self, point: np.ndarray) -> dict[Node, Any]:
        """Those of every node of the formula. A `WhiteKernel` is a constant on the diagonal alone."""
        values = self.constants.copy()
        for node, place in self.numbers:
            values[node] = point[place] * self.on_diagonal if self.prior.is_white[place] else point[place]
        for node, leaf, spans in self.leaves:
            values[node] = leaf.value(*map(point.__getitem__, spans))
        self.tape.value(values)
        return values

    def _solved(self, point: np.ndarray, values: dict[Node, Any]) -> tuple[float, np.ndarray, np.ndarray]:
        """The log likelihood, the upper Cholesky factor and covariance⁻¹ targets, with the jitters of `posterior`."""
        matrix = np.zeros(self.n**2)
        matrix[self.in_matrix] = values[self.tape.root]
        diagonal = matrix[:: self.n + 1]
        variances = diagonal + (point[-1] / self.weights + self.row_noise)
        size = dasum(variances) / self.n or 1.0
        for jitter in JITTERS:
            diagonal[:] = variances + jitter * size if jitter else variances
            factor, failed = dpotrf(matrix.reshape(self.n, self.n).T)
            pivots = factor.diagonal().tolist()
            if not failed and min(pivots) ** 2 > LEAST_PIVOT * size and math.isfinite(sum(pivots)):
                coef = dpotrs(factor, self.targets)[0]
                volume = 2 * sum(map(math.log, pivots)) + self.n * math.log(2 * math.pi)
                return -(float(np.vdot(self.targets, coef)) + coef.shape[1] * volume) / 2, factor, coef
        raise IndefiniteError


def _constant(node: Node, X: Samples, in_matrix: np.ndarray) -> Any:
    """The packed values of a part of the formula that has no parameter."""
    if node.value is not None:
        return node.value
    stored = StoredLeaves.of(node, X, None)  # which computes each pair of a dear part only once
    points = prepare(stored.substituted(node), X)
    return points.block(points).take(in_matrix)
