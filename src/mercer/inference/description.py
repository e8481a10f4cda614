"""What a fitted model is, as a plain dictionary."""

from __future__ import annotations

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from mercer.inference.model_parts import EMBEDDING, ModelParts
from mercer.machines.base import KernelMachine
from mercer.tables.targets import CLASSIFICATION

_PARAMETERS = (
    "C",
    "nu",
    "epsilon",
    "alpha",
    "class_weight",
    "n_components",
    "n_clusters",
    "n_landmarks",
    "n_neighbors",
)
FIT_FIGURES: dict[str, Any] = {
    "converged": np.all,
    "kkt_violation": np.max,
    "duality_gap": np.max,
    "margin": np.min,
    "noise": np.mean,
    "landmark_coverage": np.mean,
    "residual_correlation": np.mean,
    "inertia": np.mean,
}
"""What a fit may report, with how to make one figure of several. Of an SVM's pairs, the worst says most."""


def describe(model: Any) -> dict[str, Any]:
    """What training recorded, if it made the model, and what the machine tells of itself."""
    parts = ModelParts(model)
    machine = parts.machine
    facts = parts.summary | {"task": parts.task, "machine": type(machine).__name__.removeprefix("Libsvm")}
    if getattr(machine, "kernel_", None) is not None:
        facts["kernel"] = str(machine.kernel_)
    facts["parameters"] = _parameters(parts)
    if parts.steps:
        facts["steps"] = [type(step).__name__ for step in parts.steps]
    elif parts.tags.takes_tables and hasattr(machine, "feature_names_in_"):
        facts["importance"] = by_size(machine.feature_names_in_, machine.feature_importances_)
    names = dict.fromkeys(getattr(parts.first, "feature_names_in_", ()), "given")
    facts.setdefault("features", getattr(parts.first, "n_features_in_", None))
    facts.setdefault("columns", getattr(parts.first, "kinds_", names))
    if parts.task == CLASSIFICATION:
        facts |= {"classes": parts.labels, "probabilities": parts.tags.probabilities}
    facts |= {name: getattr(machine, f"{name}_") for name in ("loss", "loo_score") if hasattr(machine, f"{name}_")}
    if getattr(machine, "series_", None):
        facts["series"] = machine.series_
    if getattr(machine, "n_support_", None) is not None:
        facts["support_vectors"] = int(machine.n_support_.sum())
    if getattr(model, "best_score_", None) is not None:
        facts["search"] = describe_search(model, "score")
    for name, combine in FIT_FIGURES.items():
        if getattr(machine, f"{name}_", None) is not None:
            facts[name] = combine(getattr(machine, f"{name}_")).item()
    facts["training_rows_held"] = training_rows_held(model)
    if hasattr(machine, "compression_"):
        facts["compression"] = machine.compression_
    return facts


def training_rows_held(model: Any) -> int:
    """How many training rows the machines in a model hold. A row counts again for each machine that has it."""
    seen: set[int] = set()

    def held(part: Any) -> int:
        if id(part) in seen:
            return 0
        seen.add(id(part))
        if isinstance(part, KernelMachine):
            return part._n_rows_held if part.__sklearn_is_fitted__() else 0
        if isinstance(part, list | tuple) or (isinstance(part, np.ndarray) and part.dtype == object):
            return sum(map(held, part))
        is_composed = isinstance(part, BaseEstimator) or type(part).__module__.startswith("sklearn.")
        return sum(map(held, getattr(part, "__dict__", {}).values())) if is_composed else 0

    return held(model)


def describe_search(search: Any, scoring: str) -> dict[str, Any]:
    """How much a fitted search tried, and its best score."""
    candidates, folds = len(search.cv_results_["params"]), int(search.n_splits_)
    return {"candidates": candidates, "folds": folds, "scoring": scoring, "score": float(search.best_score_)}


def by_size(names: Any, values: np.ndarray) -> dict[str, float]:
    """Each name's value, from the largest."""
    return {str(names[place]): float(values[place]) for place in np.argsort(-values, kind="stable")}


def _parameters(parts: ModelParts) -> dict[str, Any]:
    """The machine's main parameters that have a value, and those that its named kernel takes."""
    given = parts.machine.get_params(deep=False)
    names = list(_PARAMETERS) if parts.tags.knows_parameters else []
    if parts.task == EMBEDDING:  # its alpha is of the pre-images alone
        names.remove("alpha")
    kernel = given.get("kernel")
    if isinstance(kernel, str) and kernel not in ("linear", "precomputed", "cosine"):
        names.append("gamma")
        if "poly" in kernel:
            names += ["degree", "coef0"]
        elif kernel == "sigmoid":
            names.append("coef0")
    return {name: _plain(given[name]) for name in names if given.get(name) is not None}


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else value
