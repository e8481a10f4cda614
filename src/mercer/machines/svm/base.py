"""What the five SVMs share: from a dual problem to a model that explains itself."""

from __future__ import annotations

from abc import abstractmethod
from typing import Any, Self

import numpy as np
from scipy import sparse

from mercer.checks import check_flag, check_number
from mercer.gram.base import Gram
from mercer.gram.expansion import Expansion
from mercer.machines.base import KernelMachine, Task
from mercer.machines.inputs import signed_weights
from mercer.machines.svm import diagnosis
from mercer.machines.svm.diagnosis import per_problem
from mercer.runtime.progress import Progress
from mercer.samples import Samples, as_dense
from mercer.saved import fields
from mercer.solvers.svm.decomposition import Settings
from mercer.solvers.svm.dual import Dual, Solution, Stop
from mercer.solvers.svm.exact import solve


class SupportVectorMachine(KernelMachine):
    tol: float
    max_iter: int
    shrinking: bool
    verbose: bool | int
    warm_start: bool
    support_: np.ndarray
    dual_coef_: Any
    slack_: np.ndarray
    _saved = fields("support_", "support_vectors_", "n_support_", "dual_coef_", "intercept_", "slack_", "shape_fit_")
    _saved |= fields("converged_", "kkt_violation_", "duality_gap_", "margin_", "fit_status_", "n_iter_")
    _of_rows = ("support_", "support_vectors_", "n_support_", "dual_coef_", "slack_")

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Fit the model. A row's weight counts as that many copies of the row."""
        warm = self.warm_start and hasattr(self, "dual_coef_")
        return self._fit(X, y, sample_weight, self._coefficients_by_row() if warm else None)

    def _prepare_fit(self, X: Samples, y: Any, sample_weight: Any) -> Task:
        """A row of negative weight is left out, as scikit-learn's SVMs leave it out."""
        if sample_weight is not None:
            sample_weight = signed_weights(sample_weight, X.shape[0])
            negative = np.flatnonzero(sample_weight < 0)
            if len(negative) and sample_weight.max() > 0:
                found = f"sample_weight is negative at row {negative[0]}"
                diagnosis.warn(f"{found}. Such rows are left out: {len(negative):,} in all.", UserWarning)
                sample_weight[negative] = 0
        return super()._prepare_fit(X, y, sample_weight)

    def _fit_gram(self, X: Samples, task: Task, gram: Gram, start: Any = None) -> Solution:
        """`start` is an earlier solution on the same rows, or `_coefficients_by_row` to start near."""
        dual, known = self._dual(task, gram), None
        if isinstance(start, Solution):
            dual, known = dual.started_near(start.guess_for(dual)), (start.beta, start.values)
        elif start is not None:
            dual = self._warmed(dual, task, start)
        solution = solve(gram, dual, self._settings(), known)
        self._adopt(X, task, gram, solution)
        diagnosis.warn_of_trouble(self, task, gram, solution)
        return solution

    def point_kinds(self) -> np.ndarray:
        """Where each training row lies: "straw" (no support vector), on the "margin", or "outside" it."""
        self._require_support()
        kinds = np.full(self.shape_fit_[0], "straw", "U7")
        kinds[self.support_] = np.where(self.slack_[0] > 0, "outside", "margin")
        return kinds

    @property
    def coef_(self) -> Any:
        """For the linear kernel, the weight of each feature in each decision function."""
        if not self.__sklearn_is_fitted__() or not self._expansion.hyperplanes:
            raise AttributeError("coef_ is only available after fitting with a linear kernel")
        weights = self._expansion.hyperplanes.weights.copy()
        if sparse.issparse(getattr(self, "dual_coef_", None)):
            weights = type(self.dual_coef_)(weights)
        # A change would not reach the predictions, and must not pass for one that did.
        (weights.data if sparse.issparse(weights) else weights).setflags(write=False)
        return weights

    @property
    def _ignores_origin(self) -> bool:
        return True

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_number("degree", self.degree, least=0, whole=True)
        check_number("tol", self.tol, above=0)
        check_number("max_iter", self.max_iter, least=-1, whole=True)
        check_flag("shrinking", self.shrinking)
        check_flag("warm_start", self.warm_start)
        if not isinstance(self.verbose, np.bool_):
            check_number("verbose", self.verbose, least=0, whole=True)

    def _require_support(self) -> None:
        self._require_fit()
        if not hasattr(self, "slack_"):
            raise ValueError("This model keeps no record of its training rows: it uses landmarks, or was converted.")

    @abstractmethod
    def _dual(self, task: Task, gram: Gram) -> Dual: ...

    def _settings(self) -> Settings:
        progress = Progress(type(self).__name__) if self.verbose else None
        max_steps = None if self.max_iter == -1 else int(self.max_iter)
        return Settings(self.tol, max_steps, self.shrinking, progress)

    # From a solution to a model

    def _slots(self, dual: Dual, task: Task) -> np.ndarray | int:
        """The row of `dual_coef_` that each variable belongs in."""
        return 0

    def _scales(self, solution: Solution, gram: Gram) -> np.ndarray:
        """What each problem's solution is divided by."""
        return np.ones(solution.dual.n_problems)

    def _offsets(self, solution: Solution) -> np.ndarray:
        return solution.thresholds.mean(axis=1)

    def _order_support(self, rows: np.ndarray, task: Task) -> tuple[np.ndarray, np.ndarray]:
        """The support vectors in scikit-learn's order, and `n_support_`."""
        return rows, np.array([len(rows)], np.int32)

    def _adopt(self, X: Samples, task: Task, gram: Gram, solution: Solution) -> None:
        dual, scales, n = solution.dual, self._scales(solution, gram), X.shape[0]
        used = (solution.beta != 0).nonzero()[0]
        problems = dual.spread(np.arange(dual.n_problems))[used]
        coef, rows = solution.beta[used] / scales[problems], dual.rows[used]
        support, self.n_support_ = self._order_support(np.bincount(rows, coef * coef, n).nonzero()[0], task)
        positions = np.zeros(n, np.int64)
        positions[support] = np.arange(len(support))
        columns, slots = positions[rows], np.broadcast_to(self._slots(dual, task), len(dual.rows))[used]
        shape = int(np.max(self._slots(dual, task))) + 1, len(support)

        def packed(values: np.ndarray) -> np.ndarray:
            return np.bincount(slots * shape[1] + columns, values, shape[0] * shape[1]).reshape(shape).astype(float)

        dual_coef = packed(coef)
        functions = dual_coef.copy()
        if dual.n_problems > 1:
            starts = np.searchsorted(problems, np.arange(dual.n_problems + 1))
            functions = sparse.csr_array((coef, columns, starts), (dual.n_problems, len(support)))
        basis, offsets = self._basis(X, support), self._offsets(solution) / scales
        self._expansion = Expansion(self._kernel, basis, functions, offsets, self.tol * dual.unit)
        self.support_, self.shape_fit_ = support.astype(np.int32), X.shape
        self.support_vectors_ = np.empty((0, 0)) if self._precomputed else basis
        self.dual_coef_ = type(X)(dual_coef) if sparse.issparse(X) else dual_coef
        self.intercept_ = self._expansion.intercepts

        slack, gaps, norms = diagnosis.measures(solution, scales)
        self.slack_ = packed(slack[used])
        self.fit_status_ = int(solution.stops.any())
        self.n_iter_: Any = int(solution.steps[0])
        self.converged_ = per_problem(solution.stops == Stop.CONVERGED)
        self.kkt_violation_ = per_problem(solution.violations / scales)
        self.duality_gap_ = per_problem(gaps)
        self.margin_ = per_problem(np.divide(1, norms, out=np.full_like(norms, np.inf), where=norms > 0))

    def _coefficients_by_row(self) -> np.ndarray:
        """`dual_coef_` with a column for every training row."""
        by_row = np.zeros((self.dual_coef_.shape[0], max(self.shape_fit_[0], self.support_.max(initial=0) + 1)))
        by_row[:, self.support_] = as_dense(self.dual_coef_)
        return by_row

    def _warmed(self, dual: Dual, task: Task, by_row: np.ndarray) -> Dual:
        slots = self._slots(dual, task)
        if by_row.shape != (np.max(slots) + 1, len(task.weights)):  # other rows or other classes
            return dual
        guess = by_row[slots, dual.rows]
        if dual.least_margin:  # undo the division by the margin
            mass = dual.by_problem(np.add, np.abs(guess))
            guess *= dual.spread(dual.by_problem(np.add, np.abs(dual.start)) / np.where(mass > 0, mass, 1))
        return dual.started_near(guess)
