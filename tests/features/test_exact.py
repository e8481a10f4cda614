import pickle

import numpy as np
import pandas as pd
import pytest
from kernel_cases import CASES, Case, samples
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler
from sklearn.svm import LinearSVC

from mercer import SVC, SVR, GaussianProcessRegressor, KernelKMeans, KernelPCA, KernelRidge
from mercer.features import ExactFeatures, feature_weights
from mercer.kernels import BagOfWords, Gaussian, Linear, Polynomial, Spectrum, WeightedDegree
from mercer.samples import as_dense

EXACT = {
    **{name: CASES[name] for name in ("linear", "polynomial", "homogeneous", "cosine", "constant", "normalized")},
    **{name: case for name, case in CASES.items() if case.data in ("words", "dna") and name != "pairwise"},
    "feature-map": CASES["feature-map"],
    "degree-0": Case(Polynomial(0), None),
    "algebra": Case((2 * Linear().on([0, 2]) + 1) ** 2 * Linear().named("trend") + Linear().on(1), None),
    "table": Case(Polynomial(2).on(["age", "income"]) * Spectrum(2).on("name") + Linear().on("age"), None, "table"),
}
every_case = pytest.mark.parametrize("case", EXACT.values(), ids=EXACT)


@every_case
def test_reproduces_its_kernel(case):
    X, Z = samples(case.data, 12), samples(case.data, 5, seed=1)
    features = ExactFeatures(case.kernel).fit(X)
    left, right = features.transform(X), features.transform(Z)
    assert_allclose(as_dense(left @ right.T), case.kernel(X, Z), atol=1e-12)
    assert len(set(features.get_feature_names_out())) == left.shape[1]
    assert left is not X


@pytest.mark.parametrize(("coef0", "size", "value"), [(0, 3, 121), (1, 6, 144)])
@pytest.mark.parametrize("form", [np.array, sparse.csr_matrix])
def test_quadratic_map(coef0, size, value, form):
    x, z = ExactFeatures(Polynomial(2, coef0)).fit_transform(form([[1, 2], [3, 4]]))
    assert len(x) == size and x @ z == pytest.approx(value)


def test_monomials_are_named_as_in_scikit_learn():
    table = pd.DataFrame(samples("numbers", 4), columns=list("abc"))
    ours = ExactFeatures(Polynomial(3, 1)).set_output(transform="pandas").fit_transform(table)
    theirs = PolynomialFeatures(3).set_output(transform="pandas").fit_transform(table)
    assert list(ours) == list(theirs)
    assert_allclose(ours["a^2 b"], np.sqrt(3) * theirs["a^2 b"])


@pytest.mark.parametrize(
    ("kernel", "text", "counts"),
    [
        (BagOfWords(binary=False), "Trick, kernel trick", {"kernel": 1, "trick": 2}),
        (Spectrum(2, reverse_complement=True), "TTGAA", {"AA": 2, "CA": 1, "GA": 1}),
        (WeightedDegree(1), "GA", {"A@1": 1, "G@0": 1}),
    ],
)
def test_counts_are_named(kernel, text, counts):
    features = pickle.loads(pickle.dumps(ExactFeatures(kernel).fit([text])))
    assert list(features.get_feature_names_out()) == list(counts)
    assert features.transform([text]).toarray().tolist() == [list(counts.values())]


def test_counts_feed_a_linear_model():
    model = make_pipeline(ExactFeatures(BagOfWords().normalized()), LinearSVC()).fit(["good", "bad"], [1, 0])
    assert model.predict(["so good", "too bad"]).tolist() == [1, 0]


@pytest.mark.parametrize("kernel", [Gaussian(), Polynomial(2, -1), Linear() ** 0.5, Linear() + Gaussian()])
def test_kernels_without_a_finite_map(kernel):
    with pytest.raises(ValueError, match="no exact feature map"):
        ExactFeatures(kernel).fit(np.ones((2, 2)))


def test_a_map_too_large_is_refused_with_its_size():
    with pytest.raises(ValueError, match=r"8,416,958,750,200 features.* GB"):
        ExactFeatures(Polynomial(5)).fit(np.ones((2, 1000)))
    with pytest.raises(ValueError, match=r"500,500 features.* GB"):
        ExactFeatures(Polynomial(2)).fit_transform(sparse.csr_array((5_000_000, 1000)))


@every_case
@pytest.mark.filterwarnings("ignore:SVR is nearly constant")
def test_weights_give_the_predictions(case):
    X, Z = samples(case.data, 25), samples(case.data, 5, seed=1)
    model = SVR(kernel=case.kernel).fit(X, np.sin(np.arange(25)))
    features = ExactFeatures(model.kernel_).fit(X)
    weights = feature_weights(model).reindex(features.get_feature_names_out(), fill_value=0)
    assert_allclose(features.transform(Z) @ weights.to_numpy() + model.intercept_, model.predict(Z), atol=1e-9)


@pytest.mark.parametrize("kernel", [Linear(), Polynomial(2, 1.0)])
def test_weights_of_the_other_machines(kernel):
    X, y = samples("numbers", 30) + 2, samples("numbers", 30, seed=1)[:, :2]
    for model in (
        KernelRidge(kernel=kernel, n_landmarks=8),
        GaussianProcessRegressor(kernel),
        KernelPCA(2, kernel=kernel),
    ):
        model.fit(X, y)
        values = model.transform(X) if isinstance(model, KernelPCA) else model.predict(X)
        offsets = values - ExactFeatures(model.kernel_).fit_transform(X) @ feature_weights(model).to_numpy()
        assert_allclose(offsets - offsets[0], 0, atol=1e-8)
    clusters, features = KernelKMeans(2, kernel=kernel, random_state=0).fit(X), ExactFeatures(kernel).fit_transform(X)
    assert_allclose(feature_weights(clusters)[1], features[clusters.labels_ == 1].mean(axis=0))


def test_xor_is_decided_by_one_monomial():
    table = pd.DataFrame([[1, 1], [1, -1], [-1, 1], [-1, -1]], columns=["a", "b"])
    model = make_pipeline(StandardScaler(), SVC(kernel=Polynomial(2, 1), tol=1e-9))
    weights = feature_weights(model.fit(table, [1, 0, 0, 1]))
    assert weights.pop("a b") == pytest.approx(0.5**0.5)
    assert_allclose(weights, np.zeros(5), atol=1e-8)


def test_each_pair_of_classes_has_a_column():
    texts, y = ["a cat", "a dog", "a fish"] * 2, ["c", "d", "f"] * 2
    weights = feature_weights(GridSearchCV(SVC(kernel=BagOfWords()), {"C": [1]}, cv=2).fit(texts, y))
    assert weights.idxmax().to_dict() == {("c", "d"): "cat", ("c", "f"): "cat", ("d", "f"): "dog"}


def test_weights_need_a_fitted_machine():
    with pytest.raises(ValueError, match="not fitted"):
        feature_weights(SVC())
    with pytest.raises(TypeError, match="Mercer machine"):
        feature_weights(LinearSVC())
