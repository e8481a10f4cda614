from itertools import product

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.base import clone
from sklearn.metrics.pairwise import rbf_kernel

from mercer import KernelKMeans, KernelPCA

pytestmark = pytest.mark.filterwarnings("error")

X = np.random.default_rng(0).normal(size=(50, 3)).astype(np.float32)


def frame(X):
    return pd.DataFrame(X).rename(columns=str)


FORMS = [np.asarray, sparse.csr_array, frame, lambda X: pa.table(frame(X))]


@pytest.mark.parametrize(("form", "dtype"), [*product(FORMS, [np.float32, np.float64]), (np.asarray, np.float16)])
def test_rank_follows_precision(form, dtype):
    rows = X.astype(dtype)
    assert len(KernelPCA(kernel="precomputed").fit(form(rows @ rows.T)).eigenvalues_) == 3


@pytest.mark.parametrize("function", [lambda A, B: A @ B.T, lambda A, B: A.astype("f4") @ B.astype("f4").T])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_rank_follows_the_precision_of_a_function(function, dtype):
    assert len(KernelPCA(kernel=function).fit(X.astype(dtype)).eigenvalues_) == 3


@pytest.mark.parametrize(("scale", "shift", "copies"), [(1e-6, 0, 1), (1e6, 0, 1), (1, 100, 1), (1, 3, 14)])
def test_rank_is_the_same_at_any_scale_offset_and_size(scale, shift, copies):
    rows = np.tile(scale * X + shift, (copies, 1))
    pca = KernelPCA(5, kernel="precomputed").fit(rows @ rows.T)
    assert_allclose(pca.eigenvalues_[:3], KernelPCA().fit(rows).eigenvalues_, rtol=1e-2)
    assert not pca.eigenvalues_[3:].any()


def test_small_components_above_the_rounding_are_kept():
    K = rbf_kernel(X.astype(float), gamma=0.1)
    exact, found = (KernelPCA(kernel="precomputed").fit(K.astype(dtype)).eigenvalues_ for dtype in (float, np.float32))
    assert len(found) >= np.count_nonzero(exact > 1e-6 * exact[0])


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("model", [KernelPCA(2), KernelPCA(2, n_landmarks=9), KernelKMeans(2)], ids=repr)
def test_float32_comes_out_where_it_went_in(model, form):
    single, double = (clone(model).fit_transform(form(rows)) for rows in (X, X.astype(float)))
    assert (single.dtype, double.dtype) == (np.float32, np.float64)
    assert_allclose(single, double, atol=1e-5)
    assert clone(model).fit(form(X.astype(float))).transform(form(X)).dtype == np.float32


def test_other_types_give_float64_and_preimages_follow_their_input():
    pca = KernelPCA(2, fit_inverse_transform=True).fit(X)
    assert {pca.transform(rows).dtype for rows in (X.tolist(), X.astype(np.int8))} == {np.dtype(float)}
    assert pca.inverse_transform(pca.transform(X)).dtype == np.float32
    assert KernelPCA(2).fit_transform(frame(X).astype({"0": float})).dtype == np.float64
