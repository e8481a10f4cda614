"""The one way in which loops are compiled.

A compiled function uses the loops, intrinsics and constants of its own folder and of this one: the disk cache notices
changes to those alone. Loops allocate nothing, so they go without Numba's reference counting, which is slow to
compile.
"""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np

from mercer.runtime.compile_cache import CompileCache

COMPILED: bool = not numba.config.DISABLE_JIT  # type: ignore[attr-defined]
"""False under NUMBA_DISABLE_JIT=1, where loops run as plain Python and intrinsics cannot be called."""

_njit: Any = numba.njit  # its annotations leave out some of these options
_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}


def _compile(function: Callable[..., Any], fastmath: set[str]) -> Callable[..., Any]:
    if not COMPILED:
        return np.errstate(all="ignore")(function)  # as compiled code does
    compiled = _njit(fastmath=fastmath, **_OPTIONS)(function)
    compiled._cache = CompileCache(function)
    return compiled


def loop(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile with fused multiply-adds, keeping the order of operations and all infinities."""
    return _compile(function, {"contract"})


def inner_loop(function: Callable[..., Any]) -> Callable[..., Any]:
    """The same for a function that only compiled code calls. It must not be called from Python."""
    return _njit(fastmath={"contract"}, no_cpython_wrapper=True, **_OPTIONS)(function)


def reduction(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a loop whose sums may be reordered, which they need in order to vectorise."""
    return _compile(function, {"contract", "reassoc", "nsz"})
