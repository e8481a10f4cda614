"""Gaussian process classification."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial
from typing import Any, Self

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import expit, log_softmax, ndtr
from sklearn.base import clone

from mercer.arrays import Array, host
from mercer.checks import check_choice, check_flag, check_number
from mercer.gram.expansion import Expansion
from mercer.gram.partitions import is_lazy, map_rows
from mercer.gram.source import Part, Source, stack
from mercer.machines.classes import validate_labels, weigh_classes
from mercer.machines.compressed import CompressionError, Compressor
from mercer.machines.dependence import INDEPENDENT, Dependence
from mercer.machines.docstrings import with_shared_text
from mercer.machines.exported import Answers, Tracer, likeliest
from mercer.machines.inputs import validate_weights
from mercer.machines.process import one_vs_one
from mercer.machines.process.base import LEARNING_ROWS
from mercer.machines.process.binary_models import OfBinaryModels
from mercer.machines.process.evidence import Labels
from mercer.machines.process.learning import learn
from mercer.machines.process.moments import Spread, noisy_diagonal
from mercer.machines.process.prior import Prior
from mercer.machines.process.starts import default_kernel
from mercer.machines.process.stored_leaves import NOTHING_STORED, StoredLeaves
from mercer.machines.scored import ClassifierMixin
from mercer.machines.svm import exported_pairs
from mercer.machines.svm.pairs import class_pairs
from mercer.machines.tags import MachineTags
from mercer.runtime.memory import require_matrices
from mercer.samples import Samples, take
from mercer.saved import fields
from mercer.solvers.linalg.factors import triangular_inverse
from mercer.solvers.process import laplace
from mercer.solvers.process.logistic import fit_coefficients
from mercer.solvers.process.marginal_likelihood import IndefiniteError
from mercer.solvers.svm.calibration import couple

_WIDTH_PRECISION = 2.0  # of the prior that holds the default kernel's widths together: labels say little of each
_SHARPNESS_PRECISION, _SHARPNESS_RANGE = 4.0, (0.05, 5.0)
_SAMPLED_OF_A_CLASS = 20  # rows, at least


@with_shared_text
class GaussianProcessClassifier(ClassifierMixin, OfBinaryModels):
    """Calibrated probabilities for two or more classes, with a kernel that is learned by the marginal likelihood.

    By default each class is fitted against the rest, by Laplace's method with the logistic likelihood.

    Parameters
    ----------
    kernel : Kernel, or one of scikit-learn's, optional
        The prior covariance of the log-odds. Write ``1.0 * kernel`` to learn a height too. By default a Gaussian with
        a height and widths taken from the data, plus a constant. The classes share one of Mercer's kernels; of one
        of scikit-learn's, each learns its own.
    bounds : dict, optional
        "fixed" or (low, high) for any of the kernel's parameters, such as "kernel__sigma".
    {optimizer}
    max_iter_predict : int, default=100
        The most Newton steps towards the posterior's mode.
    warm_start : bool, default=False
        Accepted for scikit-learn's sake. While learning, each mode starts from the last in any case.
    multi_class : {"one_vs_rest", "one_vs_one"}, default="one_vs_rest"
        With "one_vs_one", each pair of classes has a process and a kernel of its own. Their votes decide `predict`,
        and their probabilities are coupled for `predict_proba`.
    {random_state}
    {resources}
    {device}
    {n_landmarks}

    Attributes
    ----------
    classes_ : ndarray
        The labels, sorted.
    n_classes_ : int
        How many there are.
    kernel_ : Kernel, or one of scikit-learn's
        What was learned, of the kind that was given. Several, of classes or pairs, make a `CompoundKernel`.
    base_estimator_ : classifier
        With two classes the model itself, which then has scikit-learn's `X_train_`, `pi_`, `W_sr_` and `L_`. With more,
        a `OneVsRestClassifier` or `OneVsOneClassifier`, whose `estimators_` are such models.
    log_marginal_likelihood_value_ : float
        With more than two classes, the mean over them, or over their pairs.
    sharpness_ : float
        The factor on the log-probabilities that calibrates them; 1 with ``optimizer=None``. Pairs have their own.
    y_train_ : ndarray
        Each training row's place among the classes. A model on landmarks has none.
    {landmarks_}
    {input_}

    Examples
    --------
    >>> from mercer import GaussianProcessClassifier
    >>> model = GaussianProcessClassifier().fit([[x] for x in range(12)], ["low"] * 6 + ["high"] * 6)
    >>> model.predict([[1], [10]]).tolist(), model.predict_proba([[5.5]]).round(2).tolist()
    (['low', 'high'], [[0.5, 0.5]])
    """

    _machine_tags = MachineTags(learns_kernel=True)
    max_iter_predict: int
    warm_start: bool
    multi_class: str
    _given_sharpness = 1.0
    """For a fit that learns nothing."""
    _saved = fields("classes_", "n_classes_", "log_marginal_likelihood_value_", "sharpness_", "y_train_")
    _saved |= fields(outputs="_outputs", likelihoods="_likelihoods", pairs="_pairs")

    def __init__(
        self,
        kernel: Any = None,
        *,
        bounds: Mapping[str, Any] | None = None,
        optimizer: Any = "fmin_l_bfgs_b",
        n_restarts_optimizer: int = 0,
        max_iter_predict: int = 100,
        warm_start: bool = False,
        copy_X_train: bool = True,
        multi_class: str = "one_vs_rest",
        random_state: Any = None,
        cache_size: float | None = None,
        n_jobs: int | None = None,
        n_landmarks: int | None = None,
        device: Any = None,
    ) -> None:
        self._keep(locals())

    def fit(self, X: Any, y: Any) -> Self:
        """Learn the kernel, fit the model and calibrate it."""
        return self._fit_dependent(X, y, INDEPENDENT)

    def predict(self, X: Any) -> np.ndarray:
        """The likeliest class of each sample."""
        self._require_fit()
        if is_lazy(X):
            return map_rows(self.predict, X, self.classes_[:1])
        if self.n_classes_ == 2:  # the variance cannot change the side
            return self.classes_[(self._evaluate(X)[:, 0] > 0).astype(np.intp)]
        if self._pairs:
            scores = one_vs_one.scores(expit(-self._pair_log_odds(X)), self.n_classes_)
            return self.classes_[scores.argmax(axis=1)]
        return self.classes_[self.predict_log_proba(X).argmax(axis=1)]

    def predict_proba(self, X: Any) -> np.ndarray:
        """The probability of each class, in the order of `classes_`."""
        return np.exp(self.predict_log_proba(X))

    def predict_log_proba(self, X: Any) -> np.ndarray:
        """The logarithm of `predict_proba`."""
        self._require_fit()
        if is_lazy(X):
            return map_rows(self.predict_log_proba, X, np.zeros((1, self.n_classes_)))
        if self._pairs:
            return np.log(couple(self._pair_log_odds(X).T, class_pairs(self.n_classes_), self.n_classes_))
        return log_softmax(self.sharpness_ * _log_probabilities(*self._latent(X)), axis=1)

    def latent_mean_and_variance(self, X: Any) -> tuple[np.ndarray, np.ndarray]:
        """Of the log-odds before calibration: for two classes those of the second, and for more a column for each.

        With "one_vs_one", each pair has a column, for its later class.
        """
        mean, variance = self._latent(X)
        return (mean[:, 0], variance[:, 0]) if self.n_classes_ == 2 else (mean, variance)

    def log_marginal_likelihood(self, theta: Any = None, eval_gradient: bool = False, clone_kernel: bool = True) -> Any:
        """The log marginal likelihood at other parameters.

        Parameters
        ----------
        theta : array, optional
            As ``kernel_.theta``. That of one kernel serves all the parts of a `CompoundKernel`.
        eval_gradient : bool, default=False
            Also return the gradient by `theta`.
        clone_kernel : bool, default=True
            With False, `theta` is left in a `kernel_` of scikit-learn's. The predictions never change.
        """
        if theta is None:
            return self._own_likelihood(eval_gradient)
        X = self._training_rows()
        if self.n_classes_ == 2:
            with self._working():
                marks = self.y_train_[:, None] * 1.0
                evidence = Labels(self._prior(self.kernel_, X), X, marks, self.max_iter_predict)
                return self._likelihood_at(evidence, theta, eval_gradient, clone_kernel)
        models = self._binary_models()
        is_shared = len(theta) != len(models) * len(models[0].kernel_.theta)
        thetas = [theta] * len(models) if is_shared else np.array_split(theta, len(models))
        found = [
            model.log_marginal_likelihood(own, eval_gradient, clone_kernel)
            for model, own in zip(models, thetas, strict=True)
        ]
        if not eval_gradient:
            return np.mean(found)
        values, gradients = zip(*found, strict=True)
        return np.mean(values), (sum(gradients) if is_shared else np.hstack(gradients)) / len(models)

    def _latent(self, X: Any) -> tuple[np.ndarray, np.ndarray]:
        self._require_fit()
        if self._pairs:
            X = self._new_samples(X)
            means, variances = zip(*(model._latent(X) for model in self._pairs), strict=True)
            return np.hstack(means), np.hstack(variances)
        both = self._moments(X)
        return both[..., 0], both[..., 1]

    @property
    def _posteriors(self) -> list[tuple[Expansion, Spread]]:
        return [(mean, Spread(*rest)) for mean, *rest in self._outputs]

    @property
    def _n_functions(self) -> int:
        return len(self._outputs)

    def _pair_log_odds(self, X: Any) -> np.ndarray:
        """Samples × pairs, for the earlier class of each."""
        X = self._new_samples(X)
        logs = [model.predict_log_proba(X) for model in self._pairs]
        return np.column_stack([each[:, 0] - each[:, 1] for each in logs])

    def _exported(self, tracer: Tracer) -> Answers:
        if self._pairs:
            later: Any = np.hstack([model._exported(tracer).probabilities.take([1]) for model in self._pairs])
            probabilities = exported_pairs.coupled(np.log(1 - later) - np.log(later), self.n_classes_)
            return Answers(one_vs_one.scores(later, self.n_classes_).argmax(), self.classes_, probabilities)
        means: Any = np.hstack([tracer.functions(mean) for mean, _, _ in self._outputs])
        variances: Any = np.hstack([tracer.variance(explained, noisy) for _, explained, noisy in self._outputs])
        if self.n_classes_ == 2:
            means = np.hstack([-means, means])
        scales, weights = laplace.probits()
        by_probit = ndtr(means.reshape(0, 0, 1) / np.sqrt(variances.reshape(0, 0, 1) + scales**2))
        against_rest = np.maximum((by_probit * weights).sum(2, keepdims=False), np.finfo(np.float64).tiny)
        return likeliest(self.classes_, (np.log(against_rest) * self.sharpness_).softmax())

    @property
    def _n_rows_held(self) -> int:
        return sum(model._n_rows_held for model, _ in self._pairs) if self._pairs else super()._n_rows_held

    def _compress(self, compressor: Compressor) -> None:
        if self._pairs:
            raise CompressionError('it has a process for each pair of classes. Fit it with multi_class="one_vs_rest"')
        super()._compress(compressor)
        means = [self._expansion, *(compressor.functions(mean) for mean, *_ in self._outputs[1:])]
        spreads = [spread.compressed(compressor) for _, spread in self._posteriors]
        self._outputs = [(mean, own.explained, own.noisy) for mean, own in zip(means, spreads, strict=True)]

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_number("max_iter_predict", self.max_iter_predict, least=1, whole=True)
        check_flag("warm_start", self.warm_start)
        check_choice("multi_class", self.multi_class, ("one_vs_rest", "one_vs_one"))

    def _check_targets(self, y: Any, n: int) -> np.ndarray:
        return validate_labels(self, y, n)

    def _settled(self) -> Self:
        settled = clone(self).set_params(kernel=self.kernel_, bounds=None, optimizer=None)
        settled._given_sharpness = self.sharpness_
        return settled

    # Fitting

    def _fit_dependent(self, X: Any, y: Any, dependence: Dependence, sample_weight: np.ndarray | None = None) -> Self:
        """Fit the model, in which each row's log likelihood is multiplied by its weight.

        The kernel is learned on one row of each group, since it would otherwise narrow to tell the groups apart.
        """
        with self._fitting():
            source = None
            if self.n_landmarks is None:
                X = self._training_samples(X)
                y = self._check_targets(y, X.shape[0])
                n, labels = len(y), y
                sample = Part(X, y, validate_weights(sample_weight, n), np.zeros(n), np.arange(n))
            else:
                source, sample = self._open(X, y, sample_weight)
                labels = np.unique(np.concatenate(source.total(lambda part: ([np.unique(part.y)],))[0]))
            self.classes_ = weigh_classes(labels, np.ones(len(labels)), None).labels
            self.n_classes_ = len(self.classes_)
            self._pairs = []
            if self.multi_class == "one_vs_one" and self.n_classes_ > 2:
                if source is not None:
                    X, y = self._in_memory(X, y)
                self._fit_pairs(X, np.searchsorted(self.classes_, y), dependence, sample_weight)
                return self
            marks = _marks(self.classes_, sample.y)
            if source is None:
                require_matrices(len(marks), 2 + 2 * marks.shape[1], self.cache_size)
            priors, stored = self._learned(sample, self._learning_rows(sample, dependence))
            self._outputs = []
            found = [
                self._fit_exact(prior, stored, X, marks[:, outputs], sample.weights)
                if source is None
                else self._fit_on_landmarks(prior, source, sample, outputs)
                for prior, outputs in zip(priors, np.split(np.arange(marks.shape[1]), len(priors)), strict=True)
            ]
            values, means, variances = (np.hstack(each) for each in zip(*found, strict=True))
            self._expansion, self.log_marginal_likelihood_value_ = self._outputs[0][0], float(values.mean())
            self._likelihoods = values
            places = np.searchsorted(self.classes_, sample.y)
            self.sharpness_ = self._given_sharpness
            if source is None and (sample.weights == 1).all():  # see `_training_rows`
                self.y_train_ = places
            if self.optimizer and dependence:
                self._calibrate_on_folds(sample, dependence[sample.numbers])
            elif self.optimizer:
                self.sharpness_ = _sharpness(_log_probabilities(means, variances), places, sample.weights)
        return self

    def _in_memory(self, X: Any, y: Any) -> tuple[Samples, np.ndarray]:
        if is_lazy(X):
            raise ValueError('"one_vs_one" needs its rows in memory. For a Dask collection, use "one_vs_rest".')
        X = self._training_samples(X)
        return X, self._check_targets(y, X.shape[0])

    def _fit_pairs(self, X: Samples, places: np.ndarray, dependence: Dependence, sample_weight: Any) -> None:
        weights = validate_weights(sample_weight, len(places))
        self._pairs = models = one_vs_one.fit_pairs(self, X, places, dependence, weights)
        self.kernel_, self.sharpness_, self._outputs = _compound([model.kernel_ for model in models]), 1.0, []
        # It has no function of its own, but its basis tells which training rows the pairs hold.
        held = stack([model._expansion.basis for model in models]) if self.n_landmarks else X.copy()
        self._kernel = models[0]._kernel
        self._expansion = Expansion(self._kernel, held, np.zeros((1, held.shape[0])), np.zeros(1))
        self.log_marginal_likelihood_value_ = float(np.mean([model.log_marginal_likelihood() for model in models]))
        if hasattr(models[0], "y_train_"):
            self.y_train_ = places

    def _learning_rows(self, sample: Part, dependence: Dependence) -> np.ndarray:
        """With landmarks they are few, and a rare class is not lost."""
        rows = self._generator().permutation(len(sample.y))
        if dependence.groups is not None:
            rows = rows[np.sort(np.unique(dependence.groups[sample.numbers[rows]], return_index=True)[1])]
        if self.n_landmarks is not None:
            rare = [rows[sample.y[rows] == label][:_SAMPLED_OF_A_CLASS] for label in self.classes_]
            rows = np.concatenate([rows[: int(LEARNING_ROWS / np.cbrt(self.n_classes_))], *rare])
        return np.unique(rows)

    def _learned(self, sample: Part, chosen: np.ndarray) -> tuple[list[Prior], StoredLeaves]:
        """Learn one prior, or one for each output, on the `chosen` rows. If those are all, what is stored serves on."""
        rows, priors = sample.take(chosen), []
        marks = _marks(self.classes_, rows.y)
        kernel = default_kernel(rows.X, rows.weights, Labels.variance) + 1.0 if self.kernel is None else self.kernel
        for own in np.hsplit(marks, marks.shape[1] if self._is_theirs else 1):
            priors.append(prior := self._prior(kernel, rows.X, weights=rows.weights))
            prior.restrict(self.bounds or {})
            stored = prior.store_leaves(rows.X, self.cache_size)
            if self.optimizer:
                evidence, ties = Labels(prior, rows.X, own, self.max_iter_predict, rows.weights), None
                evidence.stored = stored
                if self.kernel is None:
                    widths = ~prior.is_height * 1.0
                    ties = _WIDTH_PRECISION * (np.diag(widths) - np.outer(widths, widths) / widths.sum())
                learn(evidence, self.optimizer, self.n_restarts_optimizer, self._generator(), ties)
        kernels = [prior.published() for prior in priors]
        self.kernel_ = kernels[0] if len(kernels) == 1 else _compound(kernels)
        return priors, stored if len(chosen) == len(sample.y) else NOTHING_STORED

    def _fit_exact(
        self, prior: Prior, stored: StoredLeaves, X: Samples, marks: np.ndarray, weights: np.ndarray
    ) -> tuple[np.ndarray, ...]:
        """Fit each output. Return its log marginal likelihood, and the rows' leave-one-out means and variances."""
        self._kernel = prior.kernel
        basis = self._outputs[0][0].basis if self._outputs else self._basis(X, np.arange(len(marks)))

        def finish(covariance: Array, mode: laplace.Mode) -> tuple[Any, ...]:
            inverse = host(triangular_inverse(mode.factor))
            variances = (1 - np.einsum("ij,ij->j", inverse, inverse)) / mode.roots**2
            inverse *= mode.roots
            left_out = laplace.left_out(mode.latent, mode.coef, variances, weights)
            return mode.coef, inverse, mode.log_likelihood, *left_out

        found = Labels(prior, X, marks, self.max_iter_predict, weights).each_mode(prior.bind(X, stored), finish)
        coef, explained, values, means, variances = zip(*found, strict=True)
        self._adopt(prior, basis, coef, explained)
        return np.array(values), np.column_stack(means), np.column_stack(variances)

    def _fit_on_landmarks(self, prior: Prior, source: Source, sample: Part, outputs: np.ndarray) -> tuple[Any, ...]:
        """Fit each output on landmarks. Return what `_fit_exact` does, for the rows of the sample."""
        self._kernel, marks_of = prior.kernel, partial(_marks, self.classes_, outputs=outputs)
        landmarked = self._landmarked(source, sample)
        if not landmarked.definite:
            raise IndefiniteError
        span, features = landmarked.span, landmarked.features
        coef, precisions, values = fit_coefficients(span, source, marks_of, sample, features, self.max_iter_predict)
        sizes, axes = np.linalg.eigh(precisions)
        explained = axes * np.sqrt(np.maximum(1 - 1 / sizes, 0))[:, None]
        self._adopt(prior, span.basis, span.coefficients(coef.T).T, [span.coefficients(each).T for each in explained])
        latent = features @ coef.T
        variances = np.column_stack([(features @ own) ** 2 @ (1 / size) for size, own in zip(sizes, axes, strict=True)])
        weights = sample.weights[:, None]
        means, variances = laplace.left_out(latent, weights * (marks_of(sample.y) - expit(latent)), variances, weights)
        missed = prior.kernel.diag(sample.X) - np.sum(features**2, axis=1)
        return values, means, variances + np.maximum(missed, 0)[:, None]

    def _adopt(self, prior: Prior, basis: Samples, coef: Any, explained: Any) -> None:
        for own, functions in zip(coef, explained, strict=True):
            mean = Expansion(prior.kernel, basis, own[None].copy(), np.zeros(1))
            spread = Expansion(prior.kernel, basis, functions, np.zeros(len(functions)))
            self._outputs.append((mean, spread, noisy_diagonal(prior.noisy_kernel, basis)))

    def _calibrate_on_folds(self, sample: Part, dependence: Dependence) -> None:
        """Set the sharpness from folds of whole groups or periods. Leaving out single rows would make it too sure."""
        folds = dependence.folds_with_every_class(sample.y)
        is_class_missing = len(np.unique(sample.y)) < self.n_classes_  # a sample for landmarks may lack a rare one
        if not folds or is_class_missing or hasattr(self.kernel_, "kernels"):
            return
        logs = []
        for train, test in folds:
            rows = sample.take(train)
            model = self._settled()._fit_dependent(rows.X, rows.y, INDEPENDENT, rows.weights)
            logs.append(model.predict_log_proba(take(sample.X, test)))
        tested = np.concatenate([test for _, test in folds])
        places = np.searchsorted(self.classes_, sample.y[tested])
        self.sharpness_ = _sharpness(np.vstack(logs), places, sample.weights[tested])


