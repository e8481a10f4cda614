import numpy as np
import pytest
from kernel_cases import chi2, samples
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.spatial.distance import pdist
from sklearn.metrics.pairwise import kernel_metrics, pairwise_kernels

from mercer import SVC
from mercer.machines.named_kernels import resolve_gamma, resolve_kernel

X = samples("histograms", 30)


@pytest.mark.parametrize("name", kernel_metrics())
@pytest.mark.parametrize("given", [{}, {"gamma": 0.3}])
def test_names_mean_what_they_do_in_scikit_learn(name, given):
    kernel = resolve_kernel(name, given.get("gamma"), 3, 1, X, np.ones(30))
    assert_allclose(kernel(X), pairwise_kernels(X, metric=name, filter_params=True, **given), atol=1e-12)
    assert SVC(kernel=name, gamma="median").fit(X, X[:, 0] > 0).n_support_.all()


@pytest.mark.parametrize(("name", "metric"), [("rbf", "euclidean"), ("laplacian", "cityblock"), ("chi2", chi2)])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_median_counts_weights_as_repeats_and_skips_equal_rows(name, metric, form):
    weights = np.arange(30) % 4
    distances = pdist(np.repeat(X, weights, axis=0), metric)
    median = np.median(distances[distances > 0])
    expected = 1 / (2 * median**2 if name == "rbf" else median)
    assert resolve_gamma(name, "median", form(X), weights / 7) == pytest.approx(expected, rel=1e-12)


def test_median_of_many_rows_ignores_their_order():
    many, weights = samples("numbers", 1800), np.arange(1800) % 3 + 1
    repeated = np.random.default_rng(0).permutation(np.repeat(many, weights, axis=0))
    gamma = resolve_gamma("rbf", "median", many, weights.astype(float))
    assert gamma == pytest.approx(resolve_gamma("rbf", "median", repeated, np.ones(len(repeated))), rel=1e-12)
    assert gamma == pytest.approx(0.5 / np.median(pdist(many)) ** 2, rel=0.05)


def test_median_of_equal_rows():
    assert resolve_gamma("rbf", "median", np.ones((4, 2)), np.ones(4)) == 1
