import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.cluster import KMeans
from sklearn.datasets import make_blobs, make_circles
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_rand_score

from mercer import KernelKMeans
from mercer.kernels import Gaussian, Spectrum

X, _ = make_blobs(200, centers=4, cluster_std=1.2, random_state=0)
WEIGHTS = np.random.default_rng(0).integers(0, 4, len(X))
BOTH = pytest.mark.parametrize("n_landmarks", [None, 80])


@BOTH
@pytest.mark.parametrize("offset", [0, 1e6])
def test_the_linear_kernel_gives_ordinary_k_means(n_landmarks, offset):
    ours = KernelKMeans(4, "linear", n_landmarks=n_landmarks).fit(X + offset, sample_weight=WEIGHTS)
    theirs = KMeans(4, n_init=10, tol=0, random_state=0).fit(X, sample_weight=WEIGHTS)
    assert adjusted_rand_score(ours.labels_, theirs.labels_) == 1
    assert ours.inertia_ == pytest.approx(theirs.inertia_)
    assert_allclose(np.sort(ours.transform(X + offset)), np.sort(theirs.transform(X)), atol=1e-6)


@BOTH
def test_the_attributes_describe_one_clustering(n_landmarks):
    model = KernelKMeans(4, gamma=0.1, n_landmarks=n_landmarks).fit(X, sample_weight=WEIGHTS)
    distances = model.transform(X)
    assert_array_equal(model.predict(X), model.labels_)
    assert_array_equal(distances.argmin(axis=1), model.labels_)
    assert model.inertia_ == pytest.approx(WEIGHTS @ distances.min(axis=1) ** 2)
    assert model.score(X, sample_weight=WEIGHTS) == pytest.approx(-model.inertia_)
    members = (model.labels_[:, None] == np.arange(4)) & (WEIGHTS[:, None] > 0)
    assert_array_equal(model.medoid_indices_, np.where(members, distances, np.inf).argmin(axis=0))


def test_a_small_cache_or_a_precomputed_kernel_changes_nothing():
    expected, matrix = KernelKMeans(4, Gaussian(2)).fit(X), Gaussian(2)(X)
    assert_array_equal(KernelKMeans(4, Gaussian(2), cache_size=0.01).fit(X).labels_, expected.labels_)
    precomputed = KernelKMeans(4, "precomputed").fit(matrix)
    assert_array_equal(precomputed.predict(matrix[:30]), expected.labels_[:30])
    assert precomputed.inertia_ == pytest.approx(expected.inertia_)


def test_distances_cannot_come_from_a_precomputed_kernel():
    with pytest.raises(ValueError, match="precomputed"):
        KernelKMeans(4, "precomputed").fit(Gaussian(2)(X)).transform(Gaussian(2)(X[:5], X))


@BOTH
@pytest.mark.parametrize("seed", range(3))
def test_recovers_rings(seed, n_landmarks):
    rings, y = make_circles(400, factor=0.3, noise=0.05, random_state=seed)
    assert adjusted_rand_score(KernelKMeans(2, gamma=5, n_landmarks=n_landmarks).fit_predict(rings), y) == 1


def test_the_cosine_kernel_groups_by_direction():
    rng = np.random.default_rng(0)
    y = rng.integers(3, size=90)
    angles = y * 0.7 + 0.03 * rng.standard_normal(90)
    rays = np.column_stack([np.cos(angles), np.sin(angles)]) * np.exp(2 * rng.standard_normal((90, 1)))
    assert adjusted_rand_score(KernelKMeans(3, "cosine").fit_predict(rays), y) == 1


def test_clusters_strings():
    labels = KernelKMeans(2, Spectrum(2).normalized()).fit_predict(["ababab", "cdcd", "baba", "dcdcdc", "abab"])
    assert adjusted_rand_score(labels, [0, 1, 0, 1, 0]) == 1


@BOTH
def test_no_cluster_is_empty_when_points_coincide(n_landmarks):
    with pytest.warns(ConvergenceWarning, match="fewer distinct points"):
        model = KernelKMeans(3, n_landmarks=n_landmarks).fit(np.array([[0], [0], [0], [5], [5], [5]]))
    assert model.inertia_ == pytest.approx(0, abs=1e-12)
    assert_array_equal(model.labels_[model.medoid_indices_], [0, 1, 2])


def test_no_cluster_is_empty_with_fewer_landmarks_than_clusters():
    model = KernelKMeans(12, gamma=5, n_landmarks=2).fit(X)
    assert_array_equal(model.labels_[model.medoid_indices_], np.arange(12))


def test_too_many_clusters_are_refused():
    with pytest.raises(ValueError, match="n_clusters=3"):
        KernelKMeans(3).fit(X[:4], sample_weight=[1, 1, 0, 0])


def test_stopping_early_warns():
    with pytest.warns(ConvergenceWarning, match="max_iter=1"):
        KernelKMeans(9, max_iter=1).fit(X)
