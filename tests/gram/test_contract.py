"""What every form of Gram matrix must do, on any number of threads; and which form a problem gets."""

from functools import cache

import numpy as np
import pytest
from kernel_cases import assert_within
from numpy.testing import assert_allclose
from scipy import sparse

from mercer.backends.choice import on_device
from mercer.formula.evaluation import reference
from mercer.gram.cache import RowCache
from mercer.gram.cost import Use
from mercer.gram.family import GramFamily
from mercer.gram.stored import StoredGram
from mercer.gram.tiled import TiledGram, bind
from mercer.kernels import Gaussian, Laplacian, Linear, Matern, Polynomial
from mercer.kernels.user.given import Precomputed
from mercer.runtime.threads import cores

N, ROOM = 1100, 1 << 30
NARROW, WIDE = (np.random.default_rng(0).normal(size=(N, width)) / width**0.5 for width in (4, 80))
ORDER = np.random.default_rng(1).permutation(N)
PROBLEMS = {
    "narrow": (Gaussian() + Polynomial(2, 1.0, 0.1), NARROW),
    "wide": (2 * Matern(), WIDE),
    "linear": (Linear().named("x"), NARROW),
}


@cache
def matrix(problem):
    kernel, X = PROBLEMS[problem]
    return np.vstack([reference(kernel._formula(), rows, X) for rows in np.array_split(X, 10)])


def cached(gram, capacity):
    return StoredGram(RowCache(gram, capacity), np.arange(N), ROOM)


FORMS = {
    "tiled": lambda kernel, X, K: bind(kernel, X, ROOM),
    "tiled float32": lambda kernel, X, K: bind(kernel, X, ROOM).single_precision(np.inf),
    "stored": lambda kernel, X, K: StoredGram.of(bind(kernel, X, ROOM)),
    "stored in order": lambda kernel, X, K: (
        bind(kernel, X, ROOM).single_precision(1).stored_for(Use(99), lambda: ORDER)
    ),
    "cached": lambda kernel, X, K: cached(bind(kernel, X, ROOM).single_precision(np.inf), N),
    "cached with evictions": lambda kernel, X, K: cached(bind(kernel, X, ROOM), 70),
    "family": lambda kernel, X, K: GramFamily(X, ORDER).gram(kernel, ROOM, np.inf, 20),
    "precomputed": lambda kernel, X, K: bind(Precomputed(), K, ROOM),
}


def assert_contract(gram, K, rng):
    tolerance = 30 * np.finfo(gram.dtype).eps * np.abs(K).max()

    def close(found, expected, terms=1):
        assert_within(found, expected, tolerance * terms**0.5)

    rows, cols = rng.integers(len(K), size=90), rng.integers(len(K), size=300)
    columns = K[:, cols]
    assert gram.n == len(K)
    close(gram.diag(), K.diagonal())
    for coef in (rng.normal(size=(300, *shape)) for shape in ((), (2,), (7,))):
        product, expected = gram.dot(cols, coef), columns @ coef
        assert product.dtype == np.float64
        close(product, expected, 300)
        close(gram.dot_rows(rows, cols, coef), expected[rows], 300)
    vectors = rng.normal(size=(len(K), 3))
    for products in (1, 50):
        close(gram.multiplier(products)(vectors), K @ vectors, len(K))
    for coef in (sparse.random_array((9, 300), density=0.2, format="csr", rng=rng), rng.normal(size=(1, 300))):
        close(gram.sums(rows, cols, coef), coef @ K[np.ix_(cols, rows)], 300)
    assert gram.block(rows).dtype == gram.dtype
    close(gram.block(rows), K[np.ix_(rows, rows)])
    close(gram.block(rows, cols), K[np.ix_(rows, cols)])
    close(gram.against(rows)(slice(5, 60)), K[rows, 5:60])
    close(gram.dense(), K)
    if held := gram.held(cols):
        there = held.slots >= 0
        close(held.matrix[np.ix_(held.slots[there], held.columns)], K[np.ix_(cols[there], cols)])
    assert gram.exact().dtype == np.float64
    assert_allclose(gram.exact().block(rows, cols), K[np.ix_(rows, cols)], rtol=0, atol=1e-13)
    assert gram.rank >= 4 and (gram.rounding > 0) == (gram.dtype == np.float32)


