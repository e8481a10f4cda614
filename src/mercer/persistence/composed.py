"""scikit-learn's classes that have private state, by their public attributes alone.

That state differs between releases. So loading fits a new one on a few made-up rows that lead to the same public state,
and whichever release is installed then makes its own private one.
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


def _fit_as(made: Any, X: Any, y: Any = None, **parameters: Any) -> None:
    """Fit with other parameters than its own."""
    given = made.get_params(deep=False)
    made.set_params(**parameters).fit(X, y).set_params(**{name: given[name] for name in parameters})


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
    columns = [
        np.concatenate([own[mark], np.resize(own[~mark], n - mark.sum())])
        for own, mark in zip(categories, marks, strict=True)
    ]
    least = None if rare is None else 2
    _fit_as(made, _frame(columns, state), categories=list(categories), min_frequency=least, max_categories=None)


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

    plain = {"transformer": None, "func": None, "inverse_func": None, "check_inverse": False}
    _fit_as(made, np.zeros((2, 1)), np.zeros((2, 1)[: state["target_axes"]]), regressor=DummyRegressor(), **plain)


def _any_rows(made: Any, state: dict[str, Any]) -> None:
    made.fit(_frame([np.zeros(1)] * state["n_features_in_"], state))


def _neighbours(made: Any, state: dict[str, Any]) -> None:
    made.fit(_frame(list(state["rows"].T), state))


def _powers(made: Any, state: dict[str, Any]) -> None:
    made._scaler = state.get("scaler")  # no rows would lead to the same powers and the same scales


def _discriminants(made: Any, state: dict[str, Any]) -> None:
    width, n_classes = state["n_features_in_"], len(state["classes_"])
    rows = np.random.default_rng(0).normal(size=(2 * n_classes, min(width, n_classes)))
    _fit_as(made, rows, np.arange(len(rows)) % n_classes, solver="svd", shrinkage=None)


def _target_means(made: Any, state: dict[str, Any]) -> None:
    columns = [own[:1] for own in state["categories_"]]
    _fit_as(made, _frame(columns, state), [0.5], categories="auto", target_type="continuous", smooth=1.0)


def _isotonic(made: Any, state: dict[str, Any]) -> None:
    _fit_as(made, state["X_thresholds_"], state["y_thresholds_"], increasing=bool(state["increasing_"]))


def _word_weights(made: Any, state: dict[str, Any]) -> None:
    _fit_as(made, [""], input="content", vocabulary=state["vocabulary_"])
    if made.use_idf:
        made.idf_ = state["idf"]


def _stacked_labels(made: Any, state: dict[str, Any]) -> None:
    made._label_encoder = state["labels"]


def _tuned_threshold(made: Any, state: dict[str, Any]) -> None:
    from sklearn.dummy import DummyClassifier

    labels = np.tile(state["estimator_"].classes_, 20)
    stand_in = DummyClassifier(strategy="stratified", random_state=0)
    _fit_as(made, np.zeros((40, 1)), labels, estimator=stand_in, response_method="auto", cv=2, refit=True, n_jobs=None)


def _scorers(made: Any, state: dict[str, Any]) -> None:
    from sklearn.metrics import check_scoring

    if not state["multimetric_"]:
        made.scorer_ = check_scoring(made.estimator, made.scoring)
    else:
        named = made.scoring if isinstance(made.scoring, dict) else {name: name for name in made.scoring}
        made.scorer_ = {name: check_scoring(made.estimator, scoring) for name, scoring in named.items()}


_REFITS: dict[str, Callable[[Any, dict[str, Any]], None]] = {
    "SimpleImputer": _imputer,
    "KNNImputer": _neighbours,
    "MissingIndicator": _any_rows,
    "OneHotEncoder": _encoder,
    "OrdinalEncoder": _encoder,
    "TargetEncoder": _target_means,
    "PolynomialFeatures": _any_rows,
    "PowerTransformer": _powers,
    "LinearDiscriminantAnalysis": _discriminants,
    "TfidfVectorizer": _word_weights,
    "ColumnTransformer": _columns,
    "TransformedTargetRegressor": _target,
    "IsotonicRegression": _isotonic,
    "StackingClassifier": _stacked_labels,
    "TunedThresholdClassifierCV": _tuned_threshold,
    "GridSearchCV": _scorers,
    "RandomizedSearchCV": _scorers,
}
_FURTHER_FIELDS = {
    "KNNImputer": {"rows": "_fit_X"},
    "OneHotEncoder": {"infrequent": "infrequent_categories_"},
    "OrdinalEncoder": {"infrequent": "infrequent_categories_"},
    "PowerTransformer": {"scaler": "_scaler"},
    "TfidfVectorizer": {"idf": "idf_"},
    "TransformedTargetRegressor": {"target_axes": "_training_dim"},
    "StackingClassifier": {"labels": "_label_encoder"},
}
"""What a refit needs that is a property, or that nothing public tells: each field's name, and its attribute."""
_MADE_AGAIN = ("f_", "scorer_")  # public, but they are functions


def extras(name: str, value: Any, fields: dict[str, Any]) -> dict[str, Any]:
    """The fields, with what a refit needs besides and without what it makes again."""
    if name not in _REFITS or not any(key.endswith("_") for key in fields):
        return fields
    if (indicator := fields.pop("indicator_", None)) is not None:
        fields["indicated"] = indicator.features_
    further = _FURTHER_FIELDS.get(name, {})
    fields |= {field: getattr(value, held) for field, held in further.items() if hasattr(value, held)}
    return {key: item for key, item in fields.items() if key not in _MADE_AGAIN}


def refit(name: str, made: Any, fields: dict[str, Any]) -> None:
    """Before the public attributes are set."""
    if name in _REFITS and any(key.endswith("_") for key in fields):
        with warnings.catch_warnings(action="ignore"):
            _REFITS[name](made, dict(fields))
