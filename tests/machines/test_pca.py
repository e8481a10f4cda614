import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import decomposition
from sklearn.datasets import make_circles
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.svm import LinearSVC

from mercer import KernelPCA
from mercer.kernels import Gaussian, Spectrum


def cloud(n, seed=0):
    return np.random.default_rng(seed).standard_normal((n, 4)) * [1.5, 1, 0.7, 0.3] + 1


def column(*values):
    return np.array(values, float)[:, None]


def assert_same_components(ours, theirs, atol):
    assert_allclose(ours.eigenvalues_, theirs.eigenvalues_, rtol=atol)
    assert_allclose(ours.transform(cloud(20, 1)), theirs.transform(cloud(20, 1)), atol=atol)


@pytest.mark.parametrize("kernel", ["linear", "rbf", "poly", "cosine"])
@pytest.mark.parametrize("n, solver", [(50, "auto"), (300, "dense"), (300, "arpack"), (300, "randomized")])
def test_agrees_with_scikit_learn(kernel, n, solver):
    ours = KernelPCA(3, kernel=kernel, eigen_solver=solver)
    theirs = decomposition.KernelPCA(3, kernel=kernel, eigen_solver="dense")
    assert_allclose(ours.fit_transform(cloud(n)), theirs.fit_transform(cloud(n)), atol=1e-7)
    assert_same_components(ours, theirs, 1e-7)


@pytest.mark.parametrize("n, cache_size, atol", [(1000, None, 1e-7), (1000, 0.5, 1e-7), (5100, None, 1e-4)])
def test_large_problems_agree_with_scikit_learn(n, cache_size, atol):
    ours = KernelPCA(4, kernel="rbf", cache_size=cache_size).fit(cloud(n))
    theirs = decomposition.KernelPCA(4, kernel="rbf", eigen_solver="arpack", random_state=0).fit(cloud(n))
    assert_same_components(ours, theirs, atol)


@pytest.mark.parametrize("offset", [0, 1e6])
@pytest.mark.parametrize("n_landmarks", [None, 10])
def test_the_linear_kernel_gives_ordinary_pca(offset, n_landmarks):
    ours, theirs = KernelPCA(2, n_landmarks=n_landmarks).fit(cloud(80) + offset), decomposition.PCA(2).fit(cloud(80))
    assert_allclose(abs(ours.transform(cloud(9, 1) + offset)), abs(theirs.transform(cloud(9, 1))), atol=1e-7)
    assert_allclose(ours.explained_variance_ratio_, theirs.explained_variance_ratio_)


@pytest.mark.parametrize("n_landmarks", [None, 10])
def test_reports_the_gamma_that_it_used(n_landmarks):
    model = KernelPCA(2, kernel="rbf", gamma="scale", n_landmarks=n_landmarks).fit(cloud(80))
    assert model.gamma_ == pytest.approx(1 / (4 * cloud(80).var()))
    assert model.gamma_ == pytest.approx(0.5 / model.kernel_.sigma**2)


def test_variance_ratios_are_of_the_whole_variance():
    everything = KernelPCA(kernel="rbf").fit(cloud(100)).explained_variance_ratio_
    assert everything.sum() == pytest.approx(1)
    leading = KernelPCA(3, kernel="rbf", eigen_solver="arpack").fit(cloud(100)).explained_variance_ratio_
    assert_allclose(leading, everything[:3])


@pytest.mark.parametrize("options", [{}, {"eigen_solver": "arpack"}, {"n_landmarks": 20}])
def test_components_beyond_the_rank_are_zero_or_removed(options):
    coordinates = KernelPCA(6, **options).fit(cloud(200)).transform(cloud(5, 1))
    assert coordinates.shape == (5, 6) and coordinates[:, :4].all() and not coordinates[:, 4:].any()
    assert KernelPCA(6, remove_zero_eig=True, **options).fit_transform(cloud(200)).shape == (200, 4)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("solver", ["dense", "arpack"])
