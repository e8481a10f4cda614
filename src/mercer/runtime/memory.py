"""How much memory there is, and how much of it kernel values may take."""

import os
from contextlib import suppress
from functools import cache
from pathlib import Path

from mercer.runtime.threads import allotted_cores, machine_cores

MEGABYTE = 1 << 20
_DEFAULT_SHARE = 0.25
_DIRECT_SHARE, _ITERATIVE_SHARE = 0.7, 2.0
_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


@cache
def total_memory() -> int:
    """Bytes in the machine or container. Not those now free: the same fit must take the same path every time."""
    try:
        total = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    except (AttributeError, ValueError, OSError):  # Windows
        total = 8192 * MEGABYTE
    for path in _CONTAINER_LIMITS:
        with suppress(OSError, ValueError):
            total = min(total, int(Path(path).read_text()))
    return total


def budget(cache_size: float | None) -> int:
    """Bytes for kernel values. A process that has a part of the cores gets that part of the default."""
    if cache_size is not None:
        return int(min(cache_size * MEGABYTE, total_memory()))
    return int(total_memory() * _DEFAULT_SHARE * allotted_cores() / machine_cores())


class TooLargeError(MemoryError, ValueError):
    """The exact method would need more memory or time than there is."""


def fits(n: int, matrices: float, cache_size: float | None) -> bool:
    """Whether a method that cannot do without them may hold this many n × n float64 matrices."""
    return 8 * n * n * matrices <= _limit(cache_size)


def _limit(cache_size: float | None) -> float:
    return _DIRECT_SHARE * total_memory() if cache_size is None else min(cache_size * MEGABYTE, total_memory())


def require_matrices(n: int, matrices: float, cache_size: float | None) -> None:
    if not fits(n, matrices, cache_size):
        allowed = "this machine can give" if cache_size is None else "cache_size allows"
        raise _too_large(n, matrices, f"{allowed} {_in_units(_limit(cache_size))}")


def require_passes(n: int) -> None:
    """Methods that only multiply by the matrix need not hold it, but their time still grows as n²."""
    if 8 * n * n > _ITERATIVE_SHARE * total_memory():
        raise _too_large(n, 1, f"this machine has {_in_units(total_memory())}")


def _too_large(n: int, matrices: float, available: str) -> TooLargeError:
    return TooLargeError(
        f"The exact method on {n:,} rows needs {_in_units(8 * n * n * matrices)} of kernel values, and {available}. "
        "Set n_landmarks (2000, say) to solve the problem in the span of that many rows."
    )


def _in_units(size: float) -> str:
    return f"{size / 1e9:,.1f} GB" if size >= 1e9 else f"{size / 1e6:.3g} MB"
