"""Compressing any fitted model: find its machine, have that replace its training rows, and measure what is lost."""

from __future__ import annotations

import copy
import math
import os
import warnings
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.pipeline import Pipeline

from mercer.arguments import argument
from mercer.checks import check_number
from mercer.compression.blends import Blends
from mercer.compression.centres import Centres
from mercer.compression.losses import answers, losses, own_intervals, widened
from mercer.files import PathLike
from mercer.inference.description import training_rows_held
from mercer.inference.model_parts import ModelParts, is_search
from mercer.inference.table_model import TableModel
from mercer.machines.base import KernelMachine
from mercer.machines.compressed import CompressionError
from mercer.machines.inputs import check_jobs
from mercer.machines.process.kriging import Kriging
from mercer.outputs import check_is_file, check_outputs
from mercer.persistence.file import load, save
from mercer.runtime.threads import cores
from mercer.samples import take

_USUAL_CENTRES, _MOST_CENTRES = 1000, 5000  # the search holds a square matrix of three times as many
_CENTRES_A_ROW = 4  # at most. Blends lie between the rows, so it may take several to stand in for one
_SHARES = (1 / 16, 1 / 4, 1 / 2, 1)  # of the most centres, that are tried in turn
_ENOUGH_R2, _NEGLIGIBLE_ERROR = 0.99997, 0.001
_MOST_FUNCTIONS = 2000
_MEASURED_ROWS = 4000
_LEAST_R2, _MOST_EXTRA_ERROR = 0.95, 0.1  # beyond these there is a warning


def compress(
    model: Any, *, centres: int | None = None, output: PathLike | None = None, seed: int = 0, jobs: int | None = None
) -> Any:
    """A copy of a model that holds no training row: synthetic centres stand in, fitted to the model's own answers.

    Parameters
    ----------
    model : estimator or path
        Fitted or saved: from `train`, or any machine, alone or in a pipeline or a search.
    centres : int, optional
        The most to use, up to 5,000; by default 1,000. More lose less, and fewer are faster.
    output : path, optional
        Where to save the result.
    seed : int, default=0
        For all that is random.
    jobs : int, optional
        Threads. By default, all cores.

    Returns
    -------
    estimator
        Of the same class. Its dictionary `compression_` has the number of `centres` and of the `rows` that they
        replace; and, on those rows, the root mean square `difference` of the `answers` and their `r2`. Where they
        apply, it also has the share of the labels that `changed`, and the `extra_error` to expect, as a share.
        In a pipeline, the last step has it. With a model for each of several targets, it is that of the least `r2`.

    Examples
    --------
    >>> import mercer
    >>> from sklearn.datasets import make_moons
    >>> X, y = make_moons(2000, noise=0.3, random_state=0)
    >>> small = mercer.compress(mercer.SVC().fit(X, y))
    >>> small.compression_["centres"] < 100 < small.compression_["rows"], small.compression_["changed"] < 0.01
    (True, True)
    """
    centres = _USUAL_CENTRES if centres is None else centres
    check_number("centres", centres, least=1, most=_MOST_CENTRES, whole=True)
    check_number("seed", seed, least=0, whole=True)
    check_jobs(jobs)
    check_is_file(output, "a model")
    check_outputs([output], [model])
    parts = ModelParts(load(model) if isinstance(model, str | os.PathLike) else model)
    _check(parts)
    with cores(jobs or parts.machine.n_jobs):
        small = _compressed(parts, centres, np.random.default_rng(seed))
    lost = ModelParts(small).machine.compression_
    if lost["r2"] < _LEAST_R2 or lost.get("extra_error", 0) > _MOST_EXTRA_ERROR:
        cause = f"the compressed model's {lost['answers']} follow the original's only roughly (R² {lost['r2']:.3f})"
        warnings.warn(f"{cause}; raise {argument('centres')}, or keep the original", stacklevel=2)
    if output is not None:
        save(small, output)
    return small


