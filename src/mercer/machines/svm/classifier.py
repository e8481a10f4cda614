"""What `SVC` and `NuSVC` share: classes, pairs and votes."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
from scipy.special import log_expit
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.utils.metaestimators import available_if

from mercer.checks import check_choice, check_flag, refuse
from mercer.gram.base import Gram
from mercer.gram.expansion import Signs
from mercer.machines.base import Task
from mercer.machines.classes import check_class_weight, validate_labels, weigh_classes
from mercer.machines.dependence import Dependence
from mercer.machines.exported import Answers, Tracer, likeliest
from mercer.machines.inputs import validate_weights
from mercer.machines.scored import ClassifierMixin
from mercer.machines.svm import exported_pairs, pairs
from mercer.machines.svm.base import SupportVectorMachine
from mercer.machines.svm.diagnosis import warn
from mercer.machines.tags import MachineTags
from mercer.samples import Samples, as_dense, take
from mercer.saved import fields
from mercer.solvers.svm import calibration
from mercer.solvers.svm.dual import Dual, Solution, Stop
from mercer.solvers.svm.exact import shared_among_solves

_KINDS = np.array(["straw", "margin", "inside", "wrong"])


def _offers_probabilities(machine: Classifier) -> bool:
    if not machine._calibrated:
        raise AttributeError("predict_proba is not available when probability=False")
    return True


class Classifier(ClassifierMixin, SupportVectorMachine):
    _machine_tags = MachineTags(margins=True)
    class_weight: Any
    decision_function_shape: str
    break_ties: bool
    probability: bool
    random_state: Any
    probA_: np.ndarray
    probB_: np.ndarray
    _saved = fields("classes_", "class_weight_", "probA_", "probB_")

    def decision_function(self, X: Any) -> np.ndarray:
        """With two classes, one value a sample, positive for ``classes_[1]``.

        With more, one score a class, or with ``decision_function_shape="ovo"`` one value a pair. With
        ``probability=True``, all but the "ovo" values are log-odds or log-probabilities.
        """
        return self._evaluate(X, self._decisions, signs=self._signs(suffice=False))

    def predict(self, X: Any) -> np.ndarray:
        """The class of each sample."""
        self._require_fit()
        if self.break_ties and self.decision_function_shape == "ovo":
            raise ValueError("break_ties must be False when decision_function_shape is 'ovo'")
        return self._evaluate(X, self._labels, signs=self._signs(suffice=not self.break_ties))

    @available_if(_offers_probabilities)
    def predict_proba(self, X: Any) -> np.ndarray:
        """The probability of each class, in the order of `classes_`. It needs ``probability=True``."""
        return np.exp(self.predict_log_proba(X))

    @available_if(_offers_probabilities)
    def predict_log_proba(self, X: Any) -> np.ndarray:
        """The logarithm of `predict_proba`."""
        self._require_fit()
        if not self._has_sigmoids:
            raise NotFittedError("predict_proba is not available when fitted with probability=False")
        return self._evaluate(X, self._log_probabilities)

    def point_kinds(self, pair: tuple[Any, Any] | None = None) -> np.ndarray:
        """Where each training row lies: "straw" (no support vector), on the "margin", "inside" it, or "wrong".

        `pair` names two classes, and rows of other classes are then straw. By default a row gets its worst kind
        over all pairs.
        """
        self._require_support()
        kinds = (as_dense(self.dual_coef_) != 0) * (1 + (self.slack_ > 0) + (self.slack_ > 1 + self.tol))
        if pair is not None:
            labels = tuple(pair) if np.iterable(pair) else ()
            found = [number for number, label in enumerate(self.classes_) if label in labels]
            if len(found) != 2 or len(labels) != 2:
                raise refuse("pair", pair, f"two of the classes {self.classes_.tolist()}")
            classes, wanted = np.repeat(np.arange(len(self.classes_)), self.n_support_), np.zeros_like(kinds)
            for own, other in (found, found[::-1]):
                wanted[pairs.slot(own, other), classes == own] = 1
            kinds *= wanted
        by_row = np.zeros(self.shape_fit_[0], np.int64)
        by_row[self.support_] = kinds.max(axis=0)
        return _KINDS[by_row]

    @property
    def _calibrated(self) -> bool:
        return bool(self.probability) and self.probability != "deprecated"

    @property
    def _has_sigmoids(self) -> bool:
        return len(getattr(self, "probA_", ())) > 0

    @property
    def _speaks_in_probabilities(self) -> bool:
        return self._calibrated and self._has_sigmoids

    def _signs(self, suffice: bool) -> Signs | None:
        """Labels come from the signs of the pairs' values, unless they come from probabilities."""
        return None if self._speaks_in_probabilities else Signs(pairs.in_doubt, suffice)

    def _log_odds(self, values: np.ndarray) -> np.ndarray:
        """Of each pair's positive side. LIBSVM's sigmoid is for the earlier class, which with two is the negative."""
        return -self.probA_[:, None] * values + (self.probB_ if len(values) == 1 else -self.probB_)[:, None]

    def _log_probabilities(self, values: np.ndarray) -> np.ndarray:
        odds, n_classes = self._log_odds(values), len(self.classes_)
        if n_classes == 2:
            return log_expit(np.column_stack([-odds[0], odds[0]]))
        return np.log(calibration.couple(odds, pairs.class_pairs(n_classes), n_classes))

    def _decisions(self, values: np.ndarray) -> np.ndarray:
        if self.decision_function_shape == "ovo":
            return values[0] if len(values) == 1 else values.T
        if self._speaks_in_probabilities:
            return self._log_odds(values)[0] if len(values) == 1 else self._log_probabilities(values)
        return values[0] if len(values) == 1 else pairs.scores(values, len(self.classes_)).T

    def _labels(self, values: np.ndarray) -> np.ndarray:
        if self._speaks_in_probabilities:
            return self.classes_[np.exp(self._log_probabilities(values)).argmax(axis=1)]
        if len(values) == 1:
            return self.classes_[(values[0] >= 0).astype(np.intp)]
        rank = pairs.scores if self.break_ties else pairs.votes
        return self.classes_[rank(values, len(self.classes_)).argmax(axis=0)]

    def _exported(self, tracer: Tracer) -> Answers:
        values, n_classes = tracer.functions(self._expansion), len(self.classes_)
        if self._speaks_in_probabilities:
            odds = -self.probA_ * values + (self.probB_ if n_classes == 2 else -self.probB_)
            probabilities = exported_pairs.coupled(odds, n_classes)
            found = likeliest(self.classes_, probabilities, odds if n_classes == 2 else np.log(probabilities))
        elif n_classes == 2:
            found = Answers(values[:, 0] >= 0, self.classes_, score=values)
        else:
            votes, scores = exported_pairs.votes_and_scores(values, n_classes)
            found = Answers((scores if self.break_ties else votes).argmax(), self.classes_, score=scores)
        score = values if self.decision_function_shape == "ovo" else found.score
        return found._replace(score=score[:, 0] if n_classes == 2 else score)

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_choice("decision_function_shape", self.decision_function_shape, ("ovr", "ovo"))
        check_flag("break_ties", self.break_ties)
        if self.probability != "deprecated":  # scikit-learn's default, which its get_params() hands on
            check_flag("probability", self.probability)
        check_class_weight(self.class_weight)

    def _after_loading(self) -> None:
        """Compiled loops rely on these sizes."""
        if self.__sklearn_is_fitted__():
            k = len(self.classes_)
            sigmoids = (self.probA_, getattr(self, "probB_", np.empty(0))) if self._has_sigmoids else ()
            if k < 2 or any(values.shape != (k * (k - 1) // 2,) for values in (self._expansion.offsets, *sigmoids)):
                raise ValueError("the classes do not match the decision functions")

    def _check_targets(self, y: Any, n: int) -> np.ndarray:
        return validate_labels(self, y, n)

    def _task(self, y: np.ndarray, sample_weight: np.ndarray) -> Task:
        self.classes_, self.class_weight_, labels, weights = weigh_classes(y, sample_weight, self.class_weight)
        self.probA_, self.probB_ = np.empty(0), np.empty(0)
        landmarks = len(getattr(self, "landmark_indices_", ())) if getattr(self, "n_landmarks", None) else 0
        pairs.require_room(len(self.classes_), int(np.count_nonzero(sample_weight)), landmarks, self._calibrated)
        return Task(labels, weights)

    def _boxes(self, task: Task, bound: float, least_margin: float = 0.0) -> Dual:
        """All pairs, started at 0: in the C form, or with `least_margin` in the ν form, where each side is a group."""
        rows, signs, edges = pairs.lay_out(task.targets, task.weights, len(self.classes_))
        limits, zeros = signs * bound * task.weights[rows], np.zeros(len(rows))
        lo, hi = np.minimum(limits, 0), np.maximum(limits, 0)
        if least_margin:
            return Dual(rows, zeros, lo, hi, zeros, edges, 2, least_margin)
        return Dual(rows, -signs, lo, hi, zeros, edges[::2].copy())

    def _pair_name(self, problem: int) -> str:
        first, second = self.classes_[np.sort(pairs.class_pairs(len(self.classes_))[problem])].tolist()
        return f"classes {first!r} and {second!r}"

    def _scales(self, solution: Solution, gram: Gram) -> np.ndarray:
        least = solution.dual.least_margin
        if not least:
            return super()._scales(solution, gram)
        absent = solution.stops == Stop.NO_MARGIN
        if absent.any():
            self._no_margin(int(absent.argmax()))
        return np.maximum(solution.margins, least)

    def _no_margin(self, problem: int) -> None:
        warn(
            f"{type(self).__name__} finds no margin between {self._pair_name(problem)}, so its decisions there are "
            "arbitrary: under this kernel the classes overlap by more than nu allows for. Raise nu, or use SVC.",
            ConvergenceWarning,
        )

    def _slots(self, dual: Dual, task: Task) -> np.ndarray | int:
        if dual.n_problems == 1:
            return 0
        own = task.targets[dual.rows]
        return pairs.slot(own, dual.spread(pairs.class_pairs(len(self.classes_)).sum(axis=1)) - own)

    def _order_support(self, rows: np.ndarray, task: Task) -> tuple[np.ndarray, np.ndarray]:
        labels = task.targets[rows]
        return rows[np.argsort(labels, kind="stable")], np.bincount(labels, None, len(self.classes_)).astype(np.int32)

    def _adopt(self, X: Samples, task: Task, gram: Gram, solution: Solution) -> None:
        super()._adopt(X, task, gram, solution)
        self.n_iter_ = solution.steps.astype(np.int32)

    def _fit_gram(self, X: Samples, task: Task, gram: Gram, start: Any = None) -> Solution:
        if not self._calibrated:
            return super()._fit_gram(X, task, gram, start)
        gram = shared_among_solves(gram, self._dual(task, gram), self.tol)
        solution = super()._fit_gram(X, task, gram, start)
        folds = calibration.assign_folds(task.targets, task.weights, self._generator())
        values = calibration.held_out_values(gram, solution, folds, self._settings())
        rows, _, edges = pairs.lay_out(task.targets, task.weights, len(self.classes_))
        held = ~np.isnan(values)
        # A class with one row has none to hold out. Its pairs make do with the training values.
        lacking = (~np.logical_or.reduceat(held, edges[:-1]).reshape(-1, 2).all(axis=1)).repeat(np.diff(edges[::2]))
        values = np.where(held & ~lacking, values, calibration.decision_values(solution))
        self._set_sigmoids(values, task.weights[rows] * (held | lacking), edges)
        return solution

    def _fit_dependent(self, X: Any, y: Any, dependence: Dependence, sample_weight: np.ndarray | None = None) -> Self:
        """Fit the model, and calibrate it on folds of whole groups or periods.

        Folds of single rows would make the probabilities too sure. They stay only if no others can be had.
        """
        self.fit(X, y, sample_weight)
        if not (dependence and self._calibrated):
            return self
        folds = dependence.folds_with_every_class(y)
        rows = np.concatenate([y[:0].astype(np.int64), *(test for _, test in folds)])
        if len(np.unique(y[rows])) < len(self.classes_):
            warn(
                "Some class has too few groups or periods to calibrate on, so probabilities may be too sure.",
                UserWarning,
            )
            return self
        plain = clone(self).set_params(probability=False)
        weights = validate_weights(sample_weight, len(y))
        values = [plain.fit(take(X, train), y[train], weights[train])._evaluate(take(X, test)) for train, test in folds]
        self._calibrate(np.vstack(values), y[rows], weights[rows])
        return self

    def _fit_to_rank(self, X: Any, y: Any, dependence: Dependence, sample_weight: np.ndarray | None = None) -> Self:
        """Fit with class weights, which shape the decision values but are taken out of the probabilities again.

        Without them, the hinge loss of a class that is nowhere in the majority is least for a constant.
        """
        self._fit_dependent(X, y, dependence, sample_weight)
        positive, negative = np.log(self.class_weight_)[pairs.class_pairs(len(self.classes_)).T]
        self.probB_ = self.probB_ + (negative - positive if len(self.classes_) == 2 else positive - negative)
        return self

    def _calibrate(self, values: np.ndarray, y: np.ndarray, weights: np.ndarray) -> None:
        """Fit the sigmoids to the decision values, samples × pairs, of fits that did not see these samples."""
        labels = np.searchsorted(self.classes_, y)
        weights = weights * self.class_weight_[labels]
        rows, _, edges = pairs.lay_out(labels, weights, len(self.classes_))
        self._set_sigmoids(values[rows, np.arange(values.shape[1]).repeat(np.diff(edges[::2]))], weights[rows], edges)

    def _set_sigmoids(self, values: np.ndarray, weights: np.ndarray, edges: np.ndarray) -> None:
        scales, shifts = calibration.fit_sigmoids(values, weights, edges)
        self.probA_, self.probB_ = -scales, shifts if len(shifts) == 1 else -shifts
