"""Novelty detection with one class."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
from sklearn.base import OutlierMixin

from mercer.checks import check_number
from mercer.gram.base import Gram
from mercer.gram.expansion import Expansion, Signs
from mercer.machines.base import Task
from mercer.machines.dependence import Dependence
from mercer.machines.docstrings import with_shared_text
from mercer.machines.exported import Answers, Tracer
from mercer.machines.inputs import validate_weights
from mercer.machines.landmarks import Landmarked, target_moments
from mercer.machines.named_kernels import resolve_gamma, takes_gamma
from mercer.machines.svm.base import SupportVectorMachine
from mercer.machines.svm.pairs import in_doubt
from mercer.machines.svm.scale import novelty_unit
from mercer.machines.svm.streamed import adopt_hyperplanes, novelty_loss, solve_each
from mercer.samples import Samples, take
from mercer.saved import fields
from mercer.solvers.svm.dual import Dual, Solution

_CLEARANCE = 1e-6  # of the scores: so far outside the rows that define it, their rounding cannot cross the boundary
_LEAST_SCORE = 1e-6  # of the kernel's size: the scale of the scores where the rows' mean is the origin
_RANKING_NU, _NARROWING, _RANKING_ROWS = 0.9, 3, 10_000


@with_shared_text
class OneClassSVM(OutlierMixin, SupportVectorMachine):
    """The region that holds all but a share `nu` of the training rows.

    It takes the parameters of ``sklearn.svm.OneClassSVM`` and gives the same answers, except that rows on the
    boundary count as inside. The default kernel is "rbf", with ``gamma="scale"``.

    Parameters
    ----------
    nu : float, default=0.5
        At most this share of the rows are outliers, and at least this share are support vectors.
    {kernel}
    {svm solver}
    {resources}
    {device}
    {n_landmarks}
    {random_state}

    Attributes
    ----------
    offset_ : ndarray of shape (1,)
        The value of `score_samples` on the boundary.
    {kernel_}
    {svm_}
    {landmarks_}
    {input_}

    Examples
    --------
    >>> from mercer import OneClassSVM
    >>> model = OneClassSVM(nu=0.1, gamma=0.1).fit([[0], [1], [2], [3]])
    >>> model.predict([[1.5], [9]]).tolist()
    [1, -1]
    """

    nu: float
    gamma: Any
    offset_: np.ndarray
    _saved = fields("offset_")

    def __init__(
        self,
        *,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        nu: float = 0.5,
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

    def decision_function(self, X: Any) -> np.ndarray:
        """Positive inside the region and negative outside."""
        return self.score_samples(X) - self.offset_[0]

    def score_samples(self, X: Any) -> np.ndarray:
        """The decision function before `offset_` is subtracted."""
        return self._evaluate(X, signs=Signs(in_doubt, suffice=False))[:, 0] + self.offset_[0]

    def predict(self, X: Any) -> np.ndarray:
        """+1 inside the region and −1 outside."""
        return 2 * (self.decision_function(X) >= 0) - 1

    def _exported(self, tracer: Tracer) -> Answers:
        values = tracer.functions(self._expansion)
        places = np.hstack([values < 0, values >= 0])
        return Answers(places.argmax(), np.array([-1, 1]), score=values.reshape(-1))

    @property
    def _ignores_origin(self) -> bool:
        return False

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_number("nu", self.nu, above=0, most=1)

    def _dual(self, task: Task, gram: Gram) -> Dual:
        rows = task.weights.nonzero()[0]
        zeros, box = np.zeros(len(rows)), task.weights[rows]
        total = self.nu * box.sum()
        dual = Dual(rows, zeros, zeros, box, zeros, np.array([0, len(rows)]), unit=novelty_unit(gram, rows, total))
        return dual.filled(np.array([total]))

    def _offsets(self, solution: Solution) -> np.ndarray:
        # The boundary is known to within tol. Drawn at the outer edge of that band, it holds all rows below their
        # upper bound, and the rest are at most a share ν.
        dual, threshold = solution.dual, solution.thresholds[0, 0]
        outermost = -solution.gradient[solution.free | (solution.beta == 0)].min(initial=-threshold)
        clearance = _CLEARANCE * np.abs(solution.gradient).max()
        return np.array([min(outermost + clearance, threshold + self.tol * dual.unit)])

    def _adopt(self, X: Samples, task: Task, gram: Gram, solution: Solution) -> None:
        super()._adopt(X, task, gram, solution)
        self._place_boundary()

    def _fit_landmarks(self, landmarked: Landmarked) -> None:
        total = self.nu * target_moments(landmarked.source, landmarked.sample)[2]
        mean = np.average(landmarked.features, axis=0, weights=landmarked.sample.weights)
        loss = novelty_loss(total, total * max(mean @ mean, _LEAST_SCORE * np.mean(landmarked.span.factor**2)))
        (plane,) = solve_each(self, landmarked, [loss])
        plane = plane._replace(offset=plane.offset + min(_CLEARANCE, self.tol) * loss.unit)
        adopt_hyperplanes(self, landmarked, [plane], min(loss.unit, 1.0))
        self._place_boundary()

    def _fit_to_rank(self, X: Any, y: Any, dependence: Dependence, sample_weight: np.ndarray | None = None) -> Self:
        """Fit so that the scores order the rows by how unusual they are.

        With a small ν the anomalies themselves hold up the boundary, and so score no lower than it. Here most of a
        sample of the rows do that, under a narrower kernel. The boundary then moves out, until a share ν of the weight
        of new rows is left outside.
        """
        given = {"nu": self.nu, "gamma": self.gamma}
        sample = self._generator().permutation(X.shape[0]) < _RANKING_ROWS
        rows = take(X, np.flatnonzero(sample))
        weights = sample * validate_weights(sample_weight, len(sample))
        if takes_gamma(self.kernel):
            self.gamma = _NARROWING * resolve_gamma(self.kernel, self.gamma, X, weights)
        self.set_params(nu=max(self.nu, _RANKING_NU)).fit(X, None, weights).set_params(**given)
        values = self._evaluate(rows)[:, 0] - self._coefficients_by_row()[0, sample] * self.kernel_.diag(rows)
        shift = self.tol - _lower_quantile(values, weights[sample], self.nu)
        old = self._expansion
        self._expansion = Expansion(old.kernel, old.basis, old.coef, old.offsets + shift, old.tol)
        self.intercept_, self.offset_ = self.intercept_ + shift, self.offset_ - shift
        return self

    def _place_boundary(self) -> None:
        self.offset_ = -self.intercept_
        self.margin_ *= abs(self.offset_[0]) if np.isfinite(self.margin_) else 0  # the distance from the origin


def _lower_quantile(values: np.ndarray, weights: np.ndarray, share: float) -> float:
    """The value below which that share of the weight lies. With equal weights it is NumPy's "lower" quantile."""
    order = np.argsort(values)
    weight_below = np.cumsum(weights[order]) - weights[order]
    place = np.searchsorted(weight_below, share * (weights.sum() - weights.mean()), side="right") - 1
    return float(values[order[place]])