@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_equal_rows_have_no_variance(kernel, solver):
    model = KernelPCA(2, kernel=kernel, eigen_solver=solver)
    assert not model.fit_transform(np.ones((100, 2))).any()
    assert not model.explained_variance_ratio_.any()


def test_an_indefinite_kernel_keeps_its_positive_part():
    with pytest.warns(UserWarning, match=r"eigenvalue of -0\.2 "):
        model = KernelPCA(kernel="precomputed").fit([[1, 0.9, 0], [0.9, 1, 0.9], [0, 0.9, 1]])
    assert_allclose(model.eigenvalues_, [1])


def test_signs_do_not_depend_on_the_seed_or_the_solver():
    for seed, solver in enumerate(["auto", "dense", "arpack", "randomized"]):
        model = KernelPCA(1, kernel="rbf", gamma=0.1, random_state=seed, eigen_solver=solver)
        assert np.sign(model.fit_transform(column(0, 1, 2, 3))).ravel().tolist() == [1, 1, -1, -1]


def test_an_unfinished_iteration_warns():
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        KernelPCA(3, kernel="laplacian", eigen_solver="arpack", max_iter=1).fit(cloud(400))


def test_preimages_keep_the_mean():
    model = KernelPCA(1, fit_inverse_transform=True, alpha=1e-8)
    assert_allclose(model.inverse_transform(model.fit_transform(column(10, 11, 12))), column(10, 11, 12), atol=1e-6)


def test_preimages_of_centred_data_agree_with_scikit_learn():
    X, options = cloud(60) - cloud(60).mean(axis=0), {"kernel": "rbf", "fit_inverse_transform": True, "alpha": 0.1}
    ours, theirs = KernelPCA(3, **options).fit(X), decomposition.KernelPCA(3, **options).fit(X)
    coordinates = theirs.transform(cloud(9, 1))
    assert_allclose(ours.inverse_transform(coordinates), theirs.inverse_transform(coordinates), atol=1e-8)


@pytest.mark.parametrize(
    "kernel, n_landmarks", [(Gaussian(1), None), (Gaussian(np.ones(10)), None), (Gaussian(1), 150)]
)
def test_preimages_denoise(kernel, n_landmarks):
    rng = np.random.default_rng(0)
    clean = rng.standard_normal((3, 10))[rng.integers(3, size=400)]
    noisy = clean + 0.15 * rng.standard_normal(clean.shape)
    model = KernelPCA(2, kernel=kernel, fit_inverse_transform=True, alpha=0.01, n_landmarks=n_landmarks)
    denoised = model.fit(noisy[:300]).inverse_transform(model.transform(noisy[300:]))
    assert np.std(denoised - clean[300:]) < 0.15 / 2


def test_impossible_preimages_are_explained():
    with pytest.raises(ValueError, match="only for numeric samples"):
        KernelPCA(kernel=Spectrum(1), fit_inverse_transform=True).fit(["ab", "bc", "cc"])
    model = KernelPCA(1, fit_inverse_transform=True).fit(cloud(9))
    with pytest.raises(ValueError, match="1 components"):
        model.inverse_transform(cloud(2))
    with pytest.raises(NotFittedError, match="fit_inverse_transform"):
        model.set_params(fit_inverse_transform=False).fit(cloud(9)).inverse_transform([[0]])


@pytest.mark.parametrize("n_landmarks", [None, 60])
def test_rings_become_linearly_separable(n_landmarks):
    X, y = make_circles(400, factor=0.3, noise=0.05, random_state=0)
    coordinates = KernelPCA(2, kernel="rbf", gamma=2, n_landmarks=n_landmarks).fit_transform(X)
    assert LinearSVC(C=100).fit(X, y).score(X, y) < 0.75
    assert LinearSVC(C=100).fit(coordinates, y).score(coordinates, y) == 1
