"""What comes before the machine: a pipeline's earlier steps."""

from __future__ import annotations

from typing import Any

import numpy as np
from sklearn import preprocessing
from sklearn.impute import SimpleImputer

from mercer.export.columns import Table
from mercer.export.graph import UnexportableError
from mercer.export.kernels import KernelTracer
from mercer.features import Landmarks
from mercer.machines.pca import KernelPCA


def transformed(step: Any, table: Table) -> Table:
    return Table.of(_numeric(step, table.numbers()))


def _numeric(step: Any, X: Any) -> Any:
    kind = type(step)
    if kind in (KernelPCA, Landmarks):
        return KernelTracer(Table.of(X)).functions(step._expansion)
    if kind is preprocessing.StandardScaler:
        return (X - (step.mean_ if step.with_mean else 0)) / (step.scale_ if step.with_std else 1)
    if kind is preprocessing.RobustScaler:
        return (X - (step.center_ if step.with_centering else 0)) / (step.scale_ if step.with_scaling else 1)
    if kind is preprocessing.MinMaxScaler:
        X = X * step.scale_ + step.min_
        return np.clip(X, *step.feature_range) if step.clip else X
    if kind is preprocessing.MaxAbsScaler:
        return np.clip(X / step.scale_, -1, 1) if getattr(step, "clip", False) else X / step.scale_
    if kind is preprocessing.Normalizer:
        norms = (
            np.sqrt(np.square(X).sum()) if step.norm == "l2" else abs(X).sum() if step.norm == "l1" else abs(X).max()
        )
        return X / np.where(norms > 0, norms, 1)
    if kind is SimpleImputer and step.statistics_.dtype.kind in "fiu":
        missing = np.isnan(X) if step.missing_values != step.missing_values else np.equal(X, step.missing_values)
        kept = np.flatnonzero(~np.isnan(step.statistics_))
        filled = np.where(missing, step.statistics_, X).take(kept)
        return np.hstack([filled, (1 * missing).take(step.indicator_.features_)]) if step.add_indicator else filled
    raise UnexportableError(f"The step {kind.__name__}")
