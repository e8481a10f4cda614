"""scikit-learn's scores, for targets that may be tensors on a device."""

from typing import Any

from sklearn import base

from mercer.samples import from_tensor


class ClassifierMixin(base.ClassifierMixin):
    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy of the predictions for X."""
        return super().score(X, from_tensor(y), from_tensor(sample_weight))


class RegressorMixin(base.RegressorMixin):
    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The R² of the predictions for X."""
        return super().score(X, from_tensor(y), from_tensor(sample_weight))
