"""The one way in which loops are compiled.

A compiled function uses the loops, intrinsics and constants of its own folder and of this one: the disk cache notices
changes to those alone. Loops allocate nothing, so they go without Numba's reference counting, which is slow to
compile.
"""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numba
import numpy as np

from mercer.runtime.compile_cache import CompileCache
from mercer.runtime.numba_internals import NO_REFERENCE_COUNTS, set_cache

COMPILED: bool = not numba.config.DISABLE_JIT  # type: ignore[attr-defined]
"""False under NUMBA_DISABLE_JIT=1, where loops run as plain Python and intrinsics cannot be called."""

_njit: Any = numba.njit  # its annotations leave out some of these options
_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, **NO_REFERENCE_COUNTS}
_IN_ORDER = {"contract"}
_REORDERED = {"contract", "reassoc", "nsz"}


@contextmanager
def _ctrl_c_deferred() -> Iterator[None]:
    """Inside the compiler it may be swallowed by one of LLVM's callbacks, or leave a lock held."""
    if threading.current_thread() is not threading.main_thread() or not callable(signal.getsignal(signal.SIGINT)):
        yield
        return
    pressed: list[int] = []
    usual = signal.signal(signal.SIGINT, lambda number, frame: pressed.append(number))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, usual)
        if pressed:
            signal.raise_signal(signal.SIGINT)


def _compile(function: Callable[..., Any], fastmath: set[str]) -> Callable[..., Any]:
    if not COMPILED:
        return np.errstate(all="ignore")(function)  # as compiled code does
    compiled = _njit(fastmath=fastmath, **_OPTIONS)(function)
    set_cache(compiled, CompileCache(function))
    compiled.compile = _ctrl_c_deferred()(compiled.compile)
    return compiled


def _compile_inner(function: Callable[..., Any], fastmath: set[str]) -> Callable[..., Any]:
    """Without a wrapper for Python, or a place in the cache: its code becomes part of its callers'."""
    return _njit(fastmath=fastmath, no_cpython_wrapper=True, **_OPTIONS)(function)


def loop(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile with fused multiply-adds, keeping the order of operations and all infinities."""
    return _compile(function, _IN_ORDER)


def inner_loop(function: Callable[..., Any]) -> Callable[..., Any]:
    """The same for a function that only compiled code calls. It must not be called from Python."""
    return _compile_inner(function, _IN_ORDER)


def reduction(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a loop whose sums may be reordered, which they need in order to vectorise."""
    return _compile(function, _REORDERED)


def inner_reduction(function: Callable[..., Any]) -> Callable[..., Any]:
    """The same for a function that only compiled code calls."""
    return _compile_inner(function, _REORDERED)
