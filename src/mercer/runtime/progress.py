"""Telling how a long fit is getting on."""

import time

_INTERVAL = 0.5  # seconds


class Progress:
    """Prints the solver's state to standard output, at most twice a second."""

    def __init__(self, name: str, unit: str = "step", measure: str = "violation") -> None:
        self.unit, self.measure = unit, measure
        self.name, self.began, self.due = name, time.monotonic(), 0.0

    def __call__(self, steps: int, violation: float, share_done: float = 0.0) -> None:
        """With the share of the work that is done, it also tells how long the rest will take at this pace."""
        elapsed = time.monotonic() - self.began
        if elapsed >= self.due:
            self.due = elapsed + _INTERVAL
            line = f"[{self.name}] {elapsed:6.1f} s  {self.unit} {steps:,}  {self.measure} {violation:.3g}"
            left = f"  {elapsed * (1 - share_done) / share_done:.0f} s left" if 0 < share_done < 1 else ""
            print(line + left, flush=True)
