"""Fitting a machine on a given Gram matrix from a given start, and predicting from one.

Whoever fits many models on the same rows, as a search does, needs nothing else of a machine.
"""

from __future__ import annotations

import copy
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone, is_classifier

from mercer.gram.base import Gram
from mercer.kernels import Kernel
from mercer.machines.base import KernelMachine, KnownRows
from mercer.machines.inputs import validate_weights
from mercer.machines.ridge import KernelRidge
from mercer.machines.svm.base import SupportVectorMachine
from mercer.machines.svm.svc import largest_nu
from mercer.samples import Samples

GramMachine = SupportVectorMachine | KernelRidge
"""The machines that keep this protocol."""


class Fit(NamedTuple):
    model: Any
    start: Any
    """For the next fit of the same problem."""

    def coefficients(self) -> np.ndarray:
        """An SVM's, with a column for each training row. On other rows, those columns make a start too."""
        return self.model._coefficients_by_row()

    def reading(self, gram: Gram, training_rows: np.ndarray, rows: np.ndarray, X: Samples) -> Any:
        """The model, but for the very object X, which stands for `rows`, it reads kernel values from `gram`."""
        model = copy.copy(self.model)
        model._known = KnownRows(X, gram, training_rows[getattr(model, "support_", slice(None))], rows)
        return model


class Problem:
    """A machine and its training data, validated, with the kernel settled: all that comes before kernel values."""

    def __init__(self, machine: GramMachine, X: Any, y: Any, sample_weight: Any = None) -> None:
        self._machine = _checked(machine)
        self.X: Samples = self._machine._training_samples(X)
        self._task = self._machine._prepare_fit(self.X, y, sample_weight)
        self.weights: np.ndarray = self._task.weights
        self.kernel: Kernel = self._machine._kernel

    def fit(self, gram: Gram, start: Any = None, **parameters: Any) -> Fit:
        """Fit on the matrix of `kernel` on `X`, with `parameters` that leave the kernel as it is."""
        model = copy.copy(self._machine)
        vars(model).update(parameters)  # set_params would outlast a small fit
        model._check_parameters()
        return Fit(model, model._fit_gram(self.X, self._task, gram, start))


def training_samples(machine: KernelMachine, X: Any) -> Samples:
    """X as the machine would take it in a fit."""
    return _checked(machine)._training_samples(X)


def kernel_matrix(machine: KernelMachine, X: Samples) -> np.ndarray:
    """The matrix that the machine would be fitted on, for a few of its `training_samples`."""
    machine = _checked(machine)
    machine._settle_kernel(X, np.ones(X.shape[0]))
    return machine._gram(X).dense()


def feasible_nu(machine: KernelMachine, y: Any, sample_weight: Any) -> float:
    """The largest nu that the targets allow, which unequal classes bring below 1."""
    if not is_classifier(machine):
        return 1.0
    machine = _checked(machine)
    task = machine._task(machine._check_targets(y, len(y)), validate_weights(sample_weight, len(y)))
    return float(largest_nu(task).min())


def _checked(machine: Any) -> Any:
    machine = clone(machine)
    machine._check_parameters()
    return machine
