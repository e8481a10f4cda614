"""The time of the two-sample and independence tests beside hyppo's, and that of `mercer compare`."""

import json
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from benchmark import cells, comparison
from benchmark.case import MERCER, Case, Figures, Group, Record, Settings
from benchmark.fitting import create
from benchmark.measuring import MERCER_COMMAND, ONCE, Repeats, median_time, output_of, peak_megabytes_of_commands

Test = Callable[[np.ndarray, np.ndarray], float]
"""From two samples, or two variables, to a p-value."""

OURS = {"mmd": "mercer.stats.two_sample_test", "hsic": "mercer.stats.independence_test"}
THEIRS = {"mmd": "hyppo.ksample.MMD", "hsic": "hyppo.independence.Hsic"}
TITLES = {"mmd": "two samples", "hsic": "independence"}
_WIDTH, _PERMUTATIONS = 10, 999
_DRIFT = 0.02  # standard deviations, in one column


def ours(test: str, X: np.ndarray, Y: np.ndarray, **options: object) -> float:
    return create(OURS[test], X, Y, **options).pvalue


def theirs(test: str, X: np.ndarray, Y: np.ndarray, **options: object) -> float:
    return create(THEIRS[test]).test(X, Y, **options).pvalue


def _time_test(test: Test, rows: int, settings: Settings) -> Figures:
    X, Y = np.random.default_rng(0).normal(size=(2, settings.rows(rows), _WIDTH))
    test(X[:30], Y[:30])
    seconds, _ = median_time(partial(test, X, Y), Repeats(), settings.limit)
    return {"rows": len(X), "features": _WIDTH, "fit": seconds}


def _write_table(path: Path, rows: int, width: int, shift: float, rng: np.random.Generator) -> None:
    """Numbers, two categories, counts with gaps and a date. It is written in parts, to keep this process small."""
    for first in range(0, rows, 50_000):
        n = min(rows - first, 50_000)
        table = pd.DataFrame(rng.normal(size=(n, width - 4)).round(5)).add_prefix("x")
        table["x0"] = (table["x0"] + shift).round(5)
        table["plan"] = rng.choice(list("abcde"), n)
        table["town"] = np.char.add("town", rng.zipf(1.5, n).clip(max=1000).astype(str))
        table["count"] = pd.Series(rng.integers(100, size=n), dtype="Int64").mask(rng.random(n) < 0.1)
        table["day"] = np.datetime64("2024-01-01") + rng.integers(365, size=n)
        table.to_csv(path, mode="a", header=not first, index=False)


def _time_compare(width: int, settings: Settings) -> Figures:
    rng, rows = np.random.default_rng(0), settings.rows(1_000_000)
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, name) for name in ("old.csv", "new.csv")]
        for path, shift in zip(paths, (0, _DRIFT), strict=True):
            _write_table(path, rows, width, shift, rng)
        command = [*MERCER_COMMAND, "compare", *paths, "--json"]
        seconds, printed = median_time(partial(output_of, command), ONCE, settings.limit)
    found = json.loads(printed)
    figures = {"rows": rows, "features": width, "fit": seconds, "peak_mb": peak_megabytes_of_commands()}
    differing = ", ".join(column["name"] for column in found["columns"] if column["differs"])
    return figures | {"compared": found["old"]["rows_compared"], "differing": differing or "none"}


def _command_row(record: Record) -> list[str]:
    figures = record["entrants"][MERCER]
    found = [cells.number(figures, "compared", ","), figures.get("differing", cells.BLANK)]
    return [cells.shape(record), cells.duration(figures), cells.memory(figures), *found]


def _render(records: list[Record]) -> list[str]:
    commands = [record for record in records if record["title"] == "compare"]
    header = ["Rows × columns", "Wall time", "Peak MB", "Rows compared", "Said to differ"]
    return [
        f"The rows are those of each sample. All use {_PERMUTATIONS} permutations and all cores. Mercer combines five "
        "widths, and hyppo has one.",
        *comparison.times([record for record in records if record not in commands], "fit"),
        f"`mercer compare` on two CSV files, of which the column x0 is shifted by {_DRIFT} standard deviations:",
        cells.table(header, map(_command_row, commands)),
    ]


def _test_case(test: str, rows: int, with_peer: bool) -> Case:
    entrants = {MERCER: partial(_time_test, partial(ours, test), rows)}
    if with_peer:
        peer = partial(theirs, test, reps=_PERMUTATIONS, workers=-1, auto=False)
        entrants["hyppo"] = partial(_time_test, peer, rows)
    return Case(f"{test}-{rows}", TITLES[test], entrants)


_CASES = [
    *(_test_case(test, rows, with_peer=rows <= 2000) for rows in (2000, 1_000_000) for test in OURS),
    *(Case(f"compare-{width}", "compare", {MERCER: partial(_time_compare, width)}) for width in (10, 30)),
]
GROUP = Group("tests", "Tests and drift", _CASES, _render, limit=120)
