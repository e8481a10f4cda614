"""The model that training saves: from a raw table to predictions in the target's own terms."""

from __future__ import annotations

import zlib
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator, clone, is_classifier, is_regressor
from sklearn.metrics import r2_score
from sklearn.utils import Tags, get_tags
from sklearn.utils.metaestimators import available_if

from mercer.intervals import Intervals, predict_distribution
from mercer.likelihoods.values import NormalLikelihood
from mercer.machines.dependence import INDEPENDENT, Dependence
from mercer.machines.inputs import validate_weights
from mercer.machines.named_kernels import selects_columns
from mercer.machines.tags import machine_tags
from mercer.samples import is_foreign_frame
from mercer.saved import fields
from mercer.tables.cells import spelled
from mercer.tables.encoding.encoder import Encoder, TableEncoder, schema_of
from mercer.tables.encoding.levels import positions
from mercer.tables.encoding.schema import as_cells
from mercer.tables.frames import as_pandas
from mercer.tables.reading import LIBSVM_LABEL
from mercer.tables.targets import TargetClasses

NO_INTERVALS = "Error bars need a Gaussian process, a learned kernel, or a model that training could validate."


def _machine_has(method: str) -> Any:
    return available_if(lambda self: hasattr(getattr(self, "machine_", self.machine), method))


