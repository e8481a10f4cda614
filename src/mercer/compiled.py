"""The one way in which loops are compiled.

A compiled function and those it calls share a file: Numba's disk cache notices changes to that file alone.
"""

from collections.abc import Callable
from typing import Any

import numba


def _compile(function: Callable[..., Any], fastmath: set[str]) -> Callable[..., Any]:
    options: dict[str, Any] = {"nogil": True, "error_model": "numpy", "fastmath": fastmath, "no_cfunc_wrapper": True}
    try:
        return numba.njit(cache=True, **options)(function)
    except RuntimeError:  # neither the install nor the user's cache folder is writable
        return numba.njit(**options)(function)


def loop(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile with fused multiply-adds, keeping the order of operations and all infinities."""
    return _compile(function, {"contract"})


def reduction(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a loop whose sums may be reordered, which they need in order to vectorise."""
    return _compile(function, {"contract", "reassoc", "nsz"})
