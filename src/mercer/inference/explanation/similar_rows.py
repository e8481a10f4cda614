"""The training rows that a model's kernel finds most like a given one."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from mercer.inference.explanation.probe import plain, row_values
from mercer.inference.model_parts import ModelParts
from mercer.kernels import Kernel
from mercer.kernels.table.encoded import Encoded
from mercer.machines.base import KernelMachine
from mercer.samples import Samples

_COUNT = 5


def similar_rows(parts: ModelParts, row: Samples, first: int) -> list[dict[str, Any]]:
    """The likest of a trained model's examples, or else of the rows that the machine holds, numbered from `first`."""
    machine, examples = parts.machine, getattr(parts.model, "examples_", None)
    if not isinstance(machine, KernelMachine) or machine._precomputed:
        return []
    if examples:
        kept, positions = machine._new_samples(parts.encoded(examples["X"])), examples["rows"]
    else:
        kept, positions = machine._kept_rows()
    similarity = _similarity(_kernel_on_samples(machine), kept, machine._new_samples(parts.encoded(row)))
    found = []
    for place in np.argsort(-similarity, kind="stable")[:_COUNT]:
        entry: dict[str, Any] = {"row": int(positions[place]) + first, "similarity": float(similarity[place])}
        if examples and examples["y"] is not None:
            entry["target"] = plain(examples["y"].iloc[place])
        if examples and isinstance(examples["X"], pd.DataFrame):
            entry["values"] = row_values(examples["X"], place)
        found.append(entry)
    return found


def _kernel_on_samples(machine: KernelMachine) -> Kernel:
    """The machine's kernel, for rows as `_new_samples` gives them."""
    if isinstance(machine.kernel_, Encoded) and getattr(machine, "encoder_", None):
        return machine.kernel_.kernel
    return machine.kernel_ if isinstance(machine.kernel_, Kernel) else machine._kernel


def _similarity(kernel: Kernel, kept: Samples, row: Samples) -> np.ndarray:
    """2 k(x, z) / (k(x, x) + k(z, z)), which is 1 only for rows that the kernel cannot tell apart."""
    if not kept.shape[0]:
        return np.zeros(0)
    sizes = np.abs(kernel.diag(kept)) + np.abs(kernel.diag(row))
    return np.divide(2 * kernel(kept, row)[:, 0], sizes, out=np.ones(len(sizes)), where=sizes > 0)
