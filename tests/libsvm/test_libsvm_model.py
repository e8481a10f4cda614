import gzip

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.base import clone

import mercer
from mercer import SVC, SVR, NuSVC, NuSVR, OneClassSVM
from mercer.io import DataError, load_libsvm_model, read_libsvm, save_libsvm_model
from mercer.kernels import Gaussian, Linear, Polynomial

rng = np.random.default_rng(0)
X = rng.normal(size=(60, 3))
Y = np.array([7, -2, 3, 5])[(X[:, 0] > 0) + 2 * (X[:, 1] > 0)]
TEXT = b"svm_type c_svc\nkernel_type rbf\ngamma 0.5\nnr_class 2\ntotal_sv 2\nrho 0.25\nlabel 4 2\nnr_sv 1 1\nSV\n"
TEXT += b"1.5 1:1 2:0.5 \n-1.5 2:-1 \n"


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("models") / "m.model"


def values(model, X):
    return getattr(model, "decision_function", model.predict)(X)


@pytest.mark.parametrize("kernel", ["linear", "poly", "rbf", "sigmoid", "precomputed", 3 * Gaussian(2.0)])
@pytest.mark.parametrize(
    ("kind", "y"), [(SVC, Y), (SVC, np.sign(Y)), (NuSVC, X[:, 0] > 0), (SVR, Y), (NuSVR, Y), (OneClassSVM, Y)]
)
def test_round_trip(path, kind, y, kernel):
    data = Gaussian()(X) if kernel == "precomputed" else X
    model = kind(kernel=kernel, gamma=0.1, coef0=0.2).fit(data, y)
    save_libsvm_model(model, path)
    loaded = mercer.load(path)
    assert isinstance(loaded, kind)
    np.testing.assert_allclose(values(loaded, data), values(model, data), atol=1e-9)
    np.testing.assert_allclose(loaded.predict(data), model.predict(data), atol=1e-9)


@pytest.mark.parametrize("y", [Y, np.sign(Y), Y > 4])
def test_probabilities_round_trip(path, y):
    model = SVC(probability=True, random_state=0).fit(X, y)
    save_libsvm_model(model, path)
    np.testing.assert_allclose(mercer.load(path).predict_proba(X), model.predict_proba(X), atol=1e-10)


def test_no_support_vectors(path):
    save_libsvm_model(SVR(epsilon=100).fit(X, np.full(60, 3.0)), path)
    assert mercer.load(path).predict(X[:2]).tolist() == [3, 3]


def test_by_hand_and_at_any_width(path):
    path.write_bytes(TEXT)
    model = mercer.load(path)
    expected = -(1.5 * np.exp(-0.5 * 1.25) - 1.5 * np.exp(-0.5) - 0.25)  # positive for 4, which is classes_[1]
    assert model.classes_.tolist() == [2, 4]
    assert model.decision_function([[0, 0]]) == pytest.approx(-expected)
    assert model.decision_function(sparse.csr_array((1, 1))) == pytest.approx(-expected)
    assert model.decision_function([[0, 0, 0, 2]]) == pytest.approx((0.25 - expected) * np.exp(-2) - 0.25)
    with pytest.raises(ValueError, match="expecting 2 features"):
        model.predict([[0]])
    assert load_libsvm_model(path, base=0).decision_function([[0, 0, 0]]) == pytest.approx(-expected)


def test_ties_follow_the_order_of_the_file_which_is_kept(path, tmp_path):
    text = b"svm_type c_svc\nkernel_type linear\nnr_class 3\ntotal_sv 3\nrho -1 1 -1\nlabel 5 1 3\nnr_sv 1 1 1\nSV\n"
    text += b"1 2 1:1\n-1 3 1:2\n-2 -3 1:3\n"
    path.write_bytes(text)
    mercer.save(mercer.load(path), tmp_path / "m")
    model = mercer.load(tmp_path / "m")
    assert model.predict([[0]]).tolist() == [5]
    save_libsvm_model(model, path)
    assert path.read_bytes() == text


def test_a_new_fit_is_an_ordinary_one(path):
    path.write_bytes(TEXT)
    model = mercer.load(path)
    for refitted in (clone(model).fit(X, Y), model.fit(X, Y)):
        assert np.array_equal(refitted.predict(X), SVC(gamma=0.5).fit(X, Y).predict(X))


