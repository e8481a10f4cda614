"""The global alignment kernel's matrix, beside tslearn's."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from benchmark import comparison
from benchmark.case import MERCER, Case, Figures, Group, Record, Settings
from benchmark.fitting import create
from benchmark.measuring import Repeats, median_time


def _ours(series: list[np.ndarray], sigma: float) -> np.ndarray:
    return create("mercer.kernels.GlobalAlignment", sigma)(series)


def _theirs(series: list[np.ndarray], sigma: float, **options: Any) -> np.ndarray:
    return create("tslearn.metrics.cdist_gak", series, sigma=sigma, **options)


def _measure(matrix: Callable[..., np.ndarray], count: int, steps: int, channels: int, settings: Settings) -> Figures:
    rng, sigma = np.random.default_rng(0), float(np.sqrt(2 * channels * steps))
    series = [rng.normal(size=(rng.integers(2 * steps // 3, steps), channels)) for _ in range(settings.rows(count))]
    matrix(series[:40], sigma)
    seconds, values = median_time(partial(matrix, series, sigma), Repeats(), settings.limit)
    return {"rows": len(series), "features": channels, "fit": seconds, "metric": "mean", "score": float(values.mean())}


def _render(records: list[Record]) -> list[str]:
    return [*comparison.times(records, "fit"), comparison.quality(records, memory=False)]


_MATRICES = {MERCER: _ours, "tslearn": _theirs, "tslearn, all cores": partial(_theirs, n_jobs=-1)}
_CASES = [
    Case(
        f"series-{steps}",
        f"up to {steps} steps",
        {name: partial(_measure, each, count, steps, channels) for name, each in _MATRICES.items()},
    )
    for count, steps, channels in ((300, 50, 1), (150, 150, 3), (60, 400, 1))
]
GROUP = Group("series", "The matrix of the global alignment kernel", _CASES, _render)
