"""What each column contributes to one row's prediction."""

from __future__ import annotations

from typing import Any

import numpy as np

from mercer.inference.explanation.probe import Probe

_PREDICTIONS = 30_000
_FEWEST_PATHS, _MOST_PATHS = 8, 1000


def contributions(probe: Probe, output: int, rng: np.random.Generator) -> dict[str, Any]:
    """Shapley values of the probe's first row, by sampling (Štrumbelj and Kononenko, 2014).

    Along a path, another row takes this one's values a column at a time, and each column is credited with its step.
    The steps add up to the difference between the two predictions. Each order of columns is also taken backwards.
    """
    width, n_others = len(probe.names), probe.n - 1
    n_paths = int(np.clip(_PREDICTIONS // (2 * width), _FEWEST_PATHS, _MOST_PATHS))
    if n_paths > n_others:  # every other row starts as many
        n_paths -= n_paths % n_others
    turns = rng.permuted(np.tile(np.arange(width), (n_paths, 1)), axis=1)
    turns = np.vstack([turns, width - 1 - turns])
    starts = np.tile(np.resize(np.arange(1, probe.n, dtype=np.int32), n_paths), 2)
    sources = np.where(turns[:, None] < np.arange(width)[:, None], 0, starts[:, None, None])

    outputs = probe(np.vstack([sources.reshape(-1, width), probe.own_cells(np.zeros(1, np.int32))]))[:, output]
    prediction, paths = outputs[-1], outputs[:-1].reshape(-1, width)
    steps = np.diff(paths, append=np.full((len(paths), 1), prediction))
    values = np.take_along_axis(steps, turns, axis=1).mean(axis=0)
    by_size = np.argsort(-np.abs(values), kind="stable")
    return {
        "prediction": float(prediction),
        "baseline": float(paths[:, 0].mean()),
        "contributions": {probe.names[place]: float(values[place]) for place in by_size},
    }
