"""The wait before a first result, timed from outside as whole processes."""

import os
import sys
import tempfile
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from benchmark import cells, public
from benchmark.case import MERCER, SKLEARN, Case, Figures, Group, Record, Settings
from benchmark.measuring import MERCER_COMMAND, ONCE, Repeats, median_time, output_of

_SMALL_FIT = """
import numpy as np
from {module} import SVC

X = np.random.default_rng(0).standard_normal((200, 5))
SVC().fit(X, X[:, 0] * X[:, 1] > 0)
"""
_REPEATS = Repeats(runs=9, seconds=6)


def _small_fit(module: str) -> list[str]:
    return [sys.executable, "-c", _SMALL_FIT.format(module=module)]


def _warm(command: Sequence[str], settings: Settings) -> Figures:
    output_of(command)
    return {"fit": median_time(partial(output_of, command), _REPEATS, settings.limit)[0]}


def _first_fit(settings: Settings, **variables: str) -> Figures:
    """With an empty cache, and these variables in the environment."""
    output_of(_small_fit("sklearn.svm"))  # so that reading the libraries from disk does not count
    with tempfile.TemporaryDirectory() as empty_cache:
        fit = partial(output_of, _small_fit("mercer"), os.environ | {"NUMBA_CACHE_DIR": empty_cache, **variables})
        return {"fit": median_time(fit, ONCE, settings.limit)[0]}


def _install(folder: str) -> None:
    output_of([sys.executable, "-m", "pip", "install", "--no-deps", "--target", folder, Path(__file__).parents[2]])


def _installing(settings: Settings) -> Figures:
    with tempfile.TemporaryDirectory() as folder:
        return {"fit": median_time(partial(_install, folder), ONCE, settings.limit)[0]}


def _first_fit_installed(settings: Settings) -> Figures:
    with tempfile.TemporaryDirectory() as folder:
        _install(folder)
        return _first_fit(settings, PYTHONPATH=folder)


def _train_svr(settings: Settings) -> Figures:
    table = str(public.locate("tables/concrete.csv.gz"))
    with tempfile.TemporaryDirectory() as folder:
        return _warm([*MERCER_COMMAND, "train", table, "--model", "svr", "-o", os.path.join(folder, "model")], settings)


def _render(records: list[Record]) -> list[str]:
    rows = [
        [record["title"], *(cells.duration(record["entrants"].get(name, {})) for name in (MERCER, SKLEARN))]
        for record in records
    ]
    return [cells.table(["In a fresh process", MERCER, SKLEARN], rows)]


_CASES = [
    Case("startup-install", "`pip install .`, where the dependencies are there", {MERCER: _installing}),
    Case(
        "startup-fit",
        "importing, and fitting an SVC on 200 rows",
        {MERCER: partial(_warm, _small_fit("mercer")), SKLEARN: partial(_warm, _small_fit("sklearn.svm"))},
    ),
    Case("startup-first", "the same, for the first time after installing", {MERCER: _first_fit_installed}),
    Case("startup-compile", "the same, for the first time in an editable install", {MERCER: _first_fit}),
    Case(
        "startup-train",
        "`mercer train --model svr` on 1,030 rows, beside only importing scikit-learn and pandas",
        {MERCER: _train_svr, SKLEARN: partial(_warm, [sys.executable, "-c", "import sklearn.svm, pandas"])},
    ),
    Case("startup-help", "`mercer --help`", {MERCER: partial(_warm, [*MERCER_COMMAND, "--help"])}),
]
GROUP = Group("startup", "Starting up", _CASES, _render)
