"""From candidates to units of work that keep what can be shared, run on threads or on joblib's back end."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import partial
from pickle import PicklingError
from typing import Any, TypeVar

import joblib
import numpy as np
from sklearn.base import clone, is_classifier

from mercer.backends.choice import on_device
from mercer.gram.cost import one_for_each_thread
from mercer.machines.named_kernels import is_precomputed, takes_numbers
from mercer.machines.problem import GramMachine
from mercer.machines.svm.diagnosis import quietly
from mercer.runtime.memory import budget
from mercer.runtime.threads import cores, parallel_map, thread_count
from mercer.search.data import Data, Split
from mercer.search.folds import Fold, last_step, make_folds, resamples, split_pipeline
from mercer.search.paths import FoldState, Outcome, Rules, run_path, run_separately

Item = TypeVar("Item")
Params = dict[str, Any]
Unit = Callable[[], list[Outcome]]

# In the order in which a path takes them, with the sign that goes from smooth models to close fits.
_PENALTIES = {"epsilon": -1, "nu": -1, "C": 1, "alpha": -1}


def configured(estimator: Any, params: Params) -> Any:
    return clone(estimator).set_params(**clone(params, safe=False))


def evaluate(
    estimator: Any, candidates: dict[int, Params], data: Data, splits: list[Split], rules: Rules
) -> list[Outcome]:
    """Every candidate on every split, but for those that the rules cut off."""
    remote = _has_chosen_backend()
    if remote:
        rules = rules._replace(report=None)
    lone = {
        k: split
        for k, split in enumerate(splits)
        if is_classifier(estimator) and len(np.unique(np.asarray(data.y)[split[0]])) == 1
    }
    usual = {k: split for k, split in enumerate(splits) if k not in lone}
    prefix = split_pipeline(estimator)[1]
    outcomes: list[Outcome] = []
    for group in _grouped(candidates, lambda number: _earlier(candidates[number], prefix)):
        estimators = {number: configured(estimator, candidates[number]) for number in group}
        for each in estimators.values():
            _weigh_every_class(last_step(each)[1], data.y)
        shared = [number for number in group if usual and _can_share(estimators[number], data, rules)]
        side_by_side = _side_by_side(estimators[group[0]], data.n)
        share = 1 / thread_count() if side_by_side and not remote else 1.0
        units, failed = _path_units(
            {number: estimators[number] for number in shared}, candidates, data, usual, share, rules
        )
        for number in group:
            own = lone if number in shared and number not in failed else usual | lone
            if own:
                units.append(partial(run_separately, number, estimators[number], data, own, rules))
        if remote:
            results = joblib.Parallel(n_jobs=-1, batch_size=1)(joblib.delayed(_on_worker)(unit) for unit in units)
        else:
            results = parallel_map(lambda unit: unit(), units, np.inf if side_by_side else 0)
        outcomes += [outcome for result in results for outcome in result]
    return outcomes


def _weigh_every_class(machine: Any, y: Any) -> None:
    """A fold that lacks a class would take its weight for a misspelling, unless all the others have one too."""
    weights = getattr(machine, "class_weight", None)
    if isinstance(weights, dict) and weights.keys() <= (classes := dict.fromkeys(np.unique(y).tolist(), 1.0)).keys():
        machine.class_weight = classes | weights


def _has_chosen_backend() -> bool:
    """Whether the caller has chosen a joblib back end of another package, such as Dask's."""
    backend = joblib.parallel.get_active_backend()[0]
    return type(backend).__module__ != "joblib._parallel_backends" and not backend.nesting_level


def _on_worker(unit: Unit) -> list[Outcome]:
    with cores(1), quietly():
        return unit()


def _side_by_side(estimator: Any, n: int) -> bool:
    """Whether each thread can have a matrix of its own. Otherwise they share one, and take a fold each."""
    cache_size = getattr(split_pipeline(estimator)[2], "cache_size", None)
    return one_for_each_thread(n, budget(cache_size if isinstance(cache_size, int | float) else None))


def _earlier(params: Params, prefix: str) -> Params:
    return {name: value for name, value in params.items() if not name.startswith(prefix)}


def _grouped(items: Iterable[Item], settings: Callable[[Item], Params]) -> list[list[Item]]:
    groups: dict[Any, list[Item]] = {}
    for item in items:
        key = frozenset((name, _fingerprint(value)) for name, value in settings(item).items())
        groups.setdefault(key, []).append(item)
    return list(groups.values())


def _fingerprint(value: Any) -> Any:
    """Kernels, estimators and arrays are compared by content; what holds a lambda, by identity."""
    try:
        return joblib.hash(value)
    except (PicklingError, TypeError, AttributeError):
        return id(value)


def _can_share(estimator: Any, data: Data, rules: Rules) -> bool:
    steps, prefix, machine = split_pipeline(estimator)
    if not isinstance(machine, GramMachine) or not type(machine).__module__.startswith("mercer."):
        return False
    # A sampler changes the rows, and only a pipeline's own fit can route metadata among its steps.
    if prefix and (resamples(estimator) or rules.config["enable_metadata_routing"]):
        return False
    own = {name for name in data.params if name.startswith(prefix)}
    known = own <= {f"{prefix}sample_weight"} and all("__" in name for name in data.params.keys() - own)
    return known and machine.n_landmarks is None and not (steps and is_precomputed(machine.kernel))


def _path_units(
    estimators: dict[int, Any],
    candidates: dict[int, Params],
    data: Data,
    splits: dict[int, Split],
    share: float,
    rules: Rules,
) -> tuple[list[Unit], set[int]]:
    """The units for candidates with the same earlier steps; and those candidates that could not even be set up."""
    units: list[Unit] = []
    failed: set[int] = set()
    folds: dict[Any, list[Fold]] = {}

    def kernel_settings(number: int) -> Params:
        prefix = split_pipeline(estimators[number])[1]
        return {
            name: value for name, value in candidates[number].items() if name.removeprefix(prefix) not in _PENALTIES
        }

    for group in _grouped(estimators, kernel_settings):
        steps, prefix, machine = split_pipeline(estimators[group[0]])
        try:
            form = is_precomputed(machine.kernel), takes_numbers(machine.kernel)
            if form not in folds:
                folds[form] = make_folds(data, splits, steps, machine)
            states = [FoldState(fold, machine, prefix, rules) for fold in folds[form]]
            path = _ordered({number: split_pipeline(estimators[number])[2] for number in group})
        except Exception:  # separate fits will meet the same error, and report it fold by fold
            failed.update(group)
            continue
        while states:
            first = states[0]
            same = [
                s for s in states if s.fold.family is first.fold.family and s.problem.kernel == first.problem.kernel
            ]
            states = [state for state in states if state not in same]
            units.append(partial(_run_on, machine.device, same, path, share, rules))
    return units, failed


def _run_on(device: Any, *arguments: Any) -> list[Outcome]:
    with on_device(device):
        return run_path(*arguments)


def _ordered(machines: dict[int, Any]) -> dict[int, Params]:
    """Each candidate's penalties, from the smoothest model on: its solution is a good start for the next."""
    path = {
        number: {name: getattr(machine, name) for name in _PENALTIES if hasattr(machine, name)}
        for number, machine in machines.items()
    }
    return dict(sorted(path.items(), key=lambda item: [_PENALTIES[name] * np.mean(v) for name, v in item[1].items()]))