@pytest.mark.parametrize("threads", [1, 2, 8])
@pytest.mark.parametrize("problem", PROBLEMS)
@pytest.mark.parametrize("form", FORMS)
def test_every_form_is_the_same_matrix(form, problem, threads):
    K, rng = matrix(problem), np.random.default_rng(2)
    with cores(threads):
        gram = FORMS[form](*PROBLEMS[problem], K)
        assert_contract(gram, K, rng)
        some = rng.integers(N, size=200)
        assert_contract(gram.subset(some, 0.5).cached(), K[np.ix_(some, some)], rng)


@pytest.mark.parametrize("problem", PROBLEMS)
@pytest.mark.parametrize("form", ["tiled", "tiled float32", "stored in order", "family", "precomputed"])
def test_so_is_every_form_on_a_device(device, form, problem):
    K, rng = matrix(problem), np.random.default_rng(2)
    with on_device(device):
        gram, some = FORMS[form](*PROBLEMS[problem], K), rng.integers(N, size=200)
        assert gram.device.spec.type == device.type
        assert_contract(gram, K, rng)
        for part in gram.subset(some), gram.subset(some).cached():
            assert_contract(part, K[np.ix_(some, some)], rng)


def route(gram, solving=False):
    if isinstance(gram, TiledGram):
        supplied = gram.supplied(np.arange(gram.n), gram.n) if solving else None
        return "tiles" if not supplied else "supplier and cache" if supplied.room else "supplier"
    return "cache" if isinstance(gram.table, RowCache) else "stored"


@pytest.mark.parametrize(
    ("kernel", "n", "width", "budget", "expected"),
    [
        (Gaussian(), 900, 4, ROOM, "supplier and cache"),
        (Gaussian(), 5000, 4, ROOM, "supplier"),
        (Matern() + Polynomial(2), 5000, 4, ROOM, "supplier"),
        (Gaussian(10), 5000, 100, ROOM, "supplier and cache"),
        (Laplacian(), 600, 4, ROOM, "stored"),
        (Laplacian(), 600, 4, 1 << 20, "tiles"),
        (Laplacian(100), 5000, 100, ROOM, "cache"),
        (Laplacian(100), 5000, 100, 1 << 20, "tiles"),
        (2 * Linear(), 17_000, 100, ROOM, "tiles"),
        (2 * Linear(), 2000, 300, ROOM, "supplier and cache"),
    ],
    ids=str,
)
def test_what_a_solver_gets(kernel, n, width, budget, expected):
    X = np.random.default_rng(0).normal(size=(n, width))
    assert route(bind(kernel, X, budget).single_precision(np.inf).cached(), solving=True) == expected


@pytest.mark.parametrize(
    ("problem", "use", "expected"),
    [
        ("narrow", Use(fits=1), "tiles"),
        ("narrow", Use(fits=5), "stored"),
        ("linear", Use(fits=50), "tiles"),
        ("linear", Use(products=50), "stored"),
        ("narrow", Use(problems=1, problem_rows=N), "tiles"),
        ("narrow", Use(problems=3, problem_rows=700), "stored"),
    ],
    ids=str,
)
def test_what_is_stored_for_a_use(problem, use, expected):
    assert route(bind(*PROBLEMS[problem], ROOM).stored_for(use)) == expected


def test_float32_is_for_large_problems_whose_rounding_is_small():
    assert bind(Gaussian(), NARROW, ROOM).single_precision(1e-5).dtype == np.float32
    assert bind(Gaussian(), NARROW, ROOM).single_precision(1e-9).dtype == np.float64
    assert bind(Gaussian(), NARROW[:1000], ROOM).single_precision(1e-5).dtype == np.float64


@pytest.mark.parametrize("kernel", [Gaussian(), Matern(nu=0.5), Polynomial(2, 1.0), Gaussian() + Linear()], ids=str)
def test_far_rows_have_a_bound_that_holds(kernel):
    X = NARROW.copy()
    X[5::200, 0] += 60
    gram = bind(kernel, X, ROOM).single_precision(np.inf)
    bounds, errors = gram.far_rounding(np.arange(N)), np.abs(gram.dense() - gram.exact().dense()).max(axis=1)
    assert bounds[5::200].all() and (errors <= bounds)[5::200].all()
