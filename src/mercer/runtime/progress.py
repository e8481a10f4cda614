"""Telling how a long fit is getting on."""

import time

_INTERVAL = 0.5  # seconds


class Progress:
    """Prints the solver's state to standard output, at most twice a second."""

    def __init__(self, name: str, unit: str = "step", measure: str = "violation") -> None:
        self.unit, self.measure = unit, measure
        self.name, self.began, self.due = name, time.monotonic(), 0.0

    def __call__(self, steps: int, violation: float) -> None:
        elapsed = time.monotonic() - self.began
        if elapsed >= self.due:
            self.due = elapsed + _INTERVAL
            print(f"[{self.name}] {elapsed:6.1f} s  {self.unit} {steps:,}  {self.measure} {violation:.3g}", flush=True)
