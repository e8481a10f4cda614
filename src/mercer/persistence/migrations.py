"""From each version of the format to the next. A file passes through every step from its own version on.

A step takes an object's class name and fields, and returns them as the next version would have written them. It
speaks of names alone, never of today's classes, and so stays right whatever becomes of those.
"""

from collections.abc import Callable
from typing import Any

Record = tuple[str, dict[str, Any]]

_MACHINE = {"_kernel": "state.working_kernel", "_expansion": "state.expansion"}
_SVMS = ("SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM")
_PRIVATE_IN_1 = {
    **dict.fromkeys((*_SVMS, *(f"Libsvm{name}" for name in _SVMS), "KernelKMeans", "Landmarks"), _MACHINE),
    "KernelRidge": _MACHINE
    | {
        "_targets": "state.targets",
        "_weights": "state.weights",
        "_alphas": "state.alphas",
        "_has_intercept": "state.has_intercept",
    },
    "KernelPCA": _MACHINE | {"_preimage": "state.preimage"},
    "GaussianProcessRegressor": _MACHINE | {"_explained": "state.explained"},
    "RandomFourierFeatures": {"_factor": "state.factor"},
}


def _name_private_fields(name: str, fields: dict[str, Any]) -> Record:
    """Version 1 held private attributes under the names that they then had."""
    renamed = _PRIVATE_IN_1.get(name, {})
    return name, {renamed.get(field, field): value for field, value in fields.items()}


STEPS: list[Callable[[str, dict[str, Any]], Record]] = [_name_private_fields]
FORMAT_VERSION = len(STEPS) + 1


def migrated(version: int, name: str, fields: dict[str, Any]) -> Record:
    for step in STEPS[version - 1 :]:
        name, fields = step(name, fields)
    return name, fields
