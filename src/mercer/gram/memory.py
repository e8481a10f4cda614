"""How much memory there is, and how much of it kernel values may take."""

import os
from contextlib import suppress
from functools import cache
from pathlib import Path

from mercer.gram.threads import allotted_cores, machine_cores

MEGABYTE = 1 << 20
_DEFAULT_SHARE = 0.25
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
