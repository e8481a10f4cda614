"""From each version of the format to the next. A file passes through every step from its own version on.

A step takes an object's class name and fields, and returns them as the next version would have written them. It
speaks of names alone, never of today's classes, and so stays right whatever becomes of those. The objects among the
fields have been built already. A step that needs a new one gives its `Record`.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

Fields = dict[str, Any]


class Record(NamedTuple):
    name: str
    fields: Fields


# From version 1 to 2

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


def _from_1(record: Record) -> Record:
    """Version 1 held private attributes under the names that they then had."""
    renamed = _PRIVATE_IN_1.get(record.name, {})
    return Record(record.name, {renamed.get(field, field): value for field, value in record.fields.items()})


# From version 2 to 3


def _from_2(record: Record) -> Record:
    """Version 3 has objects for a table's schema, a likelihood and intervals, where 2 had loose fields."""
    name, fields = record.name, dict(record.fields)
    if name in ("TableEncoder", "TableCoder"):
        return _encoder_from_2(name, fields)
    if name == "TableModel":
        _table_model_from_2(fields)
    elif name == "LearnedKernelRegressor" and "state.link" in fields:
        _learned_regressor_from_2(fields)
    elif name == "LearnedKernelClassifier" and "state.centre" in fields:
        shares, calibration = fields.pop("state.centre"), fields.pop("state.calibration")
        if len(shares) == 1:  # of the second of two classes
            shares = np.append(1 - shares, shares)
        fields["state.likelihood"] = Record("EstimatedShares", {"shares": shares, "calibration": calibration})
    return Record(name, fields)


def _encoder_from_2(name: str, fields: Fields) -> Record:
    """A fitted `TableCoder` becomes a schema. An unfitted one only said how to read columns, as an encoder does."""
    if "columns_" not in fields:
        return Record("TableEncoder", fields)
    # Letter case was always folded before a column said whether to, and a time with a zone always became UTC.
    fields["columns_"] = [{"fold_case": True, "in_utc": True} | column for column in fields["columns_"]]
    if name == "TableEncoder":
        return Record(name, fields)
    return Record("Schema", {key: fields[key] for key in ("kinds_", "columns_", "decimal_", "date_order_", "missing")})


def _table_model_from_2(fields: Fields) -> None:
    fields.pop("examples_", None)  # a copy of the training table, which saving the model again would hand on
    log = fields.pop("log", None)
    if log:
        fields["likelihood"] = Record("LogNormalLikelihood", {"shift": log[0], "factor": log[1]})
    summary = fields.get("summary_", {})
    if "rival" in summary:  # an SVM that was discarded, whose search was recorded as the model's
        fields["summary_"] = {key: value for key, value in summary.items() if key not in ("rival", "search")}
    if "scale_" not in fields:
        return

    link = {"centre": fields.pop("centre_"), "scale": fields.pop("scale_")}
    fields["likelihood_"] = Record("NormalLikelihood", link)
    if log:
        logarithmic = {"shift": log[0], "factor": log[1], "limits": fields.pop("limits_")}
        fields["likelihood_"] = Record("LogNormalLikelihood", link | logarithmic)

    # Without a machine's own deviations, the first guess at an error lacked the likelihood's scale.
    has_deviations = type(fields["machine_"]).__name__ in ("GaussianProcessRegressor", "LearnedKernelRegressor")
    guess = 1.0 if has_deviations else link["scale"]
    if calibration := fields.get("calibration_"):
        weights = [np.ones(len(scores)) for scores in calibration["scores"]]
        unit = calibration["unit"] / guess
        fields["calibration_"] = Record(
            "Intervals", calibration | {"unit": unit, "weights": weights, "has_normal_tail": True}
        )
    elif "rmse" in summary.get("held_out", {}) and not has_deviations:  # normal errors of that size
        fields["calibration_"] = Record("Intervals", {"unit": summary["held_out"]["rmse"] / guess})


def _learned_regressor_from_2(fields: Fields) -> None:
    link = fields.pop("state.link")
    link = link | {"centre": link["centre"] * link["scale"]}
    names = {"squared": "NormalLikelihood", "log": "LogNormalLikelihood", "robust": "NormalLikelihood"}
    fields["state.likelihood"] = Record(names[fields["loss_"]], link)
    deviation = dict(zip(("unit", "size", "explained", "coefficients"), fields.pop("state.spread"), strict=True))
    if extent := fields.pop("state.extent"):
        keys = "columns", "lows", "highs", "importances", "variance"
        deviation["training_range"] = Record("TrainingRange", dict(zip(keys, extent, strict=True)))
    fields["state.deviation"] = Record("DeviationModel", deviation)
    fields["state.intervals"] = Record("Intervals", {})  # normal ones, from the deviation


STEPS: list[Callable[[Record], Record]] = [_from_1, _from_2]
FORMAT_VERSION = len(STEPS) + 1


def build_migrated(version: int, record: Record, build: Callable[[str, Fields], Any]) -> Any:
    """Take a record of that version through the later steps, and `build` its object and any new ones in it."""
    fields = {
        key: build_migrated(version, value, build) if isinstance(value, Record) else value
        for key, value in record.fields.items()
    }
    if version == FORMAT_VERSION:
        return build(record.name, fields)
    return build_migrated(version + 1, STEPS[version - 1](Record(record.name, fields)), build)
