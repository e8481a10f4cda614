"""The Gaussian processes under scikit-learn's module name. `kernels` is scikit-learn's own, which they take."""

import sys

from sklearn.gaussian_process import kernels

from mercer.machines.process.classifier import GaussianProcessClassifier
from mercer.machines.process.regressor import GaussianProcessRegressor

sys.modules[f"{__name__}.kernels"] = kernels  # for ``from mercer.gaussian_process.kernels import RBF``

__all__ = ["GaussianProcessClassifier", "GaussianProcessRegressor", "kernels"]