class TableModel(BaseEstimator):
    """An encoder, a machine, and the way back to the target's labels or units.

    Parameters
    ----------
    encoder : TableEncoder
        Says how the columns are read.
    machine : estimator
        One of Mercer's.
    likelihood : NormalLikelihood, optional
        For regression with a fixed kernel: on which scale the machine fits the target. By default its own.
    ranks : bool, default=False
        Fit the machine so as to order the rows well, and then move its decision back.
    layout : list of str, optional
        The training table's columns in their order, with the target. A new table without names is matched by them.
    target : str, optional
        The name of the target's column.
    base : int, optional
        The first index of a LIBSVM training file.

    Attributes
    ----------
    encoder_, machine_, likelihood_
        The fitted parts. A learned kernel takes the coded table and the targets as they are.
    classes_ : ndarray
        Integers if all labels are, and otherwise the labels' text.
    spellings_ : list of str
        The classes as the training table spelled them.
    calibration_ : Intervals
        For regression, what its conformal intervals come from.
    summary_ : dict
        What training read, decided and scored.
    """

    _saved = fields("encoder_", "machine_", "likelihood_", "classes_", "spellings_")
    _saved |= fields("calibration_", "summary_", "compression_", checksum="_checksum")
    encoder_: Encoder
    machine_: Any
    calibration_: Intervals
    _checksum: int | None = None
    """Of the training table, by which `explain` knows it again. The model holds no copy of it."""

    def __init__(
        self,
        encoder: TableEncoder,
        machine: Any,
        *,
        likelihood: NormalLikelihood | None = None,
        ranks: bool = False,
        layout: list[str] | None = None,
        target: str | None = None,
        base: int | None = None,
    ) -> None:
        self.encoder, self.machine = encoder, machine
        self.likelihood, self.ranks = likelihood, ranks
        self.layout, self.target, self.base = layout, target, base

    def __sklearn_tags__(self) -> Tags:
        tags, inner = get_tags(self.encoder), get_tags(self.machine)
        tags.estimator_type, tags.target_tags, tags.transformer_tags = inner.estimator_type, inner.target_tags, None
        tags.classifier_tags, tags.regressor_tags = inner.classifier_tags, inner.regressor_tags
        return tags

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Fit the encoder and the machine with the parameters that they have. Nothing is searched or calibrated.

        Training does not call this: its candidates have an encoder already, and call `_prepare` with it.
        """
        encoder: Encoder
        if self._is_learned and not sparse.issparse(X):
            X = self.encoder._coded(as_cells(X))
            encoder = X.schema
        else:
            encoder = clone(self.encoder).fit(X)
        classes = None
        if is_classifier(self):
            labels = spelled(pd.Series(y))
            classes = TargetClasses.of(labels)
            y = classes.values[classes.places(labels)]
        elif is_regressor(self):
            y = np.asarray(y, np.float64)
        weights = None
        if sample_weight is not None:
            weights = validate_weights(sample_weight, np.shape(X)[0])
            weights = weights / weights.mean()
        inputs, targets = self._prepare(encoder, classes, X, y, weights)
        return self._fit_machine(clone(self.machine), inputs, targets, weights=weights)

    def _prepare(
        self, encoder: Encoder, classes: TargetClasses | None, X: Any, y: Any, weights: np.ndarray | None
    ) -> tuple[Any, Any]:
        """Take a fitted encoder, and set all else but the machine. Returns the rows and the targets to fit that on."""
        self.encoder_ = encoder
        self.summary_: dict[str, Any] = {}
        if classes:
            self.classes_, self.spellings_ = classes.values, classes.labels
        if is_regressor(self):
            self.likelihood_ = self.likelihood or NormalLikelihood()
            if not self._is_learned:
                self.likelihood_ = self.likelihood_.fitted(y, weights)
            y = self.likelihood_.targets(y)[:, 0]
        return self._encoded(X), y

    def _fit_machine(
        self, machine: Any, X: Any, y: Any, dependence: Dependence = INDEPENDENT, weights: np.ndarray | None = None
    ) -> Self:
        fit = machine._fit_to_rank if self.ranks else machine._fit_dependent
        self.machine_ = fit(X, y, dependence, weights)
        return self

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """A label or a value for each row. `return_std` adds the standard deviation of a new observation."""
        if not is_regressor(self):
            if return_std:
                raise ValueError("return_std is for regression. A classifier has predict_proba.")
            return self.machine_.predict(self._encoded(X))
        if not return_std:
            return self.likelihood_.mean(self.machine_.predict(self._encoded(X)))
        intervals = getattr(self, "calibration_", None)
        if not (intervals or machine_tags(self.machine_).std):
            raise ValueError(NO_INTERVALS)
        found = predict_distribution(self.machine_, self._encoded(X), self.likelihood_, intervals)
        return found.mean, found.std

    @_machine_has("predict_proba")
    def predict_proba(self, X: Any) -> np.ndarray:
        """A column for each of `classes_`."""
        return self.machine_.predict_proba(self._encoded(X))

    @_machine_has("decision_function")
    def decision_function(self, X: Any) -> np.ndarray:
        """The machine's decision values."""
        return self.machine_.decision_function(self._encoded(X))

    @_machine_has("score")
    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Accuracy or R²."""
        if is_regressor(self):
            return float(r2_score(y, self.predict(X), sample_weight=sample_weight))
        truth = positions(spelled(pd.Series(y)), self.spellings_)
        return float(np.average(truth == np.searchsorted(self.classes_, self.predict(X)), weights=sample_weight))

    @property
    def _is_learned(self) -> bool:
        return machine_tags(self.machine).takes_tables

    def _was_trained_on(self, X: Any) -> bool:
        return self._checksum == self._checksum_of(X)

    def _checksum_of(self, X: Any) -> int:
        """One number for the values of all the rows, however they were written."""
        schema = schema_of(self.encoder_)
        if schema is None:
            rows = sparse.csr_array(X)
            return zlib.crc32(rows.data[rows.data != 0].astype(np.float64).tobytes())
        table = schema.transform(X, self.layout, self.target)
        strings = "".join(string for column in table.strings.values() for string in column)
        return zlib.crc32(np.nan_to_num(table.numbers).tobytes() + strings.encode(errors="replace"))

    def _encoded(self, X: Any) -> Any:
        """The rows as the machine takes them."""
        schema = schema_of(self.encoder_)
        if schema:
            X = schema.transform(X, self.layout, self.target)
        elif self.base is not None and (isinstance(X, pd.DataFrame) or is_foreign_frame(X)):
            X = _as_libsvm_rows(as_pandas(X), self.base)
        if not isinstance(self.encoder_, TableEncoder):
            return X
        return self.encoder_._samples(X, named=selects_columns(self.machine.kernel))


def _as_libsvm_rows(frame: pd.DataFrame, base: int) -> Any:
    """A data frame's values, placed by the indices that `read_table` names columns after, or else by position."""
    frame = frame.drop(columns=LIBSVM_LABEL, errors="ignore")
    if not all(isinstance(name, str) and name.isdigit() for name in frame.columns):
        return frame.to_numpy()
    indices = np.array([int(name) for name in frame.columns]) - base
    rows = sparse.coo_array(frame.to_numpy(np.float64)[:, indices >= 0])
    shape = len(frame), indices.max(initial=0) + 1
    return sparse.csr_array((rows.data, (rows.row, indices[indices >= 0][rows.col])), shape=shape)
