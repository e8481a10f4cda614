"""The one way in which loops are compiled.

A compiled function and those it calls share a file: Numba's disk cache notices changes to that file alone. Loops
allocate nothing, so they go without Numba's reference counting, which is slow to compile.
"""

from collections.abc import Callable
from typing import Any

import numba

_njit: Any = numba.njit  # its annotations leave out some of these options
_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}


def _compile(function: Callable[..., Any], fastmath: set[str]) -> Callable[..., Any]:
    try:
        return _njit(cache=True, fastmath=fastmath, **_OPTIONS)(function)
    except RuntimeError:  # neither the install nor the user's cache folder is writable
        return _njit(fastmath=fastmath, **_OPTIONS)(function)


def loop(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile with fused multiply-adds, keeping the order of operations and all infinities."""
    return _compile(function, {"contract"})


def inner_loop(function: Callable[..., Any]) -> Callable[..., Any]:
    """The same for a function that only compiled code calls. It must not be called from Python."""
    return _njit(fastmath={"contract"}, no_cpython_wrapper=True, **_OPTIONS)(function)


def reduction(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a loop whose sums may be reordered, which they need in order to vectorise."""
    return _compile(function, {"contract", "reassoc", "nsz"})
