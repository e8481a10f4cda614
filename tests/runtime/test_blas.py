import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from threadpoolctl import ThreadpoolController, threadpool_info, threadpool_limits

from mercer.runtime import blas
from mercer.runtime.threads import cores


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
