"""The two tests as users call them: their level, their power on each kind of sample, and their errors."""

import networkx as nx
import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse, stats
from sklearn.gaussian_process.kernels import RBF

from mercer.kernels import Gaussian, Linear, Pairwise, Spectrum
from mercer.stats import independence_test, two_sample_test

both_tests = pytest.mark.parametrize("test", [two_sample_test, independence_test])
both_methods = pytest.mark.parametrize("method", ["exact", "linear"])


def numbers(on, rng):
    return rng.normal(size=(len(on), 2)) * (1 + 3 * on[:, None])


def frame(on, rng):
    amounts = np.where(rng.random(len(on)) < 0.05 + 0.7 * on, np.nan, rng.normal(size=len(on)))
    return pd.DataFrame({"amount": amounts, "plan": rng.choice(["a", "b"], len(on)), "constant": "yes"})


def graphs(on, rng):
    return [nx.gnp_random_graph(int(rng.integers(6, 10)), 0.25 + 0.3 * each, rng) for each in on]


NULLS = {
    "continuous": lambda n, rng: rng.standard_t(3, (n, 3)),
    "tied": lambda n, rng: rng.poisson(1, (n, 2)),
    "mixed": lambda n, rng: frame(np.full(n, 0.2), rng),
}
# Each gives samples that are changed where `on` is 1.
SAMPLES = {
    "numbers": numbers,
    "column": lambda on, rng: pd.Series(rng.normal(2 * on)),
    "gaps": lambda on, rng: frame(on, rng)["amount"].to_numpy(),
    "sparse": lambda on, rng: sparse.csr_array(rng.random((len(on), 30)) < 0.05 + 0.2 * on[:, None]),
    "frame": frame,
    "polars": lambda on, rng: pl.from_pandas(frame(on, rng)),
    "labels": lambda on, rng: np.where(rng.random(len(on)) < 0.2 + 0.6 * on, "yes", "no").tolist(),
    "dates": lambda on, rng: pd.Series(np.datetime64("2024-01-01") + rng.integers(50, size=len(on)) + 40 * on),
    "bins": lambda on, rng: pd.Series(pd.cut(rng.normal(2 * on), [-9, 0, 1, 9])),
    "durations": lambda on, rng: pd.Series(pd.to_timedelta(rng.integers(50, size=len(on)) + 40 * on, "min")),
    "channels": lambda on, rng: rng.normal(size=(len(on), 6, 2)) * [1000, 1] + on[:, None, None] * [0, 2],
    "covariances": lambda on, rng: [np.cov(rng.normal(0, 1 + each, (3, 20))) for each in on],
    "dna": lambda on, rng: ["".join(rng.choice(list("ACGT" + "GC" * each), 30)) for each in on],
    "text": lambda on, rng: [" ".join(rng.choice(list("abcdefgh" + "xy" * each), 8)) for each in on],
    "series": lambda on, rng: [np.sin(np.arange(rng.integers(9, 12)) * (0.4 + each)) for each in on],
    "graphs": graphs,
    "matrices": lambda on, rng: list(map(nx.to_numpy_array, graphs(on, rng))),
}


@both_tests
@both_methods
@pytest.mark.parametrize("kind", NULLS)
def test_true_nulls_are_rejected_at_the_level(test, method, kind):
    rng, draw, runs = np.random.default_rng(0), NULLS[kind], 100
    sizes = (10, 25) if test is two_sample_test else (20, 20)
    options = {"method": method, "n_permutations": 99, "random_state": rng}
    pvalues = np.array([test(*(draw(n, rng) for n in sizes), **options).pvalue for _ in range(runs)])
    for level in (0.05, 0.2, 0.5):
        assert stats.binomtest(np.count_nonzero(pvalues <= level), runs, level).pvalue > 0.001


@both_methods
@pytest.mark.parametrize("kind", SAMPLES)
def test_each_kind_of_sample(kind, method):
    rng, draw, on = np.random.default_rng(0), SAMPLES[kind], np.arange(160) % 2
    usual, more, changed = (draw(np.full(size, each), rng) for size, each in ((50, 0), (40, 0), (40, 1)))
    assert two_sample_test(usual, changed, method=method).pvalue < 0.01
    assert two_sample_test(usual, more, method=method).pvalue > 0.001  # among fifty true nulls, one may be 0.01
    X = draw(on, rng)
    assert independence_test(X, on, method=method).pvalue < 0.01
    assert independence_test(rng.permutation(on), X, method=method).pvalue > 0.001


def test_the_widths_reach_fine_detail():
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, 300)
    y = np.sin(12 * np.pi * x)
    assert independence_test(x, y).pvalue < 0.01 < independence_test(x, y, "rbf").pvalue
    smooth, striped = rng.uniform(0, 12, 400), rng.integers(12, size=400) + rng.uniform(0.3, 0.7, 400)
    assert two_sample_test(smooth, striped).pvalue < 0.01 < two_sample_test(smooth, striped, "rbf").pvalue


