"""The kernels for fingerprints and for series."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.spatial.distance import cdist
from scipy.special import gammaln, logsumexp

import mercer
from mercer.gram.tiled import bind
from mercer.kernels import GlobalAlignment, Tanimoto, parse

rng = np.random.default_rng(0)


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_tanimoto_on_bits_is_one_less_the_jaccard_distance(form):
    bits = rng.random((1100, 256)) < 0.05
    bits[:2] = False
    expected, gram = 1 - cdist(bits[:50], bits, "jaccard"), bind(Tanimoto(), form(bits * 1.0), 0).single_precision(1e-5)
    assert_allclose(Tanimoto()(form(bits[:50]), form(bits)), expected, atol=1e-15)
    assert expected[0, 1] == 1 and gram.dtype == np.float32 and gram.supplied(np.arange(9), 9)
    assert_allclose(gram.block(np.arange(50), np.arange(1100)), expected, atol=1e-6)


def log_paths(n, m):
    """Delannoy's number, which is the sum for two equal constant series."""
    k = np.arange(min(n, m))
    return logsumexp(gammaln(n + m - 1 - k) - gammaln(k + 1) - gammaln(n - k) - gammaln(m - k))


def test_long_series_do_not_overflow():
    """The sums reach e³⁵⁰⁰, which is five times as many digits as float64 has room for."""
    expected = log_paths(2000, 1900) - (log_paths(2000, 2000) + log_paths(1900, 1900)) / 2
    assert np.log(GlobalAlignment()([np.zeros(2000)], [np.zeros(1900)])) == pytest.approx(expected, abs=1e-6)


def test_far_series_give_almost_nothing():
    values = GlobalAlignment(0.01)([rng.normal(size=400), 1e9 + rng.normal(size=300)])
    assert_allclose(values, np.eye(2), atol=1e-9)


def test_series_come_in_many_forms():
    series, kernel = [rng.normal(size=length) for length in (5, 3, 4)], GlobalAlignment(2.0)
    padded = np.array([np.pad(each, (0, 5 - len(each)), constant_values=np.nan) for each in series])
    for form in padded, padded[:, :, None], pd.Series(series), [each.tolist() for each in series]:
        assert_allclose(kernel(form), kernel(series))
    assert_allclose(kernel.on("beat")(pd.DataFrame({"age": [1, 2, 3], "beat": series})), kernel.normalized()(series))
    assert mercer.SVC(kernel=kernel).fit(padded, [0, 1, 1]).predict([np.arange(9.0)]).shape == (1,)


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ([[1, np.nan, 2]], "before its end"),
        ([np.ones((3, 2)), np.ones((4, 1))], "same number of channels"),
        (["text"], "row 0 holds"),
        ([[1.0], []], "row 1 holds"),
    ],
)
def test_bad_series_are_named(rows, cause):
    with pytest.raises(ValueError, match=cause):
        GlobalAlignment()(rows)


def test_both_have_a_text_form_and_can_be_searched():
    assert parse("tanimoto + global_alignment(sigma=3)") == Tanimoto() + GlobalAlignment(3)
    y = np.arange(40) % 2
    series = [np.sin(np.linspace(0, 4 + 5 * label, rng.integers(15, 25))) for label in y]
    bits = rng.random((40, 64)) < np.where(y[:, None] == np.arange(64) % 2, 0.5, 0.1)
    for kernel, rows in (GlobalAlignment(), series), (Tanimoto(), bits):
        assert mercer.KernelSearchCV(mercer.SVC(kernel=kernel), cv=2).fit(rows, y).best_score_ > 0.9
