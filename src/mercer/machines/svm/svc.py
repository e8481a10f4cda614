"""Support vector classification."""

from __future__ import annotations

from typing import Any

import numpy as np

from mercer.checks import check_number
from mercer.gram.base import Gram
from mercer.gram.expansion import Expansion
from mercer.machines.base import Task
from mercer.machines.landmarks import Landmarked
from mercer.machines.svm.classifier import Classifier
from mercer.machines.svm.pairs import class_pairs, lay_out
from mercer.machines.svm.streamed import (
    adopt_hyperplanes,
    calibration_rows,
    class_totals,
    hinge_loss,
    solve_each,
    without_rows,
)
from mercer.solvers.svm.dual import Dual
from mercer.solvers.svm.streamed import Loss

# Of the largest kernel value. Below these, a margin cannot be told from none.
_LEAST_HARD_MARGIN, _LEAST_NU_MARGIN = 1e-11, 1e-9


class SVC(Classifier):
    """C-support vector classification, one against one.

    It takes the parameters of ``sklearn.svm.SVC``, sets the same attributes and gives the same answers. What is
    new or different is listed here.

    Parameters
    ----------
    C : float, default=1.0
        The cost of a unit of slack. ``np.inf`` asks for the hard margin, and is an error where none exists.
    kernel : str, Kernel or callable, default="rbf"
        A name, "precomputed", an object from `mercer.kernels`, or a function of two sets of samples that returns
        their matrix. `gamma`, `degree` and `coef0` apply to names alone.
    cache_size : float, optional
        Megabytes for stored kernel values. By default a quarter of the memory, of which only what helps is used.
    n_jobs : int, optional
        Threads. By default all the cores allotted to this process.
    warm_start : bool, default=False
        Start from the previous fit's coefficients, if the number of rows is the same.
    probability : bool, default=False
        Calibrate on held-out decision values, seeded by `random_state`. `predict` is then the most probable class,
        and `decision_function` gives log-odds, or log-probabilities for several classes; "ovo" values stay raw.
    n_landmarks : int, optional
        Approximate: solve the problem in the span of this many rows, in time linear in the number of rows. X may
        then be memory-mapped or a Dask collection. `tol` bounds the relative gap, and `max_iter` the passes.
    random_state : int, optional
        Seeds the landmarks and the calibration. None stands for a fixed seed.

    Attributes
    ----------
    kernel_ : Kernel
        The kernel in use, with `gamma` resolved.
    converged_, kkt_violation_, duality_gap_, margin_ : scalar, or one for each pair with more than two classes
        Whether `tol` was reached, the violation left, primal less dual objective, and 1 / ‖w‖.
    slack_ : ndarray, laid out as `dual_coef_`
        How far each support vector falls short of its margin. See also `point_kinds`.
    landmark_indices_, landmark_coverage_ : ndarray, float
        With `n_landmarks`, the rows chosen and the share of the kernel's trace that they capture. Such a model
        has no support vectors.
    """

    C: float

    def __init__(
        self,
        *,
        C: float = 1.0,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        probability: bool = False,
        tol: float = 1e-3,
        cache_size: float | None = None,
        class_weight: Any = None,
        verbose: bool | int = False,
        max_iter: int = -1,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: Any = None,
        n_jobs: int | None = None,
        warm_start: bool = False,
        n_landmarks: int | None = None,
    ) -> None:
        self._keep(locals())

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_number("C", self.C, above=0, infinite=True)

    def _dual(self, task: Task, gram: Gram) -> Dual:
        if np.isfinite(self.C):
            return self._boxes(task, self.C)
        # The hard margin is half the distance between the convex hulls: the ν form with sums ±1 and no upper bound.
        dual = self._boxes(task, np.inf, _LEAST_HARD_MARGIN * _largest_value(gram, task))
        return dual.filled(np.tile([1.0, -1.0], dual.n_problems))

    def _fit_landmarks(self, landmarked: Landmarked) -> None:
        if np.isinf(self.C):
            raise ValueError("The hard margin needs the exact kernel. With n_landmarks, use a finite C.")
        labels, totals = landmarked.source.total(class_totals)
        self._task(np.concatenate(labels), np.concatenate(totals))
        pairs = class_pairs(len(self.classes_))
        losses = [hinge_loss(self.classes_[pair], self.C * self.class_weight_[pair]) for pair in pairs]
        adopt_hyperplanes(self, landmarked, solve_each(self, landmarked, losses))
        if self._calibrated:
            self._calibrate_landmarks(landmarked, losses)

    def _calibrate_landmarks(self, landmarked: Landmarked, losses: list[Loss]) -> None:
        """Fit once more without a sample of the rows, and calibrate on those."""
        held, left_out = calibration_rows(landmarked.source, self.classes_)
        losses = [without_rows(loss, left_out) for loss in losses]
        planes = solve_each(self, landmarked, losses)
        coef, offsets = np.array([plane.coef for plane in planes]), np.array([plane.offset for plane in planes])
        values = Expansion(self._kernel, landmarked.span.basis, coef, offsets, self.tol)(held.X)
        labels = np.searchsorted(self.classes_, held.y)
        weights = held.weights * self.class_weight_[labels]
        rows, _, edges = lay_out(labels, weights, len(self.classes_))
        self._set_sigmoids(values[rows, np.arange(len(planes)).repeat(np.diff(edges[::2]))], weights[rows], edges)

    def _no_margin(self, problem: int) -> None:
        raise ValueError(
            f"No hard margin exists: {self._pair_name(problem)} are not separable with this kernel, "
            "or only by a margin too narrow to compute. Use a finite C."
        )


class NuSVC(Classifier):
    """ν-support vector classification: at most a share `nu` of the rows violate the margin.

    It takes the parameters of ``sklearn.svm.NuSVC`` and gives the same answers, except that `class_weight` has an
    effect. The further parameters and attributes are described under `SVC`.
    """

    nu: float

    def __init__(
        self,
        *,
        nu: float = 0.5,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        probability: bool = False,
        tol: float = 1e-3,
        cache_size: float | None = None,
        class_weight: Any = None,
        verbose: bool | int = False,
        max_iter: int = -1,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: Any = None,
        n_jobs: int | None = None,
        warm_start: bool = False,
    ) -> None:
        self._keep(locals())

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_number("nu", self.nu, above=0, most=1)

    def _dual(self, task: Task, gram: Gram) -> Dual:
        typical_weight = task.weights[task.weights > 0].mean()
        dual = self._boxes(task, 1.0, _LEAST_NU_MARGIN * _largest_value(gram, task) * typical_weight)
        sides = dual.by_group(np.add, dual.hi - dual.lo).reshape(-1, 2)
        most = 2 * sides.min(axis=1) / sides.sum(axis=1)
        if self.nu > most.min() * (1 + 1e-12):
            raise ValueError(
                f"The specified nu is infeasible: {self._pair_name(int(most.argmin()))} allow at most "
                f"nu={most.min():.4g}, twice the smaller one's share of their weight. Got nu={self.nu}."
            )
        return dual.filled(np.outer(self.nu * sides.sum(axis=1) / 2, [1, -1]).ravel())


def _largest_value(gram: Gram, task: Task) -> float:
    return float(np.abs(gram.diag()[task.weights > 0]).max()) or 1.0