@pytest.mark.parametrize("form", [np.asarray, pd.DataFrame])
@pytest.mark.parametrize("wild", [1e7, 1e30])
def test_a_wild_value_does_not_blind_them(form, wild):
    x, y = np.random.default_rng(0).normal(size=(2, 100))
    assert two_sample_test(form(np.append(x, wild)), form(y + 2)).pvalue < 0.01
    assert independence_test(form(np.append(x, wild)), np.append(x, 0)).pvalue < 0.01


@pytest.mark.parametrize("form", [np.asarray, pd.DataFrame])
def test_rounding_is_no_difference(form):
    tenths = np.arange(300) % 3 / 10 + 0.1
    assert two_sample_test(form(tenths), form(tenths.astype(np.float32))).pvalue > 0.9
    assert two_sample_test(form(tenths), form(tenths.round(1))).pvalue > 0.9


@both_tests
def test_units_do_not_matter(test):
    X, Y = np.random.default_rng(0).normal(size=(2, 60, 2))
    assert test(X * [1e-9, 1e9] + [0, 1e11], Y * [1e-9, 1e9] + [0, 1e11]) == pytest.approx(test(X, Y))


@both_tests
@both_methods
@pytest.mark.parametrize("X", [np.full((9, 2), 0.1), ["a"] * 9, pd.DataFrame({"a": [None] * 9}), [nx.Graph()] * 9])
def test_constants_show_nothing(test, method, X):
    assert test(X, X, method=method) == (0, 1)


@both_tests
@both_methods
@pytest.mark.parametrize("n", [2, 3, 4])
def test_the_fewest_rows(test, method, n):
    assert test(np.arange(n), np.arange(n) + 10, method=method).pvalue > 0.01


@both_tests
@both_methods
def test_a_seed_gives_one_result_on_any_threads_and_device(test, method, any_device):
    X, Y = np.random.default_rng(0).normal(size=(2, 700, 3))
    first = test(X, Y, method=method, random_state=1, n_jobs=1)
    assert test(X, Y, method=method, random_state=1, n_jobs=2, device=any_device) == pytest.approx(first)
    assert test(X, Y, method=method, random_state=2).pvalue != first.pvalue


@both_tests
def test_any_kernel_is_taken(test):
    X, Y = np.random.default_rng(0).normal(size=(2, 30, 2))
    expected = test(X, Y, Gaussian(2))
    for kernel in RBF(2), lambda A, B: Gaussian(2)(A, B), Pairwise(lambda x, z: np.exp(-np.sum((x - z) ** 2) / 8)):
        assert test(X, Y, kernel) == pytest.approx(expected)


def test_each_variable_may_have_its_own_kernel():
    rng, on = np.random.default_rng(0), np.arange(60) % 2
    assert independence_test(SAMPLES["dna"](on, rng), on, (Spectrum(1), Linear())).pvalue < 0.01


def test_tables_are_matched_by_name_without_their_identifiers():
    rng = np.random.default_rng(0)
    X, Y = (frame(np.zeros(50), rng) for _ in range(2))
    other = Y.iloc[:, ::-1].rename(columns=str.upper).assign(id=range(50, 100), extra=1)
    with pytest.warns(UserWarning) as caught:
        assert two_sample_test(X.assign(id=range(50)), other) == two_sample_test(X, Y)
    assert {str(each.message) for each in caught} == {
        "left out: 'extra' as only in the second table",
        "left out: 'id' as an identifier",
    }


@pytest.mark.parametrize(
    ("test", "X", "Y", "options", "cause"),
    [
        (two_sample_test, [1], [1, 2], {}, "X has 1 row, but a test needs at least two"),
        (independence_test, [1, 2], [], {}, "Y has 0 rows"),
        (two_sample_test, 3, [1, 2], {}, "X must be an array"),
        (two_sample_test, nx.path_graph(3), [1, 2], {}, "is one graph"),
        (two_sample_test, np.eye(2), np.eye(3), {}, "X has 2 columns and Y has 3"),
        (two_sample_test, pd.DataFrame({"a": [1, 2]}), pd.DataFrame({"b": [1, 2]}), {}, "no column in common"),
        (two_sample_test, [1, np.inf], [1, 2], {"kernel": "rbf"}, "infinity"),
        (two_sample_test, [{1}, {2}], [{1}, {3}], {}, "No kernel is known"),
        (two_sample_test, [1, 2], [1, 2], {"method": "fast"}, "method"),
        (two_sample_test, [1, 2], [1, 2], {"n_permutations": 0}, "n_permutations"),
        (two_sample_test, [1, 2], [1, 2], {"kernel": "precomputed"}, "kernel"),
        (independence_test, [1, 2], [1, 2, 3], {}, "rows must be pairs"),
        (independence_test, [1, 2], [1, 2], {"kernel": (None,)}, "a pair"),
        (independence_test, pd.DataFrame({"a": [[1], [2]]}), [1, 2], {}, "holds lists"),
    ],
)
def test_bad_input_is_explained(test, X, Y, options, cause):
    with pytest.raises(ValueError, match=cause):
        test(X, Y, **options)
