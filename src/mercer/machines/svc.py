"""Support vector classification."""

from __future__ import annotations

from typing import Any

import numpy as np

from mercer.checks import check_number
from mercer.gram.base import Gram
from mercer.machines.classifier import Classifier
from mercer.machines.svm import Task
from mercer.solvers.dual import Dual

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

    Attributes
    ----------
    kernel_ : Kernel
        The kernel in use, with `gamma` resolved.
    converged_, kkt_violation_, duality_gap_, margin_ : scalar, or one for each pair with more than two classes
        Whether `tol` was reached, the violation left, primal less dual objective, and 1 / ‖w‖.
    slack_ : ndarray, laid out as `dual_coef_`
        How far each support vector falls short of its margin. See also `point_kinds`.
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
    ) -> None:
        self._keep(locals())

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_number("C", self.C, above=0, infinite=True)

    def _dual(self, task: Task, gram: Gram) -> Dual:
        if np.isfinite(self.C):
            return self._boxes(task, self.C)
        # The hard margin is half the distance between the convex hulls: the ν form with sums ±1 and no upper bound.
        dual = self._boxes(task, np.inf, _LEAST_HARD_MARGIN * _largest_value(gram))
        return dual.filled(np.tile([1.0, -1.0], dual.n_problems))

    def _no_margin(self, problem: int) -> None:
        raise ValueError(
            f"No hard margin exists: {self._pair_name(problem)} are not separable with this kernel. Use a finite C."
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
        dual = self._boxes(task, 1.0, _LEAST_NU_MARGIN * _largest_value(gram) * task.weights[task.weights > 0].mean())
        sides = dual.by_group(np.add, dual.hi - dual.lo).reshape(-1, 2)
        most = 2 * sides.min(axis=1) / sides.sum(axis=1)
        if self.nu > most.min() * (1 + 1e-12):
            raise ValueError(
                f"The specified nu is infeasible: {self._pair_name(int(most.argmin()))} allow at most "
                f"nu={most.min():.4g}, twice the smaller one's share of their weight. Got nu={self.nu}."
            )
        return dual.filled(np.outer(self.nu * sides.sum(axis=1) / 2, [1, -1]).ravel())


def _largest_value(gram: Gram) -> float:
    return float(np.abs(gram.diag()).max()) or 1.0
