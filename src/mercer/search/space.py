"""Where to look when there is no grid: a lattice of powers of two around values read from the data."""

from __future__ import annotations

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, clone, is_regressor

from mercer.kernels import Kernel, Linear
from mercer.machines.base import KernelMachine
from mercer.machines.named_kernels import is_precomputed, resolve_gamma, takes_gamma
from mercer.machines.problem import GramMachine, feasible_nu, kernel_matrix, training_samples
from mercer.machines.ridge import KernelRidge
from mercer.samples import take
from mercer.search.data import Data
from mercer.search.folds import last_step, resamples

Point = tuple[int, ...]
_SAMPLED_ROWS = 500


@dataclass(frozen=True)
class Axis:
    """Positions are exponents of two, and rise from smooth models to close fits."""

    values: Callable[[int], dict[str, Any]]
    coarse: tuple[int, ...]
    least: int
    most: int


class Space:
    def __init__(self, estimator: Any, data: Data, fixed: Collection[str], rng: np.random.Generator) -> None:
        self.prefix, machine = last_step(estimator)
        if not isinstance(machine, GramMachine):
            raise ValueError(f"Ranges are chosen for the SVMs and KernelRidge. For {machine!r}, give a param_grid.")
        data = _as_last_step_sees(estimator, data)
        machine, X = clone(machine), training_samples(machine, data.X)
        rows = np.sort(rng.permutation(data.n)[:_SAMPLED_ROWS])
        sample = X[np.ix_(rows, rows)] if is_precomputed(machine.kernel) else take(X, rows)
        axes = _kernel_axes(machine, sample) | _penalty_axes(machine, sample, data)
        names = {name.removeprefix(self.prefix) for name in fixed}
        if any(name.endswith("__sigma") for name in names):  # the widths move together
            names.add("gamma")
        if unknown := names - {*machine.get_params(), "gamma", "C", "nu", "alpha", "epsilon"}:
            raise ValueError(f"fixed names {sorted(unknown)}, which {type(machine).__name__} does not have.")
        self.axes = [axis for name, axis in axes.items() if name not in names]

    def params(self, point: Point) -> dict[str, Any]:
        settings = (axis.values(position) for axis, position in zip(self.axes, point, strict=True))
        return {self.prefix + name: value for setting in settings for name, value in setting.items()}

    def coarse(self) -> list[Point]:
        """The first point is the most promising, and the cheapest of its path."""
        return list(product(*(axis.coarse for axis in self.axes)))

    def around(self, point: Point, step: int, diagonals: bool) -> list[Point]:
        """`diagonals` adds moves along the valley in which a wider kernel makes up for a larger penalty."""
        moves = [sign * step * row for row in np.eye(len(point), dtype=int) for sign in (-1, 1)]
        if diagonals and len(point) > 1:
            moves += [moves[0] + moves[3], moves[1] + moves[2]]
        near = (tuple((point + move).tolist()) for move in moves)
        return [p for p in near if all(a.least <= k <= a.most for a, k in zip(self.axes, p, strict=True))]


class _Witness(BaseEstimator):
    """Stands in for a pipeline's last step, to see what reaches it."""

    def fit(self, X: Any, y: Any = None) -> _Witness:
        self.X_, self.y_ = X, y
        return self


def _as_last_step_sees(estimator: Any, data: Data) -> Data:
    """Only the ranges come from this fit on all rows. Each fold fits the earlier steps anew."""
    prefix = last_step(estimator)[0]
    if not prefix:
        return data
    seen = last_step(clone(estimator).set_params(**{prefix[:-2]: _Witness()}).fit(data.X, data.y))[1]
    weights = (
        None if resamples(estimator) else data.params.get(f"{prefix}sample_weight", data.params.get("sample_weight"))
    )
    return replace(data, X=seen.X_, y=seen.y_, params={"sample_weight": weights})


def _kernel_axes(machine: KernelMachine, sample: Any) -> dict[str, Axis]:
    """The axis of the kernel's width, at whose origin the machine is left."""
    coarse: Point = (0, 2, -2, 4, -4)
    if takes_gamma(machine.kernel):
        gamma = _rounded(resolve_gamma(machine.kernel, "median", sample, np.ones(sample.shape[0])))
        if machine.kernel in ("poly", "polynomial", "sigmoid"):
            gamma, coarse = _rounded(1 / (np.mean(Linear().diag(sample)) or 1)), (0, 2, -2)
            if machine.kernel != "sigmoid" and machine.coef0 == 0:
                coarse = (0,)  # gamma then only scales the kernel, as the penalty does
        machine.gamma = gamma
        reach = 14 if len(coarse) > 1 else 0
        return {"gamma": Axis(lambda k: {"gamma": gamma * 2.0**k}, coarse, -reach, reach)}
    params = machine.kernel.get_params() if isinstance(machine.kernel, Kernel) else {}
    widths = {f"kernel__{name}": value for name, value in params.items() if name.rpartition("__")[2] == "sigma"}
    if not widths:
        return {}

    def narrowed(k: int) -> dict[str, Any]:
        return {name: np.multiply(value, 2 ** (-k / 2)).tolist() for name, value in widths.items()}

    # Start from the common factor at which typical values lie halfway between the kernel's extremes.
    def contrast(k: int) -> float:
        matrix = clone(machine).set_params(**narrowed(k)).kernel(take(sample, slice(100)))
        return float(np.median(matrix) / (np.mean(matrix.diagonal()) or 1))

    levels = np.array([contrast(k) for k in range(-40, 41, 4)])
    middle = levels[-1] + 0.4 * (levels[0] - levels[-1])
    shift = -40 + 4 * int(np.abs(levels - middle).argmin()) if np.ptp(levels) > 1e-6 else 0
    machine.set_params(**narrowed(shift))
    return {"gamma": Axis(lambda k: narrowed(k + shift), coarse, -14, 14)}


def _penalty_axes(machine: GramMachine, sample: Any, data: Data) -> dict[str, Axis]:
    matrix = kernel_matrix(machine, sample)
    variance = _rounded(max(matrix.diagonal().mean() - matrix.mean(), 0) or 1.0)
    if isinstance(machine, KernelRidge):
        return {"alpha": Axis(lambda k: {"alpha": variance * 2.0**-k}, (0, 2, 4, 6, 8, 10), -14, 26)}
    spread = _rounded(float(np.std(np.asarray(data.y, float))) or 1.0) if is_regressor(machine) else 1.0
    axes = {}
    if hasattr(machine, "C"):
        axes["C"] = Axis(lambda k: {"C": spread / variance * 2.0**k}, (-2, 0, 2, 4, 6, 8), -12, 14)
    if hasattr(machine, "nu"):
        coarse = (2,) if axes else (2, 4, 6, 8, 1)
        most = feasible_nu(machine, data.y, data.params.get("sample_weight"))
        axes["nu"] = Axis(lambda k: {"nu": most * 2 ** (-k / 2)}, coarse, 1, 24)
    if hasattr(machine, "epsilon"):
        axes["epsilon"] = Axis(lambda k: {"epsilon": spread * 2.0**-k}, (3,), 0, 9)
    if abs(np.log2(spread)) >= 4:  # tol is in the targets' units, and would swamp them or never be reached
        axes["tol"] = Axis(lambda k: {"tol": machine.tol * spread}, (0,), 0, 0)
    return axes


def _rounded(value: float) -> float:
    return float(2.0 ** np.round(np.log2(value)))
