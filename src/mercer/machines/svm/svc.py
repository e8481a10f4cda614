"""Support vector classification."""

from __future__ import annotations

from typing import Any

import numpy as np

from mercer.checks import check_number
from mercer.gram.base import Gram
from mercer.gram.expansion import Expansion
from mercer.machines.base import Task
from mercer.machines.docstrings import with_shared_text
from mercer.machines.landmarks import Landmarked
from mercer.machines.svm.classifier import Classifier
from mercer.machines.svm.pairs import class_pairs
from mercer.machines.svm.scale import largest_value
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


@with_shared_text
class SVC(Classifier):
    """C-support vector classification, one against one.

    It takes the parameters of ``sklearn.svm.SVC``, sets the same attributes and gives the same answers. The default
    kernel is "rbf", with ``gamma="scale"``.

    Parameters
    ----------
    C : float, default=1.0
        The cost of a unit of slack: a larger one fits more closely. ``np.inf`` asks for the hard margin, and is an
        error where none exists.
    {kernel}
    {class_weight}
    {classifier}
    {svm solver}
    {resources}
    {device}
    {n_landmarks}
    {random_state}

    Attributes
    ----------
    {classifier_}
    {kernel_}
    {svm_}
    {landmarks_}
    {input_}

    Examples
    --------
    >>> from mercer import SVC
    >>> model = SVC(C=10).fit([[0, 0], [1, 1], [0, 1], [1, 0]], ["even", "even", "odd", "odd"])
    >>> model.predict([[0.9, 0.1], [0.9, 0.8]]).tolist()
    ['odd', 'even']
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
        device: Any = None,
    ) -> None:
        self._keep(locals())

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_number("C", self.C, above=0, infinite=True)

    def _dual(self, task: Task, gram: Gram) -> Dual:
        if np.isfinite(self.C):
            return self._boxes(task, self.C)
        # The hard margin is half the distance between the convex hulls: the ν form with sums ±1 and no upper bound.
        dual = self._boxes(task, np.inf, _LEAST_HARD_MARGIN * largest_value(gram, task.weights))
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
        self._calibrate(values, held.y, held.weights)

    def _no_margin(self, problem: int) -> None:
        raise ValueError(
            f"No hard margin exists: {self._pair_name(problem)} are not separable with this kernel, "
            "or only by a margin too narrow to compute. Use a finite C."
        )


@with_shared_text
class NuSVC(Classifier):
    """ν-support vector classification: at most a share `nu` of the rows violate the margin.

    It takes the parameters of ``sklearn.svm.NuSVC`` and gives the same answers, except that `class_weight` has an
    effect. The default kernel is "rbf", with ``gamma="scale"``.

    Parameters
    ----------
    nu : float, default=0.5
        At most this share of the rows violate the margin, and at least this share are support vectors. For each
        pair of classes, it can be at most twice the smaller one's share of their weight.
    {kernel}
    {class_weight}
    {classifier}
    {svm solver}
    {resources}
    {device}
    random_state : int, Generator or RandomState, optional
        Seeds the folds of the calibration. None stands for a fixed seed.

    Attributes
    ----------
    {classifier_}
    {kernel_}
    {svm_}
    {input_}

    Examples
    --------
    >>> from mercer import NuSVC
    >>> model = NuSVC(nu=0.3, kernel="linear").fit([[0], [1], [3], [4]], ["low", "low", "high", "high"])
    >>> model.predict([[1.8], [2.2]]).tolist(), model.point_kinds().tolist()
    (['low', 'high'], ['straw', 'margin', 'margin', 'straw'])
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
        device: Any = None,
    ) -> None:
        self._keep(locals())

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_number("nu", self.nu, above=0, most=1)

    def _dual(self, task: Task, gram: Gram) -> Dual:
        typical = min(task.weights[task.weights > 0].mean(), self.nu * task.weights.sum())  # of a coefficient
        dual = self._boxes(task, 1.0, _LEAST_NU_MARGIN * largest_value(gram, task.weights) * typical)
        sides, most = dual.by_group(np.add, dual.hi - dual.lo).reshape(-1, 2), largest_nu(task)
        if self.nu > most.min() * (1 + 1e-12):
            raise ValueError(
                f"The specified nu is infeasible: {self._pair_name(int(most.argmin()))} allow at most "
                f"nu={most.min():.4g}, twice the smaller one's share of their weight. Got nu={self.nu}."
            )
        return dual.filled(np.outer(self.nu * sides.sum(axis=1) / 2, [1, -1]).ravel())


def largest_nu(task: Task) -> np.ndarray:
    """For each pair of classes, the largest feasible nu: twice the smaller one's share of their weight."""
    totals = np.bincount(task.targets, task.weights)
    sides = totals[class_pairs(len(totals))]
    return 2 * sides.min(axis=1) / sides.sum(axis=1)
