"""What comes before the machine: a table's encoding, and a pipeline's earlier steps."""

from __future__ import annotations

from typing import Any

import numpy as np
from sklearn import preprocessing
from sklearn.impute import SimpleImputer

from mercer.export.graph import DOUBLE, STRING, Graph, UnexportableError, Value
from mercer.export.kernels import expanded
from mercer.features import Landmarks
from mercer.machines.pca import KernelPCA
from mercer.tables.encoding.columns import Column
from mercer.tables.encoding.encoder import Encoder, TableEncoder
from mercer.tables.encoding.levels import positions
from mercer.tables.notices import shown

ROWS = "rows"


def matrix_input(graph: Graph, width: int) -> Value:
    return graph.input("X", DOUBLE, [ROWS, width])


def encoded(graph: Graph, encoder: Encoder) -> Value:
    """The encoder's output, from an input for each column that it uses. A schema alone gives the codes."""
    if isinstance(encoder, TableEncoder) and (state := encoder.sparse_):
        X = matrix_input(graph, encoder.n_features_in_).take(state["used"])
        return (X if state["centre"] is None else X - state["centre"]) / state["scale"]
    for column in encoder.columns_:
        if column["kind"] not in ("number", "category"):
            raise UnexportableError(f"The {column['kind']} in column {shown(column['name'])}")
    is_coded = not isinstance(encoder, TableEncoder)
    parts = [(_number if each["kind"] == "number" else _category)(graph, each, is_coded) for each in encoder.columns_]
    return graph.hstack(parts)


def _number(graph: Graph, column: Column, is_coded: bool) -> Any:
    values = graph.input(column["name"], DOUBLE, [ROWS, 1])
    missing = ~np.isfinite(values)
    missing = missing if column["code"] is None else missing | np.equal(values, column["code"])
    if is_coded:
        return np.where(missing, np.nan, values)
    scaled = (np.where(missing, column["fill"], values) - column["centre"]) / column["scale"]
    return np.hstack([scaled, missing]) if column["missing"] else scaled


def _category(graph: Graph, column: Column, is_coded: bool) -> Any:
    """A graph cannot fold case, so it lists the usual spellings that Mercer would match."""
    levels = column["levels"]
    forms = (form(level) for level in levels for form in (str, str.lower, str.upper, str.title, str.capitalize))
    texts = np.array(list(dict.fromkeys(forms)), object)
    codes = graph.node(
        "LabelEncoder",
        graph.input(column["name"], STRING, [ROWS, 1]),
        domain="ai.onnx.ml",
        keys_strings=list(texts),
        values_int64s=positions(texts, levels, column["fold_case"]).tolist(),
        default_int64=-1,
    ).cast(DOUBLE)
    return codes if is_coded else np.equal(codes, np.arange(len(levels)))


def transformed(step: Any, X: Any) -> Any:
    kind = type(step)
    if kind in (KernelPCA, Landmarks):
        return expanded(step._expansion, X)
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
