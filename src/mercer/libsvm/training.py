"""Training by LIBSVM's conventions, where they differ from scikit-learn's: gamma, class order, folds, probabilities."""

from __future__ import annotations

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from mercer.files import PathLike, data_error
from mercer.libsvm.data import read_rows
from mercer.libsvm.estimates import density_marks, laplace_scale
from mercer.libsvm.folds import folds
from mercer.libsvm.header import KERNEL_TYPES, SVM_TYPES, Header, is_classifier
from mercer.libsvm.machines import require_kernel_values
from mercer.libsvm.model import MACHINES, kernel_parameters, serial_numbers, write_model
from mercer.libsvm.rows import stack
from mercer.libsvm.weightless import with_weightless
from mercer.machines.svm.pairs import class_pairs
from mercer.machines.svm.parts import SvmParts

_MAX_CLASSES = 2000  # two million pairs


class Training:
    """A training file, with svm-train's options under the names of the machines' parameters."""

    def __init__(self, path: PathLike, options: dict[str, Any]) -> None:
        self.svm_type, kernel_type = SVM_TYPES[options["svm_type"]], list(KERNEL_TYPES)[options["kernel_type"]]
        self.is_regression = self.svm_type.endswith("svr")
        rows = list(read_rows(path))
        self.y, lines = np.concatenate([part.leading[:, 0] for part in rows]), np.concatenate([p.lines for p in rows])
        # `written` is what the model file will hold of each row, and `X` what the machine is fitted on.
        self.written = stack([part.features for part in rows])
        options = options | {"gamma": options["gamma"] or 1 / max(self.written.shape[1] - 1, 1)}
        if kernel_type == "precomputed":
            serials = serial_numbers(self.written, lines, path)
            for part in rows:
                require_kernel_values(part, int(serials.max()), path)
            self.X, self.written = self.written[:, serials].toarray(), sparse.csr_array(serials[:, None].astype(float))
        else:
            self.X = _used_columns(self.written)
        self.header: Header = {"svm_type": self.svm_type, "kernel_type": kernel_type}
        self.header |= {key: options[key] for key in KERNEL_TYPES[kernel_type]}

        accepted = MACHINES[self.svm_type]().get_params()
        self.parameters = {key: options[key] for key in ("C", "nu", "epsilon", "tol", "cache_size") if key in accepted}
        self.parameters |= kernel_parameters(self.header) | {"shrinking": bool(options["shrinking"])}
        self.labels, self.targets, self.weighted = None, self.y, np.empty(0, bool)
        if is_classifier(self.header):
            self.labels, self.targets = _classes(self.y, lines, path)
            weights = _class_weights(self.labels, options["weights"])
            self.weighted, by_class = weights > 0, dict(enumerate(weights.tolist()))
            self.parameters |= {"class_weight": by_class if options["weights"] else None, "random_state": 0}

    def fit(self, probability: bool = False, weights: np.ndarray | None = None) -> Any:
        """A classifier's classes are positions in `labels`, so that its pairs and its ties are LIBSVM's.

        It is None if fewer than two classes have weight.
        """
        if self.labels is not None and len(self._contenders(weights)) < 2:
            return None
        extra = {"probability": probability} if self.labels is not None else {}
        model: Any = MACHINES[self.svm_type](**self.parameters, **extra)
        model._pair_name = lambda problem: self._pair_name(model.classes_, problem)
        return model.fit(self.X, self.targets, weights)

    def _contenders(self, weights: np.ndarray | None) -> np.ndarray:
        """The classes that have weight, and rows that have some."""
        return np.flatnonzero(self.weighted & (np.bincount(self.targets, weights) > 0))

    def _pair_name(self, positions: np.ndarray, problem: int) -> str:
        """For the machine's errors and warnings, which must name the file's labels."""
        assert self.labels is not None
        first, second = self.labels[positions[np.sort(class_pairs(len(positions))[problem])]]
        return f"classes {first:.0f} and {second:.0f}"

    def cross_validate(self, count: int, probability: bool = False) -> np.ndarray:
        """Each row's prediction from the fit that left it out."""
        n = len(self.y)
        if n < 2:
            raise ValueError("Cross-validation needs at least two rows.")
        if count > n:
            warnings.warn(f"there are fewer rows than folds, so {n} folds of one row are used", stacklevel=2)
        predicted = np.empty_like(self.targets)
        for held_out in folds(n, min(count, n), None if self.labels is None else self.targets):
            weights = np.ones(n)
            weights[held_out] = 0
            if (model := self.fit(probability, weights)) is not None:
                predicted[held_out] = model.predict(self.X[held_out])
            else:  # the one class that has weight, or else the last that the fit saw
                seen = self.targets[weights > 0].max(initial=0)
                predicted[held_out] = next(iter(self._contenders(weights)), seen)
        return predicted if self.labels is None else self.labels[predicted]

    def probability_lines(self, model: Any) -> Header:
        """What -b 1 adds to the file of a machine that is no classifier."""
        if self.is_regression:
            return {"probA": [laplace_scale(self.y - self.cross_validate(min(5, len(self.y))))]}
        marks = density_marks(model.decision_function(self.X)) if self.labels is None else None
        return {} if marks is None else {"prob_density_marks": marks}

    def write(self, model: Any, extras: Header, path: PathLike, probability: bool) -> None:
        parts = None if model is None else replace(SvmParts.of(model), vectors=self.written[model.support_])
        if parts is None or not self.weighted.all():
            parts = with_weightless(parts, self.weighted, probability)
        write_model(path, self.header | extras, replace(parts, classes=self.labels), base=0)


def _used_columns(X: sparse.csr_array) -> sparse.csr_array:
    """Without the columns that are empty, so that a large index costs nothing."""
    used, columns = np.unique(X.indices, return_inverse=True)
    X = sparse.csr_array((X.data, columns, X.indptr), (X.shape[0], max(len(used), 1)), copy=True)
    X.eliminate_zeros()
    return X


def _classes(y: np.ndarray, lines: np.ndarray, path: PathLike) -> tuple[np.ndarray, np.ndarray]:
    """The labels in LIBSVM's order, and each row's position among them."""
    if (bad := (y % 1 != 0) | (np.abs(y) >= 2**31)).any():
        cause = f"the class label {y[bad.argmax()]:g} is not a 32-bit integer. For regression, use -s 3 or -s 4"
        raise data_error(path, cause, int(lines[bad.argmax()]))
    labels, firsts, positions = np.unique(y, return_index=True, return_inverse=True)
    if len(labels) < 2:
        raise data_error(path, f"every row has the label {labels[0]:g}, and a classifier needs two. For one, use -s 2")
    if len(labels) > _MAX_CLASSES:
        cause = f"{len(labels):,} classes are more than the limit of {_MAX_CLASSES:,}. For regression, use -s 3 or -s 4"
        raise data_error(path, cause)
    order = np.array([1, 0]) if labels.tolist() == [-1, 1] else np.argsort(firsts)
    return labels[order], np.argsort(order)[positions]


def _class_weights(labels: np.ndarray, given: list[tuple[float, float]]) -> np.ndarray:
    weights = np.ones(len(labels))
    for label, weight in given:
        if label not in labels:
            warnings.warn(f"class label {label:g} specified in weight is not found", stacklevel=2)
        weights[labels == label] *= weight
    return weights