def test_saving_loses_nothing(path):
    near = np.array([[1000.00001], [1000.00004]])
    model = SVC(gamma=1e8, C=100).fit(near, [0, 1])
    save_libsvm_model(model, path)
    assert np.array_equal(mercer.load(path).decision_function(near), model.decision_function(near))
    assert mercer.load(path).predict(near).tolist() == [0, 1]


@pytest.mark.parametrize(
    "text", [TEXT.replace(b"\n", b"\r\n"), b"\xef\xbb\xbf" + TEXT + b"\n\n", gzip.compress(TEXT, mtime=0)]
)
def test_ordinary_forms(path, text):
    path.write_bytes(text)
    assert mercer.load(path).dual_coef_.tolist() == [[-1.5, 1.5]]


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        (b"rbf", b"gauss", "line 2: kernel_type is 'gauss'"),
        (b"gamma 0.5\n", b"", "no line 'gamma'"),
        (b"gamma 0.5", b"gamma nan", "line 3: in gamma"),
        (b"gamma", b"sigma", "line 3: 'sigma' is not a keyword"),
        (b"rho 0.25", b"rho 1 2", "rho has 2 values"),
        (b"nr_class 2", b"nr_class 2000000000", "rho has 1 values"),
        (b"nr_class 2", b"nr_class 1", "fewer than two classes"),
        (b"4 2", b"4 4", "named twice"),
        (b"nr_sv 1 1", b"nr_sv 1 2", "adds up to 3"),
        (b"-1.5 2:-1 \n", b"", "has 1 support vectors"),
        (TEXT[TEXT.index(b"SV") :], b"", "cut short"),
        (b"2:-1", b"2:x", "line 11: at index 2"),
        (b"rbf", b"precomputed", "line 10: .*serial"),
        (TEXT, b"1 1:0.5\n", "not a model file"),
        (TEXT, b"", "empty"),
    ],
)
def test_damage_is_named(path, old, new, cause):
    path.write_bytes(TEXT.replace(old, new))
    with pytest.raises(DataError, match=rf"m\.model.*{cause}"):
        mercer.load(path)


def test_rho_is_infinite_only_against_a_class_without_support_vectors(path):
    path.write_bytes(TEXT.replace(b"rho 0.25", b"rho inf"))
    with pytest.raises(DataError, match="not a finite number"):
        mercer.load(path)
    path.write_bytes(
        b"svm_type c_svc\nkernel_type linear\nnr_class 2\ntotal_sv 0\nrho -inf\nlabel 4 2\nnr_sv 0 0\nSV\n"
    )
    assert mercer.load(path).predict([[0.0], [9.0]]).tolist() == [4, 4]


def test_an_unended_last_line_is_read_with_a_warning(path):
    path.write_bytes(TEXT.rstrip())
    with pytest.warns(UserWarning, match="may be cut short"):
        assert mercer.load(path).support_vectors_[0, 1] == -1


@pytest.mark.filterwarnings("ignore:.*cut short")
@given(
    st.lists(st.tuples(st.integers(0, len(TEXT)), st.integers(0, 9), st.text("0139-:. \nSVe", max_size=3)), max_size=3)
)
def test_damaged_files_predict_or_are_refused(path, edits):
    text = TEXT
    for place, length, piece in edits:
        text = text[:place] + piece.encode() + text[place + length :]
    path.write_bytes(text)
    try:
        model = mercer.load(path)
    except DataError as error:
        assert "m.model" in str(error)
    else:
        assert model.predict(sparse.csr_array((1, 1)))[0] in model.classes_


@pytest.mark.parametrize(
    ("model", "y", "cause"),
    [
        (SVC(), Y.astype(str), "integers"),
        (SVC(kernel=Gaussian() + Linear()), Y, "no kernel"),
        (SVC(kernel=Gaussian([1, 2, 3])), Y, "no kernel"),
        (SVC(kernel=Polynomial(2.5, 50)), Y, "no kernel"),
        (SVC(n_landmarks=10), Y, "landmarks"),
    ],
)
def test_what_libsvm_cannot_hold_is_refused(tmp_path, model, y, cause):
    with pytest.raises(ValueError, match=cause):
        save_libsvm_model(model.fit(X, y), tmp_path / "m")
    assert not list(tmp_path.iterdir())


def test_a_model_from_java(data):
    test = read_libsvm(data / "libsvm/svmguide1.t")
    assert mercer.load(data / "libsvm/svmguide1.java.model").score(test.X, test.y) == 0.66925
