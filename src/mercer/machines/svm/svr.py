"""Support vector regression."""

from __future__ import annotations

from typing import Any

import numpy as np

from mercer.checks import check_number
from mercer.gram.base import Gram
from mercer.machines.base import Task
from mercer.machines.docstrings import with_shared_text
from mercer.machines.inputs import validate_targets
from mercer.machines.landmarks import Landmarked
from mercer.machines.scored import RegressorMixin
from mercer.machines.svm.base import SupportVectorMachine
from mercer.machines.svm.scale import largest_value, regression_unit, tame
from mercer.machines.svm.streamed import adopt_hyperplanes, solve_each, tube_loss
from mercer.machines.tags import MachineTags
from mercer.samples import Samples
from mercer.solvers.svm.dual import Dual, Solution, Stop

# Of the targets' range over the largest kernel value. Rounding would drown a function with a larger coefficient.
_HARD_BOUND = 1e11


class _Regressor(RegressorMixin, SupportVectorMachine):
    C: float

    def predict(self, X: Any) -> np.ndarray:
        """The predicted value for each sample."""
        return self._evaluate(X)[:, 0]

    def _check_targets(self, y: Any, n: int) -> np.ndarray:
        return validate_targets(self, y, n, numeric=True)

    def _tube(self, task: Task, gram: Gram, C: float, epsilon: float, nu: float, n_groups: int) -> Dual:
        """Two variables a row: the first half push the function up, the second half down.

        Together they use at most a share `nu` of their bounds.
        """
        rows = task.weights.nonzero()[0]
        targets, box, zeros = task.targets[rows], C * task.weights[rows], np.zeros(len(rows))
        return Dual(
            rows=np.concatenate([rows, rows]),
            q=np.concatenate([epsilon - targets, -epsilon - targets]),
            lo=np.concatenate([zeros, -box]),
            hi=np.concatenate([box, zeros]),
            start=np.zeros(2 * len(rows)),
            edges=np.arange(n_groups + 1) * (2 * len(rows) // n_groups),
            n_groups=n_groups,
            unit=regression_unit(targets, nu * box.sum() * largest_value(gram, task.weights)),
        )


@with_shared_text
class SVR(_Regressor):
    """ε-support vector regression: errors within `epsilon` cost nothing, and larger ones `C` a unit.

    It takes the parameters of ``sklearn.svm.SVR`` and gives the same answers. The default kernel is "rbf", with
    ``gamma="scale"``.

    Parameters
    ----------
    C : float, default=1.0
        The cost of a unit of error beyond `epsilon`: a larger one fits more closely. ``np.inf`` asks for a tube that
        holds every row, and is an error where none exists.
    epsilon : float, default=0.1
        Half the width of the tube in which errors are free, in the units of the targets.
    {kernel}
    {svm solver}
    {resources}
    {device}
    {n_landmarks}
    {random_state}

    Attributes
    ----------
    {kernel_}
    {svm_}
    {landmarks_}
    {input_}

    Examples
    --------
    >>> from mercer import SVR
    >>> model = SVR(kernel="linear", C=10, epsilon=0.3).fit([[0], [1], [2], [3]], [0, 2, 4, 6])
    >>> model.coef_.round(1).tolist(), model.predict([[4]]).round(1).tolist()
    ([[1.8]], [7.5])
    """

    _machine_tags = MachineTags(tube="given")
    epsilon: float

    def __init__(
        self,
        *,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        C: float = 1.0,
        epsilon: float = 0.1,
        shrinking: bool = True,
        cache_size: float | None = None,
        verbose: bool | int = False,
        max_iter: int = -1,
        n_jobs: int | None = None,
        warm_start: bool = False,
        n_landmarks: int | None = None,
        random_state: Any = None,
        device: Any = None,
    ) -> None:
        self._keep(locals())

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_number("C", self.C, above=0, infinite=True)
        check_number("epsilon", self.epsilon, least=0)

    def _dual(self, task: Task, gram: Gram) -> Dual:
        C = self.C
        if np.isinf(C):  # with no bound at all, the descent would never end where no tube holds the rows
            used = task.weights > 0
            span = float(np.ptp(task.targets[used])) or 1.0
            C = _HARD_BOUND * span / largest_value(gram, task.weights) / task.weights[used].min()
        return self._tube(task, gram, C, self.epsilon, 1.0, n_groups=1)

    def _fit_gram(self, X: Samples, task: Task, gram: Gram, start: Any = None) -> Solution:
        # A start from a finite C would be stretched to the far bound that stands in for none.
        return super()._fit_gram(X, task, gram, start if np.isfinite(self.C) else None)

    def _adopt(self, X: Samples, task: Task, gram: Gram, solution: Solution) -> None:
        super()._adopt(X, task, gram, solution)
        if np.isfinite(self.C):
            return
        if self.slack_.any() or solution.stops[0] == Stop.ROUNDING:
            raise ValueError(
                f"No tube of epsilon={self.epsilon} holds all rows with this kernel, or only one whose coefficients "
                f"are too large to compute to tol={self.tol}. Use a finite C, or a larger epsilon."
            )
        # No slack is allowed, so none is paid for: what is left of the gap is that of complementarity.
        self.duality_gap_ = abs(float(solution.beta @ solution.gradient))

    def _fit_landmarks(self, landmarked: Landmarked) -> None:
        if np.isinf(self.C):
            raise ValueError("A tube that holds every row needs the exact kernel. With n_landmarks, use a finite C.")
        targets = landmarked.sample.y
        usual = targets[tame(targets)]
        spread = float(usual.std()) if np.ptp(usual) else self.epsilon or min(float(np.ptp(targets)), 1.0) or 1.0
        planes = solve_each(self, landmarked, [tube_loss(self.C, self.epsilon, spread)], float(usual.mean()))
        adopt_hyperplanes(self, landmarked, planes, regression_unit(targets, np.inf))


@with_shared_text
class NuSVR(_Regressor):
    """ν-support vector regression: the tube widens until at most a share `nu` of the rows lie outside it.

    It takes the parameters of ``sklearn.svm.NuSVR`` and gives the same answers. The default kernel is "rbf", with
    ``gamma="scale"``.

    Parameters
    ----------
    nu : float, default=0.5
        At most this share of the rows lie outside the tube, and at least this share are support vectors.
    C : float, default=1.0
        The cost of a unit of error beyond the tube: a larger one fits more closely.
    {kernel}
    {svm solver}
    {resources}
    {device}

    Attributes
    ----------
    {kernel_}
    {svm_}
    {input_}

    Examples
    --------
    >>> from mercer import NuSVR
    >>> model = NuSVR(kernel="linear", C=10).fit([[0], [1], [2], [3]], [0, 2, 4, 6])
    >>> model.predict([[4]]).round(1).tolist()
    [8.0]
    """

    _machine_tags = MachineTags(tube="found")
    nu: float

    def __init__(
        self,
        *,
        nu: float = 0.5,
        C: float = 1.0,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        tol: float = 1e-3,
        cache_size: float | None = None,
        verbose: bool | int = False,
        max_iter: int = -1,
        n_jobs: int | None = None,
        warm_start: bool = False,
        device: Any = None,
    ) -> None:
        self._keep(locals())

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_number("C", self.C, above=0)
        check_number("nu", self.nu, above=0, most=1)

    def _dual(self, task: Task, gram: Gram) -> Dual:
        total = self.C * self.nu * task.weights.sum() / 2
        return self._tube(task, gram, self.C, 0.0, self.nu, n_groups=2).filled(np.array([total, -total]))
