"""Landmark models: against scikit-learn's Nyström features, and as the rows grow tenfold."""

from collections.abc import Callable
from typing import Any

from sklearn.pipeline import make_pipeline

from benchmark import cells, comparison, synthetic
from benchmark.case import MERCER, SKLEARN, Case, Group, Record
from benchmark.fitting import Builder, Task, builder, create
from benchmark.measuring import ONCE

_LANDMARKS, _GAMMA, _ALPHA = 2000, 0.3, 0.01
_WARM_UP_ROWS = 5000
_COMMON = {"kernel": "rbf", "gamma": _GAMMA, "n_landmarks": _LANDMARKS, "random_state": 0}
_RIDGE = builder("mercer.KernelRidge", alpha=_ALPHA, **_COMMON)


def _nystroem_ridge() -> Any:
    features = create("sklearn.kernel_approximation.Nystroem", gamma=_GAMMA, n_components=_LANDMARKS, random_state=0)
    return make_pipeline(features, create("sklearn.linear_model.Ridge", alpha=_ALPHA))


def _task(generate: Callable[[int], synthetic.Rows], rows: int) -> Task:
    return Task(synthetic.loader(generate, rows, 50_000), repeats=ONCE, warm_up_rows=_WARM_UP_ROWS)


def _against_nystroem() -> Case:
    task = _task(synthetic.friedman, 300_000)
    entrants = {MERCER: task.entrant(_RIDGE), SKLEARN: task.entrant(_nystroem_ridge)}
    return Case("landmarks-nystroem", "landmark ridge, synthetic", entrants)


def _growth(name: str, title: str, build: Builder, generate: Callable[[int], synthetic.Rows]) -> Case:
    sizes = {"fewer rows": 200_000, "ten times the rows": 2_000_000}
    entrants = {size: _task(generate, rows).entrant(build) for size, rows in sizes.items()}
    return Case(name, title, entrants)


def _growth_table(records: list[Record]) -> str:
    rows = []
    for record in records:
        smaller, larger = record["entrants"].values()
        for figures, ratio in ((smaller, cells.BLANK), (larger, cells.time_ratio(larger, smaller))):
            beyond = f"{figures['peak_mb'] - figures['data_mb']:,.0f}" if "peak_mb" in figures else cells.BLANK
            size, score = cells.number(figures, "rows", ","), cells.score(figures, named=True)
            rows.append([record["title"], size, cells.duration(figures), ratio, score, beyond])
    return cells.table(["Machine", "Rows", "Fit", "Ratio", "Score", "Peak MB beyond the data"], rows)


def _render(records: list[Record]) -> list[str]:
    blocks = [f"{_LANDMARKS:,} landmarks on Friedman's synthetic problem, in single runs."]
    if compared := [record for record in records if MERCER in record["entrants"]]:
        blocks[0] += " scikit-learn runs `Nystroem`, then `Ridge`."
        blocks += [*comparison.times(compared, "fit"), comparison.quality(compared)]
    if grown := [record for record in records if record not in compared]:
        blocks.append(_growth_table(grown))
    return blocks


_CASES = [
    _against_nystroem(),
    _growth("landmarks-ridge", "ridge", _RIDGE, synthetic.friedman),
    _growth("landmarks-svc", "SVC", builder("mercer.SVC", **_COMMON), synthetic.friedman_signs),
]
GROUP = Group("landmarks", "Landmarks", _CASES, _render)
