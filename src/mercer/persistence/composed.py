"""scikit-learn's imputers, encoders and composers, by their public attributes alone.

Their private state differs between releases. So loading fits a new one on a few made-up rows that lead to the same
public state, and whichever release is installed then makes its own private one.
"""

from __future__ import annotations

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np


def _frame(columns: list[Any], state: dict[str, Any]) -> Any:
    import pandas as pd

    frame = pd.DataFrame({place: pd.Series(column, dtype=column.dtype) for place, column in enumerate(columns)})
    return frame.set_axis(list(state["feature_names_in_"]), axis=1) if "feature_names_in_" in state else frame


def _imputer(made: Any, state: dict[str, Any]) -> None:
    """One row has the values to fill in, and another the gaps that get an indicator."""
    rows, gaps = np.array([state["statistics_"]] * 2), state.pop("indicated", [])
    if len(gaps):
        rows[1, gaps] = made.missing_values
    made.fit(_frame(list(rows.T), state))


def _among(categories: np.ndarray, few: np.ndarray | None) -> np.ndarray:
    """NaN is a category too, and equal to itself here."""
    known = set() if few is None else set(map(repr, few))
    return np.array([repr(each) in known for each in categories], bool)


def _encoder(made: Any, state: dict[str, Any]) -> None:
    """Frequent categories occur twice or more, and the infrequent once."""
    categories, rare = state["categories_"], state.pop("infrequent", None)
    marks = [_among(own, few) for own, few in zip(categories, rare or [None] * len(categories), strict=True)]
    n = max(2 * len(mark) - mark.sum() for mark in marks)
    given = made.get_params(deep=False)
    columns = [
        np.concatenate([own[mark], np.resize(own[~mark], n - mark.sum())])
        for own, mark in zip(categories, marks, strict=True)
    ]
    made.set_params(categories=list(categories), min_frequency=None if rare is None else 2, max_categories=None)
    made.fit(_frame(columns, state)).set_params(**given)


def _columns(made: Any, state: dict[str, Any]) -> None:
    """Stand-ins that give zeros take the place of its transformers, which then come back as they were saved."""
    from sklearn.preprocessing import FunctionTransformer

    def zeros(X: Any, width: int) -> np.ndarray:
        return np.zeros((len(X), width))

    widths = {name: span.stop - span.start for name, span in state["output_indices_"].items()}
    parts = [
        (
            name,
            "drop"
            if isinstance(step, str) and step == "drop"
            else FunctionTransformer(partial(zeros, width=widths[name])),
            columns,
        )
        for name, step, columns in state["transformers_"]
    ]
    given, rest = {"transformers": made.transformers, "remainder": made.remainder, "n_jobs": made.n_jobs}, "drop"
    if parts and parts[-1][0] == "remainder":
        rest = parts.pop()[1]
    made.transformers, made.remainder, made.n_jobs = parts, rest, None
    made.fit(_frame([np.zeros(1)] * state["n_features_in_"], state))
    vars(made).update(given)


def _target(made: Any, state: dict[str, Any]) -> None:
    from sklearn.dummy import DummyRegressor

    given = made.get_params(deep=False)
    made.set_params(regressor=DummyRegressor(), transformer=None, func=None, inverse_func=None, check_inverse=False)
    made.fit(np.zeros((2, 1)), np.zeros((2, 1)[: state.pop("target_axes")])).set_params(**given)


_REFITS: dict[str, Callable[[Any, dict[str, Any]], None]] = {
    "SimpleImputer": _imputer,
    "OneHotEncoder": _encoder,
    "OrdinalEncoder": _encoder,
    "ColumnTransformer": _columns,
    "TransformedTargetRegressor": _target,
}


def extras(name: str, value: Any, fields: dict[str, Any]) -> dict[str, Any]:
    """The fields, with what a refit needs besides."""
    if name not in _REFITS or not any(key.endswith("_") for key in fields):
        return fields
    if (indicator := fields.pop("indicator_", None)) is not None:
        fields["indicated"] = indicator.features_
    if hasattr(value, "infrequent_categories_"):
        fields["infrequent"] = value.infrequent_categories_
    if name == "TransformedTargetRegressor":
        fields["target_axes"] = getattr(value, "_training_dim", 1)  # nothing public tells a column from a vector
    return fields


def refit(name: str, made: Any, fields: dict[str, Any]) -> None:
    """Before the public attributes are set."""
    if name in _REFITS and any(key.endswith("_") for key in fields):
        with warnings.catch_warnings(action="ignore"):
            _REFITS[name](made, dict(fields))
