"""The training rows that a model's kernel finds most like a given one."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from mercer.inference.explanation.probe import plain, row_values
from mercer.inference.model_parts import ModelParts
from mercer.inference.table_model import TableModel
from mercer.kernels import Kernel
from mercer.kernels.table.encoded import Encoded
from mercer.machines.base import KernelMachine
from mercer.samples import Samples
from mercer.tables.targets import ONE_CLASS

_COUNT = 5


class KnownRows(NamedTuple):
    """Those rows of a table that count."""

    X: Samples
    positions: np.ndarray
    """Among all the rows of the table."""
    truth: np.ndarray | None
    weights: np.ndarray | None


def similar_rows(parts: ModelParts, row: Samples, training: KnownRows | None, first: int) -> list[dict[str, Any]]:
    """The likest of the training rows, or else of the rows that the machine holds, numbered from `first`.

    The machine of a model from `train` does not know its rows' places in the file, and so offers none.
    """
    machine = parts.machine
    if not isinstance(machine, KernelMachine) or machine._precomputed:
        return []
    if training:
        kept, positions = machine._new_samples(parts.encoded(training.X)), training.positions
    elif isinstance(parts.model, TableModel) or not machine._n_rows_held:
        return []
    else:
        kept, positions = machine._kept_rows()
    similarity = _similarity(_kernel_on_samples(machine), kept, machine._new_samples(parts.encoded(row)))
    found = []
    for place in np.argsort(-similarity, kind="stable")[:_COUNT]:
        entry: dict[str, Any] = {"row": int(positions[place]) + first, "similarity": float(similarity[place])}
        if training and training.truth is not None and parts.task != ONE_CLASS:
            entry["target"] = plain(training.truth[place])
        if training and isinstance(training.X, pd.DataFrame):
            entry["values"] = row_values(training.X, place)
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
