"""The five SVMs as LIBSVM's model files give them: of no fixed width, and with their own order of classes."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from mercer.files import PathLike, data_error
from mercer.gram.expansion import Expansion, Finish, Signs
from mercer.gram.partitions import is_lazy
from mercer.libsvm.rows import LibsvmRows, widened
from mercer.machines.svm import pairs
from mercer.machines.svm.base import SupportVectorMachine
from mercer.machines.svm.classifier import Classifier
from mercer.machines.svm.one_class import OneClassSVM
from mercer.machines.svm.svc import SVC, NuSVC
from mercer.machines.svm.svr import SVR, NuSVR
from mercer.machines.tags import MachineTags
from mercer.runtime.threads import cores
from mercer.samples import as_numbers, as_samples
from mercer.saved import fields


class _FromFile(SupportVectorMachine):
    """A file records only the features that its support vectors use, so wider samples are as valid as any."""

    libsvm_header_: dict[str, Any]
    """The file's optional lines, and the `base` of its indices. A new fit drops it, and all that is special here."""
    _saved = fields("libsvm_header_")

    def _tags_of_file(self) -> MachineTags:
        """The file does not record C, nu or epsilon."""
        tags = getattr(super(), "_machine_tags", MachineTags())
        return replace(tags, tube=None, knows_parameters=False) if is_from_libsvm(self) else tags

    _machine_tags: Any = property(_tags_of_file)

    def _evaluate(
        self,
        X: Any,
        finish: Finish = np.transpose,
        diagonal: bool = False,
        signs: Signs | None = None,
    ) -> np.ndarray:
        if is_from_libsvm(self) and not is_lazy(X) and (X := as_samples(X)).ndim == 2:
            width, old = self.n_features_in_, self._expansion
            if X.shape[1] > width and self.kernel == "rbf":
                basis = widened(old.basis, X.shape[1])  # further features add to every distance
                with cores(self.n_jobs):
                    return Expansion(old.kernel, basis, old.coef, old.offsets)(as_numbers(X), finish)
            if X.shape[1] > width:
                X = as_numbers(X)[:, :width]
            elif X.shape[1] < width and sparse.issparse(X) and not self._precomputed:
                X = widened(X, width)  # a sparse matrix ends at its last entry, but a narrow array is a mistake
        return super()._evaluate(X, finish, diagonal, signs)


class _ClassifierFromFile(_FromFile, Classifier):
    def _labels(self, values: np.ndarray) -> np.ndarray:
        if not is_from_libsvm(self) or self.break_ties or self._speaks_in_probabilities:
            return super()._labels(values)
        # A tie goes to the class that stands first in the file, and a value of 0 to the later of two.
        order = np.searchsorted(self.classes_, self.libsvm_header_["label"])
        if len(order) == 2:
            return self.classes_[np.where(values[0] == 0, order[1], values[0] > 0)]
        return self.classes_[order[pairs.votes(values, len(order))[order].argmax(axis=0)]]


class LibsvmSVC(_ClassifierFromFile, SVC):
    """An `SVC` from a LIBSVM model file."""


class LibsvmNuSVC(_ClassifierFromFile, NuSVC):
    """A `NuSVC` from a LIBSVM model file."""


class LibsvmOneClassSVM(_FromFile, OneClassSVM):
    """A `OneClassSVM` from a LIBSVM model file."""


class LibsvmSVR(_FromFile, SVR):
    """An `SVR` from a LIBSVM model file."""


class LibsvmNuSVR(_FromFile, NuSVR):
    """A `NuSVR` from a LIBSVM model file."""


def is_from_libsvm(model: Any) -> bool:
    return hasattr(model, "libsvm_header_")


def features_for(model: Any, rows: LibsvmRows, path: PathLike) -> sparse.csr_array:
    """Rows of a data file as the samples of a model from a LIBSVM file."""
    X, base, width = rows.features, model.libsvm_header_["base"], model.n_features_in_
    if model._precomputed:
        require_kernel_values(rows, width, path)
        return X[:, 1 : width + 1]
    X = widened(X, max(X.shape[1], base + width))
    outside = (X.indices < base) | (X.indices >= base + width)
    inside = X[:, base : base + width]
    if not outside.any():
        return inside
    # Features that no support vector has count only by their joint length.
    owners = np.repeat(np.arange(X.shape[0]), np.diff(X.indptr))[outside]
    lengths = np.sqrt(np.bincount(owners, X.data[outside] ** 2, X.shape[0]))
    return sparse.hstack([inside, sparse.csr_array(lengths[:, None])], format="csr")


def require_kernel_values(rows: LibsvmRows, last: int, path: PathLike) -> None:
    """Refuse a row of a precomputed kernel that stops short."""
    X = rows.features
    ends = np.where(np.diff(X.indptr), np.append(0, X.indices)[X.indptr[1:]], 0)
    if (ends < last).any():
        row = int(np.argmax(ends < last))
        cause = f"a precomputed kernel needs values up to index {last}, but the row ends at index {ends[row]}"
        raise data_error(path, cause, int(rows.lines[row]))
