"""What a saved model is, as a plain dictionary."""

from __future__ import annotations

from typing import Any

import numpy as np

from mercer.machines.tags import machine_tags
from mercer.workflow.opened import EMBEDDING, labels_of, steps_of, task_of
from mercer.workflow.targets import CLASSIFICATION

_PARAMETERS = ("C", "nu", "epsilon", "alpha", "class_weight", "n_components", "n_clusters", "n_landmarks")
FIGURES: dict[str, Any] = {
    "converged": np.all,
    "kkt_violation": np.max,
    "duality_gap": np.max,
    "margin": np.min,
    "noise": np.mean,
    "landmark_coverage": np.mean,
    "inertia": np.mean,
}
"""What a fit may report, with how to make one figure of several. Of an SVM's pairs, the worst says most."""


def describe(model: Any) -> dict[str, Any]:
    """What `mercer train` recorded, if it made the model, and what the machine tells of itself."""
    *steps, machine = steps_of(model)
    tags = machine_tags(machine)
    facts = dict(getattr(model, "summary_", {})) | {"task": task_of(model)}
    facts["machine"] = type(machine).__name__.removeprefix("Libsvm")
    if (kernel := getattr(machine, "kernel_", None)) is not None:
        facts["kernel"] = str(kernel)
    unused = ["alpha"] if facts["task"] == EMBEDDING else []  # it is of the pre-images alone
    own = [name for name in _PARAMETERS if name not in unused] if tags.knows_parameters else []
    facts["parameters"] = _parameters(machine, own)
    if steps:
        facts["steps"] = [type(step).__name__ for step in steps]
    if tags.takes_tables and not steps and hasattr(machine, "feature_names_in_"):
        shares = zip(machine.feature_names_in_, machine.feature_importances_.tolist(), strict=True)
        facts["importance"] = dict(sorted(shares, key=lambda item: -item[1]))
    first = steps[0] if steps else machine
    facts.setdefault("features", getattr(first, "n_features_in_", None))
    names = dict.fromkeys(getattr(first, "feature_names_in_", ()), "given")
    facts.setdefault("columns", getattr(first, "kinds_", names))
    if facts["task"] == CLASSIFICATION:
        facts |= {"classes": labels_of(model), "probabilities": tags.probabilities}
    facts |= {name: getattr(machine, f"{name}_") for name in ("loss", "loo_score") if hasattr(machine, f"{name}_")}
    if (counts := getattr(machine, "n_support_", None)) is not None:
        facts["support_vectors"] = int(counts.sum())
    if (score := getattr(model, "best_score_", None)) is not None:
        search = {"candidates": len(model.cv_results_["params"]), "folds": int(model.n_splits_)}
        facts["search"] = search | {"scoring": "score", "score": float(score)}
    figures = {name: getattr(machine, f"{name}_", None) for name in FIGURES}
    facts |= {name: FIGURES[name](values).item() for name, values in figures.items() if values is not None}
    # Programs that read what `mercer train` prints rely on an SVM's keys, so the rival supplies those that are lacking.
    rival = getattr(model, "summary_", {}).get("rival", {})
    return rival | facts | {"parameters": rival.get("parameters", {}) | facts["parameters"]}


def _parameters(machine: Any, names: list[str]) -> dict[str, Any]:
    """Those of the names that the machine has a value for, and those that its named kernel takes."""
    given = machine.get_params(deep=False)
    if isinstance(kernel := given.get("kernel"), str) and kernel not in ("linear", "precomputed", "cosine"):
        names += ["gamma", *["degree"] * ("poly" in kernel), *["coef0"] * ("poly" in kernel or kernel == "sigmoid")]
    return {name: _plain(given[name]) for name in names if given.get(name) is not None}


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else value
