"""Clocks and memory gauges for the process of one entrant."""

import resource
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any

MEGABYTE = 1 << 20
MERCER_COMMAND = (sys.executable, "-m", "mercer.cli")


@dataclass(frozen=True)
class Repeats:
    """Run at most so often, and start no further run once the seconds are spent."""

    runs: int = 5
    seconds: float = 2.0


ONCE = Repeats(runs=1)


@contextmanager
def deadline(seconds: float) -> Iterator[None]:
    """End the process by SIGALRM after this long, or never for 0. A Python handler could not stop compiled code."""
    signal.setitimer(signal.ITIMER_REAL, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)


def median_time(action: Callable[[], Any], repeats: Repeats, limit: float = 0) -> tuple[float, Any]:
    """The median seconds, and what the last run returned."""
    durations: list[float] = []
    while True:
        with deadline(limit):
            began = time.perf_counter()
            outcome = action()
            durations.append(time.perf_counter() - began)
        if len(durations) == repeats.runs or sum(durations) >= repeats.seconds:
            return median(durations), outcome
        del outcome  # two models at once would raise the peak memory


def peak_megabytes() -> float:
    """The largest resident size of this process so far."""
    status = Path("/proc/self/status")
    if not status.exists():
        return _largest_resident(resource.RUSAGE_SELF)
    # On Linux, getrusage starts from the size of the parent.
    return int(status.read_text().partition("VmHWM:")[2].split()[0]) * 1024 / MEGABYTE


def peak_megabytes_of_commands() -> float:
    return _largest_resident(resource.RUSAGE_CHILDREN)


def _largest_resident(who: int) -> float:
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(who).ru_maxrss * unit / MEGABYTE


def output_of(command: Sequence[str | Path], environment: dict[str, str] | None = None) -> str:
    finished = subprocess.run(command, capture_output=True, text=True, env=environment)
    if finished.returncode:
        raise RuntimeError(f"exit status {finished.returncode}: {' '.join(finished.stderr.split())[-300:]}")
    return finished.stdout
