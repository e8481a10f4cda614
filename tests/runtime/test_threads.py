import threading
import time

from mercer.runtime.threads import cores, idle_threads, parallel_map, thread_count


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
