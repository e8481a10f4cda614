"""Simulations of the tests: how often they reject a true null hypothesis, and how often a false one beside hyppo's."""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from benchmark import cells
from benchmark.case import MERCER, Case, Figures, Group, Record, Settings
from benchmark.fitting import create
from benchmark.groups.tests import OURS, TITLES, Test, ours, theirs
from benchmark.measuring import ONCE, median_time

_LEVEL, _NULLS, _DRAWS = 0.05, 2000, 25
_PEER_PERMUTATIONS = 199  # hyppo's take too long for more
_SETTINGS = (50, 1, True), (100, 5, False)  # rows, dimensions, and whether there is noise
# hyppo's twenty relationships, but for "multimodal_independence", in which there is none.
_ALTERNATIVES = (
    *("linear", "exponential", "cubic", "joint_normal", "step", "quadratic", "w_shaped", "spiral"),
    *("uncorrelated_bernoulli", "logarithmic", "fourth_root", "sin_four_pi", "sin_sixteen_pi", "square"),
    *("two_parabolas", "circle", "ellipse", "diamond", "multiplicative_noise"),
)


def _continuous(n: int, rng: np.random.Generator) -> np.ndarray:
    return rng.standard_t(3, (n, 3))


def _tied(n: int, rng: np.random.Generator) -> np.ndarray:
    return rng.poisson([0.3, 1.5], (n, 2))


def _mixed(n: int, rng: np.random.Generator) -> pd.DataFrame:
    amounts = np.where(rng.random(n) < 0.2, np.nan, rng.lognormal(size=n))
    plans = rng.choice(np.array(["basic", "plus", "rare", None]), n, p=[0.6, 0.25, 0.05, 0.1])
    return pd.DataFrame({"amount": amounts, "plan": plans, "count": rng.poisson(2, n), "constant": 1})


def _rejections(pvalues: Callable[[], list[float]]) -> Figures:
    with warnings.catch_warnings(action="ignore"):
        seconds, found = median_time(pvalues, ONCE)
    return {"fit": seconds, "runs": len(found), "rejected": float(np.mean(np.array(found) <= _LEVEL))}


def _level(test: str, method: str, draw: Callable[..., Any], settings: Settings) -> Figures:
    rng, sizes = np.random.default_rng(0), (30, 50) if test == "mmd" else (50, 50)

    def pvalue() -> float:
        return ours(test, draw(sizes[0], rng), draw(sizes[1], rng), method=method, random_state=rng)

    return _rejections(lambda: [pvalue() for _ in range(settings.rows(_NULLS))])


def _alternative(test: str, name: str, rows: int, dimensions: int, noise: bool) -> tuple[np.ndarray, np.ndarray]:
    """Two variables with that relationship; or for two samples, those and the same turned by a right angle."""
    if test == "mmd":
        return create("hyppo.tools.rot_ksamp", name, rows, dimensions, noise=noise)
    options = {} if name == "multiplicative_noise" else {"noise": noise}
    return create("hyppo.tools.indep_sim", name, rows, dimensions, **options)


def _power(test: str, run: Test, setting: tuple[int, int, bool], settings: Settings) -> Figures:
    np.random.seed(0)  # noqa: NPY002 (hyppo draws from it)
    draws = max(round(_DRAWS * settings.scale), 1)
    data = [_alternative(test, name, *setting) for name in _ALTERNATIVES for _ in range(draws)]
    return _rejections(lambda: [run(X, Y) for X, Y in data])


def _render(records: list[Record]) -> list[str]:
    rows = [
        [
            record["title"],
            name,
            cells.number(own, "runs", ","),
            cells.number(own, "rejected", ".1%"),
            cells.duration(own),
        ]
        for record in records
        for name, own in record["entrants"].items()
    ]
    return [
        f"The share of seeded runs that reject at the level {_LEVEL}. True nulls have 30 to 50 rows in a sample. The "
        f"alternatives are hyppo's {len(_ALTERNATIVES)} relationships, and for two samples their rotations; its tests "
        f"take their default χ² approximation, or {_PEER_PERMUTATIONS} permutations.",
        cells.table(["Case", "Test", "Runs", "Rejected", "Time"], rows),
    ]


def _null_case(test: str, kind: str, draw: Callable[..., Any]) -> Case:
    entrants = {f"{MERCER}, {method}": partial(_level, test, method, draw) for method in ("exact", "linear")}
    return Case(f"level-{test}-{kind}", f"{TITLES[test]}, true null, {kind}", entrants)


def _power_case(test: str, setting: tuple[int, int, bool]) -> Case:
    runs = {
        MERCER: partial(ours, test),
        "hyppo": partial(theirs, test),
        "hyppo, permuted": partial(theirs, test, reps=_PEER_PERMUTATIONS, auto=False),
    }
    title = f"{TITLES[test]}, alternatives, {setting[0]} rows in {setting[1]}D"
    return Case(
        f"power-{test}-{setting[1]}", title, {who: partial(_power, test, run, setting) for who, run in runs.items()}
    )


_KINDS = {"continuous": _continuous, "tied": _tied, "mixed": _mixed}
_CASES = [
    *(_null_case(test, kind, draw) for test in OURS for kind, draw in _KINDS.items()),
    *(_power_case(test, setting) for test in OURS for setting in _SETTINGS),
]
GROUP = Group("levels", "The level and the power of the tests", _CASES, _render)