def _compound(kernels: list[Any]) -> Any:
    from sklearn.gaussian_process.kernels import CompoundKernel  # slow to import

    return CompoundKernel(kernels)


def _marks(classes: np.ndarray, labels: np.ndarray, outputs: np.ndarray | slice = slice(None)) -> np.ndarray:
    """Rows × outputs. Two classes have one, which marks the second."""
    return (labels[:, None] == (classes[1:] if len(classes) == 2 else classes)[outputs]) * 1.0


def _log_probabilities(means: np.ndarray, variances: np.ndarray) -> np.ndarray:
    """The log-probability of each class against the rest."""
    return laplace.log_probabilities(np.hstack([-means, means]) if means.shape[1] == 1 else means, variances)


def _sharpness(log_probabilities: np.ndarray, places: np.ndarray, weights: np.ndarray) -> float:
    """The factor on held-out log-probabilities that gives the least weighted log loss.

    Laplace's method is too cautious where classes part well. The first standard error of a change is forgone.
    """

    def loss(power: float) -> float:
        logs = log_softmax(np.exp(power) * log_probabilities, axis=1)
        return float(_SHARPNESS_PRECISION * power**2 / 2 - np.sum(weights * logs[np.arange(len(places)), places]))

    best = minimize_scalar(loss, bounds=np.log(_SHARPNESS_RANGE), method="bounded").x
    error = max((loss(best + 0.1) - 2 * loss(best) + loss(best - 0.1)) / 0.1**2, _SHARPNESS_PRECISION) ** -0.5
    return float(np.exp(best - np.clip(best, -error, error)))
