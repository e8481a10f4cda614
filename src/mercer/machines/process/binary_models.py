"""A classifying process seen as scikit-learn builds it: from models of two classes, each with Laplace's quantities."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import clone

from mercer.machines.process.base import GaussianProcess
from mercer.samples import Samples
from mercer.solvers.linalg.factors import triangular_inverse
from mercer.solvers.process import laplace


class OfBinaryModels(GaussianProcess):
    """The fitted state of a classifier, and the attributes that scikit-learn's programs read from it."""

    classes_: np.ndarray
    n_classes_: int
    sharpness_: float
    y_train_: np.ndarray
    _outputs: list[tuple[Any, ...]]
    """For each latent function, the expansion of its mean, and the two of its `Spread`."""
    _likelihoods: np.ndarray | None = None
    """Each output's log marginal likelihood."""
    _pairs: Sequence[Any] = ()
    """With "one_vs_one" and more than two classes, a model for each pair takes the place of the outputs."""

    @property
    def base_estimator_(self) -> Any:
        from sklearn.multiclass import OneVsOneClassifier, OneVsRestClassifier  # slow to import
        from sklearn.preprocessing import LabelBinarizer

        if self.n_classes_ == 2:
            return self
        if self._pairs:
            ensemble = OneVsOneClassifier(clone(self))
            ensemble.pairwise_indices_ = None
        else:
            ensemble = OneVsRestClassifier(clone(self))
            ensemble.label_binarizer_ = LabelBinarizer(sparse_output=True).fit(self.classes_)
        ensemble.estimators_, ensemble.classes_ = self._binary_models(), self.classes_
        return ensemble

    @property
    def X_train_(self) -> Samples:
        return self._exact_output()[0].basis

    @property
    def pi_(self) -> np.ndarray:
        return self.y_train_ - self._exact_output()[0].coef[0]  # at the mode, a coefficient is its row's residual

    @property
    def W_sr_(self) -> np.ndarray:
        return np.sqrt(np.maximum(self.pi_ * (1 - self.pi_), laplace.LEAST_CURVATURE))

    @property
    def L_(self) -> np.ndarray:
        return self.W_sr_[:, None] * triangular_inverse(self._exact_output()[1].coef.copy())

    def _exact_output(self) -> tuple[Any, ...]:
        if self.n_classes_ > 2 or hasattr(self, "landmark_indices_"):
            raise AttributeError("Only an exact model of two classes has this. With more, see base_estimator_.")
        return self._outputs[0]

    def _binary_models(self) -> list[Self]:
        """With more than two classes, a model for each pair, or for each class against the rest. They share arrays."""
        if self._pairs:
            return list(self._pairs)
        kernels = getattr(self.kernel_, "kernels", [self.kernel_] * self.n_classes_)
        models = []
        for place, output in enumerate(self._outputs):
            models.append(model := copy.copy(self))
            model.classes_, model.n_classes_, model.kernel_, model.sharpness_ = np.arange(2), 2, kernels[place], 1.0
            model._outputs, model._expansion = [output], output[0]
            likelihood = np.nan if self._likelihoods is None else self._likelihoods[place]  # older files lack them
            model.log_marginal_likelihood_value_ = float(likelihood)
            if hasattr(self, "y_train_"):
                model.y_train_ = (self.y_train_ == place).astype(np.int64)
        return models
