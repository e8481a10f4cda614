import numpy as np
import pandas as pd
import pytest
from drawn import legend, levels, named, new_axes, points
from scipy import sparse
from sklearn import svm
from sklearn.datasets import make_blobs
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from mercer import SVC, SVR, KernelKMeans, KernelSearchCV, OneClassSVM, plot
from mercer.kernels import Gaussian, Polynomial

# With C = 1 the solution is w = (1, 0), b = 0, and the slacks are 0, 0, 0, ½, 1 and 1½.
X = np.array([(2, 0), (1, 1), (1, -1), (-0.5, 0), (0, 0), (0.5, 0)])
Y = np.array([1, 1, 1, -1, 1, -1])
BLOBS, GROUPS = make_blobs(60, centers=[(0, 0), (4, 0), (0, 4)], random_state=0)


def draw(model, *data, **options):
    return plot.decision_boundary(model, *data, **options, ax=new_axes())


def soft_margin(**more):
    return SVC(kernel="linear", C=1, tol=1e-8, **more).fit(X, Y)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array, np.ndarray.tolist])
def test_the_soft_margin_and_its_kinds_of_points(form):
    ax = draw(soft_margin(), form(X), Y, limits=(-2, 3, -2, 2))
    lines = levels(ax, "boundary") | levels(ax, "margin")
    assert list(lines) == [0, -1, 1]
    for level, line in lines.items():
        np.testing.assert_allclose(line[:, 0], level, atol=1e-6)
    assert points(ax, "margin vector") == [[1, 1], [1, -1]]
    assert points(ax, "inside the margin") == [[-0.5, 0], [0, 0]]
    assert points(ax, "on the wrong side") == [[0.5, 0]]
    assert points(ax, "-1") == [[-0.5, 0], [0.5, 0]]
    assert legend(ax)[:3] + legend(ax)[-2:] == ["-1", "1", "unmarked: straw vector", "boundary", "margin"]


def test_margins_stay_the_svms_own_when_it_gives_probabilities():
    model = soft_margin(probability=True)
    ax = draw(model, X, Y, limits=(-9, 9, -2, 2))
    np.testing.assert_allclose(levels(ax, "margin")[1][:, 0], 1, atol=1e-6)
    assert model.decision_function_shape == "ovr"


def test_other_rows_are_not_called_support_vectors():
    ax = draw(soft_margin(), X + np.array([0.25, 0]), Y)
    assert not named(ax, "margin vector")
    assert points(ax, "on the wrong side") == [[0.75, 0]]


def test_xor_has_hyperbolas_for_margins():
    corners = np.array([(1, 1), (-1, -1), (1, -1), (-1, 1)])
    model = SVC(kernel=Polynomial(degree=2, coef0=1), C=np.inf, tol=1e-8).fit(corners, corners.prod(axis=1))
    margins = levels(draw(model, corners), "margin")
    for level in (-1, 1):
        np.testing.assert_allclose(margins[level].prod(axis=1), level, atol=1e-5)


@pytest.mark.parametrize(
    "model", [SVC(), SVC(n_landmarks=20), svm.SVC(), KernelKMeans(3)], ids=["svc", "landmarks", "sklearn", "k-means"]
)
def test_each_region_holds_what_is_predicted_there_in_its_colour(model):
    predicted = model.fit(BLOBS, GROUPS).predict(centres := np.array([(0, 0), (4, 0), (0, 4)]))
    ax = draw(model, BLOBS)
    regions = named(ax, "region")
    assert len(regions) == 3
    for label, region in enumerate(regions):
        assert region.get_paths()[0].contains_points(centres).tolist() == (predicted == label).tolist()
        np.testing.assert_allclose(region.get_facecolor()[0, :3], named(ax, str(label))[0].get_facecolor()[0, :3])


def test_a_pair_shows_its_own_svm():
    ax = draw(SVC(kernel="linear", tol=1e-8).fit(BLOBS, GROUPS), BLOBS, GROUPS, pair=(2, 0))
    rows = BLOBS[GROUPS != 1]
    alone = svm.SVC(kernel="linear", tol=1e-8).fit(rows, GROUPS[GROUPS != 1])
    np.testing.assert_allclose(alone.decision_function(levels(ax, "boundary")[0]), 0, atol=1e-4)
    np.testing.assert_allclose(abs(alone.decision_function(levels(ax, "margin")[1])), 1, atol=1e-4)
    marked = points(ax, "margin vector") + points(ax, "inside the margin") + points(ax, "on the wrong side")
    assert sorted(marked) == sorted(alone.support_vectors_.tolist())


def test_one_class():
    model = OneClassSVM(kernel=Gaussian(sigma=2), nu=0.2).fit(BLOBS)
    ax = draw(model, BLOBS)
    np.testing.assert_allclose(model.decision_function(levels(ax, "boundary")[0]), 0, atol=1e-3)
    assert points(ax, "outlier") == BLOBS[model.predict(BLOBS) == -1].tolist()
    assert points(ax, "outside") == BLOBS[model.point_kinds() == "outside"].tolist()
    assert named(ax, "region")[0].get_paths()[0].contains_point((0, 0))


def test_a_wide_table_is_sliced_along_its_most_telling_columns():
    noise = np.random.default_rng(0).normal(size=60)
    table, labels = pd.DataFrame({"noise": noise, "a": 100 * BLOBS[:, 0], "b": BLOBS[:, 1]}), GROUPS == 0
    model = KernelSearchCV(make_pipeline(StandardScaler(), SVC()), {"svc__C": [1, 4]}, cv=2).fit(table, labels)
    ax = draw(model, table, labels)
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("a", "b")
    assert "1 more column held" in ax.get_title()
    a, b = levels(ax, "boundary")[0].T
    on_line = pd.DataFrame({"noise": np.median(noise), "a": a, "b": b})
    np.testing.assert_allclose(model.decision_function(on_line), 0, atol=1e-3)
    assert named(ax, "margin vector")
    assert draw(model, table, labels, columns=("b", 0)).get_ylabel() == "noise"


def test_labels_stay_text():
    names = np.array([r"$\oops$", "_hidden", "a\nb"])[GROUPS]
    table = pd.DataFrame(BLOBS, columns=["$_$", "$ per $"])
    ax = draw(SVC().fit(table, names), table, names)
    ax.figure.draw_without_rendering()  # a formula that cannot be parsed would raise here
    assert legend(ax)[:3] == [r"$\oops$", "_hidden", "a b"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"y": Y[:3]}, "each of the 6 rows"),
        ({"pair": (1, 7)}, "two different classes"),
        ({"columns": (0, 0)}, "two different columns"),
        ({"columns": (0, 5)}, "no column 5"),
    ],
)
def test_bad_options_are_named(options, cause):
    with pytest.raises(ValueError, match=cause):
        draw(soft_margin(), X, **options)


def test_unsuitable_models_are_named():
    with pytest.raises(NotFittedError):
        draw(SVC(), X)
    with pytest.raises(ValueError, match="SVR predicts no classes"):
        draw(SVR().fit(X, Y), X)
    with pytest.raises(ValueError, match="two columns of numbers"):
        draw(SVC().fit(X[:, :1], Y), X[:, :1])
