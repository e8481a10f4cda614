"""BLAS's thread count: held to one beneath Mercer's own threads, and left as it was found."""

from __future__ import annotations

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import scipy.linalg  # noqa: F401 (loads SciPy's own BLAS, so that the controller finds it)
from threadpoolctl import ThreadpoolController

Counts = list[tuple[Any, int]]


@cache
def _libraries() -> list[Any]:
    return list(ThreadpoolController().select(user_api="blas").lib_controllers)


def _is_per_thread(library: Any) -> bool:
    """Whether its count belongs to the calling thread, and not to the process."""
    return library.internal_api == "mkl" or (library.internal_api == "openblas" and library.threading_layer == "openmp")


def _counts(per_thread: bool) -> Counts:
    return [(library, library.get_num_threads()) for library in _libraries() if _is_per_thread(library) == per_thread]


def _set(counts: Counts) -> None:
    for library, threads in counts:
        library.set_num_threads(threads)
        # Otherwise threadpoolctl ignores all other threads from now on, and the one that ends last cannot restore it.
        if release := getattr(library, "clear_controlling_thread", None):
            release()


def _limit(threads: int) -> None:
    _set([(library, threads) for library in _libraries()])


class _Shared:
    """Fits that overlap share one counted limit."""

    lock = threading.Lock()
    users = 0
    found: Counts | None = None
    """What is still to be restored."""


def _after_fork() -> None:
    """A forked child has its parent's locks and none of its threads."""
    _Shared.lock, _Shared.users = threading.Lock(), 0


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)


@contextmanager
def one_thread() -> Iterator[None]:
    with _Shared.lock:
        own = _counts(per_thread=True)
        _Shared.found = _Shared.found or _counts(per_thread=False)
        _Shared.users += 1
    try:
        with _Shared.lock:
            _limit(1)
        yield
    finally:
        with _Shared.lock:
            _set(own)
            _Shared.users = max(_Shared.users - 1, 0)
            if not _Shared.users:
                _set(_Shared.found or [])
                _Shared.found = None


def confine_worker() -> None:
    """For a thread of Mercer's own, as it starts."""
    _set([(library, 1) for library in _libraries() if _is_per_thread(library)])


@contextmanager
def widened(threads: int) -> Iterator[None]:
    """Inside `one_thread`, give BLAS that many, unless other fits are running."""
    with _Shared.lock:
        alone = _Shared.users == 1 and threads > 1
        if alone:
            _limit(threads)
    try:
        yield
    finally:
        if alone:
            with _Shared.lock:
                _limit(1)
