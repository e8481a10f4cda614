"""What a saved model is, as a plain dictionary."""

from __future__ import annotations

from typing import Any

import numpy as np

from mercer.workflow.feeding import steps_of
from mercer.workflow.predictions import labels_of, task_of
from mercer.workflow.targets import CLASSIFICATION

_PARAMETERS = ("C", "nu", "epsilon", "alpha", "class_weight", "n_components", "n_clusters", "n_landmarks")
_WORST: dict[str, Any] = {"converged": np.all, "kkt_violation": np.max, "duality_gap": np.max, "margin": np.min}
_FIGURES = ("noise", "landmark_coverage", "inertia")


def describe(model: Any) -> dict[str, Any]:
    """What `mercer train` recorded, if it made the model, and what the machine tells of itself."""
    *steps, machine = steps_of(model)
    facts = dict(getattr(model, "summary_", {})) | {"task": task_of(model)}
    facts["machine"] = type(machine).__name__.removeprefix("Libsvm")
    if hasattr(machine, "kernel_"):
        facts["kernel"] = str(machine.kernel_)
    from_libsvm = hasattr(machine, "libsvm_header_")  # its file does not record C, nu or epsilon
    facts["parameters"] = _parameters(machine, from_libsvm)
    if steps:
        facts["steps"] = [type(step).__name__ for step in steps]
    first = steps[0] if steps else machine
    facts.setdefault("features", getattr(first, "n_features_in_", None))
    names = dict.fromkeys(getattr(first, "feature_names_in_", ()), "given")
    facts.setdefault("columns", getattr(first, "kinds_", names))
    if facts["task"] == CLASSIFICATION:
        facts |= {"classes": labels_of(model), "probabilities": hasattr(model, "predict_proba")}
    if hasattr(machine, "support_"):
        facts["support_vectors"] = len(machine.support_)
    if hasattr(model, "best_score_"):
        search = {"candidates": len(model.cv_results_["params"]), "folds": int(model.n_splits_)}
        facts["search"] = search | {"scoring": "score", "score": float(model.best_score_)}
    # With several classes these are for each pair, and the worst one says most.
    for name, worst in ({} if from_libsvm else _WORST).items():
        if hasattr(machine, f"{name}_"):
            facts[name] = worst(getattr(machine, f"{name}_")).item()
    return facts | {
        name: float(np.mean(getattr(machine, f"{name}_"))) for name in _FIGURES if hasattr(machine, f"{name}_")
    }


def _parameters(machine: Any, from_libsvm: bool) -> dict[str, Any]:
    given, names = machine.get_params(deep=False), [] if from_libsvm else list(_PARAMETERS)
    if "fit_inverse_transform" in given:
        del given["alpha"]  # of the pre-images alone
    if isinstance(kernel := given.get("kernel"), str) and kernel not in ("linear", "precomputed", "cosine"):
        names += ["gamma", *["degree"] * ("poly" in kernel), *["coef0"] * ("poly" in kernel or kernel == "sigmoid")]
    return {name: _plain(given[name]) for name in names if given.get(name) is not None}


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else value
