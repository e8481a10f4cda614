"""The hardware, the versions, and the speed that BLAS reaches here."""

import os
import platform
import timeit
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

import joblib
import numpy as np

_PACKAGES = ("mercer", "numpy", "scipy", "numba", "scikit-learn", "scikit-learn-intelex", "tslearn")


def measure(scale: float) -> dict[str, Any]:
    versions = {"Python": platform.python_version()}
    for package in _PACKAGES:
        with suppress(PackageNotFoundError):
            versions[package] = version(package)
    side = 2000 if scale == 1 else 500
    return {
        "processor": _processor(),
        "cores": joblib.cpu_count(),
        "memory_gb": os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / (1 << 30),
        "system": f"{platform.system()} {platform.machine()}",
        "gflops": {dtype: _gigaflops(dtype, side) for dtype in ("float32", "float64")},
        "versions": versions,
    }


def describe(machine: dict[str, Any]) -> str:
    speeds = " and ".join(f"{speed:.0f} GFLOP/s in {dtype}" for dtype, speed in machine["gflops"].items())
    versions = ", ".join(f"{package} {number}" for package, number in machine["versions"].items())
    return (
        f"{machine['processor']}, {machine['cores']} cores, {machine['memory_gb']:.0f} GB, {machine['system']}. "
        f"A matrix product on all cores reaches {speeds}. {versions}."
    )


def _processor() -> str:
    with suppress(OSError):
        for line in Path("/proc/cpuinfo").read_text().splitlines():
            if line.startswith("model name"):
                return line.partition(":")[2].strip()
    return platform.processor() or "Unknown processor"


def _gigaflops(dtype: str, side: int) -> float:
    """The best of a few runs, since it stands for a limit."""
    left, right, product = np.random.default_rng(0).random((3, side, side)).astype(dtype)
    seconds = min(timeit.repeat(lambda: np.matmul(left, right, out=product), number=1, repeat=8))
    return 2 * side**3 / seconds / 1e9