def _check(parts: ModelParts) -> None:
    machine, name = parts.machine, type(parts.machine).__name__
    if not isinstance(machine, KernelMachine):
        raise CompressionError(f"it ends in {name}, and not in one of Mercer's machines")
    if hasattr(machine, "compression_"):
        raise CompressionError("it is compressed already. Start from the original")
    if holders := [type(step).__name__ for step in parts.steps if training_rows_held(step)]:
        raise CompressionError(f"its step {holders[0]} holds training rows too")
    for each in machine._by_target or [machine]:
        _check_functions(each)


def _check_functions(machine: KernelMachine) -> None:
    if machine._precomputed:
        raise CompressionError("its kernel is precomputed, so it has no rows to make centres from")
    if isinstance(machine._expansion, Kriging):
        raise CompressionError("it predicts from each row's neighbours, and so needs them all. Use landmarks alone")
    rows = machine._expansion.basis
    if hasattr(rows, "columns"):
        if words := rows.select_dtypes(exclude=["number", "bool"]).columns.tolist():
            raise CompressionError(f"its kernel compares the strings in column {words[0]!r}, and strings have no mean")
    elif not sparse.issparse(rows) and (rows.ndim != 2 or rows.dtype.kind not in "fiub"):
        raise CompressionError(f"its kernel {machine.kernel_} compares strings or other objects, which have no mean")
    if rows.shape[0] < 2:
        raise CompressionError("it has too few different rows to blend")
    if (count := len(machine._expansion.offsets)) > _MOST_FUNCTIONS:
        raise CompressionError(f"it has {count:,} functions, and the most is {_MOST_FUNCTIONS:,}")


def _compressed(parts: ModelParts, most: int, rng: np.random.Generator) -> Any:
    """The model with its machine compressed, and with the figures of what that has lost."""
    if not parts.machine._by_target:
        small = _with_enough_centres(parts, most, rng)
    else:
        machine = copy.copy(parts.machine)
        machine.estimators_ = [_with_enough_centres(ModelParts(each), most, rng) for each in machine._by_target]
        machine.compression_ = min((each.compression_ for each in machine.estimators_), key=lambda lost: lost["r2"])
        small = _with_machine(parts.model, machine)
    if not isinstance(small, Pipeline):  # that has no fitted attributes of its own
        small.compression_ = ModelParts(small).machine.compression_
    return small


def _with_enough_centres(parts: ModelParts, most: int, rng: np.random.Generator) -> Any:
    """Try more centres each time, until what is lost is negligible."""
    old = parts.machine
    n_rows = old._expansion.basis.shape[0]
    blends = Blends(old._expansion.kernel, old._expansion.basis, old._level_columns(), rng)
    centres, rows = Centres(blends, min(most, _CENTRES_A_ROW * n_rows)), take(blends.rows, slice(_MEASURED_ROWS))
    before = answers(parts, rows)
    for share in _SHARES:
        centres.count, new = math.ceil(share * centres.most), copy.copy(old)
        new._compress(centres)
        small = _with_machine(parts.model, new)
        after = answers(ModelParts(small), rows)
        lost = {"centres": new._expansion.basis.shape[0], "rows": n_rows} | losses(before, after)
        if lost["extra_error"] <= _NEGLIGIBLE_ERROR if "extra_error" in lost else lost["r2"] >= _ENOUGH_R2:
            break

    if intervals := own_intervals(parts):
        if hasattr(parts.model, "calibration_"):
            small.calibration_ = widened(intervals, before, after)
        else:
            new._intervals = widened(intervals, before, after)
    new.compression_ = lost
    return small


def _with_machine(model: Any, machine: KernelMachine) -> Any:
    """A copy of a model, with another machine in it."""
    if isinstance(model, KernelMachine):
        return machine
    model = copy.copy(model)
    if isinstance(model, TableModel):
        model.machine_ = machine
    elif isinstance(model, Pipeline):
        *first, (name, last) = (step for step in model.steps if step[1] not in (None, "passthrough"))
        model.steps = [*first, (name, _with_machine(last, machine))]
    elif is_search(model):
        model.best_estimator_ = _with_machine(model.best_estimator_, machine)
    return model
