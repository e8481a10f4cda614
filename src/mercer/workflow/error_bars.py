"""How far a new observation may lie from its prediction, by a machine's own account."""

from __future__ import annotations

from typing import Any

import numpy as np

from mercer.machines.tags import machine_tags

LEVEL, Z95 = 0.95, 1.959963984540054


def predict_with_std(machine: Any, X: Any) -> tuple[np.ndarray, np.ndarray]:
    """For a machine whose tags have `std`. The deviations include the noise."""
    mean, std = machine.predict(X, return_std=True)
    return mean, np.sqrt(std**2 + machine.noise_) if machine_tags(machine).std == "function" else std
