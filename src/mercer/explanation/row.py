"""Why one row gets its prediction: what each column contributes, and which training rows are most like it."""

from __future__ import annotations

from typing import Any

import numpy as np

from mercer.explanation.probe import Probe, plain
from mercer.kernels import Kernel
from mercer.machines.base import KernelMachine
from mercer.samples import Samples
from mercer.workflow.opened import Opened
from mercer.workflow.plan import quiet

_PREDICTIONS, _PATHS = 30_000, (8, 1000)
_SIMILAR_ROWS = 5


def contributions(probe: Probe, output: int, rng: np.random.Generator) -> dict[str, Any]:
    """Shapley values of the probe's first row, by sampling (Štrumbelj and Kononenko, 2014).

    Along a path, another row takes this one's values a column at a time, and each column is credited with its step.
    The steps add up to the difference between the two predictions. Each order of columns is also taken backwards.
    """
    width = len(probe.names)
    count = int(np.clip(_PREDICTIONS // (2 * width), *_PATHS))
    others = np.resize(np.arange(1, probe.n), count - count % (probe.n - 1) if count >= probe.n else count)
    turns = rng.permuted(np.tile(np.arange(width), (len(others), 1)), axis=1)
    others, turns = np.tile(others, 2), np.vstack([turns, width - 1 - turns])
    sources = np.where(turns[:, None] < np.arange(width)[:, None], 0, others[:, None, None].astype(np.int32))
    outputs = probe(np.vstack([sources.reshape(-1, width), probe.own_cells(np.zeros(1, np.int32))]))[:, output]
    paths = outputs[:-1].reshape(-1, width)
    steps = np.diff(paths, append=np.full((len(paths), 1), outputs[-1]))
    shares = zip(probe.names, np.take_along_axis(steps, turns, axis=1).mean(axis=0).tolist(), strict=True)
    return {
        "prediction": float(outputs[-1]),
        "baseline": float(paths[:, 0].mean()),
        "contributions": dict(sorted(shares, key=lambda item: -abs(item[1]))),
    }


def similar_rows(opened: Opened, row: Samples) -> list[dict[str, Any]]:
    """Among the examples of a model from `mercer train`, or else among the rows that the machine holds."""
    machine, examples = opened.machine, getattr(opened.model, "examples_", None)
    if not isinstance(machine, KernelMachine) or machine._precomputed:
        return []
    with quiet(UserWarning):
        row = machine._new_samples(opened.encoded(row))
        kept, positions = machine._kept_rows()
        if examples:
            kept, positions = machine._new_samples(opened.encoded(examples["X"])), examples["rows"]
    kernel: Any = machine.kernel_ if isinstance(machine.kernel_, Kernel) else machine._kernel
    kernel = kernel.kernel if getattr(machine, "encoder_", None) else kernel  # the rows are encoded already
    similarity = _similarity(kernel, kept, row)
    found: list[dict[str, Any]] = []
    for place in np.argsort(-similarity, kind="stable")[:_SIMILAR_ROWS]:
        found.append({"row": int(positions[place]), "similarity": float(similarity[place])})
        if examples and examples["y"] is not None:
            found[-1]["target"] = plain(examples["y"].iloc[place])
        if examples and hasattr(examples["X"], "items"):
            found[-1]["values"] = {name: plain(column.iloc[place]) for name, column in examples["X"].items()}
    return found


def _similarity(kernel: Kernel, kept: Samples, row: Samples) -> np.ndarray:
    """2 k(x, z) / (k(x, x) + k(z, z)), which is 1 only for rows that the kernel cannot tell apart."""
    if not kept.shape[0]:
        return np.zeros(0)
    sizes = np.abs(kernel.diag(kept)) + np.abs(kernel.diag(row))
    return np.divide(2 * kernel(kept, row)[:, 0], sizes, out=np.ones(len(sizes)), where=sizes > 0)
