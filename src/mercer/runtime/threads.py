"""Plain threads at one level only, with BLAS held to one thread beneath them."""

from __future__ import annotations

import os
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, suppress
from contextvars import ContextVar, copy_context
from functools import cache, partial
from typing import Any, NamedTuple, TypeVar

import joblib

from mercer.runtime import blas

Item = TypeVar("Item")
Result = TypeVar("Result")

_WORTH_A_THREAD = 300_000  # nanoseconds of work; waking a thread takes a good share of that
_POOL_THREADS = 32  # at least, for n_jobs above the cores; they start only when needed
_WORTH_A_BLAS_THREAD = 5e8  # multiplications. BLAS's threads spin while they wait, which with less is most of the time
_WAIT = 0.1  # seconds between looks at Ctrl-C, which on Windows does not end a wait for a lock


class Interrupted(Exception):
    """The work was called off: another thread failed, or the time is up."""


class _Scope(NamedTuple):
    threads: int = 1
    nested: bool = False
    stops: tuple[Callable[[], bool], ...] = ()
    idle: list[None] | None = None
    """An entry for each thread of the enclosing `parallel_map` that has nothing left to do."""
    device: Any = None
    """The `Device` that kernel values are computed on, if it is not the processor."""


_scope = ContextVar("scope", default=_Scope())  # noqa: B039 (it is immutable)


@cache
def machine_cores() -> int:
    """The cores of the machine or container."""
    return int(joblib.cpu_count())


def _available_cores() -> int:
    """The cores that the system lets this process run on."""
    if hasattr(os, "sched_getaffinity"):
        return min(machine_cores(), len(os.sched_getaffinity(0)))
    return machine_cores()


def allotted_cores() -> int:
    """The cores that this process may use, by affinity, container, OMP_NUM_THREADS or joblib."""
    available = _available_cores()
    limit = os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()
    if limit.isdecimal() and int(limit):
        return min(available, int(limit))
    inside_joblib = joblib.parallel.get_active_backend()[0].nesting_level
    return 1 if inside_joblib else available


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(max(machine_cores(), _POOL_THREADS), "mercer", blas.confine_worker)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)  # a forked child has none of its parent's threads


@contextmanager
def _scoped(**changes: Any) -> Iterator[None]:
    token = _scope.set(_scope.get()._replace(**changes))
    try:
        yield
    finally:
        _scope.reset(token)


@contextmanager
def cores(n_jobs: int | None) -> Iterator[None]:
    """Let `parallel_map` use n_jobs threads. Inside other such work, keep to what that work was given."""
    if _scope.get().nested:
        yield
        return
    threads = n_jobs if n_jobs and n_jobs > 0 else max(1, allotted_cores() + 1 + (n_jobs or -1))
    with blas.one_thread(), _scoped(threads=threads, nested=True):
        yield


@contextmanager
def threaded_blas(shape: tuple[int, ...]) -> Iterator[None]:
    """Give BLAS the threads that a factorisation of a matrix of this shape keeps busy, unless other fits are running.

    It never gets more than there are cores, whatever `n_jobs` is: its threads would spin while the others wait for one.
    """
    multiplications = max(shape) * min(shape) ** 2
    threads = min(host_threads(), _available_cores(), 1 + int(multiplications / _WORTH_A_BLAS_THREAD))
    with blas.widened(threads), _scoped(threads=1):
        yield


def thread_count() -> int:
    """One thread gives a device its work, so that the whole of its memory serves one tile."""
    scope = _scope.get()
    return scope.threads if scope.device is None else 1


def host_threads() -> int:
    return _scope.get().threads


def current_device() -> Any:
    return _scope.get().device


def using_device(device: Any) -> AbstractContextManager[None]:
    """None brings back the processor, with its threads."""
    return _scoped(device=device)


@contextmanager
def idle_threads(most: int) -> Iterator[None]:
    """Inside one task of a `parallel_map`, borrow up to `most` of the threads that have run out of tasks."""
    idle = _scope.get().idle or []
    borrowed: list[None] = []
    with suppress(IndexError):
        while len(borrowed) < most:
            borrowed.append(idle.pop())
    try:
        with _scoped(threads=host_threads() + len(borrowed)):
            yield
    finally:
        idle += borrowed


@contextmanager
def deadline(moment: float) -> Iterator[None]:
    """Raise Interrupted from the work inside once time.time() passes `moment`."""
    with _scoped(stops=(*_scope.get().stops, lambda: time.time() > moment)):
        yield


def checkpoint() -> None:
    """Long loops call this, since Ctrl-C reaches the main thread alone."""
    for stop in _scope.get().stops:
        if stop():
            raise Interrupted


def parallel_map(work: Callable[[Item], Result], items: Iterable[Item], cost: float = float("inf")) -> list[Result]:
    """Apply `work` to each item, on threads if `cost`, the nanoseconds for all of them, is worth it."""
    queue: list[Any] = [partial(work, item) for item in items]  # each is replaced by its result
    turns = deque(range(len(queue)))  # its pops are atomic, with or without the GIL
    failures: list[BaseException] = []

    def drain() -> None:
        while turns:
            try:
                turn = turns.popleft()
            except IndexError:  # another thread took the last
                return
            checkpoint()
            queue[turn] = queue[turn]()

    def guarded() -> None:
        try:
            drain()
            idle.append(None)
        except BaseException as failure:
            failures.append(failure)

    threads = int(min(thread_count(), len(queue), 1 + cost / _WORTH_A_THREAD))
    if threads <= 1:
        drain()
        return queue
    idle = [None] * (thread_count() - threads)
    with _scoped(threads=1, idle=idle, stops=(*_scope.get().stops, failures.__len__)):
        try:
            _run_together(guarded, threads - 1)
        except BaseException as failure:
            failures.append(failure)
    if failures:
        raise failures[0]
    results = queue.copy()
    queue.clear()  # the pool may hold on to `drain` for a while, which must not keep the data alive
    return results


def _run_together(task: Callable[[], None], n_helpers: int) -> None:
    """Run `task` here and on the pool, and wait for the helpers that began. A late one must find nothing to do."""

    def assist(busy: threading.Lock) -> None:
        with busy:
            task()

    helpers = [threading.Lock() for _ in range(n_helpers)]
    with suppress(RuntimeError):  # no thread is to be had, as after the main one has ended: this one does the work
        for busy in helpers:
            _pool().submit(copy_context().run, assist, busy)
    task()
    for busy in helpers:
        while not busy.acquire(timeout=_WAIT):
            pass
        busy.release()
