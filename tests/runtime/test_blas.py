import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from threadpoolctl import ThreadpoolController, threadpool_info, threadpool_limits

import mercer
from mercer.runtime import blas, threads
from mercer.runtime.threads import cores, threaded_blas


def counts():
    return {library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"}


def overlap(look):
    """The first of two threads to begin is the first to end. Gives what each saw inside, and afterwards."""
    turn = threading.Barrier(2, timeout=30)

    def fit(first):
        if not first:
            turn.wait()
        with cores(2):
            if first:
                turn.wait()
            turn.wait()
            if not first:
                turn.wait()
            inside = look()
        if first:
            turn.wait()
        turn.wait()
        return inside, look()

    with ThreadPoolExecutor(2) as pool:
        return list(pool.map(fit, [True, False]))


@pytest.fixture
def two_threads():
    """Set as from outside, so that no thread has a claim on the count."""
    libraries = ThreadpoolController().select(user_api="blas").lib_controllers
    found = [(library, library.get_num_threads()) for library in libraries]
    blas._set([(library, 2) for library in libraries])
    yield
    blas._set(found)


def test_fits_that_overlap_restore_the_count(two_threads):
    assert overlap(counts) == [({1}, {2})] * 2


def test_another_thread_can_set_a_limit_after_a_fit(two_threads):
    def limited():
        with threadpool_limits(1):
            return counts()

    with cores(2):
        pass
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(limited).result() == {1}


def test_a_count_that_belongs_to_each_thread_is_restored_in_each(monkeypatch):
    class Mkl(threading.local):
        internal_api, threads = "mkl", 8

        def get_num_threads(self):
            return self.threads

        def set_num_threads(self, threads):
            self.threads = threads

    library = Mkl()
    monkeypatch.setattr(blas, "_libraries", lambda: [library])
    assert overlap(library.get_num_threads) == [(1, 8)] * 2


@pytest.fixture
def limits(monkeypatch):
    """The counts that BLAS is given, on a machine of four cores."""
    given = []
    monkeypatch.setattr(threads, "_available_cores", lambda: 4)
    monkeypatch.setattr(blas, "_limit", given.append)
    return given


@pytest.mark.parametrize(
    ("n_jobs", "shape", "expected"),
    [
        (16, (400, 400), 1),
        (16, (100_000, 10), 1),
        (16, (900, 900), 2),
        (16, (5000, 5000), 4),
        (16, (500, 100_000), 4),
        (3, (5000, 5000), 3),
    ],
)
def test_blas_gets_no_more_threads_than_the_cores_and_the_matrix_allow(limits, n_jobs, shape, expected):
    with cores(n_jobs), threaded_blas(shape):
        assert limits[-1] == expected
    assert limits[-1] == 1


@pytest.mark.usefixtures("few_steps")
@pytest.mark.parametrize(
    "model",
    [
        mercer.LearnedKernelRegressor(),
        mercer.KernelRidge(kernel="rbf"),
        mercer.KernelRidge(kernel="rbf", n_landmarks=50),
        mercer.KernelPCA(3, kernel="rbf"),
        mercer.KernelPCA(3, kernel="rbf", n_landmarks=50),
        mercer.GaussianProcessRegressor(),
        mercer.GaussianProcessClassifier(optimizer=None),
    ],
    ids=repr,
)
def test_a_small_fit_keeps_blas_to_one_thread(limits, model):
    X = np.random.default_rng(0).normal(size=(150, 3))
    with threadpool_limits(1):  # `limits` only records
        model.set_params(n_jobs=16).fit(X, np.sign(X[:, 0] * X[:, 1]))
    assert set(limits) == {1}
