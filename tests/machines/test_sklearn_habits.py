"""What programs written for scikit-learn's SVMs, ridge and PCA take for granted."""

from collections import deque, namedtuple

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import decomposition, kernel_ridge, svm

import mercer
from mercer.kernels import Gaussian, Pairwise
from mercer.samples import as_samples

rng = np.random.default_rng(0)
X, NEW = rng.uniform(0.1, 1, (20, 3)), rng.uniform(0.1, 1, (4, 3))
y = X @ [1, -2, 0.5] + 0.1 * rng.uniform(-1, 1, 20)


@pytest.mark.parametrize(("kernel", "epsilon"), [("linear", 0.1), ("rbf", 0.01), ("rbf", 0), ("poly", 0.1)])
@pytest.mark.parametrize("unit", [1, 1e4])
def test_a_hard_tube_holds_every_row(kernel, epsilon, unit):
    options = {"kernel": kernel, "epsilon": epsilon * unit, "coef0": 1, "tol": 1e-6 * unit}
    model = mercer.SVR(C=np.inf, **options).fit(X, unit * y, sample_weight=np.arange(1, 21))
    assert model.converged_ and np.abs(model.predict(X) / unit - y).max() < epsilon + 1e-5
    assert model.duality_gap_ < 1e-3 / model.margin_**2
    assert_allclose(
        model.predict(NEW),
        mercer.SVR(C=1e6 * unit, **options).fit(X, unit * y, np.arange(1, 21)).predict(NEW),
        atol=1e-3 * unit,
    )


@pytest.mark.parametrize(
    ("model", "rows", "cause"),
    [
        (mercer.SVR(kernel="linear", epsilon=0.01), X, "No tube of epsilon=0.01"),
        (mercer.SVR(), X[:10].repeat(2, axis=0), "No tube"),
        (mercer.SVR(n_landmarks=5), X, "finite C"),
    ],
)
def test_a_hard_tube_that_does_not_exist_is_refused(model, rows, cause):
    with pytest.raises(ValueError, match=cause):
        model.set_params(C=np.inf).fit(rows, y)


@pytest.mark.parametrize("name", ["SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM"])
def test_an_svm_leaves_out_rows_of_negative_weight(name):
    weights, targets = np.where(np.arange(20) % 7 == 3, -1.0, 1.0), y > np.median(y)
    with pytest.warns(UserWarning, match="negative at row 3. .* 3 in all"):
        model = getattr(mercer, name)(gamma=1).fit(X, targets, weights)
    assert_array_equal(model.dual_coef_, getattr(mercer, name)(gamma=1).fit(X, targets, weights > 0).dual_coef_)
    assert weights.min() == -1


def test_there_are_no_sigmoids_without_probabilities(tmp_path):
    model = mercer.SVC(probability=True).fit(X, y > 0).set_params(probability=False).fit(X, y > 0)
    mercer.save(model, tmp_path / "model")
    for each in model, mercer.load(tmp_path / "model"), mercer.io.from_sklearn(svm.SVC().fit(X, y > 0)):
        assert each.probA_.shape == each.probB_.shape == (0,)


@pytest.mark.parametrize(
    ("function", "form"),
    [
        (lambda x, z: np.minimum(x, z).sum(), np.array),
        (np.dot, np.array),
        (lambda x, z: x @ z.T / np.linalg.norm(x) / np.linalg.norm(z), np.array),  # of two sets: a wrong matrix
        (lambda x, z: np.exp(-np.sum((x - z) ** 2)), pd.DataFrame),
        (lambda x, z: x.multiply(z).sum(), sparse.csr_matrix),
    ],
    ids=["minimum", "dot", "cosine", "frame", "sparse"],
)
def test_a_function_of_one_pair_is_a_kernel(function, form):
    found, expected = (module.KernelRidge(kernel=function).fit(form(X), y) for module in (mercer, kernel_ridge))
    assert_allclose(found.predict(form(NEW)), expected.predict(form(NEW)))
    found, expected = (module.KernelPCA(2, kernel=function).fit(form(X)) for module in (mercer, decomposition))
    assert_allclose(abs(found.transform(form(NEW))), abs(expected.transform(form(NEW))))


def test_a_function_of_sets_is_called_on_sets():
    calls = []
    many = np.tile(X, (10, 1))
    mercer.KernelRidge(kernel=lambda A, B: calls.append(A.ndim) or A @ B.T).fit(many, many[:, 0])
    assert len(calls) < 20 and calls[-1] == 2


def test_pca_takes_the_symmetric_part_of_a_matrix():
    K = Gaussian()(X) + np.eye(20) + 0.01 * np.triu(np.ones((20, 20)), 1)
    with pytest.warns(UserWarning, match="not symmetric"):
        model = mercer.KernelPCA(2, kernel="precomputed").fit(K)
    assert_allclose(
        model.eigenvalues_, decomposition.KernelPCA(2, kernel="precomputed").fit((K + K.T) / 2).eigenvalues_
    )


class Graph:
    """Like NetworkX's, it has a length, and items by the numbers of its nodes."""

    def __init__(self, size):
        self.size = size

    def __len__(self):
        return 3

    def __getitem__(self, node):
        return range(3)[node]


Point = namedtuple("Point", "size other")
OBJECTS = {
    "graphs": Graph,
    "named tuples": lambda size: Point(size, 0),
    "series": lambda size: pd.Series([size, 0]),
    "frames": lambda size: pd.DataFrame({"size": [size, 0]}),
    "deques": lambda size: deque([size, 0]),
}


@pytest.mark.parametrize("make", OBJECTS.values(), ids=OBJECTS)
def test_objects_reach_the_kernel_as_they_are(make):
    samples = [make(size) for size in range(6)]
    sizes = {id(sample): size for size, sample in enumerate(samples)}
    kernel = Pairwise(lambda a, b: 1.0 + sizes[id(a)] * sizes[id(b)])
    assert_array_equal(kernel(samples[2:3], samples), [1 + 2 * np.arange(6)])
    for model in mercer.KernelRidge(1e-9, kernel=kernel), mercer.SVR(kernel=kernel, C=100, epsilon=0):
        assert model.fit(samples, np.arange(6)).predict(samples[4:5]) == pytest.approx(4, abs=0.01)
    in_a_table = [(sample, 1.0) for sample in samples]
    assert_array_equal(kernel.on(0)(in_a_table), kernel(samples))


def test_one_list_stays_a_list_if_the_training_samples_were():
    kernel = Pairwise(lambda a, b: a.count("x") * b.count("x"))
    model = mercer.KernelRidge(1e-9, kernel=kernel).fit([["x"], ["x", "y", "x"]], [1, 2])
    assert model.predict([["x", "x", "x"]]) == pytest.approx(3)


def test_rows_of_any_kind_are_still_numbers():
    assert_array_equal(Gaussian()([Point(0, 1), Point(2, 3)]), Gaussian()([[0, 1], [2, 3]]))


@given(st.lists(st.recursive(st.integers(0, 9) | st.text(max_size=2), st.lists, max_leaves=4), max_size=3))
def test_plain_lists_are_laid_out_as_numpy_does(samples):
    found = as_samples(samples)
    assert found.shape == np.array(samples, object).shape and found.tolist() == samples
