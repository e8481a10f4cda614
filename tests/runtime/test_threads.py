import _thread
import signal
import subprocess
import sys
import threading
import time

import pytest

from mercer.runtime.threads import checkpoint, cores, idle_threads, parallel_map, thread_count


def test_a_long_task_borrows_idle_threads_and_gives_them_back():
    both_started = threading.Barrier(2, timeout=30)

    def borrowed(most):
        with idle_threads(most):
            return thread_count() - 1

    def task(is_long):
        both_started.wait()
        limit = time.monotonic() + 30
        while is_long and borrowed(9) < 2 and time.monotonic() < limit:
            time.sleep(0.001)
        return [borrowed(most) for most in (0, 1, 9, 9)] if is_long else None

    with cores(3):
        assert parallel_map(task, [False, True]) == [None, [0, 1, 2, 2]]


def test_each_item_is_worked_on_once():
    seen = []
    with cores(8):
        assert parallel_map(lambda item: seen.append(item) or -item, range(5000)) == [-item for item in range(5000)]
    assert sorted(seen) == list(range(5000))


def test_ctrl_c_gets_through_while_the_main_thread_waits_for_another():
    """`interrupt_main` is Ctrl-C as Windows delivers it: it wakes no thread that waits for a lock."""
    both_started, finished = threading.Barrier(2, timeout=30), []

    def task(_):
        both_started.wait()
        if threading.current_thread() is not threading.main_thread():
            time.sleep(0.05)
            _thread.interrupt_main()
            for _ in range(3000):
                checkpoint()
                time.sleep(0.01)
            finished.append(True)

    usual = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt), cores(2):
            parallel_map(task, range(2))
    finally:
        signal.signal(signal.SIGINT, usual)
    assert not finished


OUTLIVING = """
import threading
import numpy as np
from mercer import SVC

def fit():
    threading.main_thread().join()
    X = np.random.default_rng(0).standard_normal((1500, 3))
    print(SVC(n_jobs=2).fit(X, X[:, 0] > 0).score(X, X[:, 0] > 0) > 0.95)

threading.Thread(target=fit).start()
"""


def test_a_fit_may_outlive_the_main_thread():
    result = subprocess.run([sys.executable, "-c", OUTLIVING], capture_output=True, text=True)
    assert (result.stdout, result.stderr) == ("True\n", "")
