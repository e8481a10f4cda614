"""How much memory there is, and how much of it kernel values may take."""

import os
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

import numpy as np
import psutil

from mercer.runtime.threads import allotted_cores, current_device, machine_cores

MEGABYTE = 1 << 20
_DEFAULT_SHARE = 0.25  # of the memory, for kernel values that only save time
_DIRECT_SHARE = 0.7  # for matrices that a method cannot do without
_ITERATIVE_SHARE = 2.0  # for a matrix that is only multiplied by: beyond this, landmarks are the better way
_LARGEST_REUSED_BLOCK = 31 * MEGABYTE
_MEMBERSHIP, _CGROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
_LIMIT_FILES = {"": "memory.max", "memory": "memory.limit_in_bytes"}  # by controller: cgroups v2 and v1


@cache
def total_memory() -> int:
    """Bytes that this process may use. Not those now free: the same fit must take the same path every time."""
    limits = [psutil.virtual_memory().total, *_cgroup_limits()]
    if hasattr(psutil, "RLIMIT_AS"):
        limits += [psutil.Process().rlimit(kind)[0] for kind in (psutil.RLIMIT_AS, psutil.RLIMIT_DATA)]
    return min(size for size in limits if size > 0)  # no limit reads as −1


def _cgroup_limits() -> Iterator[int]:
    """Of this process's control group and all above it, which psutil does not report."""
    with suppress(OSError):
        for line in os.fsdecode(_MEMBERSHIP.read_bytes()).splitlines():
            _, controller, path = line.split(":", 2)
            group = Path(path.lstrip("/"))
            for folder in (group, *group.parents) if controller in _LIMIT_FILES else ():
                with suppress(OSError, ValueError):  # not visible from here, or "max"
                    yield int((_CGROUPS / controller / folder / _LIMIT_FILES[controller]).read_bytes())


def _working_memory() -> int:
    """That of the device, while there is one at work."""
    return total_memory() if (device := current_device()) is None else int(device.memory)


def budget(cache_size: float | None) -> int:
    """Bytes for kernel values. A process that has a part of the cores gets that part of the host's default."""
    if cache_size is not None:
        return int(min(cache_size * MEGABYTE, _working_memory()))
    part = allotted_cores() / machine_cores() if current_device() is None else 1
    return int(_working_memory() * _DEFAULT_SHARE * part)


def reuse_freed_arrays() -> None:
    """For a loop that makes and drops many arrays of some megabytes, whose pages glibc would ask for anew each time.

    It holds on to twice the size of the largest block that has been freed, up to 32 MB. This one is never touched.
    """
    np.empty(_LARGEST_REUSED_BLOCK, np.uint8)


class TooLargeError(MemoryError, ValueError):
    """The exact method would need more memory or time than there is."""


def fits(n: int, matrices: float, cache_size: float | None) -> bool:
    """Whether a method that cannot do without them may hold this many n × n float64 matrices."""
    return _bytes_at_peak(n, matrices) <= limit(cache_size)


def _bytes_at_peak(n: int, matrices: float) -> float:
    """Callers count `matrices` as for LAPACK, which works in place. A device's library makes further ones."""
    device = current_device()
    return 8 * n * n * (matrices if device is None else matrices + device.spare_matrices)


def limit(cache_size: float | None = None) -> float:
    """Bytes for what a method cannot do without."""
    return _DIRECT_SHARE * _working_memory() if cache_size is None else budget(cache_size)


def require_matrices(n: int, matrices: float, cache_size: float | None) -> None:
    if not fits(n, matrices, cache_size):
        allowed = (
            f"{'the device' if current_device() else 'this machine'} can give"
            if cache_size is None
            else "cache_size allows"
        )
        raise _too_large(n, _bytes_at_peak(n, matrices), f"{allowed} {in_units(limit(cache_size))}")


def require_passes(n: int) -> None:
    """Methods that only multiply by the matrix need not hold it, but their time still grows as n²."""
    if 8 * n * n > _ITERATIVE_SHARE * max(total_memory(), _working_memory()):
        raise _too_large(n, 8 * n * n, f"this machine has {in_units(total_memory())}")


def _too_large(n: int, size: float, available: str) -> TooLargeError:
    return TooLargeError(
        f"The exact method on {n:,} rows needs {in_units(size)} of kernel values, and {available}. "
        "Set n_landmarks (2000, say) to solve the problem in the span of that many rows."
    )


def in_units(size: float) -> str:
    return f"{size / 1e9:,.1f} GB" if size >= 1e9 else f"{size / 1e6:.3g} MB"
