"""k-means in a kernel's feature space."""

from __future__ import annotations

import warnings
from typing import Any, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin
from sklearn.exceptions import ConvergenceWarning

from mercer.checks import check_number
from mercer.gram.base import Gram, check_finite
from mercer.gram.cost import Use
from mercer.gram.expansion import Expansion
from mercer.gram.partitions import is_lazy
from mercer.gram.source import row_hash
from mercer.gram.tiled import bind
from mercer.kernels import Linear
from mercer.machines.base import KernelMachine, Task
from mercer.machines.docstrings import with_shared_text
from mercer.machines.exported import Answers, Tracer
from mercer.machines.inputs import validate_weights
from mercer.machines.landmarks import Landmarked
from mercer.machines.precision import KeepsFloat32, like_input
from mercer.runtime.memory import budget, require_passes
from mercer.runtime.threads import parallel_map
from mercer.samples import Samples
from mercer.saved import fields
from mercer.solvers.kmeans.exact import Clustering, cluster
from mercer.solvers.kmeans.streamed import refine

_PRODUCTS_A_RUN = 4  # after the first, a step multiplies by the few rows that moved
_SEEDING_ROWS = 4000


@with_shared_text
class KernelKMeans(KeepsFloat32, ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, KernelMachine):
    """Clusters that minimise the squared feature-space distances to their means. No cluster is empty.

    The default kernel is "rbf", with ``gamma="scale"``. The linear kernel gives ordinary k-means.

    Parameters
    ----------
    n_clusters : int, default=8
        How many to find.
    {kernel}
    n_init : int, default=10
        The number of runs from different k-means++ seeds, of which the best is kept.
    max_iter : int, default=300
        The most steps in a run.
    {random_state}
    {resources}
    {device}
    {n_landmarks}

    Attributes
    ----------
    labels_ : ndarray of shape (n_samples,)
        Each training row's cluster. After a fit on a Dask collection it is lazy, and neither saved nor pickled.
    inertia_ : float
        The weighted sum of squared distances to the cluster means.
    medoid_indices_ : ndarray of shape (n_clusters,)
        For each cluster, the training row nearest to its mean.
    n_iter_ : int
        The steps that the best run took.
    {kernel_}
    {landmarks_}
    {input_}

    Examples
    --------
    >>> from mercer import KernelKMeans
    >>> model = KernelKMeans(2).fit([[0], [1], [2], [10], [11], [12]])
    >>> sorted(model.medoid_indices_.tolist())
    [1, 4]
    """

    n_clusters: int
    n_init: int
    max_iter: int
    _saved = fields("labels_", "inertia_", "medoid_indices_", "n_iter_")
    _of_rows = ("labels_",)

    def __init__(
        self,
        n_clusters: int = 8,
        kernel: Any = "rbf",
        gamma: float | str | None = "scale",
        *,
        degree: float = 3,
        coef0: float = 1,
        n_init: int = 10,
        max_iter: int = 300,
        random_state: Any = None,
        cache_size: float | None = None,
        n_jobs: int | None = None,
        n_landmarks: int | None = None,
        device: Any = None,
    ) -> None:
        self._keep(locals())

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Find the clusters. A row's weight counts as that many copies of the row."""
        self._fit(X, None, sample_weight)
        if self.n_landmarks:
            self.labels_ = self.predict(X)  # lazy for a Dask collection
            if not is_lazy(X):  # clusters that coincide keep a row each
                self.labels_[self.medoid_indices_] = np.arange(self.n_clusters)
        return self

    def predict(self, X: Any) -> np.ndarray:
        """The nearest cluster to each sample."""
        return self._evaluate(X, lambda values: values.argmin(axis=0).astype(np.int32))

    def transform(self, X: Any) -> np.ndarray:
        """The feature-space distance from each sample to each cluster's mean."""
        return like_input(self._distances(X), X)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """The negative of the inertia on X."""
        distances = np.asarray(np.min(self._distances(X), axis=1))
        return -float(validate_weights(sample_weight, len(distances)) @ distances**2)

    def _exported(self, tracer: Tracer) -> Answers:
        nearness = -tracer.functions(self._expansion)
        score = np.minimum(nearness.max() - tracer.diagonal(self._expansion), 0) + (nearness - nearness).sum()
        return Answers(nearness.argmax(), np.arange(self.n_clusters), score=score[:, 0])

    def _distances(self, X: Any) -> np.ndarray:
        return self._evaluate(X, lambda values: np.sqrt(np.maximum(values[:-1] + values[-1], 0)).T, diagonal=True)

    @property
    def _n_features_out(self) -> int:
        return len(self.medoid_indices_)

    @property
    def _ignores_origin(self) -> bool:
        return True

    def _check_parameters(self) -> None:
        super()._check_parameters()
        for name in ("n_clusters", "n_init", "max_iter"):
            check_number(name, getattr(self, name), least=1, whole=True)

    def _best_run(self, gram: Gram, weights: np.ndarray) -> Clustering:
        if np.count_nonzero(weights) < self.n_clusters:
            raise ValueError(f"n_samples={np.count_nonzero(weights)} should be >= n_clusters={self.n_clusters}.")
        require_passes(gram.n)
        size = np.abs(check_finite(gram.diag())).max()
        gram = gram.stored_for(Use(products=_PRODUCTS_A_RUN * self.n_init))
        seeds = self._generator().spawn(self.n_init)
        runs = parallel_map(lambda rng: cluster(gram, weights, self.n_clusters, self.max_iter, rng), seeds, gram.n**2)
        # Runs often find the same clusters under other numbers, and rounding must not choose between them.
        least = min(run.inertia for run in runs)
        best = next(run for run in runs if run.inertia <= (1 + 1e-9) * least)
        if best.inertia <= 1e-12 * size * weights.sum():
            block = gram.block(best.medoids)
            if np.tril(np.add.outer(block.diagonal(), block.diagonal()) - 2 * block <= 1e-12 * size, -1).any():
                message = (
                    f"There are fewer distinct points than n_clusters={self.n_clusters}, so some clusters coincide."
                )
                warnings.warn(message, ConvergenceWarning, stacklevel=5)
        return best

    def _fit_gram(self, X: Samples, task: Task, gram: Gram, start: Any = None) -> None:
        run = self._best_run(gram, task.weights)
        self.labels_, self.medoid_indices_ = run.labels.astype(np.int32), run.medoids
        basis = self._basis(X, np.arange(gram.n))
        self._adopt(basis, run.means, run.mean_norms, run.inertia, run.steps, run.converged)

    def _fit_landmarks(self, landmarked: Landmarked) -> None:
        """The runs compete on a sample, and the best is refined on all rows."""
        sample = landmarked.sample
        rows = np.sort(np.argsort(row_hash(sample.numbers))[: max(_SEEDING_ROWS, 10 * self.n_clusters)])
        features = landmarked.features[rows]
        run = self._best_run(bind(Linear(), features, budget(None)), sample.weights[rows])
        means, medoids = (run.means @ features).T, sample.numbers[rows[run.medoids]]
        found = refine(landmarked.span, landmarked.source, means, medoids, self.max_iter)
        self.medoid_indices_ = found.medoids
        self._adopt(landmarked.span.basis, found.coef, found.norms, found.inertia, found.passes, found.converged)

    def _adopt(
        self, basis: Samples, means: np.ndarray, norms: np.ndarray, inertia: float, steps: int, converged: bool
    ) -> None:
        # Each function is a squared distance less k(x, x).
        self._expansion = Expansion(self._kernel, basis, np.ascontiguousarray(-2 * means), norms)
        self.inertia_, self.n_iter_ = inertia, steps
        if not converged:
            cure = "Raise it" if self.kernel_.is_psd else "With an indefinite kernel it may never settle"
            warnings.warn(
                f"KernelKMeans stopped at max_iter={self.max_iter}. {cure}.", ConvergenceWarning, stacklevel=5
            )
