"""Kernel ridge, PCA and k-means, all with a Gaussian kernel."""

from typing import Any

from sklearn.metrics.pairwise import rbf_kernel

from benchmark import comparison, public
from benchmark.case import MERCER, SKLEARN, Case, Figures, Group, Record
from benchmark.data import Data
from benchmark.fitting import Task, builder


def _ridge() -> Case:
    task = Task(public.loader(public.diamonds, 10_000))
    parameters = {"kernel": "rbf", "alpha": 0.1, "gamma": 0.04}
    entrants = {
        MERCER: task.entrant(builder("mercer.KernelRidge", **parameters)),
        SKLEARN: task.entrant(builder("sklearn.kernel_ridge.KernelRidge", **parameters)),
    }
    return Case("ridge", "ridge, diamonds", entrants)


def _pca() -> Case:
    def eigenvalue_sum(model: Any, data: Data, coordinates: Any) -> Figures:
        return {"metric": "sum of eigenvalues", "score": float(model.eigenvalues_.sum())}

    task = Task(public.loader(public.letter), lambda model, data: model.transform(data.X_test), eigenvalue_sum)
    parameters = {"kernel": "rbf", "n_components": 20, "gamma": 0.5}
    peer = "sklearn.decomposition.KernelPCA"
    # scikit-learn's default for 20 components is a full decomposition, which is far slower than either of these.
    entrants = {
        MERCER: task.entrant(builder("mercer.KernelPCA", **parameters)),
        SKLEARN: task.entrant(builder(peer, eigen_solver="arpack", random_state=0, **parameters)),
        f"{SKLEARN} randomized": task.entrant(builder(peer, eigen_solver="randomized", random_state=0, **parameters)),
    }
    return Case("pca", "PCA, letter", entrants)


def _kmeans() -> Case:
    gamma = 0.25

    def inertia(model: Any, data: Data, predicted: Any) -> Figures:
        """The squared distances to the centres in feature space, where every row has length 1."""
        members = [data.X[model.labels_ == label] for label in set(model.labels_)]
        explained = sum(len(rows) * rbf_kernel(rows, gamma=gamma).mean() for rows in members)
        return {"metric": "inertia (lower is better)", "score": float(len(data.X) - explained)}

    task = Task(public.loader(public.satimage), score=inertia)
    parameters = {"kernel": "rbf", "n_clusters": 6, "n_init": 3, "random_state": 0}
    entrants = {
        MERCER: task.entrant(builder("mercer.KernelKMeans", gamma=gamma, **parameters)),
        "tslearn": task.entrant(
            builder("tslearn.clustering.KernelKMeans", kernel_params={"gamma": gamma}, **parameters)
        ),
    }
    return Case("kmeans", "k-means, satimage", entrants)


def _render(records: list[Record]) -> list[str]:
    return [*comparison.times(records, "fit"), *comparison.times(records, "predict"), comparison.quality(records)]


GROUP = Group("machines", "Other machines", [_ridge(), _pca(), _kmeans()], _render)
