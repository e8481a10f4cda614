"""The model that `mercer train` saves: from a raw table to predictions in the target's own terms."""

from __future__ import annotations

import warnings
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator, clone, is_classifier, is_regressor
from sklearn.metrics import r2_score
from sklearn.utils import Tags, get_tags
from sklearn.utils.metaestimators import available_if

from mercer.machines.dependence import INDEPENDENT, Dependence
from mercer.machines.tags import machine_tags
from mercer.samples import is_foreign_frame
from mercer.saved import fields
from mercer.tables.cells import are_positions, spelled
from mercer.tables.encoding.coder import TableCoder
from mercer.tables.encoding.columns import standardisation
from mercer.tables.encoding.encoder import TableEncoder
from mercer.tables.encoding.levels import positions
from mercer.tables.frames import as_pandas
from mercer.tables.matching import match_columns
from mercer.tables.options import Notes
from mercer.tables.reading import LIBSVM_LABEL
from mercer.workflow import conformal
from mercer.workflow.error_bars import LEVEL, predict_with_std
from mercer.workflow.targets import as_classes


def _machine_has(method: str) -> Any:
    return available_if(lambda self: hasattr(getattr(self, "machine_", self.machine), method))


class TableModel(BaseEstimator):
    """A `TableEncoder`, a machine, and the way back to the target's labels or units.

    Attributes
    ----------
    encoder_, machine_
        The fitted steps. A regression machine works on the standardised target. One that learns its kernel from the
        table does its own encoding, and takes the table and the target as they are.
    classes_ : ndarray
        Integers if all labels are, and otherwise the labels' text.
    summary_ : dict
        What `mercer train` read, decided and scored.
    calibration_ : dict
        For regression, what its conformal intervals come from.
    examples_ : dict
        Training rows as they were read, to explain predictions by.
    """

    _saved = fields("encoder_", "machine_", "classes_", "spellings_", "centre_", "scale_", "summary_")
    _saved |= fields("limits_", "calibration_", "examples_")
    examples_: dict[str, Any]

    def __init__(
        self,
        encoder: TableEncoder,
        machine: Any,
        *,
        layout: list[str] | None = None,
        target: str | None = None,
        base: int | None = None,
        log: tuple[float, float] | None = None,
        ranks: bool = False,
    ) -> None:
        self.encoder, self.machine = encoder, machine
        self.layout, self.target = layout, target  # the training file's columns, and the target among them
        self.base = base  # the first index of a LIBSVM training file
        self.log = log  # a shift and a factor: the machine fits log(y + shift), and its exponential gets the factor
        self.ranks = ranks  # the machine is fitted so as to order the rows well, and its decision is then moved back

    def __sklearn_tags__(self) -> Tags:
        tags, inner = get_tags(self.encoder), get_tags(self.machine)
        tags.estimator_type, tags.target_tags, tags.transformer_tags = inner.estimator_type, inner.target_tags, None
        tags.classifier_tags, tags.regressor_tags = inner.classifier_tags, inner.regressor_tags
        return tags

    def fit(self, X: Any, y: Any = None) -> Self:
        """Fit both steps with the parameters that they have."""
        return self._fit_machine(*self._fit_encoding(X, y))

    def _fit_machine(self, X: Any, y: Any, dependence: Dependence = INDEPENDENT, machine: Any = None) -> Self:
        machine = clone(self.machine) if machine is None else machine
        self.machine_ = (machine._fit_to_rank if self.ranks else machine._fit_dependent)(X, y, dependence)
        return self

    def _fit_encoding(self, X: Any, y: Any, like: TableEncoder | None = None) -> tuple[Any, Any]:
        """Fit all but the machine, and return what it is to be fitted on."""
        self.encoder_ = clone(self.encoder).fit(X)
        if like is not None:
            self.encoder_._take_columns_of(like)
        self.summary_: dict[str, Any] = {}
        if is_classifier(self.machine):
            y = self._fit_classes(y)
        elif is_regressor(self.machine):
            y = self._on_own_scale(np.asarray(y, np.float64))
            self.centre_, self.scale_ = (0.0, 1.0) if machine_tags(self.machine).takes_tables else standardisation(y)
            y = (y - self.centre_) / self.scale_
            if self.log:  # the exponential of a wild prediction would be wilder still
                self.limits_ = float(y.min() - np.ptp(y) / 4), float(y.max() + np.ptp(y) / 4)
        return self._encoded(X), y

    def _fit_classes(self, y: Any) -> np.ndarray:
        labels = spelled(pd.Series(y))
        self.classes_, firsts = np.unique(y := as_classes(labels), return_index=True)
        self.spellings_ = labels[firsts].tolist()
        return y

    def _on_own_scale(self, y: np.ndarray) -> np.ndarray:
        return np.log(y + self.log[0]) if self.log else y

    def _restored(self, values: np.ndarray) -> np.ndarray:
        """The machine's values in the target's units."""
        if not self.log:
            return values * self.scale_ + self.centre_
        shift, factor = self.log
        return np.maximum(factor * np.exp(np.clip(values, *self.limits_) * self.scale_ + self.centre_) - shift, 0)

    def _in_units(self, mean: np.ndarray, std: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        mean = self._restored(mean)
        return mean, std * self.scale_ * (mean + self.log[0] if self.log else 1)

    @property
    def _passes_tables(self) -> bool:
        """Whether the machine gets the table itself, with its columns matched."""
        return isinstance(self.encoder, TableCoder)

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """A label or a value for each row. `return_std` adds the standard deviation of a new observation."""
        if return_std and not is_regressor(self.machine_):
            raise ValueError("return_std is for regression. A classifier has predict_proba.")
        if return_std:
            return self._with_error_bars(X, LEVEL)[:2]
        predicted = self.machine_.predict(self._encoded(X))
        return self._restored(predicted) if is_regressor(self.machine_) else predicted

    @property
    def _has_std(self) -> bool:
        validated = hasattr(self, "calibration_") or "rmse" in self.summary_.get("held_out", {})
        return validated or bool(machine_tags(self.machine_).std)

    def _with_error_bars(self, X: Any, level: float) -> tuple[np.ndarray, np.ndarray, tuple[Any, Any] | None]:
        """The mean, the deviation and, from a calibrated model, the lower and the upper bound."""
        if not self._has_std:
            raise ValueError("Error bars need a Gaussian process, or rows that were held out in training.")
        own = machine_tags(self.machine_).std
        mean, std = (
            self._in_units(*predict_with_std(self.machine_, self._encoded(X))) if own else (self.predict(X), None)
        )
        if not (calibration := getattr(self, "calibration_", None)):
            return mean, np.full(len(mean), self.summary_["held_out"]["rmse"]) if std is None else std, None
        inputs = self._scale_inputs(X, mean) if conformal.needs_columns(calibration) else mean[:, None]
        scales = conformal.scales(calibration, inputs, self._first_scales(mean, std))
        std = scales * calibration["deviation"] if std is None else std
        return mean, std, conformal.bounds(calibration, mean, scales, level)

    def _calibrate(self, X: Any, mean: np.ndarray, std: np.ndarray | None, errors: np.ndarray, least: float) -> None:
        """From the answers of fits that had not seen the rows X. `least` is the smallest of all targets."""
        if len(errors) >= conformal.FEWEST_ERRORS:
            inputs, guesses = self._scale_inputs(X, mean), self._first_scales(mean, std)
            self.calibration_ = conformal.calibrate(inputs, guesses, errors, float(least))

    def _first_scales(self, mean: np.ndarray, std: np.ndarray | None) -> np.ndarray:
        """On a log scale, errors are in proportion to the prediction."""
        if std is None:
            std = mean + self.log[0] if self.log else np.ones(len(mean))
        return np.maximum(std, np.finfo(np.float64).tiny)

    def _scale_inputs(self, X: Any, mean: np.ndarray) -> np.ndarray:
        """The prediction, and the encoded columns that are numbers."""
        with warnings.catch_warnings(action="ignore"):  # the prediction has given the table's notices
            X = self.encoder_.transform(self._encoded(X)) if self._passes_tables else self._encoded(X)
        if sparse.issparse(X):
            return mean[:, None]
        return np.column_stack([mean, X.select_dtypes("number") if isinstance(X, pd.DataFrame) else X])

    @_machine_has("predict_proba")
    def predict_proba(self, X: Any) -> np.ndarray:
        """A column for each of `classes_`."""
        return self.machine_.predict_proba(self._encoded(X))

    @_machine_has("decision_function")
    def decision_function(self, X: Any) -> np.ndarray:
        return self.machine_.decision_function(self._encoded(X))

    @_machine_has("score")
    def score(self, X: Any, y: Any) -> float:
        """Accuracy or R²."""
        if is_regressor(self.machine_):
            return float(r2_score(y, self.predict(X)))
        truth = positions(spelled(pd.Series(y)), self.spellings_)
        return float(np.mean(truth == np.searchsorted(self.classes_, self.predict(X))))

    def _encoded(self, X: Any) -> Any:
        encoder, X = self.encoder_, as_pandas(X) if is_foreign_frame(X) else X
        if isinstance(X, pd.DataFrame) and self.base is not None:
            X = self._by_index(X)
        elif self.layout and np.ndim(X) == 2 and not sparse.issparse(X):
            X, needed = as_pandas(X), list(encoder._used_kinds())
            found = match_columns(X.columns, self.layout, needed, self.target, Notes())
            X = X.loc[:, ~X.columns.duplicated()][[found[name] for name in needed]].set_axis(needed, axis=1)
            # The encoder must not take the names for positions among these few, and a machine may fit one anew.
            if are_positions(needed) or self._passes_tables:
                X = X.reindex(columns=list(encoder.kinds_))
        if self._passes_tables:
            return X
        X = encoder.transform(X)
        by_name = not getattr(self.machine.kernel, "_numeric", True) and isinstance(X, np.ndarray)
        return pd.DataFrame(X, columns=encoder.get_feature_names_out()) if by_name else X

    def _by_index(self, X: pd.DataFrame) -> Any:
        """A data frame as LIBSVM rows: by the indices that `read_table` names columns after, or else by position."""
        X = X.drop(columns=LIBSVM_LABEL, errors="ignore")
        if not all(isinstance(name, str) and name.isdigit() for name in X.columns):
            return X.to_numpy()
        indices = np.array([int(name) for name in X.columns]) - self.base
        rows = sparse.coo_array(X.to_numpy(np.float64)[:, indices >= 0])
        shape = len(X), indices.max(initial=0) + 1
        return sparse.csr_array((rows.data, (rows.row, indices[indices >= 0][rows.col])), shape=shape)
