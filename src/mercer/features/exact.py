"""Exact feature maps, and the weights that a fitted machine gives to their features."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.pipeline import Pipeline

from mercer.features.base import KernelFeatures, input_names, require_room
from mercer.features.exact_maps import exact_map
from mercer.gram.expansion import Expansion
from mercer.kernels import Kernel, Polynomial
from mercer.machines.base import KernelMachine
from mercer.machines.docstrings import with_shared_text
from mercer.machines.kmeans import KernelKMeans
from mercer.machines.svm.pairs import class_pairs
from mercer.runtime.spans import spans
from mercer.samples import Samples, as_dense, take

_SLAB_VALUES = 1 << 22


@with_shared_text
class ExactFeatures(KernelFeatures):
    """Features whose dot product is exactly the kernel: monomials, or counts of words or substrings.

    Counts come as a sparse matrix, with a column for each token of the training set.

    Parameters
    ----------
    kernel : Kernel, default=Polynomial(degree=2, coef0=1)
        Linear, Polynomial, Cosine, Constant, FeatureMap, a string or graph kernel, or any combination of them.

    Attributes
    ----------
    kernel_ : Kernel
        The kernel, with whatever depends on the training set settled.
    n_features_in_ : int
        The number of columns, if the input is a table.
    feature_names_in_ : ndarray of str
        Their names, if it is a data frame.

    Examples
    --------
    >>> from mercer.features import ExactFeatures
    >>> ExactFeatures().fit([[1, 2]]).get_feature_names_out().tolist()
    ['1', 'x0', 'x1', 'x0^2', 'x0 x1', 'x1^2']
    """

    def __init__(self, kernel: Kernel | None = None) -> None:
        self.kernel = kernel

    def _default_kernel(self) -> Kernel:
        return Polynomial(degree=2, coef0=1)

    def _fit(self, kernel: Kernel, X: Samples) -> None:
        self._map = exact_map(kernel, X)

    def _transform(self, X: Samples) -> Any:
        features = self._map(X)
        if not sparse.issparse(features):
            return features.copy() if features is X or not features.flags.owndata else features
        features = sparse.csr_array(features, copy=True)
        if max(features.nnz, *features.shape) < 2**31:  # many of scikit-learn's solvers take no wider indices
            features.indices, features.indptr = sparse.safely_cast_index_arrays(features)
        return features

    def _names(self, columns: list[str]) -> list[str]:
        return self._map.names(columns)


def feature_weights(model: Any) -> pd.Series | pd.DataFrame:
    """The primal w of a fitted machine whose kernel has an exact map, indexed by feature name.

    The model's function is ⟨w, φ(x)⟩ plus its intercept, with φ as in `ExactFeatures`. One function gives a Series.
    Several give a data frame, with a column for each target, component or pair of classes; a positive weight then
    speaks for the pair's first class. For k-means the columns are the centres.

    Parameters
    ----------
    model : estimator
        A fitted machine, or a pipeline or fitted search that ends in one.

    Returns
    -------
    pandas.Series or pandas.DataFrame

    Examples
    --------
    >>> from mercer import SVC
    >>> from mercer.features import feature_weights
    >>> from mercer.kernels import Polynomial
    >>> X, y = [[1, 1], [-1, -1], [1, -1], [-1, 1]], [1, 1, 0, 0]
    >>> feature_weights(SVC(kernel=Polynomial(degree=2)).fit(X, y)).abs().idxmax()
    'x0 x1'
    """
    machine, columns = _machine_in(model)
    expansion = machine._expansion
    features = exact_map(machine.kernel_, expansion.basis)
    n_functions = expansion.coef.shape[0]
    require_room(features.size, 8 * features.size * n_functions)
    # The engine's kernel differs from the user's by a shift in feature space, if it has centred a linear one.
    shifted = exact_map(expansion.kernel, expansion.basis)
    weights = _combine(expansion, shifted)
    if isinstance(machine, KernelKMeans):  # its functions are ‖centre‖² − 2⟨centre, φ(x)⟩
        first = take(expansion.basis, slice(1))
        weights = weights / -2 + as_dense(features(first)) - as_dense(shifted(first))
    names = pd.Index(features.names(columns), name="feature")
    if n_functions == 1:
        return pd.Series(weights[0], names, name="weight", copy=True)
    labels = None
    if hasattr(machine, "classes_"):
        pairs = machine.classes_[np.sort(class_pairs(len(machine.classes_)), axis=1)]
        labels = pd.MultiIndex.from_arrays(pairs.T, names=["for", "against"])
    return pd.DataFrame(weights.T, names, labels, copy=True)


def _combine(expansion: Expansion, features: Any) -> np.ndarray:
    """Σ coef · φ(basis point), a slab of the basis at a time."""
    n_functions, n_basis = expansion.coef.shape
    weights = np.zeros((n_functions, features.size))
    if n_basis:
        is_sparse = sparse.issparse(features(take(expansion.basis, slice(1))))
        for slab in spans(n_basis, 4096 if is_sparse else max(_SLAB_VALUES // max(features.size, 1), 1)):
            weights += as_dense(expansion.coef[:, slab] @ features(take(expansion.basis, slab)))
    return weights


def _machine_in(model: Any) -> tuple[KernelMachine, list[str]]:
    """The machine inside any searches and pipelines, and the names of its columns."""
    names = None
    while not isinstance(model, KernelMachine):
        if isinstance(model, Pipeline):
            if len(model) > 1:
                names = _names_after(model[:-1], names)
            model = model[-1]
        elif hasattr(model, "best_estimator_"):
            model = model.best_estimator_
        else:
            raise TypeError(
                f"feature_weights takes a fitted Mercer machine, or a pipeline or fitted search around one. "
                f"Got {type(model).__name__}."
            )
    model._require_fit()
    return model, input_names(model, names)


def _names_after(steps: Pipeline, names: Any) -> Any:
    try:
        return steps.get_feature_names_out(names)
    except AttributeError:  # a step that does not name its output
        return None
